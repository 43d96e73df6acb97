//! Calls that share an id. Some hosted clients send every request of a session under the same one, and tell the
//! answers apart by their responses. The server needs an id for each.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use crate::{
    host::Host,
    jsonrpc::{Id, Message},
    protocol::method,
};

/// For each id that the client has in flight, the ids under which the relay knows those calls.
#[derive(Clone, Default)]
pub struct CallIds(Rc<RefCell<HashMap<Id, Vec<String>>>>);

/// One call's place in the table, until it is dropped.
pub struct CallId {
    table: CallIds,
    key: Id,
    as_sent: String,
    pub as_relayed: String,
}

impl CallIds {
    /// Gives a request an id of our own if its id is in flight already.
    pub fn enter(&self, host: &Host, request: &mut Message) -> Option<CallId> {
        let (key, as_sent) = (request.id()?.clone(), request.id_json().to_owned());
        let mut table = self.0.borrow_mut();
        let sharers = table.entry(key.clone()).or_default();
        if !sharers.is_empty() {
            request.set_id(&host.next_id());
        }
        sharers.push(request.id_json().to_owned());
        Some(CallId { table: self.clone(), key, as_sent, as_relayed: request.id_json().to_owned() })
    }

    /// Points a cancellation at its call. False if it could mean several, since the wrong one must not be cancelled.
    pub fn aim(&self, message: &mut Message) -> bool {
        let named = message.get("requestId").filter(|_| message.method() == method::CANCELLED);
        let (table, key) = (self.0.borrow(), named.and_then(Id::from_json));
        match key.as_ref().and_then(|key| table.get(key)).map(Vec::as_slice) {
            Some([only]) if Id::from_json(only) != key => message.set("requestId", only),
            Some([_, _, ..]) => return false,
            _ => {}
        }
        true
    }
}

impl CallId {
    pub fn restore(&self, answer: &mut Message) {
        if self.as_sent != self.as_relayed {
            answer.set_id(&self.as_sent);
        }
    }
}

impl Drop for CallId {
    fn drop(&mut self) {
        let mut table = self.table.0.borrow_mut();
        let Some(sharers) = table.get_mut(&self.key) else { return };
        sharers.retain(|id| *id != self.as_relayed);
        if sharers.is_empty() {
            table.remove(&self.key);
        }
    }
}
