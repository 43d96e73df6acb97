//! A handshake-era client's session, which is stored so that it survives its object's eviction.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    Identity, Request, RequestContext, access, calls,
    reply::{Rejection, Reply},
    response_queue::{Form, ResponseQueue},
    screening,
};
use crate::{
    bridge::Relay,
    error::{Code, Result},
    host::{Level, Notifier, Pending, race},
    jsonrpc::{Kind, Message, Object},
    layers::Layers,
    protocol::{header, method},
    server::HttpTransport,
};

const KEY: &str = "session";
const FORMAT: u32 = 1;

/// Stored with one more member, `upstream`, which is what the relay saves.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// A session must not follow a change of configuration to another server.
    upstream_url: String,
    identity: Identity,
}

pub struct CallerSession {
    context: RequestContext,
    identity: Rc<Identity>,
    relay: Rc<Relay>,
    /// What the server sends outside any call.
    unasked: Rc<ResponseQueue>,
    /// The text in storage. `None` before `initialize` has succeeded, and after the end.
    stored: RefCell<Option<String>>,
    alarm_ms: Cell<u64>,
    /// Counts listening streams, since a new one replaces the old.
    listeners: Cell<u64>,
    changed: Notifier,
}

impl CallerSession {
    pub fn new(context: &RequestContext, identity: &Rc<Identity>) -> Result<Rc<Self>> {
        let unasked = ResponseQueue::new(context, None);
        Ok(Rc::new(Self {
            relay: context.relay(identity, &context.gateway.config, &Layers::default(), Some(unasked.clone()))?,
            context: context.clone(),
            identity: identity.clone(),
            unasked,
            stored: RefCell::default(),
            alarm_ms: Cell::new(0),
            listeners: Cell::new(0),
            changed: Notifier::default(),
        }))
    }

    pub async fn restore(context: &RequestContext) -> Result<Option<Rc<Self>>> {
        let Some(text) = context.host.ports.store.get(KEY).await? else { return Ok(None) };
        let is_ours =
            |stored: &Stored| stored.format == FORMAT && stored.upstream_url == context.gateway.servers_digest();
        let Some(stored) = serde_json::from_str(&text).ok().filter(is_ours) else {
            return context.objects.schedule(None).await.map(|()| None);
        };
        let session = Self::new(context, &Rc::new(stored.identity))?;
        if session.relay.restore(Object::or_empty(Some(&text)).get("upstream").unwrap_or_default()).is_err() {
            return context.objects.schedule(None).await.map(|()| None);
        }
        session.stored.replace(Some(text));
        Ok(Some(session))
    }

    pub fn is_open(&self) -> bool {
        self.stored.borrow().is_some()
    }

    /// Whether calls are under way, which go on when their client has disconnected.
    pub fn is_working(&self) -> bool {
        self.relay.is_working()
    }

    /// An HTTP+SSE session is its connection, and cannot be stored.
    pub fn can_rest(&self) -> bool {
        !self.is_open() || self.relay.status().transport != HttpTransport::Sse
    }

    pub fn idle_timeout(&self) -> Duration {
        Duration::from_millis(self.context.gateway.options.idle_timeout_ms.into())
    }

    fn in_background(&self, write: Pending<()>) {
        let host = self.context.host.clone();
        self.context.host.tasks.detach(async move {
            if let Err(error) = write.await {
                host.log(Level::Warn, format!("A session could not be stored. {error}"));
            }
        });
    }

    /// The runtime holds a response back until the writes begun before it are durable.
    fn save(&self) {
        let identity = Identity::clone(&self.identity);
        let stored = Stored { format: FORMAT, upstream_url: self.context.gateway.servers_digest(), identity };
        let fields = serde_json::to_string(&stored).unwrap_or_default();
        let text = Object::or_empty(Some(&fields)).with("upstream", self.relay.save()).json();
        if self.stored.borrow().as_ref() != Some(&text) {
            self.in_background(self.context.host.ports.store.set(KEY, &text));
            self.stored.replace(Some(text));
        }
        self.postpone_expiry();
    }

    /// The alarm is set a tenth late, so that most requests need not move it.
    fn postpone_expiry(&self) {
        let timeout = u64::from(self.context.gateway.options.idle_timeout_ms);
        let earliest = self.context.host.unix_ms() + timeout;
        if self.is_open() && self.alarm_ms.get() < earliest {
            self.alarm_ms.set(earliest + timeout / 10);
            self.in_background(self.context.objects.schedule(Some(self.alarm_ms.get())));
        }
    }

    /// Calls whose clients have left do not count: the upstream may never end them, and nobody can get their answers.
    pub async fn on_alarm(&self, has_visitors: bool) {
        if has_visitors {
            self.alarm_ms.set(0);
            return self.postpone_expiry();
        }
        self.end().await;
    }

    async fn end(&self) {
        self.stored.take();
        self.changed.notify();
        self.relay.fail_all(&Code::Closed.error("The session was ended."));
        self.in_background(self.context.objects.schedule(None));
        self.relay.close().await;
    }

    /// Serves `initialize`. The session exists only if that succeeds.
    pub async fn open(self: &Rc<Self>, request: &mut Request, reply: &mut Reply, id: &str) -> Result<(), Rejection> {
        reply.headers.push(header::SESSION, id);
        self.post(request, reply, &self.identity).await
    }

    pub async fn serve(
        self: &Rc<Self>,
        request: &mut Request,
        reply: &Reply,
        identity: &Rc<Identity>,
    ) -> Result<(), Rejection> {
        self.postpone_expiry();
        match request.method.as_str() {
            "POST" => return self.post(request, reply, identity).await,
            "DELETE" => {
                self.end().await;
                reply.empty(200);
            }
            _ => self.listen(reply, identity).await,
        }
        Ok(())
    }

    async fn post(
        self: &Rc<Self>,
        request: &mut Request,
        reply: &Reply,
        identity: &Rc<Identity>,
    ) -> Result<(), Rejection> {
        let (body, lease) = screening::read_post(&self.context, request).await?;
        let messages = screening::messages(body)?;
        if self.is_open() && messages.iter().any(|message| message.method() == method::INITIALIZE) {
            return Err(Rejection::new(400, Code::InvalidRequest, "This session has been initialized already."));
        }
        let form = if messages.len() == 1 { Form::Answer { is_modern: false } } else { Form::Answers };
        let requests = messages.iter().filter(|message| message.kind() == Kind::Request).count();
        lease.admit(requests)?;
        let (queue, lease) = (ResponseQueue::new(&self.context, Some(self.unasked.clone())), Rc::new(lease));
        for message in messages {
            let (this, is_opening) = (self.clone(), message.method() == method::INITIALIZE);
            calls::submit(&self.relay, message, identity, &queue, &lease, move |answer: &Message| {
                if this.is_open() || is_opening && answer.kind() == Kind::Result {
                    this.save();
                }
            });
        }
        if requests == 0 {
            // A client that waits for its 202 is held back while the upstream is behind.
            self.relay.room().await;
            reply.empty(202);
            return Ok(());
        }
        queue.pour(reply, form, &|| lease.keep()).await;
        if queue.is_owed() {
            lease.keep();
            self.postpone_expiry();
        }
        Ok(())
    }

    async fn listen(&self, reply: &Reply, identity: &Identity) {
        let (host, turn) = (&self.context.host, self.listeners.get() + 1);
        self.listeners.set(turn);
        self.changed.notify();
        let is_over = || !self.is_open() || self.listeners.get() != turn;
        let interrupted = race(self.changed.until(is_over), access::expiry(host, identity));
        race(interrupted, self.unasked.pour(reply, Form::Listening, &|| self.postpone_expiry())).await;
        reply.responder.end();
    }
}
