//! Work that the host does for us, each piece known by a number.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    future::poll_fn,
    pin::Pin,
    rc::Rc,
    task::{Context, Poll, Waker},
};

use futures_util::Stream;
use js_sys::{Date, JsString, Promise};
use serde::de::DeserializeOwned;
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::AbortSignal;

use super::values::{error_from_js, from_js, to_js};
use crate::{
    error::{Code, Result},
    host::{Notifier, Pending, Request, Response},
    net::Headers,
};

/// How much of a response may wait for its reader before the host is told to pause.
#[derive(Clone, Copy, Default)]
pub enum ReadAhead {
    #[default]
    OnePiece = 256 << 10,
    /// The host pauses after each chunk, so a response that waits for room queues nothing.
    Nothing = 0,
}

#[wasm_bindgen]
extern "C" {
    /// `Driver` in `pkg-template/core/driver.ts`. Byte slices are valid only during the call.
    #[wasm_bindgen(typescript_type = "object")]
    pub type Driver;

    #[wasm_bindgen(method)]
    pub fn request(
        this: &Driver,
        id: u32,
        verb: &JsString,
        url: &JsString,
        headers: &JsString,
        body: &[u8],
        server: u32,
    );
    #[wasm_bindgen(method)]
    pub fn timer(this: &Driver, id: u32, ms: f64);
    #[wasm_bindgen(method)]
    pub fn now(this: &Driver) -> f64;
    #[wasm_bindgen(method)]
    fn signal(this: &Driver, id: u32) -> AbortSignal;
    #[wasm_bindgen(method, js_name = pollAfter)]
    fn poll_after(this: &Driver, promise: &Promise);
    #[wasm_bindgen(method)]
    fn describe(this: &Driver, thrown: JsValue, code: JsValue) -> JsValue;
    #[wasm_bindgen(method)]
    pub fn resume(this: &Driver, id: u32);
    #[wasm_bindgen(method)]
    pub fn cancel(this: &Driver, id: u32);
    #[wasm_bindgen(method)]
    pub fn write(this: &Driver, bytes: &[u8]) -> bool;
    #[wasm_bindgen(method)]
    pub fn log(this: &Driver, level: u8, text: &str, server: u32);
    #[wasm_bindgen(method)]
    pub fn event(this: &Driver, activity: JsValue, server: u32);
    #[wasm_bindgen(method)]
    pub fn message(this: &Driver, direction: JsValue, json: &str);
    #[wasm_bindgen(method, js_name = gatewayEntry)]
    pub fn gateway_entry(this: &Driver, entry: JsValue);
}

pub fn now_ms() -> u64 {
    Date::now() as u64
}

#[derive(Default)]
pub struct Progress {
    pub head: Option<(u16, Headers)>,
    pub has_head: bool,
    chunks: VecDeque<Vec<u8>>,
    queued: usize,
    read_ahead: ReadAhead,
    is_paused: bool,
    pub end: Option<Result<()>>,
    /// The host has forgotten the operation, so there is nothing to cancel.
    pub is_finished: bool,
    waker: Option<Waker>,
}

impl Progress {
    /// Returns whether the host may send more.
    pub fn push(&mut self, chunk: Vec<u8>) -> bool {
        self.queued += chunk.len();
        self.chunks.push_back(chunk);
        self.is_paused = self.queued > self.read_ahead as usize;
        !self.is_paused
    }
}

/// Text that crosses only when it has changed. A session's requests have the same URL and headers, and decoding
/// them is a call into the runtime each time.
#[derive(Default)]
struct Repeated(RefCell<Option<(String, JsString)>>);

impl Repeated {
    fn in_js(&self, text: &str) -> JsString {
        let mut last = self.0.borrow_mut();
        last.take_if(|(known, _)| known != text);
        last.get_or_insert_with(|| (text.to_owned(), text.into())).1.clone()
    }
}

pub struct Operations {
    pub(super) driver: Driver,
    open: RefCell<BTreeMap<u32, Progress>>,
    next_id: Cell<u32>,
    read_ahead: ReadAhead,
    dropped: Notifier,
    verb: Repeated,
    url: Repeated,
    headers: Repeated,
}

impl Operations {
    pub fn new(driver: Driver, read_ahead: ReadAhead) -> Rc<Self> {
        Rc::new(Self {
            driver,
            open: RefCell::default(),
            next_id: Cell::new(0),
            read_ahead,
            dropped: Notifier::default(),
            verb: Repeated::default(),
            url: Repeated::default(),
            headers: Repeated::default(),
        })
    }

    /// Numbers start at 0 and are never in use twice.
    pub fn begin(self: &Rc<Self>) -> Operation {
        let mut open = self.open.borrow_mut();
        let mut id = self.next_id.get();
        while open.contains_key(&id) {
            id = id.wrapping_add(1);
        }
        self.next_id.set(id.wrapping_add(1));
        open.insert(id, Progress::default());
        Operation { operations: self.clone(), id }
    }

    pub fn begin_request(self: &Rc<Self>, request: &Request, server: u32) -> Operation {
        let operation = self.begin();
        self.update(operation.id, |progress| progress.read_ahead = self.read_ahead);
        self.driver.request(
            operation.id,
            &self.verb.in_js(request.verb.as_str()),
            &self.url.in_js(request.url.as_str()),
            &self.headers.in_js(request.headers.as_wire()),
            request.body.as_bytes(),
            server,
        );
        operation
    }

    /// The signal aborts when the operation is dropped, and after a trap.
    pub(super) fn begin_with_signal(self: &Rc<Self>) -> (Operation, AbortSignal) {
        let operation = self.begin();
        let signal = self.driver.signal(operation.id);
        (operation, signal)
    }

    /// Awaits a promise within this program. `failure` is the code of a rejection that has none of its own.
    pub fn outcome_of(self: &Rc<Self>, promise: Promise, failure: Code) -> Pending<JsValue> {
        let (this, outcome) = (self.clone(), JsFuture::from(promise.clone()));
        self.driver.poll_after(&promise);
        Box::pin(
            async move { outcome.await.map_err(|thrown| error_from_js(this.driver.describe(thrown, to_js(&failure)))) },
        )
    }

    pub fn value_of<T: DeserializeOwned>(self: &Rc<Self>, promise: Promise, failure: Code) -> Pending<T> {
        let outcome = self.outcome_of(promise, failure);
        Box::pin(async move { from_js(outcome.await?, failure) })
    }

    /// Waits until no HTTP response is being read.
    pub async fn no_exchanges(&self) {
        self.dropped
            .until(|| !self.open.borrow().values().any(|progress| progress.has_head && !progress.is_finished))
            .await;
    }

    /// Records news from the host, unless the operation has been dropped.
    pub(super) fn update<T>(&self, id: u32, change: impl FnOnce(&mut Progress) -> T) -> Option<T> {
        let mut open = self.open.borrow_mut();
        let progress = open.get_mut(&id)?;
        progress.waker.take().into_iter().for_each(Waker::wake);
        Some(change(progress))
    }
}

/// Cancels the host's work when dropped.
pub struct Operation {
    operations: Rc<Operations>,
    pub id: u32,
}

impl Operation {
    fn poll<T>(&self, cx: &Context, look: impl FnOnce(&mut Progress) -> Option<T>) -> Poll<T> {
        let mut open = self.operations.open.borrow_mut();
        let Some(progress) = open.get_mut(&self.id) else { return Poll::Pending };
        look(progress).map_or_else(
            || {
                progress.waker = Some(cx.waker().clone());
                Poll::Pending
            },
            Poll::Ready,
        )
    }

    pub async fn end(&self) -> Result<()> {
        poll_fn(|cx| self.poll(cx, |progress| progress.end.take())).await
    }

    /// Waits for a chunk that only says that the host is ready for more.
    pub async fn nudge(&self) {
        self.operations.update(self.id, |progress| progress.chunks.clear());
        poll_fn(|cx| self.poll(cx, |progress| progress.chunks.pop_front())).await;
    }

    pub async fn response(self) -> Result<Response> {
        let head =
            |progress: &mut Progress| progress.head.take().map(Ok).or_else(|| progress.end.take()?.err().map(Err));
        let (status, headers) = poll_fn(|cx| self.poll(cx, head)).await?;
        Ok(Response { status, headers, body: Box::pin(self) })
    }
}

impl Stream for Operation {
    type Item = Result<Vec<u8>>;

    fn poll_next(self: Pin<&mut Self>, cx: &mut Context) -> Poll<Option<Self::Item>> {
        let mut must_resume = false;
        let next = self.poll(cx, |progress| match progress.chunks.pop_front() {
            Some(chunk) => {
                progress.queued -= chunk.len();
                Some(Some(Ok(chunk)))
            }
            None => {
                must_resume = std::mem::take(&mut progress.is_paused);
                progress.end.clone().map(|end| end.err().map(Err))
            }
        });
        if must_resume {
            self.operations.driver.resume(self.id);
        }
        next
    }
}

impl Drop for Operation {
    fn drop(&mut self) {
        let progress = self.operations.open.borrow_mut().remove(&self.id);
        self.operations.dropped.notify();
        if progress.is_some_and(|progress| !progress.is_finished) {
            self.operations.driver.cancel(self.id);
        }
    }
}
