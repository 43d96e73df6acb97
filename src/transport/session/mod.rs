//! A handshake-era session that outlives its links: a lost one is replaced, and set up as it was.

mod listening;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use serde_json::json;

use self::listening::Listening;
use super::{Endpoint, Sink, Wire, Wishes, link::Link};
use crate::{
    error::{Code, Result},
    host::{Flight, Level, Notifier, Task},
    jsonrpc::{Kind, Message},
    limits,
    protocol::{self, header, method},
};

/// A session as plain data.
#[derive(Serialize, Deserialize)]
pub struct SavedSession {
    opener: String,
    wire: Wire,
    id: Option<String>,
    version: Option<String>,
    wishes: Wishes,
}

pub struct Session {
    endpoint: Rc<Endpoint>,
    /// Takes what the server sends outside any call.
    sink: Rc<dyn Sink>,
    link: RefCell<Rc<Link>>,
    /// The `initialize` that the server accepted, and how it got there.
    opener: RefCell<Option<Message>>,
    wire: Cell<Wire>,
    wishes: RefCell<Wishes>,
    recovery: Flight<Rc<Link>>,
    /// Told of a new link, and of how the listening stream stands.
    changed: Notifier,
    listener: RefCell<Option<Task>>,
    listening: Cell<Listening>,
}

impl Session {
    pub fn new(endpoint: &Rc<Endpoint>, sink: Rc<dyn Sink>) -> Rc<Self> {
        Rc::new(Self {
            endpoint: endpoint.clone(),
            sink,
            link: RefCell::new(Link::streamable(endpoint)),
            opener: RefCell::default(),
            wire: Cell::default(),
            wishes: RefCell::default(),
            recovery: Flight::default(),
            changed: Notifier::default(),
            listener: RefCell::default(),
            listening: Cell::default(),
        })
    }

    pub fn is_open(&self) -> bool {
        self.opener.borrow().is_some()
    }

    pub fn wire(&self) -> Wire {
        self.wire.get()
    }

    fn current(&self) -> Rc<Link> {
        self.link.borrow().clone()
    }

    /// Sends the client's `initialize` over one transport, ending any session that came before.
    pub async fn open(
        &self,
        request: &Message,
        wire: Wire,
        patience: Duration,
        sink: &Rc<dyn Sink>,
    ) -> Result<Message> {
        self.abandon();
        let link = Link::connect(&self.endpoint, wire, patience, &self.sink).await?;
        self.link.replace(link.clone());
        let answer = link.handshake(request, sink).await;
        if answer.as_ref().is_ok_and(|answer| answer.kind() == Kind::Result) {
            self.opener.replace(Some(request.clone()));
            self.wire.set(wire);
            self.report("opened");
        }
        answer
    }

    /// Ends the session in the background.
    pub fn abandon(&self) {
        self.listener.take();
        self.set_listening(Listening::Off);
        self.opener.take();
        self.wishes.take();
        let old = self.link.replace(Link::streamable(&self.endpoint));
        self.endpoint.host.tasks.detach(async move { old.close().await });
    }

    pub async fn close(&self) {
        self.listener.take();
        if self.opener.take().is_some() {
            self.report("closed");
        }
        self.current().close().await;
    }

    pub async fn call(self: &Rc<Self>, request: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        // The tool was found to be read-only by this session's list, which says nothing about the next one's.
        let is_bound = self.endpoint.config.options.read_only && request.method() == method::CALL_TOOL;
        let first = self.current();
        let step = async |link: &Link| {
            if is_bound && !std::ptr::eq(link, &*first) {
                return Ok(None);
            }
            if let Listening::Due(since_ms) = self.listening.get()
                && !protocol::only_reads(request.method())
            {
                Box::pin(self.let_stream_open(since_ms)).await;
            }
            link.call(request, sink).await.map(Some)
        };
        let unsent = || Code::SessionLost.error("The server lost its session before the call could run. Try again.");
        let answer = self.in_session(step).await?.ok_or_else(unsent)?;
        if answer.kind() == Kind::Result {
            self.wishes.borrow_mut().note(request);
        }
        Ok(answer)
    }

    /// Sends a notification or a response.
    pub async fn send(self: &Rc<Self>, message: &Message) -> Result<()> {
        let is_cancellation = message.method() == method::CANCELLED;
        // The call went with its session.
        if is_cancellation && (self.recovery.is_under_way() || self.current().is_lost()) {
            return Ok(());
        }
        // These refer to the session as it is, and mean nothing in its replacement.
        if message.is_answer() || is_cancellation || !self.is_open() {
            return self.current().send(message).await;
        }
        if message.method() != method::INITIALIZED {
            return self.in_session(async |link| link.send(message).await).await;
        }
        let sent = self.current().confirm(message).await;
        self.start_listening();
        sent
    }

    /// Runs a step, and once more in a new session if the server no longer knew the old one.
    async fn in_session<T>(self: &Rc<Self>, step: impl AsyncFn(&Link) -> Result<T>) -> Result<T> {
        let mut may_repeat = true;
        loop {
            let link = self.live_link().await?;
            match step(&link).await {
                Err(error) if error.code == Code::SessionLost && self.is_open() => {
                    link.lose();
                    if !std::mem::take(&mut may_repeat) {
                        return Err(error);
                    }
                }
                outcome => return outcome,
            }
        }
    }

    async fn live_link(self: &Rc<Self>) -> Result<Rc<Link>> {
        let link = self.current();
        if !link.is_lost() && !self.recovery.is_under_way() {
            return Ok(link);
        }
        self.recovery.join(&self.endpoint.host.tasks, || self.clone().recover()).await
    }

    async fn recover(self: Rc<Self>) -> Result<Rc<Link>> {
        let host = &self.endpoint.host;
        self.sink.session_lost();
        let link = host.own_request("the new initialize", self.open_again()).await.map_err(|cause| {
            self.current().lose();
            cause.during("The session was lost and could not be replaced")
        })?;
        let wishes = self.wishes.borrow().clone();
        if host.within(limits::OWN_REQUEST, wishes.restore(host, &link, &self.sink)).await.is_none() {
            host.log(Level::Warn, "The new session did not confirm its log level and subscriptions in time.");
        }
        host.log(Level::Info, "The server had lost the session, so a new one was opened.");
        self.report("replaced");
        if self.listening.get() == Listening::Tried {
            self.listening.set(Listening::Due(host.now()));
        }
        self.changed.notify();
        Ok(link)
    }

    async fn open_again(&self) -> Result<Rc<Link>> {
        let host = &self.endpoint.host;
        let mut opener = self.opener.borrow().clone().ok_or_else(|| Code::Closed.error("it was closed"))?;
        opener.set_id(&host.next_id());
        let link = Link::connect(&self.endpoint, self.wire.get(), limits::OWN_REQUEST, &self.sink).await?;
        self.link.replace(link.clone());
        let answer = link.handshake(&opener, &self.sink).await?;
        if answer.kind() != Kind::Result {
            return Err(Code::SessionLost.error(host.secrets.excerpt(answer.body().unwrap_or_default())));
        }
        match link.confirm(&Message::notification(method::INITIALIZED, None)).await {
            Err(error) if link.is_lost() => Err(error),
            _ => Ok(link),
        }
    }

    fn report(&self, state: &str) {
        self.endpoint.host.event(|| {
            let version = self.current().header(header::VERSION);
            json!({ "type": "session", "state": state, "transport": self.wire.get(), "protocolVersion": version })
        });
    }

    pub fn save(&self) -> Option<SavedSession> {
        let link = self.current();
        Some(SavedSession {
            opener: self.opener.borrow().as_ref()?.as_str().to_owned(),
            wire: self.wire.get(),
            id: link.header(header::SESSION),
            version: link.header(header::VERSION),
            wishes: self.wishes.borrow().clone(),
        })
    }

    pub fn restore(self: &Rc<Self>, saved: SavedSession) {
        let link = self.current();
        link.set_header(header::SESSION, saved.id.as_deref());
        link.set_header(header::VERSION, saved.version.as_deref());
        if saved.wire == Wire::Sse {
            link.lose();
        }
        self.opener.replace(Message::parse(saved.opener).ok());
        self.wire.set(saved.wire);
        self.wishes.replace(saved.wishes);
        self.start_listening();
    }
}
