//! One sign-in at a time, shared by every waiting request and every copy of the bridge.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use super::{Setup, failed, keeper::Keeper, record::Record, terms::Need};
use crate::{
    config::Grant,
    error::{Code, Error, Result},
    host::{Flight, Level, race},
    limits,
};

const STORE_POLL: Duration = Duration::from_secs(1);
/// Requests that were queued behind a refused sign-in should not each open a tab.
const AFTER_FAILURE: Duration = Duration::from_secs(5);

pub struct SignIn {
    setup: Rc<Setup>,
    keeper: Rc<Keeper>,
    flight: Flight<()>,
    started_ms: Cell<u64>,
    /// Until when, and why, no person is asked again.
    hold: RefCell<Option<(u64, Error)>>,
}

impl SignIn {
    pub fn new(setup: &Rc<Setup>, keeper: &Rc<Keeper>) -> Rc<Self> {
        let (setup, keeper) = (setup.clone(), keeper.clone());
        Rc::new(Self { setup, keeper, flight: Flight::default(), started_ms: 0.into(), hold: None.into() })
    }

    pub fn is_under_way(&self) -> bool {
        self.flight.is_under_way()
    }

    pub async fn ended(&self) -> Result<()> {
        self.flight.landed().await.unwrap_or(Ok(()))
    }

    pub fn hold_off(&self, duration: Duration, reason: &Error) {
        self.hold.replace(Some((self.setup.host.now() + duration.as_millis() as u64, reason.clone())));
    }

    pub fn pending_error(&self) -> Error {
        let prompt = self.setup.prompt.borrow().clone().unwrap_or("Finish it in the browser.".into());
        Code::SignInPending.error(format!("Sign-in to the server is pending. Try again afterwards. {prompt}"))
    }

    /// Joins or starts a sign-in. If a person is slow, fails with `SignInPending` while it goes on.
    pub async fn join(self: &Rc<Self>, need: Need, used: Option<Rc<Record>>) -> Result<()> {
        let host = &self.setup.host;
        if let Some((_, reason)) = self.hold.borrow().as_ref().filter(|(until, _)| host.now() < *until) {
            return Err(reason.clone());
        }
        let this = self.clone();
        let outcome =
            self.flight.join(&host.tasks, || {
                self.started_ms.set(host.now());
                async move {
                    this.run(race(this.alone(&need, used.as_deref()), this.elsewhere(&need, used.as_deref()))).await
                }
            });
        if !self.setup.options.grant.needs_person() {
            return outcome.await;
        }
        let patience = limits::SIGN_IN_PATIENCE.saturating_sub(host.since(self.started_ms.get()));
        host.within(patience, outcome).await.unwrap_or_else(|| Err(self.pending_error()))
    }

    /// Signs in whatever is stored, and without queueing behind a bridge that cannot reach a browser.
    pub async fn force(&self, need: &Need) -> Result<()> {
        self.run(self.obtain(need)).await
    }

    async fn run(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let (host, limit) = (&self.setup.host, self.setup.options.timeout());
        let outcome = host.within(limit, Box::pin(work)).await.unwrap_or_else(|| {
            Err(failed(format!(
                "Nobody finished the sign-in within {} s (--auth-timeout). Try again.",
                limit.as_secs()
            )))
        });
        self.setup.prompt.take();
        self.setup.report(if outcome.is_ok() { "signedIn" } else { "failed" });
        outcome.map_err(|cause| {
            let code = if cause.code.is_about_credentials() { cause.code } else { Code::SignInFailed };
            let error = Error { code, ..cause.during("Sign-in failed") };
            host.log(Level::Warn, &error.message);
            if self.setup.options.grant.needs_person() {
                self.hold_off(AFTER_FAILURE, &error);
            }
            error
        })
    }

    /// Has a lock of its own, so that other copies can refresh while a person takes their time.
    async fn alone(&self, need: &Need, used: Option<&Record>) -> Result<()> {
        if !self.setup.options.grant.needs_person() {
            return self.obtain(need).await;
        }
        let _turn = self.setup.host.ports.store.lock(&format!("{}.sign-in", self.setup.key)).await?;
        if self.is_done_elsewhere(need, used).await? { Ok(()) } else { self.obtain(need).await }
    }

    /// Resolves when another copy or `login` has stored what is needed.
    async fn elsewhere(&self, need: &Need, used: Option<&Record>) -> Result<()> {
        loop {
            self.setup.host.sleep(STORE_POLL).await;
            if self.is_done_elsewhere(need, used).await.unwrap_or(false) {
                // Our own sign-in may be the one that was stored, and must get to answer the browser.
                self.setup.host.sleep(STORE_POLL).await;
                return Ok(());
            }
        }
    }

    async fn is_done_elsewhere(&self, need: &Need, used: Option<&Record>) -> Result<bool> {
        let latest = self.keeper.reload().await?;
        Ok(latest.is_some_and(|record| record.supersedes(used) && need.is_met_by(&record.terms)))
    }

    async fn obtain(&self, need: &Need) -> Result<()> {
        let terms = self.setup.propose(need).await?;
        let keep = async |record| self.keeper.keep(record).await;
        match self.setup.options.grant {
            Grant::Browser => return self.setup.browser_grant(terms, keep).await,
            Grant::DeviceCode => keep(self.setup.device_grant(terms).await?).await,
            _ => keep(self.setup.machine_grant(&terms).await?).await,
        }
        Ok(())
    }
}
