//! What one program gets from the runtime. Storage fails by the seed, and promise 5 is checked on the log.

use std::{cell::Cell, future::ready, rc::Rc, time::Duration};

use futures_util::future::LocalBoxFuture;
use mcp_gangway::{
    advice::OptionNames,
    error::Code,
    gateway::{AuthorizationServer, Objects, Operator},
    host::{Activity, Clock, Direction, GatewayEntry, Guard, Instant, Level, Pending, Reporter, Store},
    net::Headers,
};
use serde_json::json;

use super::runtime::{Object, Runtime};
use crate::stage::SECRET;

const UNIX_START_MS: u64 = 1_800_000_000_000;

pub struct Platform {
    runtime: Rc<Runtime>,
    object: Option<Rc<Object>>,
    option_names: OptionNames,
    /// When storage was last used, and whether that failed.
    last_use: Cell<Option<(u64, bool)>>,
    _counted: Rc<()>,
}

impl Platform {
    pub fn new(runtime: &Rc<Runtime>, object: Option<&Rc<Object>>) -> Rc<Self> {
        let (object, _counted) = (object.cloned(), runtime.programs.token());
        Rc::new(Self {
            runtime: runtime.clone(),
            object,
            option_names: OptionNames::default(),
            last_use: Cell::default(),
            _counted,
        })
    }

    /// Storage does its work at once and in order, and reports a little later. What is asked together is one transaction.
    fn storage<T: 'static>(&self, is_write: bool, work: impl FnOnce(&Rc<Object>) -> T) -> Pending<T> {
        let world = &self.runtime.world;
        let together = self.last_use.get().filter(|(at, _)| *at == world.now());
        let is_faulty = together.map_or_else(|| world.is_faulty(), |(_, has_failed)| has_failed);
        self.last_use.set(Some((world.now(), is_faulty)));
        let fails = is_faulty || is_write && self.runtime.is_store_full.get();
        let outcome = if fails {
            Err(Code::StoreFailed.error("The disk failed."))
        } else {
            Ok(work(self.object.as_ref().unwrap()))
        };
        let delay = world.sleep(world.below(3));
        Box::pin(async move {
            delay.await;
            outcome
        })
    }
}

impl Clock for Platform {
    fn unix_ms(&self) -> u64 {
        UNIX_START_MS + self.runtime.world.now()
    }

    fn now(&self) -> Instant {
        Instant(Duration::from_millis(self.runtime.world.now()))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(self.runtime.world.sleep(duration.as_millis() as u64))
    }
}

impl Reporter for Platform {
    fn log(&self, _: Level, text: &str) {
        assert!(!text.contains(SECRET), "promise 5: a credential is in {text}");
    }

    fn gateway_entry(&self, entry: &GatewayEntry) {
        self.log(Level::Info, &json!(entry).to_string());
        self.runtime.log.borrow_mut().push(json!(entry));
    }

    fn is_observed(&self) -> bool {
        false
    }

    fn event(&self, _: &Activity) {}

    fn message(&self, _: Direction, _: &str) {}

    fn option_names(&self) -> &OptionNames {
        &self.option_names
    }
}

impl Store for Platform {
    fn get(&self, _: &str) -> Pending<Option<String>> {
        self.storage(false, |object| object.stored.borrow().clone())
    }

    fn set(&self, _: &str, record: &str) -> Pending<()> {
        assert!(!record.contains(SECRET), "promise 5: a credential is stored in {record}");
        self.storage(true, |object| drop(object.stored.replace(Some(record.into()))))
    }

    fn delete(&self, _: &str) -> Pending<()> {
        unreachable!("a session is erased with its alarm")
    }

    fn set_aside(&self, _: &str) -> Pending<()> {
        unreachable!("nobody signs in")
    }

    fn lock(&self, _: &str) -> Pending<Guard> {
        unreachable!("nobody signs in")
    }
}

impl Objects for Platform {
    fn ask(&self, _: &str, _: &Headers) -> Pending<String> {
        unreachable!("the upstream takes a fixed header")
    }

    fn schedule(&self, at_ms: Option<u64>) -> Pending<()> {
        let (runtime, now_ms) = (self.runtime.clone(), self.unix_ms());
        self.storage(true, |object| {
            let Some(at_ms) = at_ms else { return drop((object.stored.take(), object.alarm.take())) };
            let (due, own) = (runtime.world.sleep(at_ms.saturating_sub(now_ms)), object.clone());
            object.alarm.replace(Some(self.runtime.world.tasks.start(async move {
                due.await;
                runtime.world.tasks.detach(runtime.clone().ring(own));
            })));
        })
    }
}

impl Operator for Platform {
    fn policy(&self, _: &str) -> Pending<String> {
        unreachable!("there is no policy")
    }

    fn allows(&self, _: &str) -> Pending<bool> {
        unreachable!("nobody signs in")
    }

    fn authorization_server(&self) -> &dyn AuthorizationServer {
        unreachable!("nobody signs in")
    }

    fn is_within_rate(&self, _: &str) -> Pending<bool> {
        Box::pin(ready(Ok(true)))
    }
}
