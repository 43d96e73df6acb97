//! Deciding which of a modern client's requests a message from the session belongs to.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    task::{Context, Poll, ready},
};

use super::{listeners::Listeners, open_call::OpenCall};
use crate::{
    error::Code,
    host::{Finally, Guard},
    jsonrpc::Message,
    protocol::{CATALOGS, method},
    server::{Client, Question},
};

/// The client of the session that we keep.
pub struct Dispatcher {
    /// A modern client hears nothing unasked, but the layers above it must learn of changes.
    unasked: Rc<dyn Client>,
    /// The calls that the server has not answered, by our id for each, which is also its progress token.
    calls: RefCell<BTreeMap<String, Rc<OpenCall>>>,
    listeners: Listeners,
    /// How many more bytes of answers may be kept for parked calls.
    room_for_answers: Cell<usize>,
}

/// The client of one call in that session.
struct InCall {
    dispatcher: Rc<Dispatcher>,
    call: Rc<OpenCall>,
}

impl Dispatcher {
    pub fn new(unasked: &Rc<dyn Client>, room_for_answers: usize) -> Rc<Self> {
        Rc::new(Self {
            unasked: unasked.clone(),
            calls: RefCell::default(),
            listeners: Listeners::default(),
            room_for_answers: Cell::new(room_for_answers),
        })
    }

    pub fn listeners(&self) -> &Listeners {
        &self.listeners
    }

    /// Counts a call as open until `forget`, and returns the client for its own response.
    pub fn open(self: &Rc<Self>, id: &str, call: &Rc<OpenCall>) -> Rc<dyn Client> {
        self.calls.borrow_mut().insert(id.to_owned(), call.clone());
        Rc::new(InCall { dispatcher: self.clone(), call: call.clone() })
    }

    /// Returns whether the call was still open.
    pub fn forget(&self, id: &str) -> bool {
        self.calls.borrow_mut().remove(id).is_some()
    }

    /// Sets room aside for an answer whose client may never come back for it.
    pub fn reserve(self: &Rc<Self>, bytes: usize) -> Option<Guard> {
        self.room_for_answers.set(self.room_for_answers.get().checked_sub(bytes)?);
        let this = self.clone();
        Some(Box::new(Finally::new(move || this.room_for_answers.set(this.room_for_answers.get() + bytes))))
    }

    /// With several calls under way, a guess could show one caller what is meant for another.
    fn only_call(&self) -> Option<Rc<OpenCall>> {
        let calls = self.calls.borrow();
        let mut candidates = calls.values().filter(|call| call.capabilities().is_some());
        candidates.next().filter(|_| candidates.next().is_none()).cloned()
    }

    fn notify_in(&self, call: Option<&Rc<OpenCall>>, notification: Message) {
        match notification.method() {
            method::PROGRESS => {
                let call = notification.get("progressToken").and_then(|token| self.calls.borrow().get(token).cloned());
                call.inspect(|call| call.notify(notification));
            }
            name if name == method::RESOURCE_UPDATED || CATALOGS.iter().any(|catalog| catalog.changed == name) => {
                if name == method::TOOLS_CHANGED {
                    self.unasked.tools_may_have_changed();
                }
                self.listeners.announce(&notification);
            }
            method::ELICITATION_COMPLETE => {}
            _ => _ = call.inspect(|call| call.notify(notification)),
        }
    }

    fn ask_in(call: Option<&Rc<OpenCall>>, request: Message) -> Question {
        match call {
            _ if request.method() == method::PING => Question::answered(request.reply("{}")),
            Some(call) => call.ask(request),
            None => {
                let error =
                    Code::Untranslatable.error("A modern client can be asked only as part of one of its requests.");
                Question::refused(&request, &error)
            }
        }
    }
}

impl Client for Dispatcher {
    fn notify(&self, notification: Message) {
        self.notify_in(self.only_call().as_ref(), notification);
    }

    fn ask(&self, request: Message) -> Question {
        Self::ask_in(self.only_call().as_ref(), request)
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        ready!(self.listeners.poll_ready(cx));
        self.unasked.poll_ready(cx)
    }

    fn tools_may_have_changed(&self) {
        self.unasked.tools_may_have_changed();
    }
}

impl Client for InCall {
    fn notify(&self, notification: Message) {
        self.dispatcher.notify_in(Some(&self.call), notification);
    }

    fn ask(&self, request: Message) -> Question {
        Dispatcher::ask_in(Some(&self.call), request)
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.call.poll_ready(cx)
    }

    fn may_repeat_in_new_session(&self) -> bool {
        self.call.may_repeat_in_new_session()
    }
}
