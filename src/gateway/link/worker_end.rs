//! The Worker's end of a link: it holds a client's listening stream or WebSocket, and decides nothing.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    rc::Rc,
    time::Duration,
};

use futures_util::StreamExt;

use super::{Frame, MARK, ToObject, ToWorker, WINDOW_BYTES, decode, encode, held_streams::HeldStreams};
use crate::{
    bridge::Sink,
    error::Code,
    gateway::{
        Identity, RequestContext, access,
        exchange::{Link, LinkSender},
        load::Lease,
        reply::{Rejection, Reply},
        response_queue::{Form, ResponseQueue},
        screening,
    },
    host::{Backoff, Body, Notifier, Task, race},
    jsonrpc::{self, Bounded, Message},
    limits,
};

/// How long an object rests before it tries a stream again that it could not open: at first, and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(300));

/// What the client has opened.
pub enum Connection<'a> {
    Stream,
    /// With the messages that come from the client.
    Socket(&'a mut Body),
}

struct WorkerEnd {
    context: RequestContext,
    send: LinkSender,
    queue: Rc<ResponseQueue>,
    streams: HeldStreams,
    /// What has come for the client since the object was last told.
    unacknowledged: Cell<usize>,
    arrived: Notifier,
    retry: RefCell<Backoff>,
    waking: RefCell<Option<Task>>,
}

/// Serves a connection until the client, its token or the session ends. `link` opens the way to the object.
pub async fn hold(
    context: &RequestContext,
    identity: &Identity,
    connection: Connection<'_>,
    reply: &Reply,
    link: impl FnOnce() -> Link,
) -> Result<(), Rejection> {
    let lease = Lease::new(context);
    lease.hold_connection()?;
    let Link { mut incoming, send } = link();
    let end = WorkerEnd {
        context: context.clone(),
        streams: HeldStreams::new(context, &send),
        send,
        queue: ResponseQueue::new(context, None),
        unacknowledged: Cell::new(0),
        arrived: Notifier::default(),
        retry: RefCell::new(Backoff::new(RETRY.0, RETRY.1)),
        waking: RefCell::default(),
    };
    // What comes before the response has begun is not for a client that may never listen, so none of it is dropped.
    let _owed = end.queue.owe();
    let verdict = context.host.within(limits::OWN_REQUEST, end.read(&mut incoming)).await.flatten();
    verdict.unwrap_or_else(|| Err(Rejection::new(502, Code::ConnectionLost, "The gateway was interrupted.")))?;
    let (form, from_client) = match connection {
        Connection::Stream => (Form::Listening, None),
        Connection::Socket(messages) => {
            reply.responder.open(101, &reply.headers);
            (Form::Socket, Some(messages))
        }
    };
    let from_object = async {
        end.read(&mut incoming).await;
        context.host.within(limits::FAREWELL, end.queue.emptied()).await;
    };
    let reading = race(race(from_object, end.acknowledge()), end.forward(from_client));
    race(end.queue.pour(reply, form, &|| {}), race(reading, access::expiry(&context.host, identity))).await;
    reply.responder.end();
    Ok(())
}

/// Shows `hear` each message that an object sends, until the link ends.
pub async fn observe(mut link: Link, hear: impl Fn(Message)) {
    while let Some(Ok(bytes)) = link.incoming.next().await {
        if let Some(Frame::<ToWorker>::Message(bytes)) = decode(bytes) {
            jsonrpc::Parsed::new(bytes).into_messages().flatten().for_each(&hear);
        }
    }
}

impl WorkerEnd {
    /// Reads until the object accepts or refuses the connection, or the link ends.
    async fn read(&self, incoming: &mut Body) -> Option<Result<(), Rejection>> {
        while let Some(Ok(bytes)) = incoming.next().await {
            match decode(bytes) {
                Some(Frame::Message(bytes)) => {
                    self.unacknowledged.set(self.unacknowledged.get() + bytes.len());
                    if bytes.len() > WINDOW_BYTES {
                        (self.send)(&encode(&ToObject::Arrived, &[]));
                    }
                    self.arrived.notify();
                    jsonrpc::Parsed::new(bytes).into_messages().flatten().for_each(|it| self.queue.send(it));
                }
                Some(Frame::Signal(ToWorker::Accepted, _)) => return Some(Ok(())),
                Some(Frame::Signal(ToWorker::Refused(rejection), _)) => return Some(Err(rejection)),
                Some(Frame::Signal(ToWorker::Open { id, key, is_post, url, headers }, body)) => {
                    self.streams.open(id, key, is_post, &url, headers, &body);
                }
                Some(Frame::Signal(ToWorker::Next { id }, _)) => self.streams.next(id),
                Some(Frame::Signal(ToWorker::Close { id }, _)) => self.streams.close(id),
                Some(Frame::Signal(ToWorker::WakeMe { at_once }, _)) => self.wake(at_once),
                None => {}
            }
        }
        None
    }

    fn wake(&self, at_once: bool) {
        let (host, send) = (self.context.host.clone(), self.send.clone());
        let (mut retry, wake) = (self.retry.borrow_mut(), move || send(&encode(&ToObject::Wake, &[])));
        if at_once {
            retry.reset();
            return wake();
        }
        let delay = retry.delay();
        self.waking.replace(Some(self.context.host.tasks.start(async move {
            host.sleep(delay).await;
            wake();
        })));
    }

    /// Lets the object send more as the client catches up. A few messages are not worth waking it for.
    async fn acknowledge(&self) {
        loop {
            self.arrived.until(|| self.unacknowledged.get() >= WINDOW_BYTES / 2).await;
            self.queue.emptied().await;
            (self.send)(&encode(&ToObject::Taken { bytes: self.unacknowledged.take() }, &[]));
        }
    }

    /// Passes a WebSocket's messages to the object, until the client has left too much unread.
    async fn forward(&self, from_client: Option<&mut Body>) {
        let Some(messages) = from_client else { return pending().await };
        while let Some(Ok(mut bytes)) = messages.next().await {
            // A client cannot signal. Its message is no more JSON for this than it was.
            if let Some(first @ &mut MARK) = bytes.first_mut() {
                *first = b'?';
            }
            let limit = screening::limit_for(&self.context, &bytes);
            if bytes.len() <= limit {
                (self.send)(&bytes);
            } else if self.queue.is_overdrawn() {
                return;
            } else {
                self.turn_away(&bytes, limit);
            }
        }
    }

    /// Fails a message that is too large, toward whoever waits: the client for a request, else the server.
    fn turn_away(&self, bytes: &[u8], limit: usize) {
        let mut frame = Bounded::new(0);
        frame.push(bytes);
        let jsonrpc::Frame::TooLarge(stubs) = frame.take() else { return };
        for stub in stubs {
            let failure = Message::failure(stub.id.json(), &screening::too_large(limit));
            if stub.is_request { self.queue.send(failure) } else { (self.send)(&failure.into_line()) }
        }
    }
}
