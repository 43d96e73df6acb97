//! What one isolate has taken on, so that it refuses work before it runs out of memory.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
};

use super::{Gateway, reply::Refusal};
use crate::error::Code;

const REQUEST_BYTES_IN_FLIGHT: usize = 32 << 20;
/// The runtime may end a request without a word, so its share lapses unless it is renewed.
const LEASE_MS: u64 = 60_000;

#[derive(Default)]
pub struct Load {
    /// The bytes of each request, and when its lease ends.
    leases: RefCell<HashMap<u64, (usize, u64)>>,
    bytes: Cell<usize>,
    last_id: Cell<u64>,
}

pub struct Lease {
    gateway: Rc<Gateway>,
    id: u64,
}

impl Load {
    fn release(&self, id: u64) {
        if let Some((bytes, _)) = self.leases.borrow_mut().remove(&id) {
            self.bytes.set(self.bytes.get() - bytes);
        }
    }

    fn release_lapsed(&self, now_ms: u64) {
        let lapsed: Vec<_> =
            self.leases.borrow().iter().filter(|(_, (_, until))| *until < now_ms).map(|(id, _)| *id).collect();
        lapsed.into_iter().for_each(|id| self.release(id));
    }
}

impl Lease {
    pub fn take(gateway: &Rc<Gateway>, bytes: usize, now_ms: u64) -> Result<Self, Refusal> {
        let load = &gateway.load;
        let has_room = || {
            load.leases.borrow().len() < gateway.options.max_calls
                && load.bytes.get() + bytes <= REQUEST_BYTES_IN_FLIGHT
        };
        if !has_room() {
            load.release_lapsed(now_ms);
        }
        if !has_room() {
            return Err(Refusal::new(429, Code::TooManyCalls, "The gateway is at its limit. Try again.")
                .with("retry-after", "1"));
        }
        let id = load.last_id.replace(load.last_id.get() + 1);
        load.leases.borrow_mut().insert(id, (bytes, now_ms + LEASE_MS));
        load.bytes.set(load.bytes.get() + bytes);
        Ok(Self { gateway: gateway.clone(), id })
    }

    pub fn renew(&self, now_ms: u64) {
        self.gateway
            .load
            .leases
            .borrow_mut()
            .get_mut(&self.id)
            .into_iter()
            .for_each(|(_, until)| *until = now_ms + LEASE_MS);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.gateway.load.release(self.id);
    }
}
