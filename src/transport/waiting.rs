//! The calls of one session that wait for their answers, which may come on any of its streams.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use futures_channel::oneshot;

use crate::{
    error::{Error, Result},
    host::{Finally, Host, Notifier},
    jsonrpc::{Id, Message},
    limits,
};

const REMEMBERED_IDS: usize = 64;
const LONGEST_REMEMBERED_ID: usize = 256;
const ERRORS_WITHOUT_OWNER: usize = 16;

#[derive(Default)]
pub struct Waiting {
    calls: RefCell<BTreeMap<Id, oneshot::Sender<Result<Message>>>>,
    /// The ids of the calls that ended last, to which a late or repeated answer may belong.
    ended_ids: RefCell<VecDeque<Id>>,
    errors_without_owner: Cell<usize>,
    /// Why the stream that carries every answer has ended, once it has.
    end: RefCell<Option<Error>>,
    changed: Notifier,
}

impl Waiting {
    /// Waits for the answer under `id` until the guard is dropped.
    pub fn expect<'a>(&'a self, id: &'a Id) -> (impl Sized + use<'a>, oneshot::Receiver<Result<Message>>) {
        let (sender, receiver) = oneshot::channel();
        self.calls.borrow_mut().insert(id.clone(), sender);
        (Finally::new(|| self.forget(id)), receiver)
    }

    /// Leaves alone a later call that has the id of a cancelled one.
    fn forget(&self, id: &Id) {
        let mut calls = self.calls.borrow_mut();
        if calls.get(id).is_some_and(oneshot::Sender::is_canceled) {
            calls.remove(id);
        }
        let mut ended_ids = self.ended_ids.borrow_mut();
        if id.json().len() <= LONGEST_REMEMBERED_ID {
            ended_ids.truncate(REMEMBERED_IDS - 1);
            ended_ids.push_front(id.clone());
        }
        self.changed.notify();
    }

    /// Gives an outcome to the call with this id. It comes back if no call of ours is known to have had that id.
    pub fn settle(&self, id: Option<&Id>, outcome: Result<Message>) -> Option<Result<Message>> {
        let Some(id) = id else { return Some(outcome) };
        let mut calls = self.calls.borrow_mut();
        let call = calls.remove(id).or_else(|| {
            let asked = calls.keys().find(|asked| id.may_be(asked))?.clone();
            calls.remove(&asked)
        });
        match call {
            Some(call) => drop(call.send(outcome)),
            None if self.ended_ids.borrow().iter().any(|asked| id.may_be(asked)) => {}
            None => return Some(outcome),
        }
        None
    }

    /// Gives an error that names none of the open calls to the one among them that gets no answer of its own.
    pub fn settle_by_elimination(self: &Rc<Self>, host: &Rc<Host>, outcome: Result<Message>) {
        let suspects: Vec<Id> = self.calls.borrow().keys().cloned().collect();
        if suspects.is_empty() || self.errors_without_owner.get() == ERRORS_WITHOUT_OWNER {
            return;
        }
        self.errors_without_owner.set(self.errors_without_owner.get() + 1);
        let (this, clock) = (self.clone(), host.clone());
        host.tasks.detach(async move {
            let open = || suspects.iter().filter(|id| this.calls.borrow().contains_key(id));
            this.changed.until(|| open().nth(this.errors_without_owner.get()).is_none()).await;
            // The error may be about a notification, and the call's own answer on its way.
            clock.within(limits::LINGER, this.changed.until(|| open().next().is_none())).await;
            if let Some(id) = open().next() {
                this.settle(Some(id), outcome);
            }
            this.errors_without_owner.set(this.errors_without_owner.get() - 1);
        });
    }

    /// No more answers can come. The calls that wait are told by their receivers.
    pub fn close(&self, cause: Error) {
        self.end.replace(Some(cause));
        self.calls.take();
        self.changed.notify();
    }

    pub fn end(&self) -> Option<Error> {
        self.end.borrow().clone()
    }

    pub async fn closed(&self) -> Error {
        self.changed.until_some(|| self.end()).await
    }
}
