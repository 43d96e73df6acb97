//! A conversation with a handshake-era server, which outlives its sessions: a lost one is replaced, and set up as it was.

mod calls;
mod listening;
mod opening;
mod recovery;

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use listening::Listening;
use recovery::Verdict;
use serde::{Deserialize, Serialize};

use super::{endpoint::Endpoint, session::Session, settings::SessionSettings};
use crate::{
    config::duration,
    error::{Code, Result},
    host::{Activity, Flight, Host, Level, Notifier, Pending, SessionChange, Task},
    jsonrpc::Message,
    limits,
    protocol::method,
    server::{Answer, Client, Era, HttpTransport, Server, Status, read_saved},
};

/// Gets the `initialize` that a server used to accept and now refuses, and says whether that has changed its era.
pub type EraCheck = Rc<dyn Fn(&Message) -> LocalBoxFuture<'static, bool>>;

type Examination = (Weak<Session>, Rc<Flight<Verdict>>);

#[derive(Serialize, Deserialize)]
struct SavedConversation {
    opener: String,
    wire: HttpTransport,
    id: Option<String>,
    version: Option<String>,
    #[serde(rename = "wishes")]
    settings: SessionSettings,
}

pub struct Conversation {
    endpoint: Rc<Endpoint>,
    /// Takes what the server sends outside any call.
    unasked: Rc<dyn Client>,
    has_changed_era: EraCheck,
    session: RefCell<Rc<Session>>,
    /// The `initialize` that the server accepted, and how it got there.
    initialize: RefCell<Option<Message>>,
    transport: Cell<HttpTransport>,
    settings: RefCell<SessionSettings>,
    /// The session that was last in doubt, and what is being or has been found out about it.
    examination: RefCell<Option<Examination>>,
    /// A session that was opened for comparison, and now takes over.
    spare: RefCell<Option<Rc<Session>>>,
    recovery: Flight<Rc<Session>>,
    /// Told of a new session, and of how the listening stream stands.
    changed: Notifier,
    listener: RefCell<Option<Task>>,
    listening: Cell<Listening>,
    keep_alive: RefCell<Option<Task>>,
}

impl Conversation {
    pub fn new(endpoint: &Rc<Endpoint>, unasked: Rc<dyn Client>, has_changed_era: EraCheck) -> Rc<Self> {
        Rc::new(Self {
            endpoint: endpoint.clone(),
            unasked,
            has_changed_era,
            session: RefCell::new(Session::streamable(endpoint)),
            initialize: RefCell::default(),
            transport: Cell::default(),
            settings: RefCell::default(),
            examination: RefCell::default(),
            spare: RefCell::default(),
            recovery: Flight::default(),
            changed: Notifier::default(),
            listener: RefCell::default(),
            listening: Cell::default(),
            keep_alive: RefCell::default(),
        })
    }

    fn host(&self) -> &Rc<Host> {
        self.endpoint.host()
    }

    fn is_open(&self) -> bool {
        self.initialize.borrow().is_some()
    }

    fn current(&self) -> Rc<Session> {
        self.session.borrow().clone()
    }

    /// The revision that the server agreed to.
    pub fn version(&self) -> Option<String> {
        self.current().version()
    }

    pub fn settings(&self) -> SessionSettings {
        self.settings.borrow().clone()
    }

    fn begin(self: &Rc<Self>, session: Rc<Session>, initialize: Message) {
        self.transport.set(session.transport());
        self.session.replace(session);
        self.initialize.replace(Some(initialize));
        let interval = duration(self.endpoint.config().options.ping_interval_ms);
        self.keep_alive.replace(interval.map(|interval| self.host().tasks.start(self.clone().ping_every(interval))));
    }

    /// Returns the session, which the server may still hold.
    fn end(&self) -> Rc<Session> {
        self.listener.take();
        self.keep_alive.take();
        self.set_listening(Listening::Off);
        self.initialize.take();
        self.settings.take();
        self.session.replace(Session::streamable(&self.endpoint))
    }

    /// Ends the session in the background.
    pub fn abandon(&self) {
        let session = self.end();
        self.host().tasks.detach(async move { session.close().await });
    }

    async fn ping_every(self: Rc<Self>, interval: Duration) {
        let host = self.host();
        loop {
            host.sleep(interval).await;
            let ping = Message::request(&host.next_id(), method::PING, None);
            match host.own_request(method::PING, self.request(&ping, &self.unasked)).await {
                // Another ping would open another tab.
                Err(error) if error.code == Code::SignInFailed => host.sleep(limits::SIGN_IN).await,
                Err(error) => host.log(Level::Debug, format!("A keep-alive ping failed. {error}")),
                Ok(_) => {}
            }
        }
    }

    fn report(&self, state: SessionChange) {
        self.host().event(|| Activity::Session {
            state,
            transport: Some(self.transport.get()),
            protocol_version: self.version(),
        });
    }
}

impl Server for Conversation {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        if request.method() == method::INITIALIZE {
            return Box::pin(async move {
                let first = self.open(request, client).await;
                self.fall_back(first, request, client).await
            });
        }
        Box::pin(async move { self.request(request, client).await })
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        Box::pin(async move { self.notify(&notification).await })
    }

    fn wind_down(&self) {
        self.keep_alive.take();
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        if self.is_open() {
            self.report(SessionChange::Closed);
        }
        let session = self.end();
        Box::pin(async move { session.close().await })
    }

    fn status(&self) -> Status {
        Status { era: self.is_open().then_some(Era::Handshake), transport: self.transport.get(), ..Status::default() }
    }

    fn save(&self) -> String {
        let session = self.current();
        let saved = self.initialize.borrow().as_ref().map(|initialize| SavedConversation {
            opener: initialize.as_str().to_owned(),
            wire: self.transport.get(),
            id: session.id(),
            version: session.version(),
            settings: self.settings(),
        });
        serde_json::to_string(&saved).unwrap_or_default()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        let saved: SavedConversation = read_saved(saved)?;
        let session = Session::streamable(&self.endpoint);
        session.resume(saved.id.as_deref(), saved.version.as_deref());
        if saved.wire == HttpTransport::Sse {
            session.lose();
        }
        self.begin(session, Message::parse(saved.opener).map_err(|invalid| invalid.error)?);
        self.transport.set(saved.wire);
        self.settings.replace(saved.settings);
        self.start_listening();
        Ok(())
    }
}
