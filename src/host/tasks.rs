//! Concurrency without a runtime: one root future owns all the work of a bridge.

use std::{
    cell::RefCell,
    future::poll_fn,
    mem,
    pin::pin,
    rc::Rc,
    task::{Poll, Waker},
};

use futures_channel::oneshot;
use futures_util::{
    FutureExt, StreamExt,
    future::{AbortHandle, Either, LocalBoxFuture, Shared, abortable, select},
    stream::FuturesUnordered,
};

use crate::error::{Code, Result};

#[derive(Default)]
struct Queue {
    added: Vec<LocalBoxFuture<'static, ()>>,
    root: Option<Waker>,
    is_over: bool,
}

/// Hands work to the root future, which drops whatever is unfinished when it ends.
#[derive(Clone, Default)]
pub struct Tasks(Rc<RefCell<Queue>>);

/// Stops its work when dropped.
pub struct Task(AbortHandle);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Tasks {
    pub fn detach(&self, work: impl Future<Output = ()> + 'static) {
        let mut queue = self.0.borrow_mut();
        if !queue.is_over {
            queue.added.push(Box::pin(work));
            queue.root.take().into_iter().for_each(Waker::wake);
        }
    }

    /// Like `detach`, but runs up to the first wait at once, ahead of all else.
    pub fn begin(&self, work: impl Future<Output = ()> + 'static) {
        let mut work = Box::pin(work);
        if work.as_mut().now_or_never().is_none() {
            self.detach(work);
        }
    }

    #[must_use]
    pub fn start(&self, work: impl Future<Output = ()> + 'static) -> Task {
        let (work, handle) = abortable(work);
        self.detach(work.map(drop));
        Task(handle)
    }

    /// The root future: drives `main`, and all other work for as long as `main` lasts.
    pub async fn run<T>(self, main: impl Future<Output = T>) -> T {
        let mut running = FuturesUnordered::new();
        let _end = Finally::new(|| {
            // Queued work refers to the queue, so it would never be freed.
            let unstarted = self.0.replace(Queue { is_over: true, ..Queue::default() });
            drop(unstarted);
        });
        let mut main = pin!(main);
        poll_fn(|cx| {
            if let Poll::Ready(output) = main.as_mut().poll(cx) {
                return Poll::Ready(output);
            }
            let added = mem::take(&mut self.0.borrow_mut().added);
            running.extend(added);
            self.0.borrow_mut().root = Some(cx.waker().clone());
            while let Poll::Ready(Some(())) = running.poll_next_unpin(cx) {}
            Poll::Pending
        })
        .await
    }
}

/// Runs a closure when dropped, which is how a future learns that it was cancelled.
pub struct Finally<F: FnOnce()>(Option<F>);

impl<F: FnOnce()> Finally<F> {
    pub fn new(action: F) -> Self {
        Self(Some(action))
    }

    pub fn disarm(mut self) {
        self.0 = None;
    }
}

impl<F: FnOnce()> Drop for Finally<F> {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|action| action());
    }
}

/// Wakes everyone who waits for some state to change.
#[derive(Default)]
pub struct Notifier(RefCell<Vec<Waker>>);

impl Notifier {
    pub fn notify(&self) {
        self.0.take().into_iter().for_each(Waker::wake);
    }

    /// For room that the first to wake may use up: each time, another is first.
    pub fn notify_in_turn(&self) {
        let mut waiting = self.0.take();
        let first = waiting.len().min(1);
        waiting.rotate_left(first);
        waiting.into_iter().for_each(Waker::wake);
    }

    pub fn register(&self, waker: &Waker) {
        let mut waiting = self.0.borrow_mut();
        if !waiting.last().is_some_and(|last| last.will_wake(waker)) {
            waiting.push(waker.clone());
        }
    }

    /// Waits until `look` finds something. It looks now, and again after each `notify`.
    pub async fn until_some<T>(&self, mut look: impl FnMut() -> Option<T>) -> T {
        poll_fn(|cx| {
            look().map_or_else(
                || {
                    self.register(cx.waker());
                    Poll::Pending
                },
                Poll::Ready,
            )
        })
        .await
    }

    pub async fn until(&self, mut holds: impl FnMut() -> bool) {
        self.until_some(|| holds().then_some(())).await;
    }
}

/// Work of which at most one run is under way, whose outcome all who ask meanwhile share.
///
/// The run belongs to the root future, so a caller that is cancelled cannot cut it short.
pub struct Flight<T>(Rc<RefCell<Option<Outcome<T>>>>);

type Outcome<T> = Shared<oneshot::Receiver<Result<T>>>;

impl<T> Default for Flight<T> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<T: Clone + 'static> Flight<T> {
    pub fn is_under_way(&self) -> bool {
        self.0.borrow().is_some()
    }

    /// Joins the run that is under way, or starts `work`.
    pub fn join<W, F>(&self, tasks: &Tasks, work: W) -> impl Future<Output = Result<T>> + use<T, W, F>
    where
        W: FnOnce() -> F,
        F: Future<Output = Result<T>> + 'static,
    {
        let current = self.0.borrow().clone();
        let outcome = current.unwrap_or_else(|| {
            let (sender, receiver) = oneshot::channel();
            let (slot, work) = (self.0.clone(), Box::pin(work()));
            tasks.detach(async move {
                let result = work.await;
                slot.take();
                sender.send(result).ok();
            });
            self.0.borrow_mut().insert(receiver.shared()).clone()
        });
        outcome.map(|result| result.unwrap_or_else(|_| Err(Code::Closed.error("The bridge has closed."))))
    }

    /// The outcome of the run that is under way, if there is one.
    pub async fn landed(&self) -> Option<Result<T>> {
        let current = self.0.borrow().clone();
        current?.await.ok()
    }
}

/// The output of whichever future is ready first, preferring `first`. The other is dropped.
pub async fn race<T>(first: impl Future<Output = T>, second: impl Future<Output = T>) -> T {
    match select(pin!(first), pin!(second)).await {
        Either::Left((output, _)) | Either::Right((output, _)) => output,
    }
}
