//! One of the servers behind the router: opening it, what it last listed, and how it is doing.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::BTreeMap,
    rc::Rc,
    time::Duration,
};

use super::{
    Member,
    listing::{List, Listing},
    names,
};
use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Finally, Flight, Host, Level, Notifier, Task},
    jsonrpc::{Kind, Message, Object, elements, is_json},
    limits,
    protocol::{self, code, method},
    server::{Answer, Client, Era, Server, read_pages},
};

/// How long a call waits for a sign of life from a server that has been silent.
const SECOND_CHANCE: Duration = Duration::from_secs(2);
/// A failure that comes this soon has held nobody up.
const QUICK_FAILURE: Duration = Duration::from_secs(1);
/// How often a list is read again in one go because it changed meanwhile.
const REREADINGS: usize = 2;

/// What every server is told of the client, and how the client is told of changes.
#[derive(Default)]
pub struct Shared {
    /// A handshake client's `initialize`.
    pub initialize: RefCell<Option<Message>>,
    pub is_initialized: Cell<bool>,
    pub log_level: RefCell<Option<Message>>,
    /// The `_meta` of a modern client's last list.
    pub meta: RefCell<Option<String>>,
    pub announce: OnceCell<Box<dyn Fn(List)>>,
}

pub struct Backend {
    pub name: String,
    pub prefix: String,
    host: Rc<Host>,
    pub server: Rc<dyn Server>,
    /// Gets what the server sends during requests of our own.
    unasked: Rc<dyn Client>,
    shared: Rc<Shared>,
    store_key: Option<String>,
    /// Its result for `initialize` or `server/discover`.
    opened: RefCell<Option<Rc<Message>>>,
    opening: Flight<()>,
    lists: RefCell<BTreeMap<List, Rc<ListState>>>,
    /// What was wrong when it was last asked for a list or opened.
    trouble: RefCell<Option<Error>>,
    /// Set by a missed deadline or a slow failure, and cleared by an answer in time. Nobody waits for it meanwhile.
    is_unreliable: Cell<bool>,
    calls: Cell<usize>,
    max_calls: usize,
    watching: RefCell<Option<Task>>,
    changed: Notifier,
}

#[derive(Default)]
struct ListState {
    last_known: RefCell<Option<Rc<Listing>>>,
    fetching: Flight<()>,
    /// Whether the client was answered without waiting for this server's latest.
    is_owed: Cell<bool>,
    /// These two outlast the server's answers to other requests, since it may fail at this list alone.
    is_late: Cell<bool>,
    needs_retry: Cell<bool>,
    /// How many changes the server had announced when the client last asked.
    changes_seen: Cell<u64>,
    /// Whether the client has asked after a change that the reading under way may have missed.
    is_outdated: Cell<bool>,
}

/// Trying again after any other failure would open tabs that nobody asked for, or repeat a mistake in the options.
fn may_pass(error: &Error) -> bool {
    !error.code.is_about_credentials() && error.code != Code::InvalidOption
}

impl Backend {
    pub fn new(member: Member, unasked: Rc<dyn Client>, shared: &Rc<Shared>) -> Rc<Self> {
        Rc::new(Self {
            prefix: member.prefix.unwrap_or_else(|| names::prefix_for(&member.name)),
            name: member.name,
            host: member.host,
            server: (member.connect)(&unasked),
            unasked,
            shared: shared.clone(),
            store_key: member.store_key,
            opened: RefCell::default(),
            opening: Flight::default(),
            lists: RefCell::default(),
            trouble: RefCell::default(),
            is_unreliable: Cell::new(false),
            calls: Cell::new(0),
            max_calls: member.max_calls,
            watching: RefCell::default(),
            changed: Notifier::default(),
        })
    }

    pub fn opened(&self) -> Option<Rc<Message>> {
        self.opened.borrow().clone()
    }

    pub fn set_opened(&self, result: Option<Message>) {
        self.opened.replace(result.map(Rc::new));
    }

    /// Whether it has said that it has this capability, or has not said what it has.
    pub fn may_offer(&self, capability: &str) -> bool {
        self.opened().is_none_or(|opened| opened.object("capabilities").get(capability).is_some())
    }

    pub fn trouble(&self) -> Option<Error> {
        self.trouble.borrow().as_ref().map(|error| self.host.explain(error))
    }

    pub fn is_unreliable(&self) -> bool {
        self.is_unreliable.get()
    }

    pub fn trust_again(&self) {
        self.is_unreliable.set(false);
    }

    /// A failure as the client may read it. Only this server's host knows the credentials to keep out of it.
    pub fn blame(&self, error: &Error) -> Error {
        self.host.explain(error).during(format_args!("The server \"{}\"", self.name))
    }

    /// Counts a call as in flight until the guard is dropped.
    pub fn count_call(&self) -> Result<impl Sized> {
        let most = self.max_calls;
        if self.calls.get() >= most {
            let error = Code::TooManyCalls.error(format!("{most} calls to it are in flight already."));
            return Err(self.blame(&error.advise("Wait for some to end, or raise {maxCalls}.")));
        }
        self.calls.set(self.calls.get() + 1);
        Ok(Finally::new(|| self.calls.set(self.calls.get() - 1)))
    }

    /// Makes a request of our own, like this one.
    pub fn ask(&self, mut request: Message) -> Answer<'_> {
        request.set_id(&self.host.next_id());
        Box::pin(async move {
            let asked = request.method().to_owned();
            self.host.own_request(&asked, self.server.clone().call(&mut request, &self.unasked)).await
        })
    }

    /// Sends a notification ahead of whatever follows, without waiting for it to arrive.
    pub fn tell(&self, notification: Message) {
        let sending = self.server.clone().send(notification);
        self.host.tasks.begin(async move { drop(sending.await) });
    }

    /// Waits for `work`, unless the server is unreliable or takes too long. Returns whether it has ended.
    pub async fn in_time(self: &Rc<Self>, work: impl Future<Output = Result<()>>) -> bool {
        if self.is_unreliable() {
            return false;
        }
        let has_ended = self.host.within(limits::SLOW_SERVER, Box::pin(work)).await.is_some();
        if !has_ended {
            let seconds = limits::SLOW_SERVER.as_secs();
            self.note(&Err(Code::Timeout.error(format!("It has not answered in {seconds} s."))), Duration::MAX);
        }
        has_ended
    }

    fn note(self: &Rc<Self>, outcome: &Result<()>, took: Duration) {
        let earlier = self.trouble.replace(outcome.clone().err());
        self.is_unreliable.set(match outcome {
            Ok(()) => took > limits::SLOW_SERVER,
            Err(_) => took > QUICK_FAILURE || self.is_unreliable(),
        });
        self.changed.notify();
        match (outcome, earlier) {
            (Ok(()), Some(_)) => self.host.log(Level::Info, "It answers again."),
            // It was logged when the options were read.
            (Err(error), _) if error.code == Code::InvalidOption => {}
            (Err(error), earlier) if earlier.as_ref().is_none_or(|earlier| earlier.code != error.code) => {
                self.host.log(Level::Warn, self.host.explain(error).to_string());
            }
            _ => {}
        }
        if outcome.is_err() && self.watching.borrow().is_none() {
            self.watching.replace(Some(self.host.tasks.start(self.clone().watch())));
        }
    }

    /// Runs one attempt to reach the server, and notes how it went.
    async fn attempt(self: Rc<Self>, work: impl Future<Output = Result<()>>) -> Result<()> {
        let started = self.host.now();
        let outcome = work.await;
        self.note(&outcome, self.host.since(started));
        outcome
    }

    /// Tries again while something is wrong, so that the server's items come back when it does.
    async fn watch(self: Rc<Self>) {
        let mut backoff = Backoff::new(Duration::from_secs(1), limits::LONGEST_BACKOFF);
        loop {
            let is_troubled = || self.trouble.borrow().as_ref().is_some_and(may_pass);
            let is_any_list_failing = || self.lists.borrow().values().any(|state| state.needs_retry.get());
            if self.trouble.borrow().is_none() && !is_any_list_failing() {
                backoff.reset();
            }
            self.changed.until(|| is_troubled() || self.trouble.borrow().is_none() && is_any_list_failing()).await;
            self.host.sleep(backoff.delay()).await;
            if self.shared.initialize.borrow().is_none() {
                self.changed.until(|| !self.lists.borrow().is_empty()).await;
            }
            let was_troubled = is_troubled();
            if self.shake_hands().await.is_err() {
                continue;
            }
            let lists: Vec<List> = self.lists.borrow().keys().copied().collect();
            let (failed, others): (Vec<_>, _) = lists.into_iter().partition(|list| self.state(*list).needs_retry.get());
            self.fetch_unasked(failed).await;
            // A server that is back may have changed in any way.
            if was_troubled && !is_any_list_failing() {
                self.fetch_unasked(others).await;
            }
        }
    }

    async fn fetch_unasked(self: &Rc<Self>, lists: Vec<List>) {
        for list in lists {
            self.state(list).is_owed.set(true);
            self.fetch(list).await.ok();
        }
    }

    pub fn stop_watching(&self) {
        self.watching.take();
    }

    /// Sends `initialize` or `server/discover`, or joins the one that is under way.
    pub fn open(self: &Rc<Self>, request: &Message) -> impl Future<Output = Result<()>> + use<> {
        let (this, request) = (self.clone(), request.clone());
        let work = async move {
            let (asked, answer) = (request.method().to_owned(), this.ask(request).await?);
            if answer.kind() != Kind::Result {
                let said = this.host.secrets.excerpt(answer.body().unwrap_or_default());
                return Err(Code::BadResponse.error(format!("It refused {asked}: {said}")));
            }
            this.set_opened(Some(answer));
            if asked == method::INITIALIZE && this.shared.is_initialized.get() {
                this.confirm();
            }
            Ok(())
        };
        let this = self.clone();
        self.opening.join(&self.host.tasks, move || this.attempt(work))
    }

    /// Finishes the handshake, once both the server and the client have done their parts.
    pub fn confirm(self: &Rc<Self>) {
        self.tell(Message::notification(method::INITIALIZED, None));
        self.set_log_level();
    }

    pub fn set_log_level(self: &Rc<Self>) {
        let request = self.shared.log_level.borrow().clone();
        if let Some(request) = request.filter(|_| self.opened().is_some() && self.may_offer("logging")) {
            let this = self.clone();
            self.host.tasks.begin(async move { drop(this.ask(request).await) });
        }
    }

    /// Does nothing for a modern client, or if it has been done.
    async fn shake_hands(self: &Rc<Self>) -> Result<()> {
        let initialize = self.shared.initialize.borrow().clone().filter(|_| self.opened.borrow().is_none());
        match initialize {
            Some(initialize) => self.open(&initialize).await,
            None => Ok(()),
        }
    }

    pub fn is_ready(&self) -> bool {
        let is_silent = self.trouble.borrow().as_ref().is_some_and(|error| error.code == Code::Timeout);
        !is_silent && (self.opened.borrow().is_some() || self.shared.initialize.borrow().is_none())
    }

    /// Fails with what is wrong, rather than send a call to a server that shows no sign of life.
    pub async fn require_ready(self: &Rc<Self>, call: &Message) -> Result<()> {
        let revive = async {
            if self.opened().is_none() && self.shared.initialize.borrow().is_some() {
                return self.shake_hands().await;
            }
            // In the server's own era, since a translation answers the other era's request by itself.
            let meta = protocol::meta_like(call).filter(|_| self.server.status().era != Some(Era::Handshake));
            let is_modern = meta.is_some() || self.server.status().era == Some(Era::Modern);
            let harmless = if is_modern { method::DISCOVER } else { method::PING };
            let params = is_modern.then(|| Object::default().with_some("_meta", meta).json());
            self.ask(Message::request("0", harmless, params.as_deref())).await.map(drop)
        };
        let patience = if self.is_unreliable() { SECOND_CHANCE } else { limits::SLOW_SERVER };
        let silence =
            || Err(self.trouble.borrow().clone().unwrap_or_else(|| Code::Timeout.error("It does not answer.")));
        let outcome = self.host.within(patience, revive).await.unwrap_or_else(silence);
        outcome.map_err(|error| error.advise("That was before this call, which was not sent."))
    }

    fn state(&self, list: List) -> Rc<ListState> {
        let state = self.lists.borrow_mut().entry(list).or_default().clone();
        self.changed.notify();
        state
    }

    pub fn last_known(&self, list: List) -> Option<Rc<Listing>> {
        self.lists.borrow().get(&list)?.last_known.borrow().clone()
    }

    /// Asks for a list again. If that takes too long, the client is told when it comes.
    ///
    /// `changes` is how many changes to its lists the server has announced.
    pub async fn refresh(self: &Rc<Self>, list: List, changes: u64) {
        let state = self.state(list);
        if state.changes_seen.replace(changes) != changes {
            state.is_outdated.set(true);
        }
        let fetching = self.fetch(list);
        if state.is_late.get() || !self.in_time(fetching).await {
            state.is_late.set(true);
            state.is_owed.set(true);
        }
        if state.last_known.borrow().is_none() {
            let stored = self.recall(list).await;
            state.last_known.borrow_mut().get_or_insert_with(|| Rc::new(stored));
        }
    }

    fn fetch(self: &Rc<Self>, list: List) -> impl Future<Output = Result<()>> + use<> {
        let (this, state) = (self.clone(), self.state(list));
        let flight = state.clone();
        let work = async move {
            let started = this.host.now();
            let outcome = this.read_latest(list, &state).await;
            state.is_late.set(this.host.since(started) >= limits::SLOW_SERVER);
            state.needs_retry.set(outcome.as_ref().is_err_and(may_pass));
            let listing = Rc::new(outcome?);
            let earlier = state.last_known.replace(Some(listing.clone()));
            if earlier.as_ref() != Some(&listing) {
                if state.is_owed.get() && (earlier.is_some() || !listing.items().is_empty()) {
                    this.shared.announce.get().inspect(|announce| announce(list));
                }
                this.host.tasks.detach(this.clone().remember(list, listing));
            }
            state.is_owed.set(false);
            Ok(())
        };
        let this = self.clone();
        flight.fetching.join(&self.host.tasks, move || this.attempt(work))
    }

    async fn read_latest(self: &Rc<Self>, list: List, state: &ListState) -> Result<Listing> {
        let mut rereadings = 0;
        loop {
            state.is_outdated.set(false);
            let listing = self.read(list).await?;
            if !state.is_outdated.get() || rereadings == REREADINGS {
                return Ok(listing);
            }
            rereadings += 1;
        }
    }

    async fn read(self: &Rc<Self>, list: List) -> Result<Listing> {
        self.shake_hands().await?;
        let (mut listing, member) = (Listing::default(), protocol::list_member(list.method()).unwrap_or_default());
        if !self.may_offer(list.catalog().name) {
            return Ok(listing);
        }
        let ask = |request: Message| -> Answer {
            Box::pin(async move {
                let answer = self.ask(request).await?;
                // Many servers that have resources have no templates.
                Ok(if answer.error_code() == Some(code::METHOD_NOT_FOUND) { answer.reply("{}") } else { answer })
            })
        };
        let mut add = |page: &Message| page.elements(member).try_for_each(|json| listing.add(list, &self.prefix, json));
        let meta = self.shared.meta.borrow().clone();
        read_pages(&self.host, list.method(), meta.as_deref(), &ask, &mut add).await?;
        Ok(listing)
    }

    fn stored_key(&self, list: List) -> Option<String> {
        Some(format!("{}.{}", self.store_key.as_ref()?, list.method().replace('/', "-")))
    }

    /// What an earlier run saw. Some clients ignore tools that arrive late.
    async fn recall(&self, list: List) -> Listing {
        let mut listing = Listing::default();
        let Some(key) = self.stored_key(list) else { return listing };
        let stored = self.host.within(SECOND_CHANCE, self.host.ports.store.get(&key)).await;
        if let Some(Ok(Some(items))) = stored
            && is_json(&items)
        {
            elements(&items).try_for_each(|json| listing.add(list, &self.prefix, json)).ok();
        }
        listing
    }

    /// Nothing fails for want of this, so a store that cannot be written is no error.
    async fn remember(self: Rc<Self>, list: List, listing: Rc<Listing>) {
        let Some(key) = self.stored_key(list).filter(|_| !self.server.status().offers_sign_in_tool) else { return };
        let (store, items) = (&self.host.ports.store, listing.as_listed());
        let stored = store.get(&key).await.ok().flatten();
        if stored.as_deref().unwrap_or("[]") != items && items.len() <= limits::DOCUMENT_BYTES {
            store.set(&key, &items).await.ok();
        }
    }
}
