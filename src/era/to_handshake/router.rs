//! Deciding which of a modern client's requests a message from the session belongs to.

use std::{
    cell::RefCell,
    collections::HashMap,
    rc::{Rc, Weak},
    task::{Context, Poll, ready},
};

use super::{ToHandshake, exchange::Call, listeners::Listeners};
use crate::{
    error::Code,
    jsonrpc::{Id, Kind, Message},
    protocol::{CATALOGS, method},
    transport::{Knowledge, Sink},
};

pub struct Router {
    owner: Weak<ToHandshake>,
    knowledge: Rc<Knowledge>,
    /// Takes everything while the session is the client's own.
    client: Rc<dyn Sink>,
    pub calls: RefCell<HashMap<String, Rc<Call>>>,
    pub listeners: Listeners,
}

impl Router {
    pub fn new(owner: Weak<ToHandshake>, knowledge: &Rc<Knowledge>, client: Rc<dyn Sink>) -> Rc<Self> {
        Rc::new(Self {
            owner,
            knowledge: knowledge.clone(),
            client,
            calls: RefCell::default(),
            listeners: Listeners::default(),
        })
    }

    /// `arrived_in` is the call on whose response the message came, if it came on one.
    pub fn route(&self, message: Message, arrived_in: Option<&Call>) {
        let Some(owner) = self.owner.upgrade() else { return };
        // With several calls under way, a guess could show one caller what is meant for another.
        let only_call = self.only_call().filter(|_| arrived_in.is_none());
        let call = arrived_in.or(only_call.as_deref());
        match (message.kind(), message.method(), call) {
            (Kind::Request, method::PING, _) => owner.tell(message.reply("{}")),
            (Kind::Request, _, Some(call)) => call.ask(message),
            (Kind::Request, _, None) => {
                let error =
                    Code::Untranslatable.error("A modern client can be asked only as part of one of its requests.");
                owner.tell(Message::failure(message.id_json(), &error));
            }
            (_, method::PROGRESS, _) => {
                let call = message.get("progressToken").and_then(|token| self.calls.borrow().get(token).cloned());
                call.inspect(|call| call.notify(message));
            }
            (_, method::CANCELLED, _) => {
                let id = message.get("requestId").and_then(Id::from_json);
                self.calls.borrow().values().for_each(|call| call.withdraw(|question| question.id() == id.as_ref()));
            }
            (_, name, _) if name == method::RESOURCE_UPDATED || CATALOGS.iter().any(|it| it.changed == name) => {
                if name == method::TOOLS_CHANGED {
                    self.knowledge.tools_changed();
                }
                self.listeners.announce(&message);
            }
            (_, "notifications/elicitation/complete", _) | (_, _, None) => {}
            (_, _, Some(call)) => call.notify(message),
        }
    }

    fn only_call(&self) -> Option<Rc<Call>> {
        let calls = self.calls.borrow();
        let mut candidates = calls.values().filter(|call| call.may_be_asked);
        candidates.next().filter(|_| candidates.next().is_none()).cloned()
    }
}

impl Sink for Router {
    fn send(&self, message: Message) {
        match self.owner.upgrade().is_some_and(|owner| owner.is_active()) {
            true => self.route(message, None),
            false => self.client.send(message),
        }
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        ready!(self.listeners.poll_ready(cx));
        self.client.poll_ready(cx)
    }

    fn session_lost(&self) {
        self.calls.borrow().values().for_each(|call| call.withdraw(|_| true));
        self.client.session_lost();
    }
}
