//! Keeps a large call counted while it waits for a modern client's input, since the relay still holds it.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use super::{Scene, load::Lease, reply::Refusal};
use crate::{host::Task, jsonrpc::Message, limits};

const HANDLE: &str = "requestState";

/// Each parked call's lease and its expiry, by the handle that continues the call.
#[derive(Default)]
pub struct Parking(RefCell<HashMap<String, (Rc<Lease>, Task)>>);

impl Parking {
    /// Admits a request, and returns what must see its answer.
    pub fn admit(
        self: &Rc<Self>,
        scene: &Scene,
        request: &Message,
        lease: &Lease,
    ) -> Result<impl Fn(&Message) + use<>, Refusal> {
        let parked = request.text(HANDLE).and_then(|handle| self.0.borrow_mut().remove(&*handle));
        // What continues a call is a response in effect, and the only way for that call to make room.
        if parked.is_none() {
            lease.admit(1)?;
        }
        let held = parked.map(|(held, _)| held).or_else(|| lease.split_request().map(Rc::new));
        let (this, host) = (self.clone(), scene.host.clone());
        Ok(move |answer: &Message| {
            let Some((held, handle)) = held.clone().and_then(|held| Some((held, answer.text(HANDLE)?))) else { return };
            let (parking, clock, key) = (this.clone(), host.clone(), handle.to_string());
            let expiry = host.tasks.start(async move {
                clock.sleep(limits::PARKED_CALL).await;
                parking.0.borrow_mut().remove(&key);
            });
            this.0.borrow_mut().insert(handle.into(), (held, expiry));
        })
    }
}
