//! The `subscriptions/listen` stream that stands in for a handshake client's subscriptions.

use std::{
    cell::RefCell,
    rc::Rc,
    task::{Context, Poll},
};

use serde_json::json;

use super::SavedTranslation;
use crate::{
    error::{Code, Result},
    host::{Backoff, Host, Level, Notifier, Task},
    jsonrpc::{Message, Object, elements, unquote},
    protocol::{self, CATALOGS, code, meta, method},
    transport::{Sink, Stateless},
};

pub struct Listening {
    host: Rc<Host>,
    stateless: Rc<Stateless>,
    sink: Rc<dyn Sink>,
    current: RefCell<Option<(Rc<Stream>, Task)>>,
    changed: Rc<Notifier>,
}

struct Stream {
    params: String,
    sink: Rc<dyn Sink>,
    /// The filter that the server acknowledged, or why it did not.
    outcome: RefCell<Option<Result<String>>>,
    /// The stream that this one replaces, which runs until this one does so that nothing is missed.
    previous: RefCell<Option<Task>>,
    changed: Rc<Notifier>,
}

impl Listening {
    pub fn new(host: &Rc<Host>, stateless: &Rc<Stateless>, sink: &Rc<dyn Sink>) -> Self {
        let (host, stateless, sink) = (host.clone(), stateless.clone(), sink.clone());
        Self { host, stateless, sink, current: RefCell::default(), changed: Rc::default() }
    }

    /// Opens, replaces or closes the stream to match what the client now expects.
    pub fn follow(&self, state: &SavedTranslation) {
        let capabilities = Object::or_empty(Some(&state.server_capabilities));
        let announced = CATALOGS.iter().filter(|catalog| capabilities.object(catalog.name).is_true("listChanged"));
        let mut filter = protocol::listen_filter(announced);
        if !state.wishes.subscriptions.is_empty() {
            filter.insert("resourceSubscriptions".into(), json!(state.wishes.subscriptions));
        }
        if filter.is_empty() {
            return self.stop();
        }
        let params = Object::default()
            .with("_meta", state.meta.as_str())
            .with("notifications", json!(filter).to_string())
            .json();
        if self.current.borrow().as_ref().is_some_and(|(stream, _)| stream.params == params) {
            return;
        }
        // A stream that was never acknowledged is dropped in favour of the one that it was to replace.
        let previous = RefCell::new(self.current.take().map(|(stream, task)| stream.previous.take().unwrap_or(task)));
        let (sink, changed) = (self.sink.clone(), self.changed.clone());
        let stream = Rc::new(Stream { params, sink, outcome: RefCell::default(), previous, changed });
        let task = self.host.tasks.start(stream.clone().keep_open(self.host.clone(), self.stateless.clone()));
        self.current.replace(Some((stream, task)));
    }

    pub fn stop(&self) {
        self.current.take();
        self.changed.notify();
    }

    /// Waits until the server has agreed to report changes to a resource.
    pub async fn confirm(&self, uri: &str) -> Result<()> {
        let outcome =
            || self.current.borrow().as_ref().map_or(Some(Ok(String::new())), |(it, _)| it.outcome.borrow().clone());
        let filter = self.changed.until_some(outcome).await?;
        let filter = Object::or_empty(Some(&filter));
        let mut agreed = filter.get("resourceSubscriptions").and_then(elements).into_iter().flatten();
        if agreed.any(|json| unquote(json).as_deref() == Some(uri)) {
            return Ok(());
        }
        Err(Code::InvalidParams.error("The server does not report changes to this resource."))
    }
}

impl Stream {
    async fn keep_open(self: Rc<Self>, host: Rc<Host>, stateless: Rc<Stateless>) {
        let mut backoff = Backoff::for_stream();
        let sink: Rc<dyn Sink> = self.clone();
        loop {
            let started = host.now();
            let mut request = Message::request(&host.next_id(), method::LISTEN, Some(&self.params));
            let end = stateless.call(&mut request, protocol::MODERN, &sink).await;
            // Trying again after a failed sign-in would open tabs that nobody asked for.
            let is_final = match &end {
                Ok(answer) => answer.error_code() == Some(code::METHOD_NOT_FOUND),
                Err(error) => error.code == Code::SignInFailed,
            };
            let cause = end.map_or_else(|error| error, |it| Code::BadResponse.error(host.secrets.excerpt(it.as_str())));
            host.log(Level::Debug, format!("{} ended. {cause}", method::LISTEN));
            self.outcome.borrow_mut().get_or_insert(Err(cause.during("The server did not accept the subscription")));
            self.changed.notify();
            if is_final {
                return;
            }
            host.sleep(backoff.delay_after(host.since(started))).await;
        }
    }
}

impl Sink for Stream {
    fn send(&self, mut message: Message) {
        match message.method() {
            method::ACKNOWLEDGED => {
                let agreed = message.object("notifications");
                // The stream cannot be resumed, so whatever changed while it was down has gone unannounced.
                if self.outcome.replace(Some(Ok(agreed.json()))).is_some() {
                    let catalogs = CATALOGS.iter().filter(|catalog| agreed.is_true(catalog.filter));
                    catalogs.for_each(|catalog| self.sink.send(Message::notification(catalog.changed, None)));
                }
                self.previous.take();
                self.changed.notify();
            }
            method::CANCELLED => {}
            _ => {
                let rest = message.object("_meta").without(meta::SUBSCRIPTION);
                if rest.is_empty() {
                    message.remove("_meta")
                } else {
                    message.set("_meta", &rest.json())
                }
                self.sink.send(message);
            }
        }
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.sink.poll_ready(cx)
    }
}
