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

    /// Returns what was believed until now. Of two tools with one name the server may run either, so `false` stays.
    pub fn learn(&self, name: &str, only_reads: bool, now: Instant, ttl: Option<Duration>) -> Option<bool> {
        let belief =
            Belief { only_reads, until: now + ttl.unwrap_or(LONGEST_BELIEF).clamp(SHORTEST_BELIEF, LONGEST_BELIEF) };
        let mut beliefs = self.beliefs.borrow_mut();
        let known = beliefs.entry(name.to_owned()).or_insert(Belief { until: now, ..belief });
        let earlier = (known.until > now).then_some(known.only_reads);
        if !only_reads || earlier != Some(false) {
            *known = belief;
        }
        earlier
    }
}
