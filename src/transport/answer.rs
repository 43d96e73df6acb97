//! Finding a request's answer in the response to its POST, and resuming a stream that ends too soon.

use std::rc::Rc;

use futures_util::{FutureExt, StreamExt};

use super::{
    Sink,
    incoming::{EVENT_STREAM, Incoming, Item},
    route::Route,
};
use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Body, Response},
    jsonrpc::{self, Bounded, Kind, Message, Parsed},
    limits,
    protocol::{header, method},
    sse::Position,
};

/// How often in a row a resumed stream may bring nothing, unless its server asked to be polled.
const FRUITLESS_RESUMPTIONS: usize = 3;

impl Route {
    /// Reads the answer to `request`. What else the response carries goes to `sink` as it arrives.
    pub async fn answer(&self, request: &Message, response: Response, sink: &Rc<dyn Sink>) -> Result<Message> {
        let mut answer = match response.status {
            200..300 if response.headers.has_content_type(EVENT_STREAM) => {
                self.read_stream(request, response, sink).await
            }
            200..300 => self.read_json(request, response, &**sink).await,
            _ => Box::pin(self.read_refusal(request, response)).await,
        }?;
        if answer.id_json() != request.id_json() {
            answer.set_id(request.id_json());
        }
        Ok(answer)
    }

    async fn read_json(&self, request: &Message, mut response: Response, sink: &dyn Sink) -> Result<Message> {
        let (status, body) = (response.status, self.read_document(&mut response.body, sink).await?);
        let mut problem = if body.is_empty() { "an empty body".to_owned() } else { "no answer for this id".to_owned() };
        let mut answer = None;
        for parsed in Parsed::new(body).into_messages() {
            match parsed {
                Ok(message) if !message.is_answer() => sink.send(message),
                Ok(message) if message.kind() == Kind::Error || request.is_answered_under(message.id()) => {
                    answer = answer.or(Some(message))
                }
                Err(invalid) if !invalid.text.is_empty() => {
                    let excerpt = self.endpoint.host.secrets.excerpt(&invalid.text);
                    problem = format!("a body that is not JSON-RPC ({}): {excerpt}", invalid.error);
                }
                _ => {}
            }
        }
        answer.ok_or_else(|| {
            let message = format!("{} was answered with HTTP {status} and {problem}", self.what());
            Code::BadResponse.error(message).with_status(status)
        })
    }

    /// Reads a JSON body. Some servers stream notifications before the answer, one to a line; those go to `sink`.
    async fn read_document(&self, body: &mut Body, sink: &dyn Sink) -> Result<Vec<u8>> {
        let limit = self.endpoint.config.options.max_message_size;
        let (mut document, mut may_be_line) = (Vec::new(), true);
        sink.ready().await;
        while let Some(chunk) = body.next().await.transpose().map_err(|cause| self.broken(cause))? {
            let mut rest = chunk.as_slice();
            while !rest.is_empty() {
                may_be_line &= document.len() < limits::DOCUMENT_BYTES;
                let end = may_be_line.then(|| memchr::memchr(b'\n', rest)).flatten();
                let (part, after) = rest.split_at(end.map_or(rest.len(), |end| end + 1));
                if document.len() + part.len() > limit {
                    return Err(Bounded::error(limit).during("The answer was discarded"));
                }
                jsonrpc::append(&mut document, part, limit);
                rest = after;
                if end.is_some() && !document.trim_ascii().is_empty() {
                    let event = event_in(&document);
                    may_be_line = event.is_some();
                    if let Some(event) = event {
                        document.clear();
                        sink.send(event);
                        sink.ready().await;
                    }
                }
            }
        }
        Ok(document)
    }

    fn broken(&self, cause: Error) -> Error {
        cause.during(format_args!("The response to {} broke off, and the request may have run", self.what()))
    }

    async fn read_stream(&self, request: &Message, response: Response, sink: &Rc<dyn Sink>) -> Result<Message> {
        let mut incoming = Incoming::new(&self.endpoint, response.body, Position::default());
        let mut resumption = (Backoff::for_stream(), 0);
        loop {
            let before = incoming.position().last_id.clone();
            let cause = match self.next_answer(request, &mut incoming, &**sink).await {
                Ok(Ok(answer)) => {
                    self.linger(incoming, sink);
                    return Ok(answer);
                }
                Ok(Err(unusable)) => {
                    // A sound answer may follow a garbled one, but the stream may also stay open for ever.
                    let sound = Box::pin(self.next_answer(request, &mut incoming, &**sink));
                    let sound = Box::pin(self.endpoint.host.within(limits::LINGER, sound)).await;
                    return sound.and_then(Result::ok).unwrap_or(Err(unusable));
                }
                Err(cause) => cause,
            };
            let position = incoming.position().clone();
            if position.last_id != before {
                resumption = (Backoff::for_stream(), 0);
            }
            let can_resume = !position.last_id.is_empty() && self.header(header::METHOD).is_none();
            if !can_resume || cause.code == Code::Timeout {
                return Err(self.broken(cause));
            }
            drop(incoming);
            incoming = Box::pin(self.resume(&position, &mut resumption)).await?;
        }
    }

    /// The answer, or why it cannot be used. The outer error is the end of the stream.
    async fn next_answer(
        &self,
        request: &Message,
        incoming: &mut Incoming,
        sink: &dyn Sink,
    ) -> Result<Result<Message>> {
        while let Some(item) = incoming.next(sink).await? {
            match item {
                Item::Message(it) if it.is_answer() && (it.id().is_none() || request.is_answered_under(it.id())) => {
                    return Ok(Ok(it));
                }
                Item::Unusable(stub, error) if !stub.is_request && request.is_answered_under(Some(&stub.id)) => {
                    return Ok(Err(error));
                }
                // An HTTP+SSE route that takes any verb, where no answer will come.
                Item::Endpoint(_)
                    if request.method() == method::INITIALIZE || self.header(header::METHOD).is_some() =>
                {
                    let message = format!("{} opened an HTTP+SSE stream. Try --transport sse-only.", self.what());
                    return Ok(Err(Code::BadResponse.error(message).with_status(200)));
                }
                item => self.pass_on(item, sink),
            }
        }
        let said = incoming.last_words.as_ref().map(|words| format!(", after this: {words}")).unwrap_or_default();
        Err(Code::ConnectionLost.error(format!("the stream ended without an answer{said}")))
    }

    async fn resume(&self, position: &Position, (backoff, fruitless): &mut (Backoff, usize)) -> Result<Incoming> {
        let mut cause = Code::ConnectionLost.error("resuming the stream brought no answer");
        while *fruitless < FRUITLESS_RESUMPTIONS {
            self.endpoint.host.sleep(position.delay().unwrap_or_else(|| backoff.delay())).await;
            let opened = self.open_stream(position, true).await;
            *fruitless += usize::from(opened.is_err() || position.delay().is_none());
            match opened {
                Ok(incoming) => return Ok(incoming),
                // With 409, the server has not yet noticed that the old connection is gone.
                Err(error) if matches!(error.status, Some(408 | 409 | 429)) => cause = error,
                Err(error) if matches!(error.status, Some(..500)) || error.code == Code::ConnectionFailed => {
                    cause = error;
                    break;
                }
                Err(error) => cause = error,
            }
        }
        // Whatever the cause, this must not read as a call that never ran.
        Err(self.broken(Error { code: Code::ConnectionLost, ..cause }))
    }

    /// Keeps reading after the answer for a moment: closing the stream would close its connection.
    fn linger(&self, mut incoming: Incoming, sink: &Rc<dyn Sink>) {
        let first = match incoming.next(&**sink).now_or_never() {
            Some(Ok(None) | Err(_)) => return,
            Some(Ok(item)) => item,
            None => None,
        };
        let (route, sink) = (self.clone(), sink.clone());
        self.endpoint.host.tasks.detach(async move {
            first.into_iter().for_each(|item| route.pass_on(item, &*sink));
            let rest = async {
                while let Ok(Some(item)) = incoming.next(&*sink).await {
                    route.pass_on(item, &*sink);
                }
            };
            route.endpoint.host.within(limits::LINGER, rest).await;
        });
    }
}

/// The request or notification that a line is. Most answers are ruled out without being parsed.
fn event_in(line: &[u8]) -> Option<Message> {
    memchr::memmem::find(line, b"\"method\"")?;
    match Parsed::new(line.to_vec()) {
        Parsed::One(Ok(message)) if !message.is_answer() => Some(message),
        _ => None,
    }
}
