//! The requests in flight. Whoever takes one out of here owes it its answer, so it gets only one.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use super::caller::Answers;
use crate::{host::Task, jsonrpc::Id};

pub struct Call {
    /// Tells this call from a later one with the same id.
    pub serial: u64,
    /// The id as the client wrote it.
    pub id: String,
    pub answers: Rc<dyn Answers>,
    pub is_listen: bool,
    /// False while it waits for the handshake, when the server knows nothing of it.
    pub has_started: bool,
    pub task: Task,
}

#[derive(Default)]
pub struct Calls {
    open: RefCell<BTreeMap<Id, Call>>,
    last_serial: Cell<u64>,
}

impl Calls {
    pub fn count(&self) -> usize {
        self.open.borrow().len()
    }

    pub fn contains(&self, id: &Id) -> bool {
        self.open.borrow().contains_key(id)
    }

    pub fn is_open(&self, id: &Id, serial: u64) -> bool {
        self.open.borrow().get(id).is_some_and(|call| call.serial == serial)
    }

    pub fn next_serial(&self) -> u64 {
        self.last_serial.replace(self.last_serial.get() + 1)
    }

    pub fn insert(&self, id: Id, call: Call) {
        self.open.borrow_mut().insert(id, call);
    }

    pub fn mark_started(&self, id: &Id) {
        self.open.borrow_mut().get_mut(id).into_iter().for_each(|call| call.has_started = true);
    }

    pub fn take(&self, id: &Id, serial: Option<u64>) -> Option<Call> {
        let mut open = self.open.borrow_mut();
        open.get(id).filter(|call| serial.is_none_or(|serial| call.serial == serial))?;
        open.remove(id)
    }

    /// Takes the chosen calls, oldest first.
    pub fn take_all(&self, is_chosen: impl Fn(&Call) -> bool) -> Vec<Call> {
        let mut taken: Vec<_> =
            self.open.borrow_mut().extract_if(.., |_, call| is_chosen(call)).map(|(_, call)| call).collect();
        taken.sort_unstable_by_key(|call| call.serial);
        taken
    }
}
