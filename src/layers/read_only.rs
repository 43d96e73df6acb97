//! Which tools a server has said only read, and for how long that is believed.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    time::Duration,
};

use crate::host::Instant;

/// How long an annotation is believed, within the list's own `ttlMs`. Not every server announces changes.
const SHORTEST_BELIEF: Duration = Duration::from_secs(1);
const LONGEST_BELIEF: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct ReadOnlyCache {
    beliefs: RefCell<BTreeMap<String, Belief>>,
    changes: Cell<u64>,
}

#[derive(Clone, Copy)]
struct Belief {
    only_reads: bool,
    until: Instant,
}

impl ReadOnlyCache {
    /// Counts announced changes, so that a list which crossed one is not believed.
    pub fn changes(&self) -> u64 {
        self.changes.get()
    }

    pub fn forget(&self) {
        self.beliefs.take();
        self.changes.set(self.changes.get() + 1);
    }

    /// Whether the tool only reads, by a list that was still believed at that time.
    pub fn only_reads(&self, name: &str, at: Instant) -> Option<bool> {
        self.beliefs.borrow().get(name).filter(|belief| belief.until > at).map(|belief| belief.only_reads)
    }

    pub fn learn(&self, name: &str, only_reads: bool, now: Instant, ttl: Option<Duration>) {
        // Of two tools with one name, the server may run either.
        if !only_reads || self.only_reads(name, now) != Some(false) {
            let until = now + ttl.unwrap_or(LONGEST_BELIEF).clamp(SHORTEST_BELIEF, LONGEST_BELIEF);
            self.beliefs.borrow_mut().insert(name.to_owned(), Belief { only_reads, until });
        }
    }
}
