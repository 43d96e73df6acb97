//! A Durable Object: one session, or a token that requests share.

use std::{
    cell::{Cell, RefCell},
    future::poll_fn,
    rc::Rc,
    task::Poll,
    time::Duration,
};

use super::{
    Identity, Request, RequestContext, Responder,
    account::Account,
    credential,
    link::{ObjectEnd, RemoteStreams},
    login::VaultObject,
    reply::{Rejection, Reply},
    screening,
    session::{CallerSession, Served},
    session_store::SessionStore,
    socket::Intake,
    ticket::{Purpose, Ticket},
    translation::Translation,
};
use crate::{
    auth::Credentials,
    error::{Code, Result},
    host::{Finally, Flight, Instant, Level, Notifier, race},
    limits,
    net::Headers,
};

/// An object is billed while its program runs, and eviction frees nothing in the module's memory. So the program ends
/// when there is nothing to do, and the next one restores the session.
const REST_AFTER: Duration = Duration::from_secs(5);
/// Resting costs little when the Worker keeps the upstream's streams open.
const REST_AFTER_WITH_LINK: Duration = Duration::from_secs(1);
/// Says of a link that it only observes. The link comes back with it after a rest.
const OBSERVER: &str = "x-gangway-observer";

pub struct DurableObject {
    context: RequestContext,
    session: RefCell<Option<Rc<CallerSession>>>,
    reading: Flight<Option<Rc<str>>>,
    streams: Rc<RemoteStreams>,
    translation: Rc<Translation>,
    credentials: RefCell<Option<Rc<Credentials>>>,
    vault: VaultObject,
    /// Requests that are being served. A link is one only until it has its session.
    visitors: Cell<usize>,
    last_arrival: Cell<Instant>,
    changed: Notifier,
}

/// What has arrived together with a timer must be seen before the program ends, or it would end with it.
async fn let_others_run() {
    let mut has_yielded = false;
    poll_fn(|cx| {
        cx.waker().wake_by_ref();
        if std::mem::replace(&mut has_yielded, true) { Poll::Ready(()) } else { Poll::Pending }
    })
    .await;
}

fn no_session() -> Rejection {
    Rejection::new(404, Code::SessionLost, "There is no such session. Begin again with initialize.")
}

impl DurableObject {
    pub fn new(context: RequestContext) -> Rc<Self> {
        Rc::new(Self {
            streams: context.notes.remote_streams.get_or_init(|| RemoteStreams::new(&context.host)).clone(),
            context,
            session: RefCell::default(),
            reading: Flight::default(),
            translation: Rc::default(),
            credentials: RefCell::default(),
            vault: VaultObject::default(),
            visitors: Cell::new(0),
            last_arrival: Cell::default(),
            changed: Notifier::default(),
        })
    }

    /// Ends when the object has been left alone for long enough. Whatever arrives next starts another.
    pub async fn run(self: Rc<Self>) {
        let host = &self.context.host;
        loop {
            self.changed.until(|| self.visitors.get() == 0).await;
            let left = || self.patience().saturating_sub(host.since(self.last_arrival.get()));
            host.sleep(left().clamp(REST_AFTER_WITH_LINK, REST_AFTER)).await;
            let_others_run().await;
            let is_idle = || self.visitors.get() == 0 && left().is_zero() && !self.is_working();
            // The listening stream may have brought a new session or new cookies, or the last write may have failed.
            if let Some(saving) = self.session().filter(|_| is_idle()).and_then(|session| session.save()) {
                saving.await.ok();
            }
            if is_idle() {
                self.streams.rest();
                self.translation.stop_listening();
                return;
            }
        }
    }

    fn patience(&self) -> Duration {
        match self.session() {
            _ if self.credentials.borrow().is_some() => limits::PARKED_CALL,
            Some(session) if !session.can_rest() => session.idle_timeout(),
            _ if self.streams.are_all_held() => REST_AFTER_WITH_LINK,
            _ => REST_AFTER,
        }
    }

    fn is_working(&self) -> bool {
        let is_needed_by_link = |session: &CallerSession| !session.can_rest() || !session.unasked.is_empty();
        self.session().is_some_and(|session| {
            session.is_working()
                || self.translation.has_parked_calls()
                || self.streams.is_linked() && is_needed_by_link(&session)
        })
    }

    fn session(&self) -> Option<Rc<CallerSession>> {
        self.session.borrow().clone()
    }

    /// Takes a request from the Worker, or a link that an earlier program left open. One without a ticket is the alarm.
    pub fn accept(self: &Rc<Self>, mut request: Request, responder: Rc<dyn Responder>) {
        let (this, visit, ticket) = (self.clone(), self.visit(), Ticket::of(&request));
        if let Some(Ticket { identity, .. }) = &ticket {
            let notes = &self.context.notes;
            notes.account.set(Account::attached_to(&request.headers).unwrap_or_default());
            notes.subject.replace(identity.subject.clone());
            self.context.latest_caller.replace(Some(Rc::new(identity.clone())));
        }
        if request.method == "RESUME" || request.headers.get("upgrade").is_some() {
            return self.accept_link(request, &responder, ticket, visit);
        }
        self.context.host.tasks.detach(async move {
            let mut reply = Reply::new(&this.context.gateway, &request, responder);
            if let Err(rejection) = this.serve(ticket, &mut request, &mut reply).await {
                rejection.log(&this.context);
                screening::discard_body(&this.context.host, &mut request).await;
                reply.refuse(rejection);
            }
            drop(visit);
        });
    }

    /// Counts a visitor until the guard is dropped.
    fn visit(self: &Rc<Self>) -> impl Sized + use<> {
        let this = self.clone();
        self.visitors.set(self.visitors.get() + 1);
        Finally::new(move || {
            this.visitors.set(this.visitors.get() - 1);
            this.note_arrival();
            this.changed.notify();
        })
    }

    fn note_arrival(&self) {
        self.last_arrival.set(self.context.host.now());
    }

    async fn serve(&self, ticket: Option<Ticket>, request: &mut Request, reply: &mut Reply) -> Result<(), Rejection> {
        let Some(Ticket { purpose, identity, detail }) = ticket else {
            if let Some(session) = self.stored_session().await? {
                let is_in_use = self.visitors.get() > 1 || self.translation.has_parked_calls();
                session.on_alarm(is_in_use || self.streams.is_linked()).await?;
            }
            reply.empty(204);
            return Ok(());
        };
        let identity = Rc::new(identity);
        self.context.latest_caller.replace(Some(identity.clone()));
        match purpose {
            Purpose::Open => {
                self.begin(&identity, Served::Client)?.open(request, reply, &detail.unwrap_or_default()).await
            }
            Purpose::Session | Purpose::Socket => {
                self.stored_session().await?.ok_or_else(no_session)?.serve(request, reply, &identity).await
            }
            Purpose::Translation => {
                let session = match self.stored_session().await? {
                    Some(session) => session,
                    None => self.begin(&identity, Served::ModernClients)?,
                };
                self.translation.serve(&session, request, reply, &identity).await
            }
            Purpose::Vault => {
                Box::pin(self.vault.serve(&self.context, &detail.unwrap_or_default(), reply)).await;
                Ok(())
            }
            Purpose::Token => {
                let header =
                    credential::shared_header(&self.context, &self.credentials, &detail.unwrap_or_default()).await;
                reply.json(200, serde_json::to_string(&header).unwrap_or_default().as_bytes());
                Ok(())
            }
        }
    }

    fn begin(&self, identity: &Identity, served: Served) -> Result<Rc<CallerSession>, Rejection> {
        let session = CallerSession::new(&self.context, identity, served)?;
        Ok(self.session.borrow_mut().insert(session).clone())
    }

    async fn stored_session(&self) -> Result<Option<Rc<CallerSession>>, Rejection> {
        if self.session().is_none() {
            let context = self.context.clone();
            let read = async move { Ok(SessionStore::read(&context).await?.map(Rc::from)) };
            let text = self.reading.join(&self.context.host.tasks, || read).await?;
            if let Some(text) = text.filter(|_| self.session().is_none()) {
                match CallerSession::restore(&self.context, &text)? {
                    Some(session) => drop(self.session.replace(Some(session))),
                    None => self.context.objects.schedule(None).await?,
                }
            }
        }
        Ok(self.session().filter(|session| session.is_open()))
    }

    /// The link is in place before any session is restored, so that the Worker gets the session's streams.
    fn accept_link(
        self: &Rc<Self>,
        mut request: Request,
        socket: &Rc<dyn Responder>,
        ticket: Option<Ticket>,
        visit: impl Sized + 'static,
    ) {
        let (this, link, purpose) =
            (self.clone(), ObjectEnd::new(&self.context, socket), ticket.as_ref().map(|it| it.purpose));
        let is_observer = purpose == Some(Purpose::Translation) || request.headers.get(OBSERVER).is_some();
        if ticket.is_some() {
            socket.open(101, &if is_observer { Headers::default().with(OBSERVER, "yes") } else { Headers::default() });
        }
        if is_observer {
            self.translation.observers.borrow_mut().push(link.clone());
            return self.context.host.tasks.detach(async move {
                drop(visit);
                link.read(&mut request.body, &this.streams, &drop).await;
                this.translation.observers.borrow_mut().retain(|other| !Rc::ptr_eq(other, &link));
                link.close();
            });
        }
        self.streams.attach(&link);
        self.context.host.tasks.detach(async move {
            if let Err(rejection) = this.serve_link(&link, &mut request, ticket, visit).await {
                link.refuse(rejection);
            }
            this.streams.detach(&link);
            link.close();
        });
    }

    async fn serve_link(
        self: &Rc<Self>,
        link: &ObjectEnd,
        request: &mut Request,
        ticket: Option<Ticket>,
        visit: impl Sized,
    ) -> Result<(), Rejection> {
        let session = match &ticket {
            Some(Ticket { purpose: Purpose::Socket, identity, .. }) => {
                let session = self.begin(identity, Served::Socket)?;
                if let Some(saving) = session.save() {
                    saving.await?;
                }
                session
            }
            _ => self.stored_session().await?.ok_or_else(no_session)?,
        };
        let is_socket = session.served() == Served::Socket;
        let writing = async {
            if ticket.is_some() {
                if !is_socket && !session.has_stream().await {
                    let problem = "The server has no listening stream.";
                    return Err(Rejection::new(405, Code::InvalidRequest, problem).with("allow", "POST, DELETE"));
                }
                link.accept();
            }
            drop(visit);
            link.feed(&session.unasked).await;
            Ok(())
        };
        let (intake, passing_on) = Intake::new(&session);
        let on_frame = |message: Option<Vec<u8>>| {
            self.note_arrival();
            if message.is_some_and(|bytes| !link.is_closed() && !intake.accept(bytes)) {
                self.context.host.log(Level::Warn, "A WebSocket was closed, since its client left too much unread.");
                link.close();
            }
        };
        let reading = async {
            race(race(link.read(&mut request.body, &self.streams, &on_frame), session.ended()), passing_on).await;
            Ok(())
        };
        race(writing, reading).await?;
        if is_socket && session.is_open() {
            let _visit = self.visit();
            link.close();
            session.end().await?;
        }
        session.postpone_expiry();
        Ok(())
    }
}
