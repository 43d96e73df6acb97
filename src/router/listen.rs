//! A modern client's `subscriptions/listen`, made of one for each server.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    future::pending,
    rc::Rc,
};

use futures_util::future::{join, join_all};
use serde_json::json;

use super::{Router, backend::Backend, task_ids};
use crate::{
    error::{Code, Result},
    host::{Backoff, Finally, Notifier},
    jsonrpc::{Array, Message, Object, elements, quote, unquote},
    limits,
    protocol::{self, CATALOGS, Catalog, code, method},
    server::{Client, filter_notifications},
};

pub struct Listener {
    id: String,
    client: Rc<dyn Client>,
    catalogs: Vec<&'static Catalog>,
    is_acknowledged: Cell<bool>,
    /// The lists that changed before that, while a slower server was waited for.
    early_changes: RefCell<BTreeSet<&'static str>>,
    /// The resources that servers have agreed to report on.
    agreed: RefCell<BTreeSet<String>>,
    /// The servers that have neither acknowledged nor failed yet.
    awaited: RefCell<BTreeSet<usize>>,
    changed: Notifier,
}

impl Listener {
    fn send(&self, notification: Message) {
        if self.is_acknowledged.get() {
            self.client.notify(protocol::in_subscription(notification, &self.id));
        } else if let Some(catalog) = self.catalogs.iter().find(|catalog| catalog.changed == notification.method()) {
            self.early_changes.borrow_mut().insert(catalog.changed);
        }
    }

    pub fn announce(&self, catalog: &Catalog) {
        if self.catalogs.iter().any(|wanted| wanted.name == catalog.name) {
            self.send(Message::notification(catalog.changed, None));
        }
    }

    fn stop_awaiting(&self, index: usize) {
        self.awaited.borrow_mut().remove(&index);
        self.changed.notify();
    }
}

impl Router {
    /// It lasts until it is dropped.
    pub(super) async fn listen(&self, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let wanted = request.object("notifications");
        let mut uris = vec![Array::default(); self.backends.len()];
        let named = wanted.get("resourceSubscriptions");
        if elements(named.unwrap_or_default()).nth(limits::SUBSCRIPTIONS).is_some() {
            let most = limits::SUBSCRIPTIONS;
            return Err(Code::InvalidParams.error(format!("One request may subscribe to {most} resources at most.")));
        }
        let named_uris: Vec<_> = elements(named.unwrap_or_default()).filter_map(unquote).collect();
        let candidates = self.candidates_for(&named_uris, request).await;
        for uri in &named_uris {
            // Leaving a resource out of the acknowledgement says that it cannot be watched.
            let owner = self.owner_among(&candidates, uri).ok().map(|backend| self.index_of(&backend));
            owner.and_then(|index| uris.get_mut(index)).into_iter().for_each(|array| array.push(&quote(uri)));
        }
        let reliable = self.backends.iter().enumerate().filter(|(_, backend)| !backend.is_unreliable());
        let listener = Rc::new(Listener {
            id: request.id_json().to_owned(),
            client: client.clone(),
            catalogs: CATALOGS.iter().filter(|catalog| wanted.is_true(catalog.filter)).collect(),
            is_acknowledged: Cell::new(false),
            early_changes: RefCell::default(),
            agreed: RefCell::default(),
            awaited: RefCell::new(reliable.map(|(index, _)| index).collect()),
            changed: Notifier::default(),
        });
        self.listeners.borrow_mut().push(listener.clone());
        let _leave = Finally::new(|| self.listeners.borrow_mut().retain(|other| !Rc::ptr_eq(other, &listener)));
        let streams = self.backends.iter().zip(uris).map(|(backend, uris)| {
            let mut own = request.clone();
            own.set("notifications", &filter_for(backend, &wanted, uris));
            self.keep_listening(backend, own, &listener)
        });
        let acknowledge = async {
            self.host
                .within(limits::SLOW_SERVER, listener.changed.until(|| listener.awaited.borrow().is_empty()))
                .await;
            let mut filter = protocol::listen_filter(listener.catalogs.iter().copied());
            if named.is_some() {
                filter.insert("resourceSubscriptions".into(), json!(*listener.agreed.borrow()));
            }
            if let Some(tasks) = wanted.get("taskIds").and_then(|json| serde_json::from_str::<Vec<String>>(json).ok()) {
                filter.insert("taskIds".into(), json!(tasks));
            }
            client.notify(protocol::acknowledgement(&listener.id, filter));
            listener.is_acknowledged.set(true);
            for changed in listener.early_changes.take() {
                listener.send(Message::notification(changed, None));
            }
        };
        join(join_all(streams), acknowledge).await;
        pending().await
    }

    async fn keep_listening(&self, backend: &Rc<Backend>, request: Message, listener: &Rc<Listener>) {
        let (index, hearer) = (self.index_of(backend), listener.clone());
        let hear = move |notification: Message| {
            if notification.method() != method::ACKNOWLEDGED {
                hearer.send(notification);
                return None;
            }
            let agreed = notification.object("notifications");
            let uris = elements(agreed.get("resourceSubscriptions").unwrap_or_default()).take(limits::SUBSCRIPTIONS);
            hearer.agreed.borrow_mut().extend(uris.filter_map(unquote).map(String::from));
            // If the client has had its acknowledgement, this server was away, and its lists may have changed.
            CATALOGS
                .iter()
                .filter(|catalog| hearer.is_acknowledged.get() && agreed.is_true(catalog.filter))
                .for_each(|catalog| hearer.announce(catalog));
            hearer.stop_awaiting(index);
            None
        };
        let Some(sender) = self.senders.get(index) else { return };
        let client = sender.to(&filter_notifications(&listener.client, hear));
        let mut backoff = Backoff::for_stream();
        loop {
            let (started, mut own) = (self.host.now(), request.clone());
            own.set_id(&self.host.next_id());
            let end = backend.server.clone().call(&mut own, &client).await;
            listener.stop_awaiting(index);
            match end {
                Ok(answer) if answer.error_code() == Some(code::METHOD_NOT_FOUND) => return,
                // Trying again would open tabs that nobody asked for.
                Err(error) if matches!(error.code, Code::SignInFailed | Code::InvalidOption) => return,
                _ => self.host.sleep(backoff.delay_after(self.host.since(started))).await,
            }
        }
    }
}

/// The client's filter, with only what concerns this server.
fn filter_for(backend: &Backend, wanted: &Object, uris: Array) -> String {
    let mut tasks = Array::default();
    for shown in elements(wanted.get("taskIds").unwrap_or_default()).filter_map(unquote) {
        task_ids::own_id(&backend.name, &shown).inspect(|id| tasks.push(&quote(id)));
    }
    let flags = CATALOGS.iter().fold(Object::default(), |all, it| all.with_some(it.filter, wanted.get(it.filter)));
    let unless_empty = |array: Array| (!array.is_empty()).then(|| array.json());
    flags.with_some("resourceSubscriptions", unless_empty(uris)).with_some("taskIds", unless_empty(tasks)).json()
}
