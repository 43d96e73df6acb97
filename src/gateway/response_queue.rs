//! Messages on their way to one HTTP response, WebSocket or link.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use super::{
    RequestContext,
    load::{Lease, SMALL_BYTES, STALL, time_for},
    reply::Reply,
};
use crate::{
    bridge::{Answers, Sink, as_message},
    error::Result,
    host::{Finally, Host, Notifier, race},
    jsonrpc::{Kind, Message},
    net::Headers,
    protocol::{code, header},
    sse,
};

/// A larger message is written in pieces, so that it stays counted until its client has taken it.
const PIECE_BYTES: usize = 64 << 10;
/// What a queued message costs beyond its text.
const OVERHEAD_BYTES: usize = 256;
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
    has_had_message: Cell<bool>,
    is_abandoned: Cell<bool>,
    /// If the only answer is an error, it goes out as a 403 with these headers.
    challenge: Cell<Option<Headers>>,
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
            has_had_message: Cell::new(false),
            is_abandoned: Cell::new(false),
            challenge: Cell::default(),
            changed: Notifier::default(),
        })
    }

    pub fn is_owed(&self) -> bool {
        self.owed.get() > 0
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.get() == 0
    }

    pub fn is_behind(&self) -> bool {
        self.bytes.get() > SMALL_BYTES
    }

    pub fn has_had_message(&self) -> bool {
        self.has_had_message.get()
    }

    /// Resolves when the reader has taken all but a small last message.
    pub async fn emptied(&self) {
        self.changed.until(|| self.is_empty() && self.writing.get() <= PIECE_BYTES).await;
    }

    /// Whether this client is among those that have left so much unread that no more can be kept.
    pub fn is_overdrawn(&self) -> bool {
        self.bytes.get() > PIECE_BYTES && self.lease.has_unread_answers()
    }

    pub fn challenge_with(&self, headers: Headers) {
        self.challenge.set(Some(headers));
    }

    /// Resolves when no answer is owed.
    pub async fn settled(&self) {
        self.changed.until(|| !self.is_owed()).await;
    }

    /// What nobody reads is not counted among the answers: it might never make room again.
    fn count(&self) {
        self.lease.hold_answers(if self.readers.get() > 0 { self.bytes.get() + self.writing.get() } else { 0 });
    }

    fn count_writing(&self, bytes: usize) {
        if self.writing.replace(bytes) > PIECE_BYTES {
            self.changed.notify();
        }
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
        self.bytes.set(self.bytes.get() - message.as_str().len() - OVERHEAD_BYTES);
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
            self.is_abandoned.set(true);
            std::iter::from_fn(|| self.pop()).for_each(|unsent| self.send(unsent));
            self.count_writing(0);
            self.changed.notify();
        });
        let writing = async {
            self.write_all(reply, &form, on_step).await;
            reply.responder.end();
        };
        race(writing, reply.responder.gone()).await;
    }

    /// Hands each message to `write` for as long as this runs. What is left waits for the next reader.
    pub async fn feed<F: Future>(&self, write: impl Fn(Vec<u8>) -> F) {
        self.readers.set(self.readers.get() + 1);
        self.lease.hold_state(0).ok();
        let _leave = Finally::new(|| {
            self.readers.set(self.readers.get() - 1);
            self.trim();
            self.changed.notify();
        });
        loop {
            let message = self.changed.until_some(|| self.pop()).await;
            self.count();
            write(message.into_line()).await;
        }
    }

    /// Drops the oldest of what waits for a listening stream, until there is room for the rest.
    fn trim(&self) {
        let is_too_much = || {
            let bytes = self.bytes.get();
            self.queue.borrow().len() > UNHEARD_MESSAGES
                || bytes > UNHEARD_BYTES
                || self.lease.hold_state(bytes).is_err()
        };
        while self.readers.get() == 0 && !self.is_owed() && is_too_much() {
            self.pop();
        }
        self.count();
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
                (Step::Message(message), Form::Socket) => self.write_whole(reply, message.into_line()).await?,
                (Step::Message(message), _) => self.write_events(reply, message).await?,
                (Step::Silence, Form::Socket) => {}
                (Step::Silence, _) => self.write(reply, sse::COMMENT).await?,
            }
            step = next().await;
        }
    }

    /// `None` if the client has stalled.
    async fn write(&self, reply: &Reply, bytes: &[u8]) -> Option<()> {
        let started = self.host.now();
        for piece in bytes.chunks(PIECE_BYTES) {
            let patience = time_for(bytes.len()).saturating_sub(self.host.since(started));
            self.host.within(patience.min(STALL), reply.responder.write(piece)).await?;
        }
        Some(())
    }

    /// A WebSocket's message cannot be written in pieces. It stays counted while the runtime holds it.
    async fn write_whole(&self, reply: &Reply, line: Vec<u8>) -> Option<()> {
        let (bytes, taken) = (line.len(), reply.responder.write(&line));
        drop(line);
        self.count_writing(bytes);
        self.host.within(time_for(bytes), taken).await
    }

    async fn write_large(&self, reply: &Reply, mut line: Vec<u8>) -> Option<()> {
        line.shrink_to_fit();
        self.count_writing(line.len());
        self.write(reply, &line).await
    }

    async fn write_json(&self, reply: &Reply, answer: Message, is_modern: bool) -> Option<()> {
        let (mut status, mut headers) = (status_of(&answer, is_modern), reply.json_headers());
        // An `initialize` that failed has opened no session.
        if answer.kind() == Kind::Error {
            headers.remove(header::SESSION);
            if let Some(challenge) = self.challenge.take() {
                status = 403;
                headers.fill_from(&challenge);
            }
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
        self.bytes.set(self.bytes.get() + message.as_str().len() + OVERHEAD_BYTES);
        self.queue.borrow_mut().push_back(message);
        self.has_had_message.set(true);
        self.trim();
        self.changed.notify();
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        if !self.is_behind() || self.readers.get() == 0 {
            return Poll::Ready(());
        }
        self.changed.register(cx.waker());
        Poll::Pending
    }
}
