use std::{
    cell::RefCell,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    task::{Context, Poll, Wake, Waker},
};

use futures_util::future::LocalBoxFuture;
use serde::Serialize;
use wasm_bindgen::prelude::*;

use super::{
    launch::Launch,
    operations::Operations,
    output::Outbox,
    values::{Thrown, error_from_js, to_js},
};
use crate::{
    bridge,
    error::{Code, Result},
    host::Host,
    net::Headers,
};

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

type Outcome = Result<JsValue, Thrown>;

/// A root future. The host reports what happens to each operation, and then calls `poll`.
#[wasm_bindgen]
pub struct Program {
    operations: Rc<Operations>,
    outbox: Rc<Outbox>,
    root: RefCell<Option<LocalBoxFuture<'static, Outcome>>>,
    outcome: RefCell<Option<Outcome>>,
    woken: Arc<Woken>,
}

impl Program {
    /// A program that ends with the report of `main`, or with its error as the host's user should read it.
    pub fn new<Report: Serialize>(
        operations: Rc<Operations>,
        host: Rc<Host>,
        main: impl Future<Output = Result<Report>> + 'static,
    ) -> Self {
        let tasks = host.tasks.clone();
        let main: LocalBoxFuture<Outcome> = Box::pin(async move {
            main.await.map(|report| to_js(&report)).map_err(|error| Thrown::explained(error, &host))
        });
        Self {
            operations,
            outbox: Rc::default(),
            root: RefCell::new(Some(Box::pin(tasks.run(main)))),
            outcome: RefCell::default(),
            woken: Arc::new(Woken(true.into())),
        }
    }
}

#[wasm_bindgen]
impl Program {
    /// Operation 0 is the input. Failing operation 1 stops the bridge for that reason.
    pub fn bridge(launch: Launch) -> Result<Self, Thrown> {
        let Launch { operations, host, target } = launch;
        let (input, stop, outbox) = (operations.begin(), operations.begin(), Rc::<Outbox>::default());
        let reason =
            async move { stop.end().await.err().unwrap_or_else(|| Code::Closed.error("The bridge was closed.")) };
        let relay = bridge::run(&host, &target, Box::pin(input), outbox.clone(), reason)
            .map_err(|error| Thrown::explained(error, &host))?;
        let main = async {
            relay.await;
            Ok(())
        };
        Ok(Self { outbox, ..Self::new(operations, host, main) })
    }

    pub fn head(&self, id: u32, status: u16, headers: String) {
        self.operations.update(id, |progress| {
            (progress.head, progress.has_head) = (Some((status, Headers::from_wire(headers))), true)
        });
    }

    /// Returns false if the host should pause until `resume`.
    pub fn chunk(&self, id: u32, bytes: Vec<u8>) -> bool {
        self.operations.update(id, |progress| progress.push(bytes)).unwrap_or(true)
    }

    /// Ends a body or a timer.
    pub fn end(&self, id: u32) {
        self.operations.update(id, |progress| (progress.end, progress.is_finished) = (Some(Ok(())), true));
    }

    pub fn fail(&self, id: u32, error: JsValue) {
        let error = error_from_js(error);
        self.operations.update(id, |progress| progress.end = Some(Err(error)));
    }

    /// The host can take output again.
    pub fn drained(&self) {
        self.outbox.host_drained();
    }

    /// Runs until nothing is left to do. Returns `undefined` until the program has ended and its output is out.
    pub fn poll(&self) -> Result<JsValue, Thrown> {
        let (waker, mut root) = (Waker::from(self.woken.clone()), self.root.borrow_mut());
        loop {
            while self.woken.0.swap(false, Relaxed) {
                if let Some(Poll::Ready(outcome)) =
                    root.as_mut().map(|it| it.as_mut().poll(&mut Context::from_waker(&waker)))
                {
                    *root = None;
                    self.outcome.replace(Some(outcome));
                }
            }
            self.outbox.flush(&self.operations.driver);
            if !self.woken.0.load(Relaxed) {
                break;
            }
        }
        let outcome = self.outcome.borrow_mut().take_if(|_| self.outbox.is_empty());
        outcome.unwrap_or(Ok(JsValue::UNDEFINED))
    }
}
