//! A modern client talking to a handshake-era server, through a session that we keep for it.

mod dispatcher;
mod errors;
mod exchange;
mod listen;
mod listeners;
mod open_call;
mod tasks;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use dispatcher::Dispatcher;
use exchange::{Exchange, Step};
use futures_util::future::LocalBoxFuture;

use super::tasks::{SessionTasks, Unfinished};
use crate::{
    error::{Code, Result},
    host::{Expiring, Flight, Host, Pending},
    http,
    jsonrpc::{Kind, Message, Object, quote},
    limits,
    protocol::{self, capabilities, code, meta, method},
    secret::random_token,
    server::{Answer, Client, Server, Status, read_saved},
    transport::{Conversation, Endpoint, EraCheck, SessionSettings},
};

pub struct ToHandshake {
    host: Rc<Host>,
    conversation: Rc<Conversation>,
    /// The conversation, with tasks seen through.
    tasks: Rc<SessionTasks>,
    dispatcher: Rc<Dispatcher>,
    /// The server's answer to the `initialize` that we sent for the client.
    initialize_result: RefCell<Option<Rc<Message>>>,
    opening: Flight<Rc<Message>>,
    /// The least severe level that the session has been set to.
    log_severity: Cell<Option<usize>>,
    /// Calls that wait for the client's input, by the handle that it must bring back.
    parked: Expiring<Exchange>,
    /// Our waits for the questions of tasks that the client follows itself, by the task's id.
    watched_tasks: Expiring<Rc<Exchange>>,
}

impl ToHandshake {
    pub fn new(
        endpoint: &Rc<Endpoint>,
        unasked: &Rc<dyn Client>,
        era_check: EraCheck,
        unfinished: &Rc<Unfinished>,
    ) -> Rc<Self> {
        let dispatcher = Dispatcher::new(unasked, endpoint.config().options.max_message_size);
        let conversation = Conversation::new(endpoint, dispatcher.clone(), era_check);
        Rc::new(Self {
            host: endpoint.host().clone(),
            tasks: SessionTasks::new(endpoint.host(), conversation.clone(), unfinished),
            conversation,
            dispatcher,
            initialize_result: RefCell::default(),
            opening: Flight::default(),
            log_severity: Cell::default(),
            parked: Expiring::default(),
            watched_tasks: Expiring::default(),
        })
    }

    /// The server's answer to `initialize`, which is sent now, in the name of this request's client, if no session is open.
    pub async fn open(self: &Rc<Self>, request: &Message) -> Result<Rc<Message>> {
        if let Some(result) = self.initialize_result.borrow().clone() {
            return Ok(result);
        }
        let theirs = request.object("_meta");
        let (info, declared) =
            (theirs.get(meta::CLIENT_INFO), capabilities::translatable(theirs.get(meta::CAPABILITIES)));
        let initialize = protocol::initialize(&self.host.next_id(), protocol::LATEST_HANDSHAKE, info, &declared);
        let this = self.clone();
        let opening = async move {
            let answer = Rc::new(this.conversation.open_for_client(initialize, SessionSettings::default()).await?);
            if answer.kind() == Kind::Result {
                this.tasks.note_initialize_result(&answer);
                this.initialize_result.replace(Some(answer.clone()));
            }
            Ok(answer)
        };
        self.opening.join(&self.host.tasks, || opening).await
    }

    async fn answer(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if protocol::declared_version(request).is_none() {
            return self.conversation.clone().call(request, client).await;
        }
        let opened = self.initialize_result.borrow().clone();
        let opened = opened.ok_or_else(|| Code::SessionLost.error("The session ended before the call could run."))?;
        let (id, asked) = (request.id_json().to_owned(), request.method().to_owned());
        let mut answer = match asked.as_str() {
            method::DISCOVER => request.reply(&discovery_result(&opened)),
            method::LISTEN => return Box::pin(self.listen(request, &opened, client)).await,
            method::PING | method::SET_LEVEL | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                return Err(Code::MethodNotFound.error(format!("{asked} is not part of {}.", protocol::MODERN)));
            }
            _ if self.is_about_tasks(request) => Box::pin(self.answer_about_tasks(request, &opened, client)).await?,
            _ => self.relay(request, &opened, client).await?,
        };
        answer.set_id(&id);
        if answer.kind() == Kind::Result {
            protocol::complete_result(&mut answer, &asked);
            let about = answer.object("_meta").with_some(meta::SERVER_INFO, opened.get("serverInfo")).json();
            answer.set("_meta", &about);
        }
        Ok(answer)
    }

    /// Starts a call or continues a parked one, until it has an answer or a question.
    async fn relay(&self, request: &mut Message, opened: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let level = request.object("_meta").text(meta::LOG_LEVEL).map(String::from);
        if let Some(level) = level.filter(|_| opened.object("capabilities").get("logging").is_some()) {
            Box::pin(self.lower_log_level(&level)).await;
        }
        let exchange = match request.text("requestState") {
            Some(handle) => self.unpark(&handle, request)?.resume(request, client),
            None => {
                errors::take_consent(request)?;
                Exchange::start(&self.host, self.tasks.clone(), &self.dispatcher, request, client)
            }
        };
        match exchange.step(request).await? {
            Step::Answer(answer) => Ok(answer),
            Step::Questions(questions) => {
                let result = protocol::input_required(questions).with("requestState", quote(&self.park(exchange)?));
                Ok(request.reply(&result.json()))
            }
        }
    }

    /// The session logs at the lowest level that any request has asked for; each is shown its own share.
    async fn lower_log_level(&self, level: &str) {
        let severity = protocol::log_severity(level);
        let is_lower = severity.is_some() && self.log_severity.get().is_none_or(|current| severity < Some(current));
        if is_lower && self.ask(method::SET_LEVEL, "level", level).await == Ok(true) {
            self.log_severity.set(severity);
        }
    }

    /// Makes a request of our own with one parameter, and returns whether the server agreed.
    async fn ask(&self, name: &str, key: &str, value: &str) -> Result<bool> {
        let (host, client): (_, Rc<dyn Client>) = (&self.host, self.dispatcher.clone());
        let params = Object::default().with(key, quote(value)).json();
        let mut request = Message::request(&host.next_id(), name, Some(&params));
        let answer = host.own_request(name, self.conversation.clone().call(&mut request, &client)).await?;
        let is_about_request = matches!(
            answer.error_code(),
            Some(code::METHOD_NOT_FOUND | code::INVALID_PARAMS | code::RESOURCE_NOT_FOUND)
        );
        match answer.http_status {
            Some(status) if status >= 429 || !is_about_request => {
                Err(http::status_error(host, name, status, answer.as_str().as_bytes()))
            }
            _ => Ok(answer.kind() == Kind::Result),
        }
    }

    fn park(&self, exchange: Exchange) -> Result<String> {
        if self.parked.sum(|_| 1) >= limits::PARKED_CALLS {
            let limit = limits::PARKED_CALLS;
            return Err(Code::TooManyCalls.error(format!("{limit} calls are waiting for the client's input already.")));
        }
        let handle = random_token()?;
        self.parked.insert(&self.host, handle.clone(), exchange, limits::PARKED_CALL);
        Ok(handle)
    }

    fn unpark(&self, handle: &str, retry: &Message) -> Result<Exchange> {
        self.parked.take_if(handle, |exchange| exchange.is_continued_by(retry)).ok_or_else(|| {
            Code::InvalidParams.error("The requestState is unknown, used or expired. Start the call again.")
        })
    }
}

impl Server for ToHandshake {
    /// `open` must have succeeded.
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(self.answer(request, client))
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        // The server knows a call under another id, and dropping the call is what cancels it.
        if notification.method() == method::CANCELLED {
            return Box::pin(async { Ok(()) });
        }
        self.conversation.clone().send(notification)
    }

    fn wind_down(&self) {
        self.conversation.wind_down();
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.initialize_result.take();
        self.log_severity.take();
        self.parked.clear();
        self.watched_tasks.clear();
        self.dispatcher.listeners().end_all();
        self.conversation.clone().close()
    }

    fn status(&self) -> Status {
        Status {
            is_waiting_for_client: self.parked.sum(|_| 1) + self.watched_tasks.sum(|_| 1) > 0,
            ..self.conversation.status()
        }
    }

    /// The session alone. Parked calls and listeners end with their process.
    fn save(&self) -> String {
        let Some(result) = &*self.initialize_result.borrow() else { return "null".to_owned() };
        Object::default().with("result", quote(result.as_str())).with("session", self.conversation.save()).json()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        let saved = Object::or_empty(Some(saved));
        let result = Message::parse(read_saved(saved.get("result").unwrap_or_default())?).map_err(|it| it.error)?;
        self.conversation.clone().restore(saved.get("session").unwrap_or_default())?;
        self.tasks.note_initialize_result(&result);
        self.initialize_result.replace(Some(Rc::new(result)));
        Ok(())
    }
}

fn discovery_result(initialize_result: &Message) -> String {
    Object::default()
        .with("supportedVersions", format!("[{}]", quote(protocol::MODERN)))
        .with("capabilities", capabilities::for_modern_client(initialize_result.get("capabilities")))
        .with_some("instructions", initialize_result.get("instructions"))
        .json()
}
