//! One sign-in at a time, shared by every waiting request and every copy of the bridge.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use super::{Setup, failed, keeper::Keeper, terms::Need};
use crate::{
    config::Grant,
    error::{Code, Error, Result},
    host::{Flight, Guard, Instant, Level, Notifier, race},
    limits,
};

/// The note that names the issuer of a machine's client, whose tokens are not stored.
pub const BOUND_ISSUER: &str = "issuer";
/// The note that tells the copies that waited for a sign-in when and why it failed.
pub const LAST_FAILURE: &str = "failure";

const STORE_POLL: Duration = Duration::from_secs(1);
/// Requests that were queued behind a refused sign-in should not each open a tab.
const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long a person is waited for once the client has left.
const PARTING_PATIENCE: Duration = Duration::from_secs(3);

pub struct SignIn {
    setup: Rc<Setup>,
    keeper: Rc<Keeper>,
    flight: Flight<()>,
    started: Cell<Instant>,
    /// For comparing with what other copies have stored.
    started_unix_ms: Cell<u64>,
    /// Until when, and why, no person is asked again.
    hold: RefCell<Option<(Instant, Error)>>,
    client_left: Cell<Option<Instant>>,
    parting: Notifier,
}

impl SignIn {
    pub fn new(setup: &Rc<Setup>, keeper: &Rc<Keeper>) -> Rc<Self> {
        Rc::new(Self {
            setup: setup.clone(),
            keeper: keeper.clone(),
            flight: Flight::default(),
            started: Cell::default(),
            started_unix_ms: 0.into(),
            hold: None.into(),
            client_left: None.into(),
            parting: Notifier::default(),
        })
    }

    /// Stops waiting for a person soon, so that a bridge without a client frees the callback port.
    pub fn client_left(&self) {
        self.client_left.set(Some(self.setup.host.now()));
        self.parting.notify();
    }

    pub fn is_under_way(&self) -> bool {
        self.flight.is_under_way()
    }

    pub async fn ended(&self) -> Result<()> {
        self.flight.landed().await.unwrap_or(Ok(()))
    }

    pub fn hold_off(&self, duration: Duration, reason: &Error) {
        self.hold.replace(Some((self.setup.host.now() + duration, reason.clone())));
    }

    pub fn pending_error(&self) -> Error {
        let prompt = self.setup.prompt.borrow().clone().unwrap_or_else(|| {
            "Another copy has opened it in the browser, or the authorization server is slow.".into()
        });
        Code::SignInPending.error(format!("Sign-in to the server is pending. Try again afterwards. {prompt}"))
    }

    /// Joins or starts a sign-in. If a person is slow, fails with `SignInPending` while it goes on.
    pub async fn join(self: &Rc<Self>, need: Need) -> Result<()> {
        let host = &self.setup.host;
        if let Some((_, reason)) = self.hold.borrow().as_ref().filter(|(until, _)| host.now() < *until) {
            return Err(reason.clone());
        }
        let this = self.clone();
        let outcome = self.flight.join(&host.tasks, || {
            self.started.set(host.now());
            self.started_unix_ms.set(host.unix_ms());
            async move { this.conclude(this.share(&need).await) }
        });
        if !self.setup.options.grant.needs_person() {
            return outcome.await;
        }
        let patience = limits::SIGN_IN_PATIENCE.saturating_sub(host.since(self.started.get()));
        let parted = async {
            let left = self.parting.until_some(|| self.client_left.get()).await;
            host.sleep(PARTING_PATIENCE.saturating_sub(host.since(left.max(self.started.get())))).await;
            let advice = "Run \"mcp-gangway login\" with the same arguments first";
            failed(format!("The client closed its side before the sign-in was finished. {advice}."))
        };
        race(outcome, async { Err(host.within(patience, parted).await.unwrap_or_else(|| self.pending_error())) }).await
    }

    /// Signs in whatever is stored, and without queueing behind a bridge that cannot reach a browser.
    pub async fn force(&self, need: &Need) -> Result<()> {
        self.in_time(self.obtain(need, None)).await.map_err(|cause| cause.during("Sign-in failed"))
    }

    async fn in_time(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let limit = self.setup.options.timeout();
        self.setup.host.within(limit, Box::pin(work)).await.unwrap_or_else(|| {
            Err(failed(format!("It was not finished within {} s (--auth-timeout). Try again.", limit.as_secs())))
        })
    }

    fn conclude(&self, outcome: Result<()>) -> Result<()> {
        self.setup.prompt.take();
        self.setup.report(if outcome.is_ok() { "signedIn" } else { "failed" });
        outcome.map_err(|cause| {
            let code = if cause.code.is_about_credentials() { cause.code } else { Code::SignInFailed };
            let error = Error { code, ..cause.during("Sign-in failed") };
            self.setup.host.log(Level::Warn, self.setup.host.explain(&error).message);
            if self.setup.options.grant.needs_person() {
                self.hold_off(AFTER_FAILURE, &error);
            }
            error
        })
    }

    /// Signs in, or takes the outcome of the copy that does.
    async fn share(&self, need: &Need) -> Result<()> {
        if !self.setup.options.grant.needs_person() {
            let bound = if self.setup.binds_client() { self.setup.recall(BOUND_ISSUER).await? } else { None };
            return self.in_time(self.obtain(need, bound)).await;
        }
        let mut turn = None;
        let outcome = self.in_time(race(self.in_turn(need, &mut turn), self.elsewhere(need))).await;
        if let (Err(error), Some(_turn)) = (&outcome, turn) {
            self.setup.remember(LAST_FAILURE, format!("{} {error}", self.setup.host.unix_ms())).await;
        }
        outcome
    }

    /// Has a lock of its own, so that other copies can refresh while a person takes their time.
    async fn in_turn(&self, need: &Need, turn: &mut Option<Guard>) -> Result<()> {
        // Where the store cannot be written, there is nothing to share.
        let lock = self.setup.host.ports.store.lock(&self.setup.note_key("sign-in")).await.ok();
        if self.is_done_elsewhere(need).await? {
            return Ok(());
        }
        self.failure_elsewhere().await.map_or(Ok(()), Err)?;
        *turn = lock;
        // Another copy may have added scopes meanwhile.
        let earlier = self.keeper.current().map(|record| record.terms.clone());
        self.obtain(&Need { challenge: need.challenge.clone(), earlier }, None).await
    }

    async fn failure_elsewhere(&self) -> Option<Error> {
        let note = self.setup.recall(LAST_FAILURE).await.ok()??;
        let (when, reason) = note.split_once(' ')?;
        (self.started_unix_ms.get()..=self.setup.host.unix_ms()).contains(&when.parse().ok()?).then(|| failed(reason))
    }

    /// Resolves when another copy or `login` has stored what is needed.
    async fn elsewhere(&self, need: &Need) -> Result<()> {
        loop {
            self.setup.host.sleep(STORE_POLL).await;
            if self.is_done_elsewhere(need).await.unwrap_or(false) {
                // Our own sign-in may be the one that was stored, and must get to answer the browser.
                self.setup.host.sleep(STORE_POLL).await;
                return Ok(());
            }
        }
    }

    /// A refresh of the sign-in that was refused does not count.
    async fn is_done_elsewhere(&self, need: &Need) -> Result<bool> {
        let Some(latest) = self.keeper.reload().await? else { return Ok(false) };
        Ok(need.earlier.as_ref().is_none_or(|it| it.id != latest.terms.id) && need.is_met_by(&latest.terms))
    }

    /// `bound` is the issuer that an earlier run used the configured client with.
    async fn obtain(&self, need: &Need, bound: Option<String>) -> Result<()> {
        let terms = self.setup.propose(need, bound.as_ref()).await?;
        let keep = async |record| self.keeper.keep(record).await;
        match self.setup.options.grant {
            Grant::Browser => return self.setup.browser_grant(terms, keep).await,
            Grant::DeviceCode => keep(self.setup.device_grant(terms).await?).await,
            _ => {
                keep(self.setup.machine_grant(&terms).await?).await;
                if self.setup.binds_client() && bound.is_none() {
                    self.setup.remember(BOUND_ISSUER, terms.authority.issuer).await;
                }
            }
        }
        Ok(())
    }
}
