//! A WebSocket's messages on their way into its session, one JSON-RPC message or batch in each.

use std::{rc::Rc, slice};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_util::StreamExt;

use super::{calls::Origin, load::Lease, quota, reply::Rejection, session::CallerSession};
use crate::{
    bridge::Caller,
    jsonrpc::{Kind, Message, Parsed},
};

type Admitted = (Message, Lease);

/// A WebSocket cannot be paused, so each message is counted or refused as it arrives.
pub struct Intake {
    session: Rc<CallerSession>,
    admitted: UnboundedSender<Admitted>,
}

impl Intake {
    /// The future passes on what is admitted, in order.
    pub fn new(session: &Rc<CallerSession>) -> (Self, impl Future<Output = ()> + use<>) {
        let (admitted, waiting) = unbounded();
        (Self { session: session.clone(), admitted }, pass_on(session.clone(), waiting))
    }

    /// False if the client goes on sending while it leaves too much unread.
    pub fn accept(&self, bytes: Vec<u8>) -> bool {
        let session = &self.session;
        if session.unasked.is_overdrawn() {
            return false;
        }
        session.postpone_expiry();
        for parsed in Parsed::new(bytes).into_messages() {
            match parsed {
                Ok(message) => self.admit(message),
                invalid => session.relay.accept(invalid, &caller(session)),
            }
        }
        true
    }

    fn admit(&self, message: Message) {
        let lease = Lease::new(&self.session.context);
        match lease.hold_request(message.as_str().len()).and_then(|()| lease.admit(slice::from_ref(&message))) {
            Ok(()) => drop(self.admitted.unbounded_send((message, lease))),
            Err(rejection) => turn_away(&self.session, &message, &rejection),
        }
    }
}

async fn pass_on(session: Rc<CallerSession>, mut waiting: UnboundedReceiver<Admitted>) {
    let (context, identity) = (&session.context, &session.identity);
    while let Some((message, lease)) = waiting.next().await {
        if let Err(rejection) = quota::check_rate(context, slice::from_ref(&message)).await {
            turn_away(&session, &message, &rejection);
            continue;
        }
        lease.keep();
        let (queue, lease) = (session.unasked.clone(), Rc::new(lease));
        session.submit(message, &Origin { context: context.clone(), identity: identity.clone(), queue, lease }, None);
    }
}

fn caller(session: &CallerSession) -> Caller {
    session.relay.caller(session.unasked.clone(), session.unasked.clone())
}

/// A notification has nobody to tell but the log.
fn turn_away(session: &CallerSession, message: &Message, rejection: &Rejection) {
    rejection.log(&session.context);
    if message.id().is_some() {
        let is_request = message.kind() == Kind::Request;
        session.relay.turn_away(message.id_json(), is_request, &rejection.failure(), &caller(session));
    }
}
