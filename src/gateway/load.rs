//! What one isolate has taken on, so that it refuses or delays work before it runs out of memory.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    time::Duration,
};

use super::{RequestContext, reply::Rejection};
use crate::{error::Code, host::Task};

/// Messages up to this size are bounded by the number of calls, and never wait for larger ones.
pub const SMALL_BYTES: usize = 16 << 10;
/// A request is held twice: here, and by the runtime until the upstream has answered.
const REQUEST_BYTES: usize = 16 << 20;
const ANSWER_BYTES: usize = 16 << 20;
/// How long a client may leave a large message half sent or half read, while it holds room that others need.
pub const STALL: Duration = Duration::from_secs(30);
/// The runtime may end a request without a word, so its share lapses unless it is renewed.
const LEASE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Default, PartialEq)]
struct Share {
    calls: usize,
    requests: usize,
    answers: usize,
    /// 1 for the answer that may pass `ANSWER_BYTES`. Without it, half-read answers could all wait for each other.
    overdrafts: usize,
}

#[derive(Default)]
pub struct Load {
    /// Each lease's share, and when it ends.
    leases: RefCell<HashMap<u64, (Share, u64)>>,
    total: Cell<Share>,
    last_id: Cell<u64>,
    next_sweep_ms: Cell<u64>,
}

impl Load {
    fn exchange(&self, old: Share, new: Share) {
        let total = self.total.get();
        self.total.set(Share {
            calls: total.calls + new.calls - old.calls,
            requests: total.requests + new.requests - old.requests,
            answers: total.answers + new.answers - old.answers,
            overdrafts: total.overdrafts + new.overdrafts - old.overdrafts,
        });
    }

    fn record(&self, id: u64, share: Share, now_ms: u64) {
        let mut leases = self.leases.borrow_mut();
        let old = match share == Share::default() {
            true => leases.remove(&id),
            false => leases.insert(id, (share, now_ms + LEASE.as_millis() as u64)),
        };
        self.exchange(old.unwrap_or_default().0, share);
    }

    fn share_of(&self, id: u64) -> Share {
        self.leases.borrow().get(&id).map(|(share, _)| *share).unwrap_or_default()
    }

    fn sweep(&self, now_ms: u64) {
        if now_ms < self.next_sweep_ms.get() {
            return;
        }
        self.next_sweep_ms.set(now_ms + 1000);
        self.leases.borrow_mut().retain(|_, (share, until)| {
            if *until < now_ms {
                self.exchange(*share, Share::default());
            }
            *until >= now_ms
        });
    }
}

/// A share of the isolate, which starts empty and is given back when dropped.
pub struct Lease {
    context: RequestContext,
    id: u64,
    renewal: OnceCell<Task>,
}

impl Lease {
    pub fn new(context: &RequestContext) -> Self {
        let last = &context.gateway.load.last_id;
        Self { context: context.clone(), id: last.replace(last.get() + 1), renewal: OnceCell::new() }
    }

    /// Changes this share if `change`, which also sees the isolate's total, agrees.
    fn update(&self, change: &dyn Fn(&mut Share, Share) -> bool) -> bool {
        let (load, now) = (&self.context.gateway.load, self.context.host.unix_ms());
        load.sweep(now);
        let mut share = load.share_of(self.id);
        let is_granted = change(&mut share, load.total.get());
        if is_granted {
            load.record(self.id, share, now);
        }
        if share.requests + share.answers > 0 {
            self.keep();
        }
        is_granted
    }

    /// Renews the lease for as long as it lives. A quick, small call is spared the timer.
    pub fn keep(&self) {
        self.renewal.get_or_init(|| {
            let (RequestContext { gateway, host, .. }, id) = (self.context.clone(), self.id);
            self.context.host.tasks.start(async move {
                loop {
                    gateway.load.record(id, gateway.load.share_of(id), host.unix_ms());
                    host.sleep(LEASE / 3).await;
                }
            })
        });
    }

    /// Holds a message from a client. Calls leave room for one more, since they may be waiting for it.
    pub fn hold_request(&self, bytes: usize) -> Result<(), Rejection> {
        let ceiling = REQUEST_BYTES + self.context.gateway.options.max_message_size;
        let change = |share: &mut Share, total: Share| {
            let old = std::mem::replace(&mut share.requests, bytes);
            bytes <= old || total.requests - old + bytes <= ceiling
        };
        (bytes <= SMALL_BYTES || self.update(&change)).then_some(()).ok_or_else(busy)
    }

    /// Counts the calls in what is held. Responses and cancellations are none, so they pass when calls do not.
    pub fn admit(&self, calls: usize) -> Result<(), Rejection> {
        let change = |share: &mut Share, total: Share| {
            share.calls = calls;
            total.calls + calls <= self.context.gateway.options.max_calls
                && (share.requests == 0 || total.requests <= REQUEST_BYTES)
        };
        (calls == 0 || self.update(&change)).then_some(()).ok_or_else(busy)
    }

    /// Moves the client's message, if it is a large one, to a lease of its own.
    pub fn split_request(&self) -> Option<Self> {
        let requests = Some(self.context.gateway.load.share_of(self.id).requests).filter(|bytes| *bytes > 0)?;
        let other = Self::new(&self.context);
        for (lease, bytes) in [(self, 0), (&other, requests)] {
            lease.update(&|share, _| {
                share.requests = bytes;
                true
            });
        }
        Some(other)
    }

    /// Asks for room for an answer that is arriving.
    pub fn grow_answer(&self, bytes: usize) -> bool {
        self.update(&|share, total| {
            let needed = total.answers - std::mem::replace(&mut share.answers, bytes) + bytes;
            if needed > ANSWER_BYTES && total.answers <= ANSWER_BYTES && total.overdrafts == 0 {
                share.overdrafts = 1;
            }
            needed <= ANSWER_BYTES.max(total.answers) || share.overdrafts > 0
        })
    }

    /// Counts answers that are here already, in place of whatever was asked for.
    pub fn hold_answers(&self, bytes: usize) {
        let answers = if bytes > SMALL_BYTES { bytes } else { 0 };
        if answers > 0 || self.renewal.get().is_some() {
            self.update(&|share, _| {
                (share.answers, share.overdrafts) = (answers, 0);
                true
            });
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.context.gateway.load.record(self.id, Share::default(), 0);
    }
}

pub const BUSY: &str = "The gateway is at its limit. Try again.";

fn busy() -> Rejection {
    Rejection::new(429, Code::TooManyCalls, BUSY).with("retry-after", "1")
}
