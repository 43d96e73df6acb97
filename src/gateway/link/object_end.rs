//! An object's end of a link.

use std::{cell::Cell, rc::Rc};

use futures_util::StreamExt;

use super::{Frame, RemoteStreams, ToObject, ToWorker, WINDOW_BYTES, decode, encode};
use crate::{
    gateway::{RequestContext, Responder, load::Lease, reply::Rejection, response_queue::ResponseQueue},
    host::{Body, Notifier, race},
};

pub struct ObjectEnd {
    socket: Rc<dyn Responder>,
    /// What has been sent that the client has not taken.
    ahead: Cell<usize>,
    /// A large message on its way, whose room must not be given to the next one meanwhile.
    in_transit: Lease,
    is_closed: Cell<bool>,
    changed: Notifier,
}

impl ObjectEnd {
    pub fn new(context: &RequestContext, socket: &Rc<dyn Responder>) -> Rc<Self> {
        let (ahead, is_closed, changed) = Default::default();
        Rc::new(Self { socket: socket.clone(), ahead, in_transit: Lease::new(context), is_closed, changed })
    }

    /// Sends at once. The window is what holds the sender back.
    pub fn send(&self, bytes: &[u8]) {
        drop(self.socket.write(bytes));
    }

    pub(super) fn signal(&self, signal: &ToWorker, payload: &[u8]) {
        self.send(&encode(signal, payload));
    }

    pub fn accept(&self) {
        self.signal(&ToWorker::Accepted, &[]);
    }

    pub fn refuse(&self, rejection: Rejection) {
        self.signal(&ToWorker::Refused(rejection), &[]);
    }

    pub fn close(&self) {
        self.is_closed.set(true);
        self.socket.end();
        self.changed.notify();
    }

    pub fn is_closed(&self) -> bool {
        self.is_closed.get()
    }

    /// Sends the queue's messages to the client, as fast as it takes them.
    pub async fn feed(&self, queue: &ResponseQueue) {
        let write = |line: Vec<u8>| {
            self.ahead.set(self.ahead.get() + line.len());
            if line.len() > WINDOW_BYTES {
                self.in_transit.hold_answers(line.len());
            }
            self.send(&line);
            self.changed.until(|| self.ahead.get() < WINDOW_BYTES)
        };
        queue.feed(write).await;
    }

    /// Reads until either end closes. `on_frame` gets each of the client's messages, and `None` for a signal.
    pub async fn read(&self, incoming: &mut Body, streams: &RemoteStreams, on_frame: &dyn Fn(Option<Vec<u8>>)) {
        let reading = async {
            while let Some(Ok(bytes)) = incoming.next().await {
                match decode(bytes) {
                    Some(Frame::Message(message)) => {
                        on_frame(Some(message));
                        continue;
                    }
                    Some(Frame::Signal(ToObject::Taken { bytes }, _)) => {
                        self.ahead.set(self.ahead.get().saturating_sub(bytes));
                        self.changed.notify();
                    }
                    Some(Frame::Signal(ToObject::Arrived, _)) => self.in_transit.hold_answers(0),
                    Some(Frame::Signal(signal, payload)) => streams.take(signal, payload),
                    None => {}
                }
                on_frame(None);
            }
        };
        race(reading, race(self.socket.gone(), self.changed.until(|| self.is_closed()))).await;
    }
}
