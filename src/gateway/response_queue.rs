//! Messages on their way to one HTTP response or WebSocket.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use super::{
    RequestContext,
    load::{Lease, SMALL_BYTES, STALL},
    reply::Reply,
};
use crate::{
    bridge::{Answers, Sink, as_message},
    error::Result,
    host::{Finally, Host, Notifier, race},
    jsonrpc::{Kind, Message},
    protocol::{code, header},
    sse,
};

/// A larger message is written in pieces, so that it stays counted until its client has taken it.
const PIECE_BYTES: usize = 64 << 10;
/// What is kept for a client that has not opened its listening stream yet.
const UNHEARD_MESSAGES: usize = 64;
const UNHEARD_BYTES: usize = 256 << 10;
/// Keeps proxies from closing a quiet stream, and shows when its client has gone.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// A modern client cancels by leaving, which workerd notices only when it writes.
const EAGER_HEARTBEAT: Duration = Duration::from_secs(1);
const EAGER_FOR: Duration = Duration::from_secs(60);

pub struct ResponseQueue {
    host: Rc<Host>,
    queue: RefCell<VecDeque<Message>>,
    bytes: Cell<usize>,
    /// The size of the message that is being written.
    writing: Cell<usize>,
    lease: Lease,
    /// Answers that are still to come.
    owed: Cell<usize>,
    readers: Cell<usize>,
    /// Takes the server's messages once this queue's client has gone.
    fallback: Option<Rc<ResponseQueue>>,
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

enum Step {
    Message(Message),
    Silence,
    End,
}

impl ResponseQueue {
    pub fn new(context: &RequestContext, fallback: Option<Rc<Self>>) -> Rc<Self> {
        Rc::new(Self {
            host: context.host.clone(),
            queue: RefCell::default(),
            bytes: Cell::new(0),
            writing: Cell::new(0),
            lease: Lease::new(context),
            owed: Cell::new(0),
            readers: Cell::new(0),
            fallback,
            is_abandoned: Cell::new(false),
            changed: Notifier::default(),
        })
    }

    pub fn is_owed(&self) -> bool {
        self.owed.get() > 0
    }

    /// What nobody reads is not counted: it might never make room again.
    fn count(&self) {
        self.lease.hold_answers(if self.readers.get() > 0 { self.bytes.get() + self.writing.get() } else { 0 });
    }

    fn count_writing(&self, bytes: usize) {
        self.writing.set(bytes);
        self.count();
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

    /// Writes messages to the response until it is complete, or its client has gone or stalled.
    ///
    /// `on_step` runs at each message and heartbeat of a stream.
    pub async fn pour(&self, reply: &Reply, form: Form, on_step: &dyn Fn()) {
        self.readers.set(self.readers.get() + 1);
        let _leave = Finally::new(|| {
            self.readers.set(self.readers.get() - 1);
            if !matches!(form, Form::Listening) {
                self.is_abandoned.set(true);
                std::iter::from_fn(|| self.pop()).for_each(|unsent| self.send(unsent));
            }
            self.count_writing(0);
            self.changed.notify();
        });
        let writing = async {
            self.write_all(reply, &form, on_step).await;
            reply.responder.end();
        };
        race(writing, reply.responder.gone()).await;
    }

    async fn write_all(&self, reply: &Reply, form: &Form, on_step: &dyn Fn()) -> Option<()> {
        let has_end = matches!(form, Form::Answer { .. } | Form::Answers);
        let (host, started) = (&self.host, self.host.now());
        let next = async || {
            self.count_writing(0);
            let is_eager = matches!(form, Form::Answer { is_modern: true }) && host.since(started) < EAGER_FOR;
            let look = || self.pop().map(Step::Message).or((has_end && !self.is_owed()).then_some(Step::End));
            let heartbeat = if is_eager { EAGER_HEARTBEAT } else { HEARTBEAT };
            host.within(heartbeat, self.changed.until_some(look)).await.unwrap_or(Step::Silence)
        };
        let mut step = Step::Silence;
        if let Form::Answer { is_modern } = form {
            match next().await {
                Step::Message(answer) if answer.is_answer() => return self.write_json(reply, answer, *is_modern).await,
                other => step = other,
            }
        }
        if !matches!(form, Form::Socket) {
            reply.open_events();
        }
        loop {
            on_step();
            match (step, form) {
                (Step::End, _) => return Some(()),
                (Step::Message(message), Form::Socket) => reply.responder.write(&message.into_line()).await,
                (Step::Message(message), _) => self.write_events(reply, message).await?,
                (Step::Silence, Form::Socket) => {}
                (Step::Silence, _) => self.write(reply, sse::COMMENT).await?,
            }
            step = next().await;
        }
    }

    /// `None` if the client has stalled.
    async fn write(&self, reply: &Reply, bytes: &[u8]) -> Option<()> {
        for piece in bytes.chunks(PIECE_BYTES) {
            self.host.within(STALL, reply.responder.write(piece)).await?;
        }
        Some(())
    }

    async fn write_large(&self, reply: &Reply, mut line: Vec<u8>) -> Option<()> {
        line.shrink_to_fit();
        self.count_writing(line.len());
        self.write(reply, &line).await
    }

    async fn write_json(&self, reply: &Reply, answer: Message, is_modern: bool) -> Option<()> {
        let (status, mut headers) = (status_of(&answer, is_modern), reply.json_headers());
        // An `initialize` that failed has opened no session.
        if answer.kind() == Kind::Error {
            headers.remove(header::SESSION);
        }
        let line = answer.into_line();
        if line.len() <= PIECE_BYTES {
            reply.responder.whole(status, &headers, &line);
            return Some(());
        }
        reply.responder.open(status, &headers);
        self.write_large(reply, line).await
    }

    /// Writes this message, and the small ones behind it in the same chunk.
    async fn write_events(&self, reply: &Reply, first: Message) -> Option<()> {
        let (mut events, mut next) = (Vec::new(), Some(first));
        while let Some(line) = next.map(Message::into_line) {
            events.extend_from_slice(sse::EVENT_START);
            if line.len() > PIECE_BYTES {
                self.count_writing(line.len());
                self.write(reply, &std::mem::take(&mut events)).await?;
                self.write_large(reply, line).await?;
            } else {
                events.extend_from_slice(&line);
            }
            events.extend_from_slice(sse::EVENT_END);
            next = (events.len() < SMALL_BYTES).then(|| self.pop()).flatten();
        }
        self.write(reply, &events).await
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

impl Answers for ResponseQueue {
    fn answer(&self, id: &str, outcome: Result<Message>) {
        self.send(as_message(id, outcome));
    }
}

impl Sink for ResponseQueue {
    fn send(&self, message: Message) {
        if self.is_abandoned.get() {
            if let Some(other) = self.fallback.as_ref().filter(|_| !message.is_answer()) {
                other.send(message);
            }
            return;
        }
        self.bytes.set(self.bytes.get() + message.as_str().len());
        self.queue.borrow_mut().push_back(message);
        let is_too_much = || self.queue.borrow().len() > UNHEARD_MESSAGES || self.bytes.get() > UNHEARD_BYTES;
        while self.readers.get() == 0 && !self.is_owed() && is_too_much() {
            self.pop();
        }
        self.count();
        self.changed.notify();
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        if self.bytes.get() <= SMALL_BYTES || self.readers.get() == 0 {
            return Poll::Ready(());
        }
        self.changed.register(cx.waker());
        Poll::Pending
    }
}
