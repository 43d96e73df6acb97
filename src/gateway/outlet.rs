//! Messages on their way to one HTTP response or WebSocket.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use super::reply::Reply;
use crate::{
    host::{Finally, Host, Notifier, race},
    jsonrpc::Message,
    protocol::code,
    transport::Sink,
};

const QUEUED_BYTES: usize = 256 << 10;
/// What is kept for a client that has not opened its listening stream yet.
const UNHEARD_MESSAGES: usize = 64;
/// Keeps proxies from closing a quiet stream, and shows when its client has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// A modern client cancels by leaving, which workerd notices only when it writes.
const EAGER_HEARTBEAT: Duration = Duration::from_secs(1);
const EAGER_FOR: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outlet {
    queue: RefCell<VecDeque<Message>>,
    bytes: Cell<usize>,
    /// Answers that are still to come.
    owed: Cell<usize>,
    readers: Cell<usize>,
    /// Takes the server's messages once this outlet's client has gone.
    fallback: Option<Rc<Outlet>>,
    is_abandoned: Cell<bool>,
    changed: Notifier,
}

pub enum Form {
    /// JSON if the answer comes first, and otherwise events. A modern answer sets the status.
    Answer {
        is_modern: bool,
    },
    /// Events, until no answer is owed.
    Answers,
    Listening,
    Socket,
}

impl Outlet {
    pub fn with_fallback(fallback: &Rc<Self>) -> Rc<Self> {
        Rc::new(Self { fallback: Some(fallback.clone()), ..Self::default() })
    }

    /// Keeps the response open until the guard is dropped.
    pub fn owe(self: &Rc<Self>) -> impl Sized + use<> {
        self.owed.set(self.owed.get() + 1);
        let this = self.clone();
        Finally::new(move || {
            this.owed.set(this.owed.get() - 1);
            this.changed.notify();
        })
    }

    fn pop(&self) -> Option<Message> {
        let message = self.queue.borrow_mut().pop_front()?;
        self.bytes.set(self.bytes.get() - message.as_str().len());
        self.changed.notify();
        Some(message)
    }

    /// Writes messages to the response until it is complete or its client has gone.
    pub async fn pour(&self, host: &Host, reply: &Reply, form: Form, on_heartbeat: impl Fn()) {
        self.readers.set(self.readers.get() + 1);
        let _leave = Finally::new(|| {
            self.readers.set(self.readers.get() - 1);
            self.is_abandoned.set(!matches!(form, Form::Listening));
            self.changed.notify();
        });
        race(self.write_all(host, reply, &form, on_heartbeat), reply.responder.gone()).await;
    }

    async fn write_all(&self, host: &Host, reply: &Reply, form: &Form, on_heartbeat: impl Fn()) {
        let has_end = matches!(form, Form::Answer { .. } | Form::Answers);
        let started_ms = host.now();
        let next = async || {
            let is_eager = matches!(form, Form::Answer { is_modern: true }) && host.since(started_ms) < EAGER_FOR;
            let look = || self.pop().map(Some).or((has_end && self.owed.get() == 0).then_some(None));
            host.within(if is_eager { EAGER_HEARTBEAT } else { HEARTBEAT }, self.changed.until_some(look)).await
        };
        // `None` is a silence, and `Some(None)` the end.
        let mut step = None;
        if let Form::Answer { is_modern } = form {
            match next().await {
                Some(Some(answer)) if answer.is_answer() => {
                    return reply.json(status_of(&answer, *is_modern), &answer.into_line());
                }
                other => step = other,
            }
        }
        if !matches!(form, Form::Socket) {
            reply.open_events();
        }
        loop {
            match (step, form) {
                (Some(None), _) => return reply.responder.end(),
                (Some(Some(message)), Form::Socket) => reply.responder.write(&message.into_line()).await,
                (Some(Some(message)), _) => reply.responder.write(&self.events_from(message)).await,
                (None, Form::Socket) => on_heartbeat(),
                (None, _) => {
                    on_heartbeat();
                    reply.responder.write(b":\n\n").await;
                }
            }
            step = next().await;
        }
    }

    /// This message and the small ones behind it, as one chunk.
    fn events_from(&self, first: Message) -> Vec<u8> {
        let mut events = Vec::with_capacity(first.as_str().len() + 8);
        let mut next = Some(first);
        while let Some(message) = next {
            events.extend_from_slice(b"data: ");
            events.extend_from_slice(&message.into_line());
            events.extend_from_slice(b"\n\n");
            next = (events.len() < QUEUED_BYTES).then(|| self.pop()).flatten();
        }
        events
    }
}

/// In the handshake era every answer has status 200: a 404 would say that the session is gone.
fn status_of(answer: &Message, is_modern: bool) -> u16 {
    match (answer.error_code().filter(|_| is_modern), answer.http_status) {
        (None, _) => 200,
        (_, Some(status @ (400 | 404 | 413 | 429))) => status,
        (Some(code::METHOD_NOT_FOUND), _) => 404,
        (Some(code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH), _) => 400,
        _ => 200,
    }
}

impl Sink for Outlet {
    fn send(&self, message: Message) {
        if self.is_abandoned.get() {
            if let Some(other) = self.fallback.as_ref().filter(|_| !message.is_answer()) {
                other.send(message);
            }
            return;
        }
        self.bytes.set(self.bytes.get() + message.as_str().len());
        self.queue.borrow_mut().push_back(message);
        let is_too_much = || self.queue.borrow().len() > UNHEARD_MESSAGES || self.bytes.get() > QUEUED_BYTES;
        while self.readers.get() == 0 && self.owed.get() == 0 && is_too_much() {
            self.pop();
        }
        self.changed.notify();
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        if self.bytes.get() <= QUEUED_BYTES || self.readers.get() == 0 {
            return Poll::Ready(());
        }
        self.changed.register(cx.waker());
        Poll::Pending
    }
}
