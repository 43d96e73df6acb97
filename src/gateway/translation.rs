//! Modern clients of a handshake-era upstream, which share the session that an object keeps for their caller.
//!
//! A `subscriptions/listen` may last all day, so the Worker serves it from a session of its own, and the object rests.
//! A call can change what only the shared session lists, so while it is awake the object tells the Worker of that.

use std::{
    cell::{OnceCell, RefCell},
    future::pending,
    rc::Rc,
    task::{Context, Poll},
};

use serde_json::json;

use super::{
    Identity, Request,
    calls::{self, Origin},
    exchange::Link,
    link::{self, ObjectEnd},
    parking::Parking,
    reply::{Rejection, Reply},
    screening,
    session::CallerSession,
};
use crate::{
    bridge::{Answers, Relay, Sink},
    error::{Code, Result},
    host::race,
    jsonrpc::{Message, Object},
    layers::Layers,
    protocol::{self, CATALOGS, method},
    server::Era,
};

/// The object's side.
#[derive(Default)]
pub struct Translation {
    parking: Rc<Parking>,
    pub observers: RefCell<Vec<Rc<ObjectEnd>>>,
    /// Listens in the shared session.
    listener: OnceCell<Rc<Relay>>,
}

impl Translation {
    pub fn has_parked_calls(&self) -> bool {
        !self.parking.is_empty()
    }

    pub fn stop_listening(&self) {
        self.observers.take();
        self.listener.get().inspect(|relay| relay.fail_all(&Code::Closed.error("The object has gone to rest.")));
    }

    pub async fn serve(
        self: &Rc<Self>,
        session: &Rc<CallerSession>,
        request: &mut Request,
        reply: &Reply,
        identity: &Rc<Identity>,
    ) -> Result<(), Rejection> {
        let (body, lease) = screening::read_post(&session.context, request).await?;
        let message = screening::messages(body)?.pop().filter(|message| message.id().is_some() && !message.is_answer());
        let Some(message) = message else {
            // The session is shared, so no caller may send it notifications or responses.
            reply.empty(202);
            return Ok(());
        };
        let origin = Origin::new(&session.context, identity, lease);
        let (park, own) = (self.parking.admit(&message, &origin).await?, session.clone());
        if !self.observers.borrow().is_empty() {
            self.listener.get_or_init(|| self.listen(session, &message));
        }
        let before_answer = Box::new(move |answer: &mut Message| {
            park(answer);
            own.try_to_save()
        });
        calls::serve_modern(&session.relay.sibling(), message, &origin, reply, before_answer).await;
        session.postpone_expiry();
        Ok(())
    }

    fn listen(self: &Rc<Self>, session: &CallerSession, like: &Message) -> Rc<Relay> {
        let (relay, filter) = (session.relay.sibling(), json!(protocol::listen_filter(CATALOGS.iter())));
        let params = Object::default().with_some("_meta", protocol::meta_like(like));
        let params = params.with("notifications", filter.to_string()).json();
        let request = Message::request(&relay.host().next_id(), method::LISTEN, Some(&params));
        relay.accept(Ok(request), &relay.caller(self.clone(), self.clone()));
        relay
    }
}

impl Sink for Translation {
    fn send(&self, message: Message) {
        if let Some(catalog) = CATALOGS.iter().find(|catalog| catalog.changed == message.method()) {
            let line = Message::notification(catalog.changed, None).into_line();
            self.observers.borrow().iter().for_each(|observer| observer.send(&line));
        }
    }

    fn poll_ready(&self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

impl Answers for Translation {
    fn answer(&self, _: &str, _: Result<Message>) {}
}

/// The Worker's side: serves a `subscriptions/listen`. `link` leads to the object of the shared session.
pub async fn serve_listen(request: Message, origin: &Origin, reply: &Reply, link: Link) -> Result<()> {
    let Origin { context, identity, queue, .. } = origin;
    let layers = Layers { era: Some(Era::Handshake), ..Layers::default() };
    let relay = context.relay(identity, &context.gateway.translating_config, &layers, None)?;
    let (id, filter) = (request.id_json().to_owned(), request.object("notifications"));
    let wanted: Vec<_> = CATALOGS.iter().filter(|it| filter.is_true(it.filter)).map(|it| it.changed).collect();
    let observing = async {
        let hear = |change: Message| {
            // Nothing may come before the acknowledgement, and a client that is behind has heard enough.
            if wanted.contains(&change.method()) && queue.has_had_message() && !queue.is_behind() {
                queue.send(protocol::in_subscription(change, &id));
            }
        };
        link::observe(link, hear).await;
        pending().await
    };
    race(calls::serve_modern(&relay, request, origin, reply, Box::new(|_| None)), observing).await;
    relay.close().await;
    Ok(())
}
