//! What a session's object keeps in storage, and the alarm that ends an idle session.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use super::{RequestContext, load::Lease, reply::Rejection};
use crate::{
    error::{Code, Result},
    host::{Finally, Level, Pending},
};

const KEY: &str = "session";
/// A stored value may have 2 MB, where a byte may take two.
const LARGEST_BYTES: usize = 768 << 10;
/// Subscriptions stop short of that, which leaves room for cookies.
const SETTINGS_BYTES: usize = 640 << 10;
/// A session is in memory as the relay's state, as the text that was stored, and as the next one.
const COPIES: usize = 3;
const OVERHEAD_BYTES: usize = 8 << 10;

pub struct SessionStore {
    context: RequestContext,
    lease: Lease,
    /// The text of the last write, unless that has failed.
    written: RefCell<Option<String>>,
    bytes: Cell<usize>,
    /// What requests in flight may add.
    promised: Cell<usize>,
    writes: Cell<usize>,
    alarm_ms: Cell<u64>,
}

impl SessionStore {
    pub async fn read(context: &RequestContext) -> Result<Option<String>> {
        context.host.ports.store.get(KEY).await
    }

    /// `stored` is what was read, if anything was.
    pub fn new(context: &RequestContext, stored: Option<String>) -> Result<Rc<Self>, Rejection> {
        let (promised, writes, alarm_ms) = Default::default();
        let (lease, bytes) = (Lease::new(context), Cell::new(stored.as_ref().map_or(0, String::len)));
        lease.hold_state(OVERHEAD_BYTES + COPIES * bytes.get())?;
        Ok(Rc::new(Self { context: context.clone(), lease, written: stored.into(), bytes, promised, writes, alarm_ms }))
    }

    /// Sets room aside, until the guard is dropped, for a request that the session will have to remember.
    pub fn promise(self: &Rc<Self>, bytes: usize) -> Result<impl Sized + use<>> {
        let needed = self.bytes.get() + self.promised.get() + bytes;
        if needed > SETTINGS_BYTES {
            let limit = SETTINGS_BYTES >> 10;
            return Err(
                Code::InvalidParams.error(format!("A session can remember {limit} KiB of subscriptions at most."))
            );
        }
        self.lease.hold_state(OVERHEAD_BYTES + COPIES * needed).map_err(|busy| busy.failure())?;
        self.promised.set(self.promised.get() + bytes);
        let this = self.clone();
        Ok(Finally::new(move || this.promised.set(this.promised.get() - bytes)))
    }

    pub fn is_writing(&self) -> bool {
        self.writes.get() > 0
    }

    /// `None` if this text is stored already.
    pub fn write(self: &Rc<Self>, text: String) -> Option<Pending<()>> {
        if !self.is_writing() && self.written.borrow().as_ref() == Some(&text) {
            return None;
        }
        let writing: Pending<()> = match text.len() {
            ..=LARGEST_BYTES => self.context.host.ports.store.set(KEY, &text),
            _ => Box::pin(async { Err(Code::StoreFailed.error("It is too large.")) }),
        };
        // A session without an alarm would be stored for ever.
        let (this, alarm) = (self.clone(), self.move_alarm());
        self.bytes.set(text.len());
        self.lease.count_state(OVERHEAD_BYTES + COPIES * (text.len() + self.promised.get()));
        self.written.replace(Some(text));
        self.writes.set(self.writes.get() + 1);
        Some(Box::pin(async move {
            let mut outcome = writing.await;
            if let Some(alarm) = alarm {
                outcome = alarm.await.and(outcome);
            }
            this.writes.set(this.writes.get() - 1);
            outcome.map_err(|error| {
                this.written.take();
                this.context.host.log(Level::Warn, format!("A session could not be stored. {error}"));
                Code::StoreFailed.error(&error.message)
            })
        }))
    }

    /// The alarm is set a tenth late, so that most requests need not move it.
    fn move_alarm(self: &Rc<Self>) -> Option<Pending<()>> {
        let timeout = u64::from(self.context.gateway.options.idle_timeout_ms);
        let earliest = self.context.host.unix_ms() + timeout;
        if self.alarm_ms.get() >= earliest {
            return None;
        }
        self.alarm_ms.set(earliest + timeout / 10);
        let (this, setting) = (self.clone(), self.context.objects.schedule(Some(self.alarm_ms.get())));
        Some(Box::pin(async move { setting.await.inspect_err(|_| this.alarm_ms.set(0)) }))
    }

    pub fn postpone_expiry(self: &Rc<Self>) {
        let (host, Some(moving)) = (self.context.host.clone(), self.move_alarm()) else { return };
        self.context.host.tasks.detach(async move {
            if let Err(error) = moving.await {
                host.log(Level::Warn, format!("A session's expiry could not be put off. {error}"));
            }
        });
    }

    /// For when the alarm has rung.
    pub async fn set_alarm_again(self: &Rc<Self>) -> Result<()> {
        self.alarm_ms.set(0);
        match self.move_alarm() {
            Some(moving) => moving.await,
            None => Ok(()),
        }
    }
}
