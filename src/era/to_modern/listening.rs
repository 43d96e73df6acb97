//! The `subscriptions/listen` streams that stand in for a handshake client's subscriptions.
//!
//! A stream's filter cannot change, so each new subscription needs a new stream. One stream for all would repeat
//! every URI each time. Instead a new stream absorbs only those no larger than itself, as a carry does in binary
//! addition: there are few streams, and each URI is repeated a few times.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use serde_json::json;

use super::agreement::Agreement;
use crate::{
    error::{Code, Result},
    host::{Backoff, Host, Level, Notifier, Task},
    jsonrpc::{Message, Object, elements, unquote},
    protocol::{self, CATALOGS, code, meta, method},
    server::{Client, Server, filter_notifications},
};

/// A stream with fewer subscriptions than this is always absorbed, so most clients have just one.
const SMALL_STREAM: usize = 16;

pub struct Subscriptions {
    host: Rc<Host>,
    server: Rc<dyn Server>,
    client: Rc<dyn Client>,
    /// Largest first. The first also hears of changes to the lists.
    streams: RefCell<Vec<Running>>,
    changed: Rc<Notifier>,
}

struct Running {
    stream: Rc<Stream>,
    task: Task,
}

struct Stream {
    params: String,
    uris: RefCell<BTreeSet<String>>,
    /// How many URIs the client has given up that the server still reports on.
    unwanted: Cell<usize>,
    /// The URIs that the server acknowledged, or why it did not.
    outcome: RefCell<Option<Result<BTreeSet<String>>>>,
    /// The streams that this one replaces, which run until it does so that nothing is missed.
    replaced: RefCell<Vec<Task>>,
    changed: Rc<Notifier>,
}

impl Subscriptions {
    pub fn new(host: &Rc<Host>, server: &Rc<dyn Server>, client: &Rc<dyn Client>) -> Self {
        let (host, server, client) = (host.clone(), server.clone(), client.clone());
        Self { host, server, client, streams: RefCell::default(), changed: Rc::default() }
    }

    /// Opens one stream for all that was agreed, unless some are open.
    pub fn start(&self, agreement: &Agreement) {
        if self.streams.borrow().is_empty() {
            self.open(agreement, 0, agreement.settings.subscriptions().clone(), Vec::new());
        }
    }

    pub fn stop(&self) {
        self.streams.take();
        self.changed.notify();
    }

    fn position(&self, uri: &str) -> Option<usize> {
        self.streams.borrow().iter().position(|running| running.stream.uris.borrow().contains(uri))
    }

    pub fn add(&self, agreement: &Agreement, uri: &str) {
        if self.position(uri).is_some() {
            return;
        }
        let (mut uris, mut replaced) = (BTreeSet::from([uri.to_owned()]), Vec::new());
        let is_absorbed =
            |running: &mut Running, size: usize| running.stream.uris.borrow().len() <= size.max(SMALL_STREAM);
        while let Some(last) = self.streams.borrow_mut().pop_if(|last| is_absorbed(last, uris.len())) {
            uris.extend(last.stream.uris.borrow().iter().cloned());
            replaced.extend(last.into_working());
        }
        let index = self.streams.borrow().len();
        self.open(agreement, index, uris, replaced);
    }

    pub fn remove(&self, agreement: &Agreement, uri: &str) {
        let Some(index) = self.position(uri) else { return };
        let Some(stream) = self.streams.borrow().get(index).map(|running| running.stream.clone()) else { return };
        stream.uris.borrow_mut().remove(uri);
        stream.unwanted.set(stream.unwanted.get() + 1);
        let wanted = stream.uris.borrow().len();
        if wanted < SMALL_STREAM || stream.unwanted.get() > wanted {
            let old = self.streams.borrow_mut().remove(index);
            self.open(agreement, index, stream.uris.borrow().clone(), old.into_working());
        }
    }

    fn open(&self, agreement: &Agreement, index: usize, uris: BTreeSet<String>, replaced: Vec<Task>) {
        let capabilities = Object::or_empty(Some(&agreement.server_capabilities));
        let announced = CATALOGS.iter().filter(|it| index == 0 && capabilities.object(it.name).is_true("listChanged"));
        let mut filter = protocol::listen_filter(announced);
        if !uris.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(uris));
        }
        if !filter.is_empty() {
            let params = Object::default().with("_meta", agreement.meta.as_str());
            let stream = Rc::new(Stream {
                params: params.with("notifications", json!(filter).to_string()).json(),
                uris: RefCell::new(uris),
                unwanted: Cell::new(0),
                outcome: RefCell::default(),
                replaced: RefCell::new(replaced),
                changed: self.changed.clone(),
            });
            let listening = stream.clone().keep_open(self.host.clone(), self.server.clone(), self.client.clone());
            self.streams.borrow_mut().insert(index, Running { stream, task: self.host.tasks.start(listening) });
        }
    }

    /// Waits until the server has agreed to report changes to a resource.
    pub async fn confirm(&self, uri: &str) -> Result<()> {
        let is_agreed = || {
            let streams = self.streams.borrow();
            let Some(running) = self.position(uri).and_then(|index| streams.get(index)) else { return Some(Ok(false)) };
            let outcome = running.stream.outcome.borrow();
            Some(outcome.as_ref()?.as_ref().map(|agreed| agreed.contains(uri)).map_err(Clone::clone))
        };
        if self.changed.until_some(is_agreed).await? {
            return Ok(());
        }
        Err(Code::InvalidParams.error("The server does not report changes to this resource."))
    }
}

impl Running {
    /// What must go on until its replacement works: itself, or what it was to replace if it was never acknowledged.
    fn into_working(self) -> Vec<Task> {
        let is_acknowledged = matches!(*self.stream.outcome.borrow(), Some(Ok(_)));
        if is_acknowledged { vec![self.task] } else { self.stream.replaced.take() }
    }
}

impl Stream {
    async fn keep_open(self: Rc<Self>, host: Rc<Host>, server: Rc<dyn Server>, client: Rc<dyn Client>) {
        let mut backoff = Backoff::for_stream();
        let (this, told) = (self.clone(), client.clone());
        let listener = filter_notifications(&client, move |notification| this.hear(notification, &*told));
        loop {
            let started = host.now();
            let mut request = Message::request(&host.next_id(), method::LISTEN, Some(&self.params));
            let (cause, is_final) = match server.clone().call(&mut request, &listener).await {
                Ok(answer) => (
                    Code::BadResponse.error(host.secrets.excerpt(answer.as_str())),
                    answer.error_code() == Some(code::METHOD_NOT_FOUND),
                ),
                // Trying again after a failed sign-in would open tabs that nobody asked for.
                Err(error) => (error.clone(), error.code == Code::SignInFailed),
            };
            host.log(Level::Debug, format!("{} ended. {cause}", method::LISTEN));
            self.outcome.borrow_mut().get_or_insert(Err(cause.during("The server did not accept the subscription")));
            self.changed.notify();
            if is_final {
                return;
            }
            host.sleep(backoff.delay_after(host.since(started))).await;
        }
    }

    /// Returns what the client should get of a notification.
    fn hear(&self, mut notification: Message, client: &dyn Client) -> Option<Message> {
        match notification.method() {
            method::ACKNOWLEDGED => {
                self.acknowledged(&notification.object("notifications"), client);
                return None;
            }
            method::CANCELLED => return None,
            method::RESOURCE_UPDATED if self.unwanted.get() > 0 => {
                notification.text("uri").filter(|uri| protocol::is_subscribed(&self.uris.borrow(), uri))?;
            }
            _ => {}
        }
        let rest = notification.object("_meta").without(meta::SUBSCRIPTION).json();
        protocol::set_meta(&mut notification, &rest);
        Some(notification)
    }

    fn acknowledged(&self, agreed: &Object, client: &dyn Client) {
        let named = elements(agreed.get("resourceSubscriptions").unwrap_or_default()).filter_map(unquote);
        let mut uris = BTreeSet::new();
        uris.extend(named.filter(|uri| self.uris.borrow().contains(&**uri)).map(String::from));
        // The stream cannot be resumed, so whatever changed while it was down has gone unannounced.
        if self.outcome.replace(Some(Ok(uris))).is_some() {
            let catalogs = CATALOGS.iter().filter(|catalog| agreed.is_true(catalog.filter));
            catalogs.for_each(|catalog| client.notify(Message::notification(catalog.changed, None)));
        }
        self.replaced.take();
        self.changed.notify();
    }
}
