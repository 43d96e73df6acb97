//! One session with a handshake-era server, over either transport, until it is lost.

use std::{
    cell::{Cell, RefCell},
    pin::pin,
    rc::Rc,
    time::Duration,
};

use futures_util::future::{Either, select};
use url::Url;

use super::{
    answer::{AnswerReader, Ending, under_id_of},
    channel::Channel,
    endpoint::{Endpoint, OnUnauthorized},
    http_sse,
};
use crate::{
    error::{Code, Error, Result},
    host::{Finally, Notifier, Task, Verb},
    jsonrpc::Message,
    limits,
    net::Headers,
    protocol::{header, method},
    server::{Client, HttpTransport},
    sse::Position,
};

pub struct Session {
    channel: Rc<Channel>,
    /// Reads the stream of an HTTP+SSE session.
    reader: Option<Task>,
    /// How far the listening stream has got.
    position: RefCell<Position>,
    is_listening: Cell<bool>,
    has_answered_elsewhere: Cell<bool>,
    /// Whether `notifications/initialized` is on its way.
    is_confirming: Cell<bool>,
    is_lost: Cell<bool>,
    changed: Notifier,
}

impl Session {
    fn new(channel: Rc<Channel>, reader: Option<Task>) -> Rc<Self> {
        Rc::new(Self {
            channel,
            reader,
            position: RefCell::default(),
            is_listening: Cell::new(false),
            has_answered_elsewhere: Cell::new(false),
            is_confirming: Cell::new(false),
            is_lost: Cell::new(false),
            changed: Notifier::default(),
        })
    }

    pub fn streamable(endpoint: &Rc<Endpoint>) -> Rc<Self> {
        Self::new(Channel::new(endpoint, Headers::default()), None)
    }

    /// `unasked` takes all that the stream brings but answers.
    pub async fn over_sse(
        endpoint: &Rc<Endpoint>,
        patience: Duration,
        on_unauthorized: OnUnauthorized<'_>,
        unasked: &Rc<dyn Client>,
    ) -> Result<Rc<Self>> {
        let channel = Channel::new(endpoint, Headers::default());
        let reader = http_sse::open(&channel, &endpoint.config().url, patience, on_unauthorized, unasked).await?;
        Ok(Self::new(channel, Some(reader)))
    }

    /// Sends the POSTs of an HTTP+SSE session under the path of `stream` from now on. Returns whether that is new.
    pub fn post_under(&self, stream: &Url) -> bool {
        let moved = http_sse::under_prefix_of(stream, &self.channel.url()).filter(|_| self.reader.is_some());
        moved.map(|url| self.channel.post_to(url)).is_some()
    }

    pub fn transport(&self) -> HttpTransport {
        if self.reader.is_some() { HttpTransport::Sse } else { HttpTransport::StreamableHttp }
    }

    pub fn id(&self) -> Option<String> {
        self.channel.header(header::SESSION)
    }

    /// Whether requests say which session they belong to. Many servers keep none.
    pub fn is_named(&self) -> bool {
        self.reader.is_some() || self.id().is_some()
    }

    pub fn version(&self) -> Option<String> {
        self.channel.header(header::VERSION)
    }

    /// Takes up a session that was opened in another process.
    pub fn resume(&self, id: Option<&str>, version: Option<&str>) {
        self.channel.set_header(header::SESSION, id);
        self.channel.set_header(header::VERSION, version);
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.get() || self.channel.waiting().end().is_some()
    }

    pub fn lose(&self) {
        self.is_lost.set(true);
        self.channel.give_up_asking_calls();
        self.channel.withdraw_questions();
        self.changed.notify();
    }

    pub async fn lost(&self) {
        self.changed.until(|| self.is_lost.get()).await;
    }

    pub fn is_confirming(&self) -> bool {
        self.is_confirming.get()
    }

    pub async fn confirmed(&self) {
        self.changed.until(|| !self.is_confirming() || self.is_lost()).await;
    }

    /// The answer may come in the response, or on any other stream of the session.
    pub async fn call(
        &self,
        request: &Message,
        client: &Rc<dyn Client>,
        on_unauthorized: OnUnauthorized<'_>,
    ) -> Result<Message> {
        let (host, waiting) = (self.channel.host(), self.channel.waiting());
        let id = request.id().ok_or_else(|| Code::InvalidRequest.error("A call needs an id."))?;
        let (_forget, mut elsewhere) = waiting.expect(id);
        let has_response = Cell::new(false);
        let own = pin!(self.read_response(request, client, on_unauthorized, &has_response));
        let answer = match select(own, &mut elsewhere).await {
            Either::Left((Ending::Empty(_), _)) if self.reader.is_some() => match waiting.end() {
                Some(_) => elsewhere.try_recv().ok().flatten(),
                None => elsewhere.await.ok(),
            },
            Either::Left((Ending::Empty(error), _)) => match self.patience_elsewhere(&error) {
                Some(patience) => {
                    let found = Box::pin(host.within(patience, elsewhere)).await.and_then(Result::ok);
                    self.has_answered_elsewhere.set(self.has_answered_elsewhere.get() || found.is_some());
                    found.or(Some(Err(error)))
                }
                None => Some(Err(error)),
            },
            Either::Left((Ending::Outcome(outcome), _)) => Some(outcome),
            Either::Right((found, own)) => {
                self.has_answered_elsewhere.set(true);
                // Waiting a moment keeps the connection, and shows a call that met a dead session.
                let is_worth_waiting = self.reader.is_some() && (found.is_err() || !has_response.get());
                match if is_worth_waiting { Box::pin(host.within(limits::LINGER, own)).await } else { None } {
                    Some(Ending::Outcome(outcome)) if found.is_err() => Some(outcome),
                    _ => found.ok(),
                }
            }
        };
        let answer = answer.unwrap_or_else(|| {
            let cause = waiting.end().map_or("The event stream ended".into(), |cause| cause.to_string());
            Err(Code::ConnectionLost.error(format!("{cause}. The request may have run.")))
        })?;
        if request.method() == method::INITIALIZE {
            self.channel.set_header(header::VERSION, answer.text("protocolVersion").as_deref());
        }
        Ok(under_id_of(request, answer))
    }

    async fn read_response(
        &self,
        request: &Message,
        client: &Rc<dyn Client>,
        on_unauthorized: OnUnauthorized<'_>,
        has_response: &Cell<bool>,
    ) -> Ending {
        let response = match self.channel.post(request, on_unauthorized).await {
            Ok(response) => response,
            Err(error) => return Ending::Outcome(Err(error)),
        };
        has_response.set(true);
        let is_accepted = response.status < 300;
        // Set before the body is read: a request in it needs a reply within this session.
        if request.method() == method::INITIALIZE && is_accepted && self.reader.is_none() {
            self.channel.set_header(header::SESSION, response.headers.get(header::SESSION));
        }
        match AnswerReader::new(&self.channel, request, client).read(response).await {
            // Over HTTP+SSE the body of a success means nothing, unless it is the answer.
            Ending::Outcome(Err(error)) if is_accepted && self.reader.is_some() => Ending::Empty(error),
            ending => ending,
        }
    }

    /// How long the listening stream may take to bring an answer that its own response lacked.
    fn patience_elsewhere(&self, error: &Error) -> Option<Duration> {
        let is_usual = self.has_answered_elsewhere.get() && error.status == Some(202);
        self.is_listening.get().then_some(if is_usual {
            limits::ANSWER_ELSEWHERE_AGAIN
        } else {
            limits::ANSWER_ELSEWHERE
        })
    }

    /// Sends a notification. Returns the server's JSON-RPC refusal, if any.
    pub async fn deliver(&self, message: &Message, on_unauthorized: OnUnauthorized<'_>) -> Result<Option<Message>> {
        self.channel.deliver(message, on_unauthorized).await
    }

    pub fn delivered(&self, outcome: Result<Option<Message>>) -> Result<()> {
        self.channel.delivered(outcome)
    }

    /// Sends `notifications/initialized`. A session that may have missed it could refuse every call, so is given up.
    pub async fn confirm(&self, initialized: &Message, on_unauthorized: OnUnauthorized<'_>) -> Result<()> {
        self.is_confirming.set(true);
        self.is_listening.set(true);
        let _confirmed = Finally::new(|| {
            self.is_confirming.set(false);
            self.changed.notify();
        });
        let outcome = self.delivered(self.deliver(initialized, on_unauthorized).await);
        if let Err(error) = &outcome {
            let is_undelivered = matches!(error.code, Code::ConnectionFailed | Code::ConnectionLost);
            let lacks_sign_in = matches!(error.code, Code::SignInPending | Code::SignInFailed);
            let has_id = self.is_named();
            if has_id && error.status == Some(404)
                || is_undelivered
                || lacks_sign_in
                || matches!(error.status, Some(429 | 502..=504))
            {
                self.lose();
            }
        }
        outcome
    }

    /// Relays what the server sends unasked until that stream ends. `opened` is called once it is open.
    pub async fn listen(&self, client: &dyn Client, opened: impl FnOnce()) -> Result<()> {
        if self.reader.is_some() {
            opened();
            let cause = self.channel.waiting().closed().await;
            self.lose();
            return Err(cause);
        }
        let position = self.position.take();
        let mut incoming = self.channel.open_stream(&position, OnUnauthorized::Renew).await.inspect_err(|error| {
            self.is_listening.set(error.status != Some(405));
            // A server that refuses an old position may still serve a new stream.
            if !matches!(error.status, Some(400 | 409 | 410)) {
                self.position.replace(position.clone());
            }
        })?;
        self.is_listening.set(true);
        opened();
        let end = loop {
            match incoming.next(client).await {
                Ok(Some(item)) => drop(self.channel.dispatch(item, client)),
                end => break end.map(drop),
            }
        };
        self.position.replace(incoming.position().clone());
        end
    }

    /// How long the server has asked us to wait before listening again.
    pub fn listening_delay(&self) -> Option<Duration> {
        self.position.borrow().delay()
    }

    pub fn forget_listening_position(&self) {
        self.position.take();
    }

    /// Ends the session, without waiting long for a server that does not care.
    pub async fn close(&self) {
        let is_live = !self.is_lost() && self.id().is_some();
        self.lose();
        if is_live {
            let start = Position::default();
            let deleting = self.channel.bodiless(Verb::Delete, &start, OnUnauthorized::Renew);
            self.channel.host().within(limits::FAREWELL, deleting).await;
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.channel.withdraw_questions();
    }
}
