//! The upstream's listening streams as an object's relay sees them, whether the Worker holds them or the object does.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap},
    rc::Rc,
    time::Duration,
};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_util::{StreamExt, stream};

use super::{ObjectEnd, ToObject, ToWorker};
use crate::{
    error::{Code, Result},
    gateway::access::digest,
    host::{Finally, Host, Notifier, Pending, Request, Response, Verb},
    jsonrpc::Object,
    net::Headers,
    protocol::{header, method},
    sse,
};

/// How long a client's GET waits to learn whether the upstream has a stream. A server may hold its headers back.
const PATIENCE: Duration = Duration::from_secs(1);

type Arrival = (ToObject, Vec<u8>);

/// How the last attempt at a stream ended.
#[derive(Clone, Copy, Default, PartialEq)]
enum Outcome {
    #[default]
    Untried,
    Opened,
    /// 405: the server has none.
    NotOffered,
    Broken,
}

pub struct RemoteStreams {
    host: Rc<Host>,
    link: RefCell<Option<Rc<ObjectEnd>>>,
    /// By id: the stream's key, and the way to its reader.
    held: RefCell<HashMap<u64, (String, UnboundedSender<Arrival>)>>,
    /// Streams that the object holds itself, since it had no link when they were opened.
    own: Cell<usize>,
    last_id: Cell<u64>,
    outcome: Cell<Outcome>,
    /// The URLs whose last stream has failed or ended.
    broken: RefCell<BTreeSet<String>>,
    is_resting: Cell<bool>,
    changed: Notifier,
}

impl RemoteStreams {
    pub fn new(host: &Rc<Host>) -> Rc<Self> {
        let (link, held, own, outcome, broken, is_resting, changed) = Default::default();
        // The Worker may still use the ids that an earlier program gave it.
        let last_id = Cell::new(host.unix_ms() * 1000);
        Rc::new(Self { host: host.clone(), link, held, own, last_id, outcome, broken, is_resting, changed })
    }

    /// A new link replaces the old, whose streams end with it.
    pub fn attach(&self, link: &Rc<ObjectEnd>) {
        self.held.take();
        if let Some(old) = self.link.replace(Some(link.clone())) {
            old.close();
        }
    }

    pub fn detach(&self, link: &Rc<ObjectEnd>) {
        if self.link.borrow_mut().take_if(|current| Rc::ptr_eq(current, link)).is_some() {
            self.held.take();
        }
    }

    pub fn is_linked(&self) -> bool {
        self.link.borrow().is_some()
    }

    /// Whether the object can rest without interrupting any stream.
    pub fn are_all_held(&self) -> bool {
        self.is_linked() && self.own.get() == 0
    }

    pub async fn is_none_offered(&self) -> bool {
        self.host.within(PATIENCE, self.changed.until(|| self.outcome.get() != Outcome::Untried)).await;
        self.outcome.get() == Outcome::NotOffered
    }

    /// The program is about to end. The Worker keeps what it holds, and wakes the next program for the rest.
    pub fn rest(&self) {
        self.is_resting.set(true);
        let (holds_some, lacks_some) = (self.own.get() > 0, !self.broken.borrow().is_empty());
        // The link refers to the context, which refers to this.
        if let Some(link) = self.link.take().filter(|_| holds_some || lacks_some) {
            link.signal(&ToWorker::WakeMe { at_once: holds_some }, &[]);
        }
    }

    /// The GET of HTTP+SSE names no version, and is not one: it is a session that cannot be taken up again.
    pub fn is_listening(&self, Request { verb, headers, .. }: &Request) -> bool {
        match verb {
            Verb::Get => {
                let wants_events = headers.get("accept").is_some_and(|accept| accept.contains(sse::MEDIA_TYPE));
                wants_events && headers.get(header::VERSION).is_some()
            }
            Verb::Post => headers.get(header::METHOD) == Some(method::LISTEN),
            Verb::Delete => false,
        }
    }

    /// Has the Worker make a listening request if there is a link, and otherwise makes it with `send`.
    pub fn open(self: &Rc<Self>, request: &Request, send: &dyn Fn() -> Pending<Response>) -> Pending<Response> {
        let (this, url, link) = (self.clone(), request.url.to_string(), self.link.borrow().clone());
        let opening = match link {
            Some(link) => self.open_in_worker(link, self.key_for(request), request),
            None => self.open_here(send()),
        };
        Box::pin(async move {
            let outcome = opening.await;
            this.note(
                &url,
                match outcome.as_ref().map(|response| response.status) {
                    Ok(200) => Outcome::Opened,
                    Ok(405) => Outcome::NotOffered,
                    _ => Outcome::Broken,
                },
            );
            let Response { status, headers, body } = outcome?;
            let end = stream::once(async move {
                if status == 200 {
                    this.note(&url, Outcome::Broken);
                }
            });
            Ok(Response { status, headers, body: Box::pin(body.chain(end.filter_map(async |()| None))) })
        })
    }

    /// The same in a program that has restored the session, whatever its credential and its request's id.
    fn key_for(&self, request: &Request) -> String {
        let (session, body) = (request.headers.get(header::SESSION), Object::or_empty(Some(request.body)));
        let params = body.get("params").unwrap_or_default();
        let mut key = digest(&[request.url.as_str(), session.unwrap_or_default(), params]);
        while self.held.borrow().values().any(|(other, _)| *other == key) {
            key.push('+');
        }
        key
    }

    fn note(&self, url: &str, outcome: Outcome) {
        match outcome {
            Outcome::Broken => self.broken.borrow_mut().insert(url.to_owned()),
            _ => self.broken.borrow_mut().remove(url),
        };
        self.outcome.set(outcome);
        self.changed.notify();
    }

    fn open_here(self: &Rc<Self>, sending: Pending<Response>) -> Pending<Response> {
        let this = self.clone();
        self.own.set(self.own.get() + 1);
        let counted = Finally::new(move || this.own.set(this.own.get() - 1));
        Box::pin(async move {
            let response = sending.await?;
            Ok(Response { body: Box::pin(response.body.inspect(move |_| _ = &counted)), ..response })
        })
    }

    fn open_in_worker(self: &Rc<Self>, link: Rc<ObjectEnd>, key: String, request: &Request) -> Pending<Response> {
        let (id, (sender, arrivals)) = (self.last_id.replace(self.last_id.get() + 1), unbounded());
        self.held.borrow_mut().insert(id, (key.clone(), sender));
        let (url, headers) = (request.url.to_string(), request.headers.as_wire().to_owned());
        let is_post = request.verb == Verb::Post;
        link.signal(&ToWorker::Open { id, key, is_post, url, headers }, request.body.as_bytes());
        let mut reader = Reader { streams: self.clone(), link, id, arrivals, has_read: false };
        Box::pin(async move {
            let Some((ToObject::Head { status, headers, .. }, _)) = reader.arrivals.next().await else {
                return Err(Code::ConnectionLost.error("The listening stream could not be opened."));
            };
            let chunks = stream::unfold(reader, async |mut reader| Some((reader.next().await?, reader)));
            Ok(Response { status, headers: Headers::from_wire(headers), body: Box::pin(chunks.fuse()) })
        })
    }

    /// What comes for an earlier program's stream has only woken this one. It comes again once that has been opened.
    pub(super) fn take(&self, signal: ToObject, payload: Vec<u8>) {
        if let ToObject::Head { id, .. } | ToObject::Events { id } | ToObject::End { id } = signal
            && let Some((_, reader)) = self.held.borrow().get(&id)
        {
            reader.unbounded_send((signal, payload)).ok();
        }
    }
}

struct Reader {
    streams: Rc<RemoteStreams>,
    link: Rc<ObjectEnd>,
    id: u64,
    arrivals: UnboundedReceiver<Arrival>,
    has_read: bool,
}

impl Reader {
    async fn next(&mut self) -> Option<Result<Vec<u8>>> {
        if std::mem::replace(&mut self.has_read, true) {
            self.link.signal(&ToWorker::Next { id: self.id }, &[]);
        }
        match self.arrivals.next().await? {
            (ToObject::Events { .. }, events) => Some(Ok(events)),
            _ => None,
        }
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.streams.held.borrow_mut().remove(&self.id);
        if !self.streams.is_resting.get() {
            self.link.signal(&ToWorker::Close { id: self.id }, &[]);
        }
    }
}
