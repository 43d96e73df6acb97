//! Finding a request's answer in the response to its POST, and resuming a stream that ends too soon.

use std::rc::Rc;

use futures_util::FutureExt;

use super::{
    channel::Channel,
    endpoint::OnUnauthorized,
    incoming::{Incoming, Item},
    refusal,
};
use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Response},
    jsonrpc::{Kind, Message},
    limits,
    protocol::method,
    server::Client,
    sse::Position,
};

/// How often in a row a resumed stream may bring nothing, unless its server asked to be polled.
const FRUITLESS_RESUMPTIONS: usize = 3;

/// How the response to a request ended.
pub enum Ending {
    Outcome(Result<Message>),
    /// It held no message at all, so the answer may come on another stream. If none does, this is the error.
    Empty(Error),
}

/// What reading on in one body led to.
enum Found {
    Answer(Message),
    /// An answer that is garbled, or under an id that no call has. The right one may still follow.
    Doubtful(Result<Message>),
    End,
    Broken(Error),
}

/// One request and the response that is read for it.
pub struct AnswerReader<'a> {
    channel: &'a Rc<Channel>,
    request: &'a Message,
    client: &'a Rc<dyn Client>,
    has_read_message: bool,
}

impl<'a> AnswerReader<'a> {
    pub fn new(channel: &'a Rc<Channel>, request: &'a Message, client: &'a Rc<dyn Client>) -> Self {
        Self { channel, request, client, has_read_message: false }
    }

    /// What else the response carries is passed on as it arrives.
    pub async fn read(mut self, response: Response) -> Ending {
        let (host, status) = (self.channel.host(), response.status);
        if !(200..300).contains(&status) {
            let what = self.channel.what();
            return Ending::Outcome(Box::pin(refusal::read(host, &what, Some(self.request), response)).await);
        }
        let mut incoming = self.channel.incoming(response, Position::default());
        let (mut backoff, mut fruitless) = (Backoff::for_stream(), 0);
        loop {
            let before = incoming.position().last_id.clone();
            let broken = match self.read_on(&mut incoming).await {
                Found::Answer(answer) => {
                    self.linger(incoming);
                    return Ending::Outcome(Ok(answer));
                }
                Found::Doubtful(outcome) => {
                    // The stream may also stay open for ever.
                    return match Box::pin(host.within(limits::LINGER, self.read_on(&mut incoming))).await {
                        Some(Found::Answer(answer)) => Ending::Outcome(Ok(answer)),
                        _ => Ending::Outcome(outcome),
                    };
                }
                Found::End => None,
                Found::Broken(cause) if cause.code == Code::MessageTooLarge => return Ending::Outcome(Err(cause)),
                Found::Broken(cause) => Some(cause),
            };
            let position = incoming.position().clone();
            let can_resume = !position.last_id.is_empty() && !self.channel.is_modern();
            match broken {
                Some(cause) if !can_resume || cause.code == Code::Timeout => {
                    return Ending::Outcome(Err(self.broken(cause)));
                }
                None if !can_resume => return self.ended(&incoming, status),
                _ => drop(incoming),
            }
            if position.last_id != before {
                (backoff, fruitless) = (Backoff::for_stream(), 0);
            }
            incoming = match Box::pin(self.resume(&position, &mut backoff, &mut fruitless)).await {
                Ok(resumed) => resumed,
                Err(error) => return Ending::Outcome(Err(error)),
            };
        }
    }

    async fn read_on(&mut self, incoming: &mut Incoming) -> Found {
        let request = self.request;
        loop {
            let item = match incoming.next(&**self.client).await {
                Ok(Some(item)) => item,
                Ok(None) => return Found::End,
                Err(cause) => return Found::Broken(cause),
            };
            self.has_read_message = true;
            match item {
                Item::Message(it) if it.is_answer() && (it.id().is_none() || request.is_answered_under(it.id())) => {
                    return Found::Answer(it);
                }
                Item::Unusable(stub, error) if !stub.is_request && request.is_answered_under(Some(&stub.id)) => {
                    return Found::Doubtful(Err(error));
                }
                Item::Message(question) if question.kind() == Kind::Request => {
                    self.channel.ask(question, request.id().cloned(), &**self.client);
                }
                // An HTTP+SSE route that takes any verb, where no answer will come.
                Item::Endpoint(_) if request.method() == method::INITIALIZE || self.channel.is_modern() => {
                    let error = Code::BadResponse.error(format!("{} opened an HTTP+SSE stream.", self.channel.what()));
                    return Found::Doubtful(Err(error.with_status(200).advise("Set {transport} to sse-only.")));
                }
                item => match self.channel.dispatch(item, &**self.client) {
                    Some(Ok(stray)) if stray.kind() == Kind::Result => {
                        let message = format!("{} was answered under another id.", self.channel.what());
                        return Found::Doubtful(Err(Code::BadResponse.error(message).with_status(200)));
                    }
                    Some(stray) => return Found::Doubtful(stray),
                    None => {}
                },
            }
        }
    }

    /// The response has ended in good order, without an answer.
    fn ended(&self, incoming: &Incoming, status: u16) -> Ending {
        let last_words = incoming.last_words();
        let is_empty = !self.has_read_message && (last_words.is_none() || status == 202);
        let coding = incoming.unknown_coding().map(|it| format!(" under the unknown Content-Encoding \"{it}\""));
        let coding = coding.unwrap_or_default();
        let error = if incoming.is_event_stream() {
            let said = last_words.map(|(words, _)| format!(", after this: {words}")).unwrap_or_default();
            self.broken(Code::ConnectionLost.error(format!("the stream ended without an answer{coding}{said}")))
        } else {
            let problem = match last_words {
                Some((words, cause)) => format!("a body that is not JSON-RPC ({cause}){coding}: {words}"),
                None if self.has_read_message => "no answer for this id".to_owned(),
                // Decoders forgive a missing end, so the two look alike.
                None => match incoming.decoded_coding() {
                    Some(coding) => format!("a {coding} body that is cut short or holds nothing"),
                    None => "an empty body".to_owned(),
                },
            };
            let message = format!("{} was answered with HTTP {status} and {problem}", self.channel.what());
            Code::BadResponse.error(message).with_status(status)
        };
        if is_empty { Ending::Empty(error) } else { Ending::Outcome(Err(error)) }
    }

    fn broken(&self, cause: Error) -> Error {
        cause.during(format_args!("The response to {} broke off, and the request may have run", self.channel.what()))
    }

    async fn resume(&self, position: &Position, backoff: &mut Backoff, fruitless: &mut usize) -> Result<Incoming> {
        let mut cause = Code::ConnectionLost.error("resuming the stream brought no answer");
        while *fruitless < FRUITLESS_RESUMPTIONS {
            self.channel.host().sleep(position.delay().unwrap_or_else(|| backoff.delay())).await;
            let opened = self.channel.open_stream(position, OnUnauthorized::SignIn).await;
            *fruitless += usize::from(opened.is_err() || position.delay().is_none());
            cause = match opened {
                Ok(incoming) => return Ok(incoming),
                Err(error) => error,
            };
            // With 409, the server has not yet noticed that the old connection is gone.
            let may_pass = matches!(cause.status, None | Some(408 | 409 | 429 | 500..));
            if !may_pass || cause.code == Code::ConnectionFailed {
                break;
            }
        }
        // Whatever the cause, this must not read as a call that never ran.
        Err(self.broken(cause.with_code(Code::ConnectionLost)))
    }

    /// Keeps reading after the answer for a moment: closing the stream would close its connection.
    fn linger(&self, mut incoming: Incoming) {
        let first = match incoming.next(&**self.client).now_or_never() {
            Some(Ok(None) | Err(_)) => return,
            Some(Ok(item)) => item,
            None => None,
        };
        let (channel, client) = (self.channel.clone(), self.client.clone());
        self.channel.host().tasks.detach(async move {
            if let Some(item) = first {
                channel.dispatch(item, &*client);
            }
            let rest = async {
                while let Ok(Some(item)) = incoming.next(&*client).await {
                    channel.dispatch(item, &*client);
                }
            };
            channel.host().within(limits::LINGER, rest).await;
        });
    }
}

/// An answer as its request's client must get it: under the id as that wrote it.
pub fn under_id_of(request: &Message, mut answer: Message) -> Message {
    if answer.id_json() != request.id_json() {
        answer.set_id(request.id_json());
    }
    answer
}
