//! The outside world as the core sees it.

mod events;
mod expiring;
mod ports;
mod tasks;

use std::{cell::Cell, rc::Rc, time::Duration};

pub use events::*;
pub use expiring::Expiring;
pub use ports::*;
pub use tasks::{Finally, Flight, Notifier, Task, Tasks, race};

use crate::{
    error::{Code, Error, Result},
    limits,
    secret::Secrets,
};

/// How the JSON text of our own ids begins.
pub const OWN_ID_PREFIX: &str = "\"mcp-gangway-";

#[derive(Clone)]
pub struct Ports {
    pub http: Rc<dyn Http>,
    pub clock: Rc<dyn Clock>,
    pub reporter: Rc<dyn Reporter>,
    pub store: Rc<dyn Store>,
    pub person: Option<Rc<dyn Person>>,
    /// Header lines or a JSON object of headers, which may expire.
    pub headers: Option<Rc<dyn Source>>,
    /// The JWT that the `jwt-bearer` and `enterprise` grants present.
    pub assertion: Option<Rc<dyn Source>>,
    pub signer: Option<Rc<dyn Signer>>,
}

pub struct Host {
    pub ports: Ports,
    pub tasks: Tasks,
    pub secrets: Secrets,
    last_id: Cell<u64>,
}

impl Host {
    pub fn new(ports: Ports) -> Rc<Self> {
        Rc::new(Self { ports, tasks: Tasks::default(), secrets: Secrets::default(), last_id: Cell::new(0) })
    }

    /// A host with other ports and secrets of its own, whose work belongs to the same root future.
    pub fn with_ports(&self, ports: Ports) -> Rc<Self> {
        Rc::new(Self { ports, tasks: self.tasks.clone(), secrets: Secrets::default(), last_id: Cell::new(0) })
    }

    pub fn unix_ms(&self) -> u64 {
        self.ports.clock.unix_ms()
    }

    pub fn now(&self) -> Instant {
        self.ports.clock.now()
    }

    pub fn since(&self, then: Instant) -> Duration {
        self.now().0.saturating_sub(then.0)
    }

    /// An error as this host's user may read it: with its advice worded, and without credentials.
    pub fn explain(&self, error: &Error) -> Error {
        let text = self.secrets.redact(&error.worded(self.ports.reporter.option_names()));
        error.code.error(text).with_status(error.status)
    }

    pub async fn sleep(&self, duration: Duration) {
        self.ports.clock.sleep(duration).await;
    }

    /// `None` if time ran out. No timer is set for work that is ready at once.
    pub async fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let expiry = async {
            self.sleep(limit).await;
            None
        };
        race(async { Some(work.await) }, expiry).await
    }

    /// Holds a request that the bridge makes for itself to its deadline.
    pub async fn own_request<T>(&self, what: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        self.within(limits::OWN_REQUEST, Box::pin(work)).await.unwrap_or_else(|| {
            Err(Code::Timeout.error(format!("No answer to {what} within {} s.", limits::OWN_REQUEST.as_secs())))
        })
    }

    /// The JSON text of an id for a request of our own.
    pub fn next_id(&self) -> String {
        self.last_id.set(self.last_id.get() + 1);
        format!("{OWN_ID_PREFIX}{}\"", self.last_id.get())
    }

    /// Makes the ids of a bridge that takes over from an earlier one differ from that one's.
    pub fn skip_used_ids(&self) {
        self.last_id.set(self.last_id.get().max(self.unix_ms() * 1000));
    }

    pub fn log(&self, level: Level, text: impl AsRef<str>) {
        let plain = self.secrets.redact(text.as_ref()).replace(char::is_control, " ");
        self.ports.reporter.log(level, &plain);
    }

    pub fn is_observed(&self) -> bool {
        self.ports.reporter.is_observed()
    }

    pub fn event(&self, describe: impl FnOnce() -> Activity) {
        if self.is_observed() {
            let mut activity = describe();
            activity.redact(&self.secrets);
            self.ports.reporter.event(&activity);
        }
    }
}

/// Delays that double up to a cap.
pub struct Backoff {
    first: Duration,
    next: Duration,
    cap: Duration,
}

impl Backoff {
    pub fn new(first: Duration, cap: Duration) -> Self {
        Self { first, next: first, cap }
    }

    /// For a stream that must be kept open.
    pub fn for_stream() -> Self {
        Self::new(Duration::from_millis(250), limits::LONGEST_BACKOFF)
    }

    pub fn delay(&mut self) -> Duration {
        let delay = self.next;
        self.next = self.cap.min(delay * 2);
        delay
    }

    /// The delay after a connection that lasted so long. One that lasted was healthy.
    pub fn delay_after(&mut self, lasted: Duration) -> Duration {
        if lasted > Duration::from_secs(5) {
            self.reset();
        }
        self.delay()
    }

    pub fn reset(&mut self) {
        self.next = self.first;
    }
}
