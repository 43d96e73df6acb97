//! `subscriptions/listen`, served from the session's own notifications.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    future::pending,
    rc::Rc,
    task::{Context, Poll},
};

use serde_json::json;

use super::ToHandshake;
use crate::{
    error::Result,
    host::{Finally, Notifier},
    jsonrpc::{Message, Object, elements, unquote},
    protocol::{self, CATALOGS, meta, method},
    transport::Sink,
};

struct Listener {
    id: String,
    sink: Rc<dyn Sink>,
    /// The list-changed notifications that it takes. `None` until it has been acknowledged.
    methods: RefCell<Option<Vec<&'static str>>>,
    uris: RefCell<BTreeSet<String>>,
}

#[derive(Default)]
pub struct Listeners {
    all: RefCell<Vec<Rc<Listener>>>,
    is_changing: Cell<bool>,
    changed: Notifier,
}

impl Listeners {
    pub fn announce(&self, notification: &Message) {
        let uri = notification.text("uri").filter(|_| notification.method() == method::RESOURCE_UPDATED);
        for listener in self.all.borrow().clone() {
            let is_wanted = listener.methods.borrow().as_ref().is_some_and(|methods| match &uri {
                // An update may name a part of the resource that was subscribed to.
                Some(uri) => listener.uris.borrow().iter().any(|whole| is_within(uri, whole)),
                None => methods.contains(&notification.method()),
            });
            if is_wanted {
                listener.send(notification.clone());
            }
        }
    }

    pub fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        let is_behind = self.all.borrow().iter().any(|listener| listener.sink.poll_ready(cx).is_pending());
        if is_behind { Poll::Pending } else { Poll::Ready(()) }
    }

    /// Changes take turns: an unsubscribe that overtook a later subscribe would silence the new listener.
    async fn turn(&self) -> impl Sized {
        self.changed.until(|| !self.is_changing.replace(true)).await;
        Finally::new(|| {
            self.is_changing.set(false);
            self.changed.notify();
        })
    }

    fn want(&self, uri: &str) -> bool {
        self.all.borrow().iter().any(|listener| listener.uris.borrow().contains(uri))
    }
}

fn is_within(uri: &str, whole: &str) -> bool {
    uri.strip_prefix(whole)
        .is_some_and(|rest| rest.is_empty() || whole.ends_with('/') || rest.starts_with(['/', '#', '?']))
}

impl Listener {
    fn send(&self, mut notification: Message) {
        notification.set("_meta", &notification.object("_meta").with(meta::SUBSCRIPTION, self.id.as_str()).json());
        self.sink.send(notification);
    }
}

impl ToHandshake {
    /// Once acknowledged, the request ends when it is dropped.
    pub(super) async fn listen(
        self: &Rc<Self>,
        request: &Message,
        greeting: &Message,
        sink: &Rc<dyn Sink>,
    ) -> Result<Message> {
        let (wanted, offered) = (request.object("notifications"), greeting.object("capabilities"));
        let id = request.id_json().to_owned();
        let listener =
            Rc::new(Listener { id, sink: sink.clone(), methods: RefCell::default(), uris: RefCell::default() });
        self.router.listeners.all.borrow_mut().push(listener.clone());
        let _leave = Finally::new(|| self.dismiss(&listener));

        let uris = wanted.get("resourceSubscriptions").filter(|_| offered.object("resources").is_true("subscribe"));
        for uri in uris.and_then(elements).into_iter().flatten().filter_map(unquote) {
            let _turn = self.router.listeners.turn().await;
            // Leaving a resource out says that it cannot be watched, so a passing failure fails the request instead.
            if self.router.listeners.want(&uri) || self.ask(method::SUBSCRIBE, "uri", &uri).await? {
                listener.uris.borrow_mut().insert(uri.into());
            }
        }
        let agreed =
            CATALOGS.iter().filter(|it| wanted.is_true(it.filter) && offered.object(it.name).is_true("listChanged"));
        let mut filter = protocol::listen_filter(agreed.clone());
        if uris.is_some() {
            filter.insert("resourceSubscriptions".into(), json!(*listener.uris.borrow()));
        }
        let params = Object::default().with("notifications", json!(filter).to_string()).json();
        listener.send(Message::notification(method::ACKNOWLEDGED, Some(&params)));
        listener.methods.replace(Some(agreed.map(|catalog| catalog.changed).collect()));
        pending().await
    }

    fn dismiss(self: &Rc<Self>, listener: &Rc<Listener>) {
        self.router.listeners.all.borrow_mut().retain(|other| !Rc::ptr_eq(other, listener));
        let (this, uris) = (self.clone(), listener.uris.take());
        self.endpoint.host.tasks.detach(async move {
            for uri in uris {
                let _turn = this.router.listeners.turn().await;
                if this.is_active() && !this.router.listeners.want(&uri) {
                    this.ask(method::UNSUBSCRIBE, "uri", &uri).await.ok();
                }
            }
        });
    }
}
