//! A conversation with the upstream that outlives requests. It is stored, so it also outlives its object's program.

use std::{cell::Cell, rc::Rc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    Identity, Request, RequestContext,
    account::Account,
    call_ids::{CallId, CallIds},
    calls::{self, BeforeAnswer, Origin},
    quota,
    reply::{Rejection, Reply},
    response_queue::{Form, ResponseQueue},
    screening,
    session_store::SessionStore,
    trace,
};
use crate::{
    bridge::{Relay, Sink},
    error::{Code, Result},
    host::{Notifier, Pending},
    jsonrpc::{Kind, Message, Object},
    layers::Layers,
    protocol::{self, CATALOGS, header, method},
    secret::random_token,
    server::{Era, HttpTransport},
};

const FORMAT: u32 = 1;

/// Whom a session serves.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Served {
    /// A handshake-era client, which names the session in its requests.
    #[default]
    Client,
    Socket,
    /// The modern clients of one caller, translated for a handshake-era upstream.
    ModernClients,
}

/// Stored with one more member, `upstream`, which is what the relay saves. Version 0.1.0 stored the first three.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    /// A session must not follow a change of configuration to another server.
    upstream_url: String,
    identity: Identity,
    #[serde(default)]
    served: Served,
    #[serde(default)]
    account: Account,
    #[serde(default)]
    label: Option<String>,
    /// Whether the client was told at `initialize` that nothing will be announced.
    #[serde(default)]
    is_silent: Cell<bool>,
}

pub struct CallerSession {
    pub context: RequestContext,
    pub identity: Rc<Identity>,
    pub relay: Rc<Relay>,
    /// What the server sends outside any call, and on a WebSocket all else too.
    pub unasked: Rc<ResponseQueue>,
    fields: Stored,
    store: Rc<SessionStore>,
    ids: CallIds,
    /// False before a client's `initialize` has succeeded, and after the end.
    is_open: Cell<bool>,
    ended: Notifier,
}

impl CallerSession {
    pub fn new(context: &RequestContext, identity: &Identity, served: Served) -> Result<Rc<Self>, Rejection> {
        let fields = Stored {
            format: FORMAT,
            upstream_url: context.gateway.servers_digest(),
            identity: identity.clone(),
            served,
            account: context.notes.account.get(),
            label: Some(format!("{:.12}", random_token()?)),
            is_silent: Cell::new(false),
        };
        Self::assemble(context, fields, None)
    }

    fn assemble(context: &RequestContext, fields: Stored, text: Option<String>) -> Result<Rc<Self>, Rejection> {
        let (gateway, identity) = (&context.gateway, Rc::new(fields.identity.clone()));
        context.notes.session_label.replace(fields.label.clone());
        let is_open = Cell::new(text.is_some() || fields.served != Served::Client);
        let (store, unasked) = (SessionStore::new(context, text)?, ResponseQueue::new(context, None));
        let relay = if fields.served == Served::ModernClients {
            let layers = Layers { era: Some(Era::Handshake), ..Layers::default() };
            context.relay(&identity, &gateway.translating_config, &layers, None)?
        } else {
            context.relay(&identity, &gateway.config, &Layers::default(), Some(unasked.clone()))?
        };
        let (context, ids, ended) = (context.clone(), CallIds::default(), Notifier::default());
        Ok(Rc::new(Self { context, identity, relay, unasked, fields, store, ids, is_open, ended }))
    }

    /// Takes up what `SessionStore::read` gave. `None` if it cannot be used, and should be erased.
    pub fn restore(context: &RequestContext, text: &str) -> Result<Option<Rc<Self>>, Rejection> {
        let is_ours =
            |stored: &Stored| stored.format == FORMAT && stored.upstream_url == context.gateway.servers_digest();
        let Some(fields) = serde_json::from_str(text).ok().filter(is_ours) else { return Ok(None) };
        // No request says whose the session is when its link or its alarm wakes it.
        if context.latest_caller.borrow().is_none() {
            context.notes.account.set(fields.account);
            context.notes.subject.replace(fields.identity.subject.clone());
        }
        let session = Self::assemble(context, fields, Some(text.to_owned()))?;
        let restored = session.relay.restore(Object::or_empty(Some(text)).get("upstream").unwrap_or_default());
        Ok(restored.is_ok().then_some(session))
    }

    pub fn served(&self) -> Served {
        self.fields.served
    }

    pub fn is_open(&self) -> bool {
        self.is_open.get()
    }

    pub async fn ended(&self) {
        self.ended.until(|| !self.is_open()).await;
    }

    /// Whether calls are under way, which go on when their client has disconnected.
    pub fn is_working(&self) -> bool {
        self.relay.is_working() || self.store.is_writing()
    }

    /// An HTTP+SSE session is its connection, and cannot be stored.
    pub fn can_rest(&self) -> bool {
        !self.is_open() || self.relay.status().transport != HttpTransport::Sse
    }

    pub fn idle_timeout(&self) -> Duration {
        Duration::from_millis(self.context.gateway.options.idle_timeout_ms.into())
    }

    /// Whether a listening stream could ever carry anything of the upstream's.
    pub async fn has_stream(&self) -> bool {
        match (self.relay.status().era, self.context.notes.remote_streams.get()) {
            (Some(Era::Modern), _) => !self.fields.is_silent.get(),
            (Some(Era::Handshake), Some(streams)) if self.can_rest() => !streams.is_none_offered().await,
            _ => true,
        }
    }

    /// `None` if there is nothing new to store.
    pub fn save(&self) -> Option<Pending<()>> {
        if !self.is_open() {
            return None;
        }
        let fields = serde_json::to_string(&self.fields).unwrap_or_default();
        self.store.write(Object::or_empty(Some(&fields)).with("upstream", self.relay.save()).json())
    }

    /// For an answer that promises nothing of the session. A call that has run is never reported as failed.
    pub fn try_to_save(&self) -> Option<Pending<()>> {
        let saving = self.save()?;
        Some(Box::pin(async move { saving.await.or(Ok(())) }))
    }

    pub fn postpone_expiry(&self) {
        if self.is_open() {
            self.store.postpone_expiry();
        }
    }

    /// Calls whose clients have left do not count: the upstream may never end them, and nobody can get their answers.
    pub async fn on_alarm(&self, has_client: bool) -> Result<()> {
        if has_client { self.store.set_alarm_again().await } else { self.end().await }
    }

    /// Fails, and leaves the session as it was, if it cannot be erased.
    pub async fn end(&self) -> Result<()> {
        let was_open = self.is_open.take();
        self.context.objects.schedule(None).await.inspect_err(|_| self.is_open.set(was_open))?;
        self.ended.notify();
        self.relay.fail_all(&Code::Closed.error("The session was ended."));
        self.relay.close().await;
        Ok(())
    }

    /// Serves `initialize`. The session exists only if that succeeds, and is stored.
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
        if request.method == "DELETE" {
            self.end().await?;
            reply.empty(200);
            return Ok(());
        }
        self.postpone_expiry();
        self.post(request, reply, identity).await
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
        let has_calls = messages.iter().any(|message| message.kind() == Kind::Request);
        quota::admit(&self.context, &lease, &messages).await?;
        let (queue, lease) = (ResponseQueue::new(&self.context, Some(self.unasked.clone())), Rc::new(lease));
        let origin = Origin { context: self.context.clone(), identity: identity.clone(), queue, lease };
        let mut calls = Vec::new();
        for mut message in messages {
            trace::adopt(&request.headers, &mut message);
            let id = (message.kind() == Kind::Request).then(|| self.ids.enter(self.relay.host(), &mut message));
            let id = id.flatten().map(Rc::new);
            calls.extend(id.as_ref().map(Rc::downgrade));
            if self.ids.aim(&mut message) {
                self.submit(message, &origin, id);
            }
        }
        if !has_calls {
            reply.empty(202);
            return Ok(());
        }
        origin.queue.pour(reply, form, &|| origin.lease.keep()).await;
        self.postpone_expiry();
        if origin.queue.is_owed() {
            origin.lease.keep();
            let this = self.clone();
            // Nobody can get their answers, and a session that is in use would otherwise hold them for ever.
            self.context.host.tasks.detach(async move {
                this.context.host.within(this.idle_timeout(), origin.queue.settled()).await;
                for id in calls.iter().filter_map(|call| Some(call.upgrade()?.as_relayed.clone())) {
                    this.submit(protocol::cancellation(&id), &origin, None);
                }
            });
        }
        Ok(())
    }

    /// Hands a message to the relay. What the session has to remember of it is stored before its answer is sent.
    pub fn submit(self: &Rc<Self>, message: Message, origin: &Origin, id: Option<Rc<CallId>>) {
        let (this, is_opening) = (self.clone(), message.method() == method::INITIALIZE);
        let adds = is_opening || [method::SUBSCRIBE, method::SET_LEVEL].contains(&message.method());
        let is_remembered = adds || message.method() == method::UNSUBSCRIBE;
        let promise = match adds.then(|| self.store.promise(message.as_str().len())).transpose() {
            Ok(promise) => promise,
            Err(_) if message.kind() != Kind::Request => return,
            Err(error) => {
                let mut refusal = Message::failure(message.id_json(), &error);
                id.inspect(|id| id.restore(&mut refusal));
                return origin.queue.send(refusal);
            }
        };
        let before_answer: BeforeAnswer = Box::new(move |answer| {
            let _until_answered = &promise;
            id.as_ref().inspect(|id| id.restore(answer));
            match answer.kind() {
                Kind::Result if is_opening => this.begin(answer),
                Kind::Result if is_remembered => this.save(),
                _ => this.try_to_save(),
            }
        });
        calls::submit(&self.relay, message, origin, before_answer);
    }

    fn begin(self: &Rc<Self>, initialize_result: &Message) -> Option<Pending<()>> {
        let offered = initialize_result.object("capabilities");
        let announces = CATALOGS.iter().any(|catalog| offered.object(catalog.name).is_true("listChanged"));
        self.fields.is_silent.set(!announces && !offered.object("resources").is_true("subscribe"));
        self.is_open.set(true);
        let (this, saving) = (self.clone(), self.save()?);
        Some(Box::pin(async move {
            let outcome = saving.await;
            if outcome.is_err() && this.served() == Served::Client {
                this.is_open.set(false);
                this.context.objects.schedule(None).await.ok();
                this.relay.close().await;
            }
            outcome
        }))
    }
}
