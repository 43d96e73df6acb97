//! Keeps a call counted while it waits for a modern client's input, since the relay still holds it.

use std::{rc::Rc, slice};

use super::{calls::Origin, load::Lease, quota, reply::Rejection};
use crate::{host::Expiring, jsonrpc::Message, limits};

const HANDLE: &str = "requestState";

/// Each parked call's lease, by the handle that continues the call.
#[derive(Default)]
pub struct Parking(Expiring<Rc<Lease>>);

impl Parking {
    pub fn is_empty(&self) -> bool {
        self.0.sum(|_| 1) == 0
    }

    /// Admits a request, and returns what must see its answer.
    pub async fn admit(
        self: &Rc<Self>,
        request: &Message,
        Origin { context, lease, .. }: &Origin,
    ) -> Result<impl Fn(&mut Message) + use<>, Rejection> {
        // What continues a call is a response in effect, and the only way for that call to make room.
        let held = match request.text(HANDLE).and_then(|handle| self.0.take_if(&handle, |_| true)) {
            Some(parked) => {
                lease.admit(&[])?;
                parked
            }
            None => {
                quota::admit(context, lease, slice::from_ref(request)).await?;
                lease.clone()
            }
        };
        let (this, host) = (self.clone(), context.host.clone());
        Ok(move |answer: &mut Message| {
            let Some(handle) = answer.text(HANDLE).map(String::from) else { return };
            held.keep();
            // The relay keeps the questions too. They are here already, so too many stop only what comes next.
            held.count_state(answer.as_str().len());
            this.0.insert(&host, handle, held.clone(), limits::PARKED_CALL);
        })
    }
}
