//! The HTTP+SSE transport of 2024-11-05: one stream carries every answer.

use std::{cell::RefCell, collections::HashMap, rc::Rc, time::Duration};

use futures_channel::oneshot;
use futures_util::future::{Either, select};

use super::{
    Sink,
    incoming::{Incoming, Item},
    route::Route,
};
use crate::{
    error::{Code, Error, Result},
    host::{Finally, Notifier, Task},
    jsonrpc::{Id, Message},
    limits,
    net::address,
    sse::Position,
};

#[derive(Default)]
struct Waiting {
    calls: RefCell<HashMap<Id, oneshot::Sender<Result<Message>>>>,
    /// Why the stream ended, once it has.
    end: RefCell<Option<Error>>,
    ended: Notifier,
}

pub struct LegacyStream {
    waiting: Rc<Waiting>,
    _reader: Task,
}

impl LegacyStream {
    /// Opens the stream, and returns it with the route that its POSTs take.
    pub async fn open(mut route: Route, patience: Duration, sink: &Rc<dyn Sink>) -> Result<(Self, Route)> {
        let host = route.endpoint.host.clone();
        let server = route.endpoint.config.url.clone();
        let opening = async {
            let mut incoming = route.open_stream(&Position::default(), true).await?;
            let naming = async {
                while let Some(item) = incoming.next(&**sink).await? {
                    if let Item::Endpoint(text) = item {
                        return Ok(server.join(text.trim()).ok());
                    }
                }
                Err(Code::BadResponse.error("The event stream ended without naming an endpoint."))
            };
            let silence = || Err(Code::Timeout.error("The event stream named no endpoint."));
            let url = host.within(patience, naming).await.unwrap_or_else(silence)?;
            Ok((incoming, url))
        };
        let (incoming, url) = host.own_request("the HTTP+SSE handshake", opening).await?;
        let foreign =
            || Code::UnsafeUrl.error("The event stream named an endpoint on another origin, which was refused.");
        route.url = Some(url.filter(|url| address::same_origin(url, &server)).ok_or_else(foreign)?);
        let waiting = Rc::<Waiting>::default();
        let reader = host.tasks.start(waiting.clone().read(route.clone(), incoming, sink.clone()));
        Ok((Self { waiting, _reader: reader }, route))
    }

    pub async fn ended(&self) {
        self.waiting.ended.until(|| self.waiting.end.borrow().is_some()).await;
    }

    pub async fn call(&self, route: &Route, request: &Message) -> Result<Message> {
        if let Some(cause) = self.waiting.end.borrow().clone() {
            return Err(Error { code: Code::SessionLost, ..cause });
        }
        let id = request.id().ok_or_else(|| Code::InvalidRequest.error("A call needs an id."))?;
        let _forget = Finally::new(|| self.waiting.forget(id));
        let (sender, mut receiver) = oneshot::channel();
        self.waiting.calls.borrow_mut().insert(id.clone(), sender);
        // Some servers hold the POST until they have answered on the stream.
        let outcome = match select(Box::pin(route.deliver(request)), &mut receiver).await {
            Either::Left((delivery, _)) => match delivery? {
                Some(refusal) => Some(Ok(refusal)),
                None => receiver.await.ok(),
            },
            Either::Right((outcome, delivery)) => {
                // Waiting a moment keeps the connection, and shows a call that met a dead session.
                route.endpoint.host.within(limits::LINGER, delivery).await.filter(|_| outcome.is_err()).transpose()?;
                outcome.ok()
            }
        };
        let mut answer = outcome.unwrap_or_else(|| Err(self.waiting.lost()))?;
        if answer.id_json() != request.id_json() {
            answer.set_id(request.id_json());
        }
        Ok(answer)
    }
}

impl Waiting {
    async fn read(self: Rc<Self>, route: Route, mut incoming: Incoming, sink: Rc<dyn Sink>) {
        let cause = loop {
            match incoming.next(&*sink).await {
                Ok(Some(Item::Message(answer))) if answer.is_answer() => self.settle(answer.id().cloned(), Ok(answer)),
                Ok(Some(Item::Unusable(stub, error))) if !stub.is_request => self.settle(Some(stub.id), Err(error)),
                Ok(Some(item)) => route.pass_on(item, &*sink),
                Ok(None) => break Code::ConnectionLost.error("the server closed it"),
                Err(cause) => break cause,
            }
        };
        self.end.replace(Some(cause.during("The event stream ended")));
        self.calls.take();
        self.ended.notify();
    }

    fn settle(&self, id: Option<Id>, outcome: Result<Message>) {
        let mut calls = self.calls.borrow_mut();
        let Some(id) = id else { return };
        let key = if calls.contains_key(&id) { Some(id) } else { calls.keys().find(|asked| id.may_be(asked)).cloned() };
        if let Some(call) = key.and_then(|key| calls.remove(&key)) {
            call.send(outcome).ok();
        }
    }

    /// Leaves alone a later call that has the id of a cancelled one.
    fn forget(&self, id: &Id) {
        let mut calls = self.calls.borrow_mut();
        if calls.get(id).is_some_and(oneshot::Sender::is_canceled) {
            calls.remove(id);
        }
    }

    fn lost(&self) -> Error {
        let cause = self.end.borrow().as_ref().map_or("The event stream ended".into(), |cause| cause.message.clone());
        Code::ConnectionLost.error(format!("{cause}. The request may have run."))
    }
}
