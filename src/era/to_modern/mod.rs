//! A handshake-era client talking to a modern server.

mod agreement;
mod listening;
mod questions;
mod shapes;
mod tasks;

use std::{cell::RefCell, rc::Rc};

pub use agreement::Agreement;
use futures_util::future::LocalBoxFuture;
use listening::Subscriptions;
use tasks::FinishedCall;

use super::tasks::ExtensionTasks;
use crate::{
    error::{Code, Result},
    host::{Expiring, Host, Pending},
    jsonrpc::{Kind, Message, Object},
    limits,
    protocol::{self, meta, method},
    server::{Answer, Client, Server, Status, read_saved},
    transport::{SessionSettings, is_result},
};

pub struct ToModern {
    host: Rc<Host>,
    server: Rc<ExtensionTasks>,
    agreement: RefCell<Agreement>,
    subscriptions: Subscriptions,
    /// By the id of the task that stands for each.
    finished_calls: Expiring<FinishedCall>,
}

impl ToModern {
    pub fn new(host: &Rc<Host>, server: Rc<ExtensionTasks>, unasked: &Rc<dyn Client>) -> Rc<Self> {
        let subscriptions = Subscriptions::new(host, &(server.clone() as Rc<dyn Server>), unasked);
        let (agreement, finished_calls) = Default::default();
        Rc::new(Self { host: host.clone(), server, agreement, subscriptions, finished_calls })
    }

    pub fn begin(&self, agreement: Agreement) {
        self.agreement.replace(agreement);
    }

    /// Opens the streams for what the client expects to hear of.
    pub fn listen(&self) {
        self.subscriptions.start(&self.agreement.borrow());
    }

    pub fn meta(&self) -> String {
        self.agreement.borrow().meta.clone()
    }

    /// The `initialize` and the settings that would give the client a real session like the one it believes in.
    pub fn as_session(&self) -> (Message, SessionSettings) {
        let agreement = self.agreement.borrow();
        let about = Object::or_empty(Some(&agreement.meta));
        let (info, capabilities) = (about.get(meta::CLIENT_INFO), about.get(meta::CAPABILITIES).unwrap_or("{}"));
        let initialize = protocol::initialize(&self.host.next_id(), &agreement.client_version, info, capabilities);
        (initialize, agreement.settings.clone())
    }

    async fn answer(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let lacks_parameter = || Code::InvalidParams.error(format!("{} lacks a valid parameter.", request.method()));
        match request.method() {
            method::PING => {}
            method::SET_LEVEL => {
                request.text("level").and_then(|level| protocol::log_severity(&level)).ok_or_else(lacks_parameter)?;
                self.agreement.borrow_mut().settings.note(request);
            }
            method::SUBSCRIBE => {
                Box::pin(self.subscribe(request, &request.text("uri").ok_or_else(lacks_parameter)?)).await?;
            }
            method::UNSUBSCRIBE => self.unsubscribe(&request.text("uri").ok_or_else(lacks_parameter)?),
            _ if self.is_about_tasks(request) => return Box::pin(self.answer_about_tasks(request, client)).await,
            _ => return self.relay(request, client).await,
        }
        Ok(request.reply("{}"))
    }

    async fn subscribe(&self, request: &Message, uri: &str) -> Result<()> {
        self.agreement.borrow_mut().settings.note(request);
        self.subscriptions.add(&self.agreement.borrow(), uri);
        self.host
            .own_request(method::LISTEN, self.subscriptions.confirm(uri))
            .await
            .inspect_err(|_| self.unsubscribe(uri))
    }

    fn unsubscribe(&self, uri: &str) {
        self.agreement.borrow_mut().settings.unsubscribe(uri);
        self.subscriptions.remove(&self.agreement.borrow(), uri);
    }

    async fn relay(&self, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        self.exchange(request, client, false).await
    }

    /// In the name of a client that has the tasks extension, so that the answer may be a task.
    async fn relay_with_tasks(&self, mut request: Message, client: &Rc<dyn Client>) -> Result<Message> {
        self.exchange(&mut request, client, true).await
    }

    /// Sends a request, putting the server's questions to the client until there is an answer.
    async fn exchange(&self, request: &mut Message, client: &Rc<dyn Client>, takes_task: bool) -> Result<Message> {
        let (id, own_meta) = (request.id_json().to_owned(), request.get("_meta").map(String::from));
        request.set("_meta", &self.agreement.borrow().meta_with(own_meta.as_deref()));
        if takes_task {
            protocol::tasks::declare(request);
        }
        let outcome = self.server.clone().call(request, client).await;
        if !is_result(&outcome) {
            request.set_or_remove("_meta", own_meta.as_deref());
        }
        let mut answer = outcome?;
        let mut rounds = 0;
        while !(takes_task && protocol::tasks::is_task(&answer)) && needs_input(&answer)? {
            let task = self.server.hold_while_asking(request, &answer);
            if rounds == limits::INPUT_ROUNDS {
                return Err(Code::Untranslatable.error(format!("The server still wanted input after {rounds} rounds.")));
            }
            rounds += 1;
            let responses = Box::pin(questions::ask(&self.host, &answer, &self.meta(), &**client)).await?;
            task.into_iter().for_each(|task| task.let_go());
            request.set_or_remove("inputResponses", responses.as_deref());
            request.set_or_remove("requestState", answer.get("requestState"));
            request.set_id(&self.host.next_id());
            answer = self.server.clone().call(request, client).await?;
            answer.set_id(&id);
        }
        shapes::narrow(&mut answer, request.method(), &self.agreement.borrow().client_version);
        Ok(answer)
    }
}

/// Fails for a type of result that an older client could not read.
fn needs_input(answer: &Message) -> Result<bool> {
    match answer.text("resultType").filter(|_| answer.kind() == Kind::Result).as_deref() {
        None | Some("complete") => Ok(false),
        Some("input_required") => Ok(true),
        Some(other) => Err(Code::Untranslatable
            .error(format!("The server's result is of the type \"{other:.80}\", which the client cannot read."))),
    }
}

impl Server for ToModern {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(self.answer(request, client))
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        match notification.method() {
            method::INITIALIZED => self.listen(),
            method::PROGRESS | method::ROOTS_CHANGED => {}
            _ => return self.server.clone().send(notification),
        }
        Box::pin(async { Ok(()) })
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.subscriptions.stop();
        self.finished_calls.clear();
        self.server.clone().close()
    }

    fn status(&self) -> Status {
        self.server.status()
    }

    fn save(&self) -> String {
        serde_json::to_string(&*self.agreement.borrow()).unwrap_or_default()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        self.begin(read_saved(saved)?);
        self.listen();
        Ok(())
    }
}
