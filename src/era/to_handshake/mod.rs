//! A modern client talking to a handshake-era server, through a session that we keep for it.

mod errors;
mod exchange;
mod listeners;
mod router;

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::{Rc, Weak},
};

use exchange::{Exchange, Step};
use router::Router;

use super::{capabilities, opening::open_session};
use crate::{
    error::{Code, Result},
    host::{Flight, Task},
    http,
    jsonrpc::{Kind, Message, Object, quote},
    limits,
    protocol::{self, meta, method},
    secret::random_token,
    transport::{Endpoint, Knowledge, Session, Sink},
};

pub struct ToHandshake {
    endpoint: Rc<Endpoint>,
    pub session: Rc<Session>,
    router: Rc<Router>,
    /// The server's answer to the `initialize` that we sent for the client.
    greeting: RefCell<Option<Rc<Message>>>,
    opening: Flight<Rc<Message>>,
    /// The least severe level that the session has been set to.
    log_severity: Cell<Option<usize>>,
    /// Calls that wait for the client's input, by the handle that it must bring back.
    parked: RefCell<HashMap<String, (Exchange, Task)>>,
}

impl ToHandshake {
    pub fn new(endpoint: &Rc<Endpoint>, knowledge: &Rc<Knowledge>, sink: Rc<dyn Sink>) -> Rc<Self> {
        Rc::new_cyclic(|this: &Weak<Self>| {
            let router = Router::new(this.clone(), knowledge, sink);
            Self {
                endpoint: endpoint.clone(),
                session: Session::new(endpoint, router.clone()),
                router,
                greeting: RefCell::default(),
                opening: Flight::default(),
                log_severity: Cell::default(),
                parked: RefCell::default(),
            }
        })
    }

    pub fn is_active(&self) -> bool {
        self.greeting.borrow().is_some() || self.opening.is_under_way()
    }

    pub fn stop(&self) {
        self.greeting.take();
        self.log_severity.take();
        self.parked.take();
    }

    pub async fn call(self: &Rc<Self>, request: Message, greeting: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let (id, asked) = (request.id_json().to_owned(), request.method().to_owned());
        let mut answer = match asked.as_str() {
            method::DISCOVER => request.reply(&discovery(greeting)),
            method::LISTEN => return Box::pin(self.listen(&request, greeting, sink)).await,
            method::PING | method::SET_LEVEL | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                return Err(Code::MethodNotFound.error(format!("{asked} is not part of {}.", protocol::MODERN)));
            }
            _ => self.relay(request, greeting, sink).await?,
        };
        answer.set_id(&id);
        if answer.kind() == Kind::Result {
            protocol::complete_result(&mut answer, &asked);
            let about = answer.object("_meta").with_some(meta::SERVER_INFO, greeting.get("serverInfo")).json();
            answer.set("_meta", &about);
        }
        Ok(answer)
    }

    /// The server's answer to `initialize`, which is sent now if no session is open.
    pub async fn greeting(self: &Rc<Self>, request: &Message) -> Result<Rc<Message>> {
        if let Some(greeting) = self.greeting.borrow().clone() {
            return Ok(greeting);
        }
        let (host, theirs) = (&self.endpoint.host, request.object("_meta"));
        let params = Object::default()
            .with("protocolVersion", quote(protocol::LATEST_HANDSHAKE))
            .with("capabilities", capabilities::translatable(theirs.get(meta::CAPABILITIES)))
            .with("clientInfo", theirs.get(meta::CLIENT_INFO).unwrap_or(protocol::OWN_INFO));
        let initialize = Message::request(&host.next_id(), method::INITIALIZE, Some(&params.json()));
        self.opening.join(&host.tasks, || self.clone().open(initialize)).await
    }

    async fn open(self: Rc<Self>, initialize: Message) -> Result<Rc<Message>> {
        let (sink, transport): (Rc<dyn Sink>, _) = (self.router.clone(), self.endpoint.config.options.transport);
        let opening = open_session(&self.session, transport, &initialize, &sink, async |_| false);
        let greeting = Rc::new(self.endpoint.host.own_request(method::INITIALIZE, opening).await?);
        if greeting.kind() == Kind::Result {
            // If this matters to the server, the first call will say so or replace the session.
            self.session.send(&Message::notification(method::INITIALIZED, None)).await.ok();
            self.greeting.replace(Some(greeting.clone()));
        }
        Ok(greeting)
    }

    /// Starts a call or continues a parked one, until it has an answer or a question.
    async fn relay(self: &Rc<Self>, mut request: Message, greeting: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let level = request.object("_meta").text(meta::LOG_LEVEL).map(String::from);
        if let Some(level) = level.filter(|_| greeting.object("capabilities").get("logging").is_some()) {
            Box::pin(self.lower_log_level(&level)).await;
        }
        let mut exchange = match request.text("requestState") {
            Some(handle) => self.unpark(&handle, &request)?.resume(&request, sink),
            None => {
                errors::take_consent(&mut request)?;
                Exchange::start(self, request, sink)
            }
        };
        match exchange.step().await? {
            Step::Answer(answer) => Ok(answer),
            Step::Questions(questions) => {
                let result = input_required(questions).with("requestState", quote(&self.park(exchange)?));
                Ok(Message::result("0", &result.json()))
            }
        }
    }

    /// The session logs at the lowest level that any request has asked for; each is shown its own share.
    async fn lower_log_level(&self, level: &str) {
        let severity = protocol::log_severity(level);
        if severity.is_some() && self.log_severity.get().is_none_or(|current| severity < Some(current)) {
            let accepted = self.ask(method::SET_LEVEL, "level", level).await == Ok(true);
            self.log_severity.set(if accepted { severity } else { self.log_severity.get() });
        }
    }

    /// Makes a request of our own with one parameter, and returns whether the server agreed.
    async fn ask(&self, name: &str, key: &str, value: &str) -> Result<bool> {
        let (host, sink): (_, Rc<dyn Sink>) = (&self.endpoint.host, self.router.clone());
        let request = Message::request(&host.next_id(), name, Some(&Object::default().with(key, quote(value)).json()));
        let answer = host.own_request(name, self.session.call(&request, &sink)).await?;
        match answer.http_status {
            Some(status @ 429..) => Err(http::status_error(host, name, status, answer.as_str().as_bytes())),
            _ => Ok(answer.kind() == Kind::Result),
        }
    }

    /// Sends a response or a cancellation without waiting for it to arrive.
    fn tell(&self, message: Message) {
        let session = self.session.clone();
        self.endpoint.host.tasks.detach(async move { drop(session.send(&message).await) });
    }

    fn park(self: &Rc<Self>, exchange: Exchange) -> Result<String> {
        if self.parked.borrow().len() >= limits::PARKED_CALLS {
            let limit = limits::PARKED_CALLS;
            return Err(Code::TooManyCalls.error(format!("{limit} calls are waiting for the client's input already.")));
        }
        let handle = random_token()?;
        let (this, key) = (self.clone(), handle.clone());
        let expiry = self.endpoint.host.tasks.start(async move {
            this.endpoint.host.sleep(limits::PARKED_CALL).await;
            let expired = this.parked.borrow_mut().remove(&key);
            drop(expired);
        });
        self.parked.borrow_mut().insert(handle.clone(), (exchange, expiry));
        Ok(handle)
    }

    fn unpark(&self, handle: &str, retry: &Message) -> Result<Exchange> {
        let mut parked = self.parked.borrow_mut();
        let is_its_own = parked.get(handle).is_some_and(|(exchange, _)| exchange.is_continued_by(retry));
        let found = is_its_own.then(|| parked.remove(handle)).flatten().map(|(exchange, _)| exchange);
        found.ok_or_else(|| {
            Code::InvalidParams.error("The requestState is unknown, used or expired. Start the call again.")
        })
    }
}

fn input_required(questions: String) -> Object<'static> {
    Object::default().with("resultType", "\"input_required\"").with("inputRequests", questions)
}

fn discovery(greeting: &Message) -> String {
    Object::default()
        .with("supportedVersions", format!("[{}]", quote(protocol::MODERN)))
        .with("capabilities", capabilities::translatable(greeting.get("capabilities")))
        .with_some("instructions", greeting.get("instructions"))
        .json()
}
