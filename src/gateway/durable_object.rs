//! A Durable Object: one session, one WebSocket, or the token that all requests share.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use super::{
    Identity, Request, RequestContext, Responder, calls, credential,
    parking::Parking,
    reply::{Rejection, Reply},
    screening,
    session::CallerSession,
    ticket::{Purpose, Ticket},
};
use crate::{
    auth::Credentials,
    bridge::Relay,
    error::{Code, Result},
    host::{Finally, Flight, Notifier},
    layers::Layers,
    limits,
    server::Era,
};

/// Eviction frees nothing in the module's memory, so an object lets go of all that it can restore.
const REST_AFTER: Duration = Duration::from_secs(5);

pub struct DurableObject {
    context: RequestContext,
    session: RefCell<Option<Rc<CallerSession>>>,
    loading: Flight<()>,
    translator: RefCell<Option<Rc<Relay>>>,
    parking: Rc<Parking>,
    credentials: RefCell<Option<Rc<Credentials>>>,
    visitors: Cell<usize>,
    changed: Notifier,
}

impl DurableObject {
    pub fn new(context: RequestContext) -> Rc<Self> {
        Rc::new(Self {
            context,
            session: RefCell::default(),
            loading: Flight::default(),
            translator: RefCell::default(),
            parking: Rc::default(),
            credentials: RefCell::default(),
            visitors: Cell::new(0),
            changed: Notifier::default(),
        })
    }

    /// Ends when the object has been left alone for long enough. The next request starts another.
    pub async fn run(self: Rc<Self>) {
        let host = &self.context.host;
        loop {
            self.changed.until(|| self.visitors.get() == 0).await;
            let session = self.session.borrow().clone();
            let patience = match &session {
                _ if self.translator.borrow().is_some() || self.credentials.borrow().is_some() => limits::PARKED_CALL,
                Some(session) if !session.can_rest() => session.idle_timeout(),
                _ => REST_AFTER,
            };
            let is_visited = host.within(patience, self.changed.until(|| self.visitors.get() > 0)).await.is_some();
            if is_visited || session.is_some_and(|session| session.is_working()) {
                continue;
            }
            if let Some(translator) = self.translator.take() {
                translator.close().await;
            }
            if self.visitors.get() == 0 {
                return;
            }
        }
    }

    /// Takes a request from the Worker. One without a ticket is the alarm.
    pub fn accept(self: &Rc<Self>, mut request: Request, responder: Rc<dyn Responder>) {
        let this = self.clone();
        self.count_visitor(1);
        self.context.host.tasks.detach(async move {
            let _leave = Finally::new(|| this.count_visitor(-1));
            let mut reply = Reply::new(&this.context.gateway, &request, responder);
            if let Err(rejection) = this.serve(&mut request, &mut reply).await {
                screening::discard_body(&this.context.host, &mut request).await;
                reply.refuse(rejection);
            }
        });
    }

    fn count_visitor(&self, change: isize) {
        self.visitors.set(self.visitors.get().saturating_add_signed(change));
        self.changed.notify();
    }

    async fn serve(self: &Rc<Self>, request: &mut Request, reply: &mut Reply) -> Result<(), Rejection> {
        let Some(Ticket { purpose, identity, detail }) = Ticket::of(request) else {
            if let Some(session) = self.stored_session().await? {
                session.on_alarm(self.visitors.get() > 1).await;
            }
            reply.empty(204);
            return Ok(());
        };
        let identity = Rc::new(identity);
        self.context.latest_caller.replace(Some(identity.clone()));
        match purpose {
            Purpose::Open => {
                let session = CallerSession::new(&self.context, &identity)?;
                self.session.replace(Some(session.clone()));
                session.open(request, reply, &detail.unwrap_or_default()).await
            }
            Purpose::Session => {
                let unknown =
                    || Rejection::new(404, Code::SessionLost, "There is no such session. Begin again with initialize.");
                self.stored_session().await?.ok_or_else(unknown)?.serve(request, reply, &identity).await
            }
            Purpose::Translation => self.translate(request, reply, &identity).await,
            Purpose::Socket => {
                detail.inspect(|protocol| reply.headers.push("sec-websocket-protocol", protocol));
                Ok(super::socket::serve(&self.context, request, reply, &identity).await?)
            }
            Purpose::Token => {
                let header =
                    credential::shared_header(&self.context, &self.credentials, &detail.unwrap_or_default()).await;
                reply.json(200, serde_json::to_string(&header).unwrap_or_default().as_bytes());
                Ok(())
            }
        }
    }

    async fn stored_session(self: &Rc<Self>) -> Result<Option<Rc<CallerSession>>> {
        if self.session.borrow().is_none() {
            let this = self.clone();
            let load = async move {
                CallerSession::restore(&this.context).await.map(|session| drop(this.session.replace(session)))
            };
            self.loading.join(&self.context.host.tasks, || load).await?;
        }
        Ok(self.session.borrow().clone().filter(|session| session.is_open()))
    }

    async fn translate(&self, request: &mut Request, reply: &Reply, identity: &Rc<Identity>) -> Result<(), Rejection> {
        let (body, lease) = screening::read_post(&self.context, request).await?;
        let known = self.translator.borrow().clone();
        let translator = known.map(Ok).unwrap_or_else(|| {
            let layers = Layers { era: Some(Era::Handshake), ..Layers::default() };
            self.context.relay(identity, &self.context.gateway.translating_config, &layers, None)
        })?;
        self.translator.replace(Some(translator.clone()));
        let message = screening::messages(body)?.pop().filter(|message| message.id().is_some() && !message.is_answer());
        match message {
            Some(message) => {
                let park = Box::new(self.parking.admit(&self.context, &message, &lease)?);
                calls::serve_modern(&self.context, &translator.sibling(), message, identity, reply, lease, park).await;
            }
            // The session is shared, so no caller may send it notifications or responses.
            None => reply.empty(202),
        }
        Ok(())
    }
}
