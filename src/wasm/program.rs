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
use serde_json::Value;
use wasm_bindgen::prelude::*;

use super::{
    Thrown,
    operations::{Driver, Operations},
    output::Outbox,
    ports::{JsPorts, from_json},
};
use crate::{
    bridge,
    commands::{account, check},
    config::Config,
    error::{Code, Result},
    gateway::Object,
    host::{Host, Tasks},
    net::Headers,
};

#[derive(Default)]
struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A root future. The host reports what happens to each operation, and then calls `poll`.
#[wasm_bindgen]
pub struct Program {
    pub(super) operations: Rc<Operations>,
    outbox: Rc<Outbox>,
    root: RefCell<Option<LocalBoxFuture<'static, Result<Value>>>>,
    outcome: RefCell<Option<Result<Value>>>,
    woken: Arc<Woken>,
    /// Set for a Durable Object, which takes request after request.
    pub(super) object: Option<Rc<Object>>,
}

impl Program {
    pub(super) fn new(
        operations: Rc<Operations>,
        outbox: Rc<Outbox>,
        tasks: Tasks,
        main: impl Future<Output = Result<Value>> + 'static,
    ) -> Self {
        let root = RefCell::new(Some(Box::pin(tasks.run(main)) as LocalBoxFuture<_>));
        Self {
            operations,
            outbox,
            root,
            outcome: RefCell::default(),
            woken: Arc::new(Woken(true.into())),
            object: None,
        }
    }
}

fn prepare(driver: Driver, offer: &str, options: &str) -> Result<(Rc<Operations>, Rc<Host>, Rc<Config>)> {
    let ports = JsPorts { operations: Operations::new(driver), offer: Rc::new(from_json(offer)?) };
    let host = Host::new(ports.ports());
    let config = Config::from_json(options).map_err(|error| host.explain(&error))?;
    Ok((ports.operations, host, Rc::new(config)))
}

#[wasm_bindgen]
impl Program {
    /// Operation 0 is the input. Failing operation 1 stops the bridge for that reason.
    pub fn bridge(driver: Driver, offer: &str, options: &str) -> Result<Self, Thrown> {
        let (operations, host, config) = prepare(driver, offer, options)?;
        let (input, stop, outbox) = (operations.begin(), operations.begin(), Rc::<Outbox>::default());
        let reason =
            async move { stop.end().await.err().unwrap_or_else(|| Code::Closed.error("The bridge was closed.")) };
        let relay = bridge::run(&host, &config, Box::pin(input), outbox.clone(), reason)
            .map_err(|error| host.explain(&error))?;
        Ok(Self::new(operations, outbox, host.tasks.clone(), async {
            relay.await;
            Ok(Value::Null)
        }))
    }

    /// `forgeries` are the tokens that `check` expects the server to refuse.
    pub fn command(driver: Driver, offer: &str, options: &str, name: &str, forgeries: &str) -> Result<Self, Thrown> {
        let (operations, host, config) = prepare(driver, offer, options)?;
        let (tasks, reader) = (host.tasks.clone(), host.clone());
        let main: LocalBoxFuture<_> = match name {
            "check" => Box::pin(check::check(host, config, from_json(forgeries)?)),
            "login" => Box::pin(account::login(host, config)),
            "logout" => Box::pin(account::logout(host, config)),
            "status" => Box::pin(account::status(host, config)),
            _ => return Err(Code::Internal.error(format!("There is no command {name}.")).into()),
        };
        Ok(Self::new(
            operations,
            Rc::default(),
            tasks,
            async move { main.await.map_err(|error| reader.explain(&error)) },
        ))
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
        self.operations.update(id, |progress| (progress.end, progress.is_finished) = (Some(Ok(String::new())), true));
    }

    /// Gives the result of a service. What it holds is released by `cancel`.
    pub fn resolve(&self, id: u32, json: String) {
        self.operations.update(id, |progress| progress.end = Some(Ok(json)));
    }

    pub fn fail(&self, id: u32, error: &str) {
        self.operations.update(id, |progress| progress.end = Some(from_json(error).and_then(Err)));
    }

    /// The host can take output again.
    pub fn drained(&self) {
        self.outbox.host_drained();
    }

    /// Runs until nothing is left to do. Returns the result once the program has ended and its output is out.
    pub fn poll(&self) -> Result<Option<String>, Thrown> {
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
        Ok(outcome.transpose()?.as_ref().map(Value::to_string))
    }
}
