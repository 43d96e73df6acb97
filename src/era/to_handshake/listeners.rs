//! The client's open `subscriptions/listen` requests, and what each wants to hear.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    task::{Context, Poll},
};

use futures_util::lock::{Mutex, MutexGuard};

use crate::{
    host::Notifier,
    jsonrpc::Message,
    protocol::{self, method},
    server::Client,
};

pub struct Listener {
    id: String,
    client: Rc<dyn Client>,
    /// The list-changed notifications that it takes. `None` until it has been acknowledged.
    methods: RefCell<Option<Vec<&'static str>>>,
    uris: RefCell<BTreeSet<String>>,
}

#[derive(Default)]
pub struct Listeners {
    all: RefCell<Vec<Rc<Listener>>>,
    /// How many listeners want each resource.
    wanted: RefCell<BTreeMap<String, usize>>,
    changes: Mutex<()>,
    /// Counts how often all listeners were ended.
    endings: Cell<u64>,
    ended: Notifier,
}

impl Listener {
    pub fn uris(&self) -> Vec<String> {
        self.uris.borrow().iter().cloned().collect()
    }

    pub fn begin(&self, methods: Vec<&'static str>) {
        self.methods.replace(Some(methods));
    }

    fn wants(&self, notification: &Message) -> bool {
        let Some(methods) = &*self.methods.borrow() else { return false };
        match notification.method() {
            method::RESOURCE_UPDATED => {
                notification.text("uri").is_some_and(|uri| protocol::is_subscribed(&self.uris.borrow(), &uri))
            }
            name => methods.contains(&name),
        }
    }
}

impl Listeners {
    pub fn add(&self, id: &str, client: &Rc<dyn Client>) -> Rc<Listener> {
        let (id, client) = (id.to_owned(), client.clone());
        let listener = Rc::new(Listener { id, client, methods: RefCell::default(), uris: RefCell::default() });
        self.all.borrow_mut().push(listener.clone());
        listener
    }

    /// Returns the resources that it wanted.
    pub fn remove(&self, listener: &Rc<Listener>) -> BTreeSet<String> {
        self.all.borrow_mut().retain(|other| !Rc::ptr_eq(other, listener));
        let (uris, mut wanted) = (listener.uris.take(), self.wanted.borrow_mut());
        for uri in &uris {
            match wanted.get_mut(uri) {
                Some(count) if *count > 1 => *count -= 1,
                _ => drop(wanted.remove(uri)),
            }
        }
        uris
    }

    pub fn subscribe(&self, listener: &Listener, uri: &str) {
        if listener.uris.borrow_mut().insert(uri.to_owned()) {
            *self.wanted.borrow_mut().entry(uri.to_owned()).or_default() += 1;
        }
    }

    pub fn is_wanted(&self, uri: &str) -> bool {
        self.wanted.borrow().contains_key(uri)
    }

    /// Changes take turns: an unsubscribe that overtook a later subscribe would silence the new listener.
    pub async fn turn(&self) -> MutexGuard<'_, ()> {
        self.changes.lock().await
    }

    pub fn announce(&self, notification: &Message) {
        let listeners = self.all.borrow().clone();
        for listener in listeners.iter().filter(|listener| listener.wants(notification)) {
            listener.client.notify(protocol::in_subscription(notification.clone(), &listener.id));
        }
    }

    pub fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        let is_behind = self.all.borrow().iter().any(|listener| listener.client.poll_ready(cx).is_pending());
        if is_behind { Poll::Pending } else { Poll::Ready(()) }
    }

    pub fn end_all(&self) {
        self.endings.set(self.endings.get() + 1);
        self.ended.notify();
    }

    /// Resolves at the next `end_all`.
    pub fn ended(&self) -> impl Future<Output = ()> {
        let before = self.endings.get();
        self.ended.until(move || self.endings.get() != before)
    }
}
