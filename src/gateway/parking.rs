//! Keeps a large call counted while it waits for a modern client's input, since the relay still holds it.

use std::rc::Rc;

use super::{RequestContext, load::Lease, reply::Rejection};
use crate::{host::Expiring, jsonrpc::Message, limits};

const HANDLE: &str = "requestState";

/// Each parked call's lease, by the handle that continues the call.
#[derive(Default)]
pub struct Parking(Expiring<Rc<Lease>>);

impl Parking {
    /// Admits a request, and returns what must see its answer.
    pub fn admit(
        self: &Rc<Self>,
        context: &RequestContext,
        request: &Message,
        lease: &Lease,
    ) -> Result<impl Fn(&Message) + use<>, Rejection> {
        let parked = request.text(HANDLE).and_then(|handle| self.0.take_if(&handle, |_| true));
        // What continues a call is a response in effect, and the only way for that call to make room.
        if parked.is_none() {
            lease.admit(1)?;
        }
        let held = parked.or_else(|| lease.split_request().map(Rc::new));
        let (this, host) = (self.clone(), context.host.clone());
        Ok(move |answer: &Message| {
            if let (Some(held), Some(handle)) = (&held, answer.text(HANDLE)) {
                this.0.insert(&host, handle.into(), held.clone(), limits::PARKED_CALL);
            }
        })
    }
}
