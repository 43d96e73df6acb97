//! The upstream's listening streams, which the Worker holds for an object and passes on one piece at a time.

use std::{
    cell::{Cell, RefCell},
    collections::HashMap,
    rc::Rc,
    time::Duration,
};

use futures_util::StreamExt;
use url::Url;

use super::{ToObject, encode};
use crate::{
    gateway::{RequestContext, exchange::LinkSender, load::Lease, upstream_budget::BudgetedHttp},
    host::{Http, Notifier, Pending, Request, Response, Task, Verb},
    jsonrpc,
    net::Headers,
    sse,
};

/// How long an object has to take a piece. After that it evidently no longer wants the stream.
const PATIENCE: Duration = Duration::from_secs(60);
/// A longer first event or event id is not remembered.
const LONGEST_PRELUDE: usize = 64 << 10;

/// A stream, and the task that reads it.
type Relayed = (Rc<Held>, Task);

pub struct HeldStreams {
    context: RequestContext,
    send: LinkSender,
    by_key: Rc<RefCell<HashMap<String, Relayed>>>,
}

struct Held {
    send: LinkSender,
    /// It changes each time that a new program of the object opens the stream.
    id: Cell<u64>,
    head: RefCell<Option<(u16, Headers)>>,
    /// What a reader must see before it joins in: the acknowledgement of a `subscriptions/listen`, or the last event id.
    prelude: RefCell<Vec<u8>>,
    /// Whether the reader has the prelude and has not asked for more.
    is_in_prelude: Cell<bool>,
    /// Events that the object has not passed on yet.
    piece: RefCell<Option<Vec<u8>>>,
    has_ended: Cell<bool>,
    changed: Notifier,
}

impl HeldStreams {
    pub fn new(context: &RequestContext, send: &LinkSender) -> Self {
        Self { context: context.clone(), send: send.clone(), by_key: Rc::default() }
    }

    pub fn open(&self, id: u64, key: String, is_post: bool, url: &str, headers: String, body: &[u8]) {
        if let Some((held, _)) = self.by_key.borrow().get(&key) {
            held.id.set(id);
            return held.begin();
        }
        let Ok(url) = Url::parse(url) else { return (self.send)(&encode(&ToObject::End { id }, &[])) };
        let (verb, headers) = (if is_post { Verb::Post } else { Verb::Get }, Headers::from_wire(headers));
        let request = Request { verb, url: &url, headers: &headers, body: &String::from_utf8_lossy(body) };
        let sending = BudgetedHttp(self.context.clone()).send(&request);
        let (head, prelude, is_in_prelude, piece, has_ended, changed) = Default::default();
        let (send, id) = (self.send.clone(), Cell::new(id));
        let held = Rc::new(Held { send, id, head, prelude, is_in_prelude, piece, has_ended, changed });
        let (context, own, all, own_key) = (self.context.clone(), held.clone(), self.by_key.clone(), key.clone());
        let task = self.context.host.tasks.start(async move {
            own.relay(&context, sending, is_post).await;
            own.piece.take();
            own.has_ended.set(true);
            own.go_on();
            // A resting object learns of the end when it opens the stream again, and then closes it.
            context.host.sleep(PATIENCE).await;
            let _unclaimed = all.borrow_mut().remove(&own_key);
        });
        self.by_key.borrow_mut().insert(key, (held, task));
    }

    pub fn next(&self, id: u64) {
        let all = self.by_key.borrow();
        let Some((held, _)) = all.values().find(|(held, _)| held.id.get() == id) else { return };
        if held.is_in_prelude.take() {
            held.go_on();
        } else {
            held.piece.take();
            held.changed.notify();
        }
    }

    pub fn close(&self, id: u64) {
        self.by_key.borrow_mut().retain(|_, (held, _)| held.id.get() != id);
    }
}

impl Drop for HeldStreams {
    fn drop(&mut self) {
        self.by_key.take();
    }
}

impl Held {
    fn signal(&self, signal: &ToObject, payload: &[u8]) {
        (self.send)(&encode(signal, payload));
    }

    /// Tells a reader all that it has to know so far.
    fn begin(&self) {
        let id = self.id.get();
        if let Some((status, headers)) = &mut *self.head.borrow_mut() {
            self.signal(&ToObject::Head { id, status: *status, headers: headers.as_wire().to_owned() }, &[]);
            // A later reader has newer cookies.
            headers.remove("set-cookie");
        }
        let prelude = self.prelude.borrow();
        self.is_in_prelude.set(!prelude.is_empty());
        if !prelude.is_empty() {
            self.signal(&ToObject::Events { id }, &prelude);
        }
        self.go_on();
    }

    /// Sends what is due, unless the reader is still at the prelude.
    fn go_on(&self) {
        let id = self.id.get();
        match &*self.piece.borrow() {
            _ if self.is_in_prelude.get() => {}
            Some(piece) => self.signal(&ToObject::Events { id }, piece),
            None if self.has_ended.get() => self.signal(&ToObject::End { id }, &[]),
            None => {}
        }
    }

    async fn relay(&self, context: &RequestContext, sending: Pending<Response>, is_post: bool) -> Option<()> {
        let Response { status, headers, mut body } = sending.await.ok()?;
        let (has_events, limit) = (headers.has_content_type(sse::MEDIA_TYPE), context.gateway.options.max_message_size);
        self.head.replace(Some((status, headers)));
        self.begin();
        let (mut unfinished, mut last) = (Vec::new(), b'\n');
        while let Some(chunk) = body.next().await {
            let chunk = chunk.ok().filter(|_| unfinished.len() <= limit)?;
            let end = has_events.then(|| sse::end_of_last_event(last, &chunk)).flatten();
            last = chunk.last().copied().unwrap_or(last);
            let (finished, rest) = chunk.split_at_checked(end.map_or(0, |end| end + 1))?;
            if !finished.is_empty() {
                jsonrpc::append(&mut unfinished, finished, limit);
                self.pass_on(context, std::mem::take(&mut unfinished), is_post).await?;
            }
            jsonrpc::append(&mut unfinished, rest, limit);
        }
        self.pass_on(context, unfinished, is_post).await
    }

    /// `None` if the object does not take it.
    async fn pass_on(&self, context: &RequestContext, piece: Vec<u8>, is_post: bool) -> Option<()> {
        // The comments that keep a stream alive are not worth waking for.
        if lines(&piece).all(|line| matches!(line.first(), None | Some(b':'))) {
            return Some(());
        }
        let prelude =
            if is_post { self.prelude.borrow().is_empty().then(|| first_event(&piece)) } else { last_id(&piece) };
        let lease = Lease::new(context);
        lease.hold_answers(piece.len());
        self.piece.replace(Some(piece));
        self.go_on();
        context.host.within(PATIENCE, self.changed.until(|| self.piece.borrow().is_none())).await?;
        if let Some(prelude) = prelude.filter(|prelude| prelude.len() <= LONGEST_PRELUDE) {
            self.prelude.replace(prelude);
        }
        Some(())
    }
}

fn lines(events: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    events.split(|byte| matches!(byte, b'\n' | b'\r'))
}

/// An event that only says where the stream has got to.
fn last_id(events: &[u8]) -> Option<Vec<u8>> {
    Some([lines(events).rfind(|line| line.starts_with(b"id:"))?, b"\n\n"].concat())
}

/// All up to the end of the first event that has data.
fn first_event(events: &[u8]) -> Vec<u8> {
    let data = memchr::memmem::find(events, b"data:").unwrap_or(0);
    let ends = [b"\n\n".as_slice(), b"\r\r", b"\n\r"].map(|blank| memchr::memmem::find(events.get(data..)?, blank));
    let end = ends.into_iter().flatten().min().map_or(events.len(), |end| data + end + 2);
    events.get(..end).unwrap_or(events).to_vec()
}
