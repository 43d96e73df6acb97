//! What one isolate has taken on, so that it refuses or delays work before it runs out of memory, and before one
//! caller has left nothing for the others.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashMap,
    time::Duration,
};

use super::{RequestContext, account::Account, reply::Rejection};
use crate::{
    error::Code,
    host::{Instant, Task},
    jsonrpc::{Kind, Message},
    protocol::method,
};

/// Messages up to this size never wait for larger ones.
pub const SMALL_BYTES: usize = 16 << 10;
/// What anything under way costs beyond its own bytes: its task, its headers and its buffers.
const OVERHEAD_BYTES: usize = 4 << 10;
/// A request is held twice: here, and by the runtime until the upstream has answered.
const REQUEST_BYTES: usize = 16 << 20;
const ANSWER_BYTES: usize = 16 << 20;
/// Small answers never wait, so they may pass the budget. By this much, no more calls are taken.
const ANSWER_EXCESS_BYTES: usize = 8 << 20;
const UPLOAD_BYTES: usize = 8 << 20;
const DELIVERY_BYTES: usize = 8 << 20;
const STATE_BYTES: usize = 16 << 20;
const CONNECTIONS: usize = 1024;
/// One caller gets a quarter of each budget.
const SHARES: usize = 4;
/// How long a client may leave a message half sent or half read, while it holds room that others need.
pub const STALL: Duration = Duration::from_secs(30);
/// The slowest transfer that is waited for, or a trickle could hold its room for hours.
const BYTES_PER_SECOND: usize = 64 << 10;
/// The runtime may end a request without a word, so its lease lapses unless it is renewed.
const LEASE: Duration = Duration::from_secs(60);

/// How long so many bytes may take to cross.
pub fn time_for(bytes: usize) -> Duration {
    STALL + Duration::from_secs((bytes / BYTES_PER_SECOND) as u64)
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Usage {
    calls: usize,
    /// Listening streams and WebSockets.
    connections: usize,
    // The next six are bytes.
    /// Small bodies that are arriving.
    uploads: usize,
    /// Small notifications and responses on their way to the server.
    deliveries: usize,
    /// What sessions hold while they are awake.
    state: usize,
    /// Large messages from clients.
    requests: usize,
    /// Those of `requests` that are calls.
    call_requests: usize,
    answers: usize,
    /// 1 for the answer that may pass `ANSWER_BYTES`. Without it, half-read answers could all wait for each other.
    overdrafts: usize,
    /// The same within one caller's share.
    own_overdrafts: usize,
}

impl Usage {
    /// This sum, with one of its parts changed from `old` to `new`.
    fn exchanging(self, old: Self, new: Self) -> Self {
        let field = |of: fn(Self) -> usize| of(self) + of(new) - of(old);
        Self {
            calls: field(|it| it.calls),
            connections: field(|it| it.connections),
            uploads: field(|it| it.uploads),
            deliveries: field(|it| it.deliveries),
            state: field(|it| it.state),
            requests: field(|it| it.requests),
            call_requests: field(|it| it.call_requests),
            answers: field(|it| it.answers),
            overdrafts: field(|it| it.overdrafts),
            own_overdrafts: field(|it| it.own_overdrafts),
        }
    }
}

/// What the isolate holds, and what one caller does. A gateway's only caller has no share, but all of it.
#[derive(Clone, Copy)]
struct Totals {
    all: Usage,
    own: Option<Usage>,
}

impl Totals {
    fn are_within(self, of: fn(Usage) -> usize, budget: usize, share: usize) -> bool {
        of(self.all) <= budget && self.own.is_none_or(|own| of(own) <= share)
    }

    fn fit(self, of: fn(Usage) -> usize, budget: usize) -> bool {
        self.are_within(of, budget, budget / SHARES)
    }

    fn have_unread_answers(self, max_message_size: usize) -> bool {
        let beyond = max_message_size + ANSWER_EXCESS_BYTES;
        !self.are_within(|it| it.answers, ANSWER_BYTES + beyond, ANSWER_BYTES / SHARES + beyond)
    }
}

#[derive(Clone, Copy)]
struct Entry {
    account: Account,
    usage: Usage,
    until: Instant,
}

#[derive(Default)]
pub struct Load {
    leases: RefCell<HashMap<u64, Entry>>,
    accounts: RefCell<HashMap<Account, Usage>>,
    total: Cell<Usage>,
    last_id: Cell<u64>,
    next_sweep: Cell<Instant>,
}

impl Load {
    fn exchange(&self, account: Account, old: Usage, new: Usage) {
        self.total.set(self.total.get().exchanging(old, new));
        if account.has_share() {
            let mut accounts = self.accounts.borrow_mut();
            let sum = accounts.remove(&account).unwrap_or_default().exchanging(old, new);
            if sum != Usage::default() {
                accounts.insert(account, sum);
            }
        }
    }

    fn record(&self, id: u64, entry: Entry) {
        let old = self.leases.borrow_mut().insert(id, entry);
        self.exchange(entry.account, old.map(|it| it.usage).unwrap_or_default(), entry.usage);
    }

    fn release(&self, id: u64) {
        if let Some(entry) = self.leases.borrow_mut().remove(&id) {
            self.exchange(entry.account, entry.usage, Usage::default());
        }
    }

    fn usage_of(&self, id: u64) -> Usage {
        self.leases.borrow().get(&id).map(|entry| entry.usage).unwrap_or_default()
    }

    fn totals(&self, account: Account) -> Totals {
        let own = account.has_share().then(|| self.accounts.borrow().get(&account).copied().unwrap_or_default());
        Totals { all: self.total.get(), own }
    }

    fn sweep(&self, now: Instant) {
        if now < self.next_sweep.get() {
            return;
        }
        self.next_sweep.set(now + Duration::from_secs(1));
        for (_, lapsed) in self.leases.borrow_mut().extract_if(|_, entry| entry.until < now) {
            self.exchange(lapsed.account, lapsed.usage, Usage::default());
        }
    }
}

/// A part of the isolate, held for the context's caller. It starts empty and is given back when dropped.
pub struct Lease {
    context: RequestContext,
    account: Account,
    id: u64,
    renewal: OnceCell<Task>,
}

impl Lease {
    pub fn new(context: &RequestContext) -> Self {
        let last = &context.gateway.load.last_id;
        let (account, id) = (context.notes.account.get(), last.replace(last.get() + 1));
        Self { context: context.clone(), account, id, renewal: OnceCell::new() }
    }

    fn usage(&self) -> Usage {
        self.context.gateway.load.usage_of(self.id)
    }

    fn totals(&self) -> Totals {
        self.context.gateway.load.totals(self.account)
    }

    fn max_message_size(&self) -> usize {
        self.context.gateway.options.max_message_size
    }

    /// Holds `usage` in place of what was held, if `is_allowed` agrees to the totals that would follow.
    fn ask(&self, usage: Usage, is_allowed: &dyn Fn(Totals) -> bool) -> Result<(), Rejection> {
        let (load, now) = (&self.context.gateway.load, self.context.host.now());
        load.sweep(now);
        let (old, Totals { all, own }) = (self.usage(), self.totals());
        if !is_allowed(Totals { all: all.exchanging(old, usage), own: own.map(|own| own.exchanging(old, usage)) }) {
            return Err(Rejection::new(429, Code::TooManyCalls, BUSY).with("retry-after", "1"));
        }
        load.record(self.id, Entry { account: self.account, usage, until: now + LEASE });
        if usage.requests + usage.answers + usage.state + usage.connections > 0 {
            self.keep();
        }
        Ok(())
    }

    /// Renews the lease for as long as it lives. A quick, small call is spared the timer.
    pub fn keep(&self) {
        self.renewal.get_or_init(|| {
            let (RequestContext { gateway, host, .. }, id) = (self.context.clone(), self.id);
            self.context.host.tasks.start(async move {
                loop {
                    if let Some(entry) = gateway.load.leases.borrow_mut().get_mut(&id) {
                        entry.until = host.now() + LEASE;
                    }
                    host.sleep(LEASE / 3).await;
                }
            })
        });
    }

    /// Holds a body that is arriving. Calls leave room for one more message, since they may be waiting for it.
    pub fn hold_request(&self, bytes: usize) -> Result<(), Rejection> {
        let (old, one) = (self.usage(), self.max_message_size());
        let (small, requests) = if bytes > SMALL_BYTES { (0, bytes) } else { (bytes, 0) };
        let usage = Usage { uploads: OVERHEAD_BYTES + small, requests, ..old };
        if usage == old {
            return Ok(());
        }
        self.ask(usage, &|totals| {
            totals.fit(|it| it.uploads, UPLOAD_BYTES)
                && (requests == 0 || totals.are_within(|it| it.requests, REQUEST_BYTES + one, REQUEST_BYTES / 2 + one))
        })
    }

    /// Counts what a body turned out to hold. Responses and cancellations pass when calls and notifications do not.
    pub fn admit(&self, messages: &[Message]) -> Result<(), Rejection> {
        let (options, requests) = (&self.context.gateway.options, self.usage().requests);
        let mut usage = Usage { requests, ..Usage::default() };
        let mut delivery_budget = DELIVERY_BYTES;
        for message in messages {
            if message.kind() == Kind::Request {
                (usage.calls, usage.call_requests) = (usage.calls + 1, requests);
                continue;
            }
            usage.deliveries += OVERHEAD_BYTES + if requests == 0 { message.as_str().len() } else { 0 };
            if !message.is_answer() && message.method() != method::CANCELLED {
                delivery_budget = DELIVERY_BYTES / 2;
            }
        }
        let calls_per_caller = options.max_calls_per_caller.unwrap_or(options.max_calls.div_ceil(SHARES));
        let fits_calls = |totals: Totals| {
            totals.are_within(|it| it.calls, options.max_calls, calls_per_caller)
                && !totals.have_unread_answers(options.max_message_size)
                && (requests == 0
                    || totals.are_within(|it| it.call_requests, REQUEST_BYTES, requests.max(REQUEST_BYTES / 2)))
        };
        self.ask(usage, &|totals| {
            (usage.calls == 0 || fits_calls(totals))
                && (usage.deliveries == 0 || totals.fit(|it| it.deliveries, delivery_budget))
        })
    }

    pub fn hold_connection(&self) -> Result<(), Rejection> {
        self.ask(Usage { connections: 1, ..self.usage() }, &|totals| totals.fit(|it| it.connections, CONNECTIONS))
    }

    /// Holds what a session keeps in memory. Less than before is always granted.
    pub fn hold_state(&self, bytes: usize) -> Result<(), Rejection> {
        let old = self.usage();
        if bytes == old.state {
            return Ok(());
        }
        self.ask(Usage { state: bytes, ..old }, &|totals| bytes < old.state || totals.fit(|it| it.state, STATE_BYTES))
    }

    /// Counts what a session has come to keep without asking.
    pub fn count_state(&self, bytes: usize) {
        self.ask(Usage { state: bytes, ..self.usage() }, &|_| true).ok();
    }

    /// Asks for room for an answer that is arriving.
    pub fn grow_answer(&self, bytes: usize) -> bool {
        let (old, Totals { all, own }) = (self.usage(), self.totals());
        let passes = |held: Usage, budget: usize| held.answers - old.answers + bytes > budget.max(held.answers);
        let (mut usage, mut is_granted) = (Usage { answers: bytes, ..old }, true);
        let needs_overdraft = passes(all, ANSWER_BYTES);
        if needs_overdraft && old.overdrafts == 0 {
            usage.overdrafts = 1;
            is_granted &= all.answers <= ANSWER_BYTES && all.overdrafts == 0;
        }
        // Whoever has the isolate's overdraft has its caller's too, so no two answers wait for each other's.
        if let Some(own) = own
            && old.own_overdrafts == 0
            && (needs_overdraft || passes(own, ANSWER_BYTES / SHARES))
        {
            usage.own_overdrafts = 1;
            is_granted &= own.answers <= ANSWER_BYTES / SHARES && own.own_overdrafts == 0;
        }
        self.ask(usage, &|_| is_granted).is_ok()
    }

    /// Counts answers that are here already, in place of whatever was asked for.
    pub fn hold_answers(&self, bytes: usize) {
        let answers = if bytes > SMALL_BYTES { bytes } else { 0 };
        if answers > 0 || self.renewal.get().is_some() {
            self.ask(Usage { answers, overdrafts: 0, own_overdrafts: 0, ..self.usage() }, &|_| true).ok();
        }
    }

    /// Whether so much is unread that no more should be taken on.
    pub fn has_unread_answers(&self) -> bool {
        self.totals().have_unread_answers(self.max_message_size())
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.context.gateway.load.release(self.id);
    }
}

const BUSY: &str = "The gateway is at its limit, or this caller at its share of it. Try again.";
