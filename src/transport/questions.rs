//! The requests that one session has put to the client. They end with it, so no reply can reach another session.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use crate::{
    jsonrpc::{Id, Message},
    server::{Client, Question, QuestionReply, Withdrawal},
};

struct Open {
    /// Tells it from a later question under the same id.
    serial: u64,
    /// The call in whose response it came.
    call: Option<Id>,
    withdrawal: Withdrawal,
}

#[derive(Default)]
pub struct Questions {
    /// By the server's id.
    open: RefCell<BTreeMap<Id, Open>>,
    last_serial: Cell<u64>,
}

impl Questions {
    /// Asks at once. The future gives the reply under the server's id, or nothing if the question is withdrawn.
    pub fn ask(
        self: &Rc<Self>,
        id: Id,
        request: Message,
        call: Option<Id>,
        client: &dyn Client,
    ) -> impl Future<Output = Option<QuestionReply>> + use<> {
        let (this, id_json) = (self.clone(), request.id_json().to_owned());
        let serial = self.last_serial.replace(self.last_serial.get() + 1);
        // Of two open questions under one id, the server could take either reply for the other's.
        drop(self.take(&id));
        let Question { reply, withdrawal } = client.ask(request);
        self.open.borrow_mut().insert(id.clone(), Open { serial, call, withdrawal });
        async move {
            let reply = reply.await;
            let is_open = this.open.borrow().get(&id).is_some_and(|open| open.serial == serial);
            let _answered = is_open.then(|| this.take(&id))?;
            let mut reply = reply.ok()?;
            if reply.message.id_json() != id_json {
                reply.message.set_id(&id_json);
            }
            Some(reply)
        }
    }

    fn take(&self, id: &Id) -> Option<Withdrawal> {
        self.open.borrow_mut().remove(id).map(|open| open.withdrawal)
    }

    /// Withdraws the question that a cancellation names. The cancellation comes back if there is none.
    pub fn cancel(&self, cancellation: Message) -> Option<Message> {
        match cancellation.get("requestId").and_then(Id::from_json).and_then(|id| self.take(&id)) {
            Some(withdrawal) => withdrawal.with_cancellation(cancellation),
            None => return Some(cancellation),
        }
        None
    }

    /// The calls that cannot go on without a reply.
    pub fn waiting_calls(&self) -> Vec<Id> {
        self.open.borrow().values().filter_map(|open| open.call.clone()).collect()
    }

    pub fn withdraw_all(&self) {
        drop(self.open.take());
    }
}
