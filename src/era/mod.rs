//! The server as the client needs to see it, whichever era each of them speaks.

mod discovery;
mod initialize;
mod modern_request;
mod pairing;
mod tasks;
mod to_handshake;
mod to_modern;

use std::{
    cell::{Cell, OnceCell},
    rc::Rc,
};

use discovery::Finding;
use futures_util::future::LocalBoxFuture;
use pairing::{Event, Pairing, Path, RequestKind};
use tasks::{ExtensionTasks, SessionTasks, Unfinished};
use to_handshake::ToHandshake;
use to_modern::ToModern;

use crate::{
    config::{Protocol, Transport},
    error::{Code, Result},
    host::{Flight, Host, Pending},
    jsonrpc::{Message, Object},
    server::{Answer, Client, Era, Server, Status, read_saved},
    transport::{Conversation, Endpoint, EraCheck, Stateless},
};

/// Finds out the server's era, follows it when that changes, and sends each request the way that suits both ends.
pub struct Translator {
    endpoint: Rc<Endpoint>,
    /// Takes what the server sends outside any call.
    unasked: Rc<dyn Client>,
    pairing: Cell<Pairing>,
    stateless: Rc<ExtensionTasks>,
    unfinished_tasks: Rc<Unfinished>,
    // Each is made at its first use, since a Worker has a translator for every request.
    conversation: OnceCell<Rc<Conversation>>,
    session_tasks: OnceCell<Rc<SessionTasks>>,
    to_modern: OnceCell<Rc<ToModern>>,
    to_handshake: OnceCell<Rc<ToHandshake>>,
    discovering: Flight<Finding>,
    moving_to_session: Flight<()>,
}

impl Translator {
    /// `era` is the server's, if it is known already.
    pub fn new(
        endpoint: &Rc<Endpoint>,
        stateless: Rc<Stateless>,
        era: Option<Era>,
        unasked: Rc<dyn Client>,
    ) -> Rc<Self> {
        let unfinished_tasks = Rc::default();
        Rc::new(Self {
            endpoint: endpoint.clone(),
            unasked,
            pairing: Cell::new(Pairing::for_server(era)),
            stateless: ExtensionTasks::new(endpoint.host(), stateless, &unfinished_tasks),
            unfinished_tasks,
            conversation: OnceCell::new(),
            session_tasks: OnceCell::new(),
            to_modern: OnceCell::new(),
            to_handshake: OnceCell::new(),
            discovering: Flight::default(),
            moving_to_session: Flight::default(),
        })
    }

    /// Asks the server for its era, in the name of a modern request's client.
    pub async fn find_era(&self, like: &Message) -> Result<Option<Era>> {
        Ok(match self.discover(discovery::meta_like(like)).await? {
            Finding::Modern(_) => Some(Era::Modern),
            Finding::Handshake(_) => Some(Era::Handshake),
            Finding::Unclear => None,
        })
    }

    fn host(&self) -> &Rc<Host> {
        self.endpoint.host()
    }

    fn protocol(&self) -> Protocol {
        self.endpoint.config().options.protocol
    }

    fn is_sse_only(&self) -> bool {
        self.endpoint.config().options.transport == Transport::SseOnly
    }

    fn conversation(self: &Rc<Self>) -> Rc<Conversation> {
        self.conversation
            .get_or_init(|| Conversation::new(&self.endpoint, self.unasked.clone(), self.era_check()))
            .clone()
    }

    /// The conversation, with tasks seen through.
    fn session_tasks(self: &Rc<Self>) -> Rc<SessionTasks> {
        self.session_tasks
            .get_or_init(|| SessionTasks::new(self.host(), self.conversation(), &self.unfinished_tasks))
            .clone()
    }

    fn to_modern(&self) -> Rc<ToModern> {
        self.to_modern.get_or_init(|| ToModern::new(self.host(), self.stateless.clone(), &self.unasked)).clone()
    }

    fn to_handshake(self: &Rc<Self>) -> Rc<ToHandshake> {
        self.to_handshake
            .get_or_init(|| ToHandshake::new(&self.endpoint, &self.unasked, self.era_check(), &self.unfinished_tasks))
            .clone()
    }

    fn era_check(self: &Rc<Self>) -> EraCheck {
        let this = Rc::downgrade(self);
        Rc::new(move |initialize| {
            let (this, initialize) = (this.upgrade(), initialize.clone());
            Box::pin(async move {
                let Some(this) = this else { return false };
                this.follow_to_modern(&initialize).await
            })
        })
    }

    /// The layer that holds the conversation's state, if the pairing has any.
    fn stateful_layer(&self) -> Option<Rc<dyn Server>> {
        Some(match self.pairing.get() {
            Pairing::Session => self.conversation.get()?.clone(),
            Pairing::ToModern => self.to_modern.get()?.clone(),
            Pairing::ToHandshake => self.to_handshake.get()?.clone(),
            _ => return None,
        })
    }

    /// Moves to the pairing that follows from an event, and ends what the last one had open.
    fn apply(&self, event: Event) {
        let next = self.pairing.get().after(event);
        if next != self.pairing.get() {
            if let Some(layer) = self.stateful_layer() {
                self.host().tasks.detach(layer.close());
            }
            self.pairing.set(next);
        }
    }

    async fn discover(&self, meta: String) -> Result<Finding> {
        if self.is_sse_only() {
            return Ok(Finding::Handshake(None));
        }
        let asking = || discovery::discover(self.host().clone(), self.stateless.clone(), meta);
        self.discovering.join(&self.host().tasks, asking).await
    }

    async fn dispatch(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        match self.pairing.get().path(RequestKind::of(request), self.protocol()) {
            Path::Initialize => Box::pin(self.initialize(request, client)).await,
            Path::Session => self.session_tasks().call(request, client).await,
            Path::Stateless => Box::pin(self.call_as_it_is(request, client)).await,
            Path::ToModern => Box::pin(self.call_to_modern(request, client)).await,
            Path::ToHandshake => Box::pin(self.call_to_handshake(request, client)).await,
        }
    }
}

impl Server for Translator {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(async move {
            let era = self.pairing.get().server_era();
            let outcome = self.dispatch(request, client).await;
            let has_not_run = outcome.as_ref().is_err_and(|error| error.code == Code::SessionLost);
            if has_not_run && era != self.pairing.get().server_era() && client.may_repeat_in_new_session() {
                return self.dispatch(request, client).await;
            }
            outcome
        })
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        match (self.stateful_layer(), self.pairing.get()) {
            (Some(layer), _) => layer.send(notification),
            (None, Pairing::ModernClient | Pairing::Stateless) => self.stateless.clone().send(notification),
            (None, _) => self.conversation().send(notification),
        }
    }

    fn wind_down(&self) {
        self.stateful_layer().inspect(|layer| layer.wind_down());
        self.endpoint.oauth().inspect(|oauth| oauth.client_left());
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        Box::pin(async move {
            self.unfinished_tasks.ended(self.host()).await;
            if let Some(oauth) = self.endpoint.oauth() {
                oauth.settle().await;
            }
            if let Some(layer) = self.stateful_layer() {
                layer.close().await;
            }
        })
    }

    fn status(&self) -> Status {
        let below = self.stateful_layer().map(|layer| layer.status()).unwrap_or_default();
        Status { era: self.pairing.get().server_era(), ..below }
    }

    fn save(&self) -> String {
        let saved_if = |pairing| match self.stateful_layer().filter(|_| self.pairing.get() == pairing) {
            Some(layer) => layer.save(),
            None => "null".to_owned(),
        };
        Object::default()
            .with("session", saved_if(Pairing::Session))
            .with("translation", saved_if(Pairing::ToModern))
            .with_some("tasks", self.session_tasks.get().filter(|tasks| tasks.are_offered()).map(|_| "true"))
            .with("forModernClient", saved_if(Pairing::ToHandshake))
            .with("cookies", serde_json::to_string(&self.endpoint.save_cookies()).unwrap_or_default())
            .json()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        let saved = Object::or_empty(Some(saved));
        self.host().skip_used_ids();
        self.endpoint.restore_cookies(read_saved(saved.get("cookies").unwrap_or_default())?);
        if let Some(session) = saved.get("session").filter(|json| *json != "null") {
            self.conversation().restore(session)?;
            self.session_tasks().begin(saved.is_true("tasks"));
            self.apply(Event::SessionOpened);
        } else if let Some(translation) = saved.get("translation").filter(|json| *json != "null") {
            self.to_modern().restore(translation)?;
            self.apply(Event::TranslatingToModern);
        } else if let Some(session) = saved.get("forModernClient").filter(|json| *json != "null") {
            self.to_handshake().restore(session)?;
            self.apply(Event::TranslatingToHandshake);
        }
        Ok(())
    }
}
