//! Several servers as one, where one that fails never takes the others with it.

mod backend;
mod calls;
mod listen;
mod listing;
mod lists;
mod names;
mod opening;
mod resources;
mod saving;
mod task_ids;
mod traffic;

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use backend::{Backend, Shared};
use futures_util::future::{LocalBoxFuture, join_all};
use listen::Listener;
use listing::List;
pub use names::prefix_for;
use resources::Links;
use traffic::{Owners, Sender};

use crate::{
    error::{Code, Error, Result},
    host::{Host, Level, Pending},
    jsonrpc::Message,
    limits,
    protocol::{self, method},
    server::{Answer, Client, HttpTransport, Server, Status},
};

/// Makes a server, given who takes what it sends outside any call.
pub type Connect = Box<dyn FnOnce(&Rc<dyn Client>) -> Rc<dyn Server>>;

pub struct Member {
    pub name: String,
    /// By default it follows from the name. An empty one is none.
    pub prefix: Option<String>,
    /// It knows this server's credentials, and no other's.
    pub host: Rc<Host>,
    pub connect: Connect,
    /// Where its last known lists are kept between runs, if anywhere.
    pub store_key: Option<String>,
    /// Calls to one server that never answers must leave room for the others.
    pub max_calls: usize,
}

pub struct Router {
    host: Rc<Host>,
    backends: Vec<Rc<Backend>>,
    /// In the same order.
    senders: Vec<Rc<Sender>>,
    shared: Rc<Shared>,
    unasked: Rc<dyn Client>,
    listeners: RefCell<Vec<Rc<Listener>>>,
    owners: Rc<Owners>,
    links: Links,
    reported_clashes: RefCell<BTreeSet<String>>,
}

/// Checks what a router needs of one member.
pub fn check_member(name: &str, prefix: Option<&str>) -> Result<()> {
    if name.trim().is_empty() || name.len() > limits::SERVER_NAME_BYTES || name.contains(char::is_control) {
        let longest = limits::SERVER_NAME_BYTES;
        return Err(Error::invalid_option("servers", format!("a name needs 1 to {longest} bytes of plain text")));
    }
    if prefix.is_some_and(|prefix| !names::is_valid_prefix(prefix)) {
        return Err(Error::invalid_option("prefix", "it may have up to 20 letters, digits and hyphens"));
    }
    Ok(())
}

/// Whether a tool or prompt that is shown under this name could be that of such a member.
pub fn may_own(member: &str, prefix: Option<&str>, shown: &str) -> bool {
    names::may_be_under(prefix.unwrap_or(&names::prefix_for(member)), shown)
}

/// What a client sees a member's tool or prompt as.
pub fn shown_name(member: &str, prefix: Option<&str>, name: &str) -> String {
    names::shown(&prefix.map_or_else(|| names::prefix_for(member), String::from), name).into_owned()
}

impl Router {
    pub fn new(host: &Rc<Host>, members: Vec<Member>, unasked: &Rc<dyn Client>) -> Result<Rc<Self>> {
        if !(1..=limits::SERVERS).contains(&members.len()) {
            let reason = format!("there must be 1 to {} of them, not {}", limits::SERVERS, members.len());
            return Err(Error::invalid_option("servers", reason));
        }
        let (shared, owners) = (Rc::<Shared>::default(), Rc::<Owners>::default());
        let (mut backends, mut senders) = (Vec::new(), Vec::new());
        for (index, member) in members.into_iter().enumerate() {
            check_member(&member.name, member.prefix.as_deref())?;
            let sender = Sender::new(host, &owners, index, &member.name);
            backends.push(Backend::new(member, sender.to(unasked), &shared));
            senders.push(sender);
        }
        let router = Rc::new(Self {
            host: host.clone(),
            backends,
            senders,
            shared,
            unasked: unasked.clone(),
            listeners: RefCell::default(),
            owners,
            links: Links::default(),
            reported_clashes: RefCell::default(),
        });
        let this = Rc::downgrade(&router);
        router
            .shared
            .announce
            .get_or_init(|| Box::new(move |list| drop(this.upgrade().inspect(|it| it.announce(list)))));
        Ok(router)
    }

    /// What is wrong with the first server that is not answering, among those that could have `tool`.
    pub fn trouble(&self, tool: Option<&str>) -> Option<Error> {
        let mut concerned =
            self.backends.iter().filter(|it| tool.is_none_or(|tool| names::may_be_under(&it.prefix, tool)));
        concerned.find_map(|backend| Some(backend.blame(&backend.trouble()?)))
    }

    pub fn wait_for_all_again(&self) {
        self.backends.iter().for_each(|backend| backend.trust_again());
    }

    fn index_of(&self, backend: &Rc<Backend>) -> usize {
        self.backends.iter().position(|each| Rc::ptr_eq(each, backend)).unwrap_or_default()
    }

    fn announce(&self, list: List) {
        if self.shared.is_initialized.get() {
            self.unasked.notify(Message::notification(list.catalog().changed, None));
        }
        self.listeners.borrow().iter().for_each(|listener| listener.announce(list.catalog()));
    }

    fn opened_backends(&self) -> impl Iterator<Item = &Rc<Backend>> {
        self.backends.iter().filter(|backend| backend.opened().is_some())
    }

    fn set_log_level(&self, request: &Message) -> Result<Message> {
        if request.text("level").and_then(|level| protocol::log_severity(&level)).is_none() {
            return Err(Code::InvalidParams.error("The request lacks a valid \"level\"."));
        }
        self.shared.log_level.replace(Some(request.clone()));
        self.backends.iter().for_each(Backend::set_log_level);
        Ok(request.reply("{}"))
    }
}

impl Server for Router {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        if request.method() == method::CALL_TOOL {
            return Box::pin(async move { self.route(request, client).await });
        }
        Box::pin(async move {
            let version = protocol::declared_version(request).filter(|_| self.shared.initialize.borrow().is_none());
            match (request.method(), version) {
                (method::INITIALIZE, _) => Ok(self.initialize(request).await),
                (_, Some(version)) if version != protocol::MODERN => {
                    Ok(protocol::unsupported_version(request.id_json(), &version))
                }
                (method::DISCOVER, _) => Ok(self.discover(request).await),
                (method::LISTEN, _) => self.listen(request, client).await,
                (method::PING, None) => Ok(request.reply("{}")),
                (method::SET_LEVEL, None) => self.set_log_level(request),
                (method::LIST_TASKS, _) => Ok(self.list_tasks(request).await),
                (name, _) => match List::of(name) {
                    Some(list) => self.list(list, request).await,
                    None => self.route(request, client).await,
                },
            }
        })
    }

    fn send(self: Rc<Self>, mut notification: Message) -> Pending<()> {
        let owner = match notification.method() {
            method::CANCELLED => self.owners.of_cancelled_call(&notification),
            method::PROGRESS => self.owners.of_question_progress(&mut notification),
            method::INITIALIZED => {
                if !self.shared.is_initialized.replace(true) {
                    self.opened_backends().for_each(Backend::confirm);
                }
                None
            }
            method::ROOTS_CHANGED => {
                self.opened_backends().for_each(|backend| backend.tell(notification.clone()));
                None
            }
            _ if self.backends.len() == 1 => Some(0),
            name => {
                self.host.log(Level::Warn, format!("{name:.80} was not sent: nothing tells which server it is for."));
                None
            }
        };
        let backend = owner.and_then(|index| self.backends.get(index)).cloned();
        Box::pin(async move {
            let Some(backend) = backend else { return Ok(()) };
            backend.server.clone().send(notification).await.map_err(|error| backend.blame(&error))
        })
    }

    fn wind_down(&self) {
        for backend in &self.backends {
            backend.stop_watching();
            backend.server.wind_down();
        }
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.backends.iter().for_each(|backend| backend.stop_watching());
        let closing = join_all(self.backends.iter().map(|backend| backend.server.clone().close()));
        Box::pin(async move { drop(closing.await) })
    }

    /// It serves either era itself. One HTTP+SSE session among the servers is enough to keep it from being saved.
    fn status(&self) -> Status {
        let has_sse = self.backends.iter().any(|backend| backend.server.status().transport == HttpTransport::Sse);
        Status {
            transport: if has_sse { HttpTransport::Sse } else { HttpTransport::StreamableHttp },
            is_waiting_for_client: self.backends.iter().any(|backend| backend.server.status().is_waiting_for_client),
            ..Status::default()
        }
    }

    fn save(&self) -> String {
        self.saved()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        self.restore_from(saved)
    }
}
