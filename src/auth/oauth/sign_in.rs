//! One sign-in at a time, shared by every waiting request and every copy of the bridge.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{OAuthClient, Prompt, failed, flow::Occasion, grant::Need, notes, token_cache::TokenCache};
use crate::{
    error::{Code, Error, Result},
    host::{Flight, Guard, Instant, Level, Notifier, SignInProgress, race},
    limits,
};

const STORE_POLL: Duration = Duration::from_secs(1);
/// Requests that were queued behind a refused sign-in should not each open a tab.
const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long a person is waited for once the client has left.
const PARTING_PATIENCE: Duration = Duration::from_secs(3);

#[derive(Serialize, Deserialize)]
struct FailedSignIn {
    unix_ms: u64,
    error: Error,
}

pub struct SignIn {
    client: Rc<OAuthClient>,
    cache: Rc<TokenCache>,
    flight: Flight<()>,
    started: Cell<Instant>,
    /// For comparing with what other copies have stored.
    started_unix_ms: Cell<u64>,
    /// Until when, and why, no person is asked again.
    hold: RefCell<Option<(Instant, Error)>>,
    client_left: Cell<Option<Instant>>,
    parting: Notifier,
    /// Set while this copy is the one that asks the person.
    turn: RefCell<Option<Guard>>,
}

impl SignIn {
    pub fn new(client: &Rc<OAuthClient>, cache: &Rc<TokenCache>) -> Rc<Self> {
        Rc::new(Self {
            client: client.clone(),
            cache: cache.clone(),
            flight: Flight::default(),
            started: Cell::default(),
            started_unix_ms: 0.into(),
            hold: None.into(),
            client_left: None.into(),
            parting: Notifier::default(),
            turn: None.into(),
        })
    }

    /// Stops waiting for a person soon, so that a bridge without a client frees the callback port.
    pub fn client_left(&self) {
        self.client_left.set(Some(self.client.host.now()));
        self.parting.notify();
    }

    pub fn is_under_way(&self) -> bool {
        self.flight.is_under_way()
    }

    pub async fn ended(&self) -> Result<()> {
        self.flight.landed().await.unwrap_or(Ok(()))
    }

    pub fn hold_off(&self, duration: Duration, reason: &Error) {
        self.hold.replace(Some((self.client.host.now() + duration, reason.clone())));
    }

    /// Waits until the person is asked to do something. `None` if the sign-in ends first, or there is none.
    pub async fn prompted(&self) -> Option<Prompt> {
        let ended = async {
            self.flight.landed().await;
            None
        };
        race(async { Some(self.client.prompt.other_than(None).await) }, ended).await
    }

    pub fn pending_error(&self) -> Error {
        let prompt = match self.client.prompt.get() {
            Some(prompt) => prompt.to_string(),
            None => "Another copy has opened it in the browser, or the authorization server is slow.".into(),
        };
        Code::SignInPending.error(format!("Sign-in to the server is pending. Try again afterwards. {prompt}"))
    }

    /// Joins or starts a sign-in. If a person is slow, fails with `SignInPending` while it goes on.
    pub async fn join(self: &Rc<Self>, need: Need) -> Result<()> {
        let host = &self.client.host;
        if let Some((until, reason)) = &*self.hold.borrow()
            && host.now() < *until
        {
            return Err(reason.clone());
        }
        let this = self.clone();
        let outcome = self.flight.join(&host.tasks, || {
            self.started.set(host.now());
            self.started_unix_ms.set(host.unix_ms());
            async move { this.conclude(this.share(&need).await) }
        });
        if !self.client.options.grant.needs_person() {
            return outcome.await;
        }
        let patience = if self.client.config.is_routed { limits::ROUTED_SIGN_IN } else { limits::SIGN_IN_PATIENCE };
        let patience = patience.saturating_sub(host.since(self.started.get()));
        let parted = async {
            let left = self.parting.until_some(|| self.client_left.get()).await;
            host.sleep(PARTING_PATIENCE.saturating_sub(host.since(left.max(self.started.get())))).await;
            failed("The client closed its side before the sign-in was finished.").advise("Run {command.login} first.")
        };
        race(outcome, async { Err(host.within(patience, parted).await.unwrap_or_else(|| self.pending_error())) }).await
    }

    /// Signs in whatever is stored, and without queueing behind a bridge that cannot reach a browser.
    pub async fn force(&self, need: &Need) -> Result<()> {
        let sign_in = self.client.sign_in(&self.cache, need, Occasion::Login);
        let outcome = self.in_time(sign_in).await;
        if let Err(error) = &outcome {
            self.client.note_setback(error).await;
        }
        outcome.map_err(|cause| cause.during("Sign-in failed"))
    }

    async fn in_time(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let limit = self.client.options.timeout();
        self.client.host.within(limit, Box::pin(work)).await.unwrap_or_else(|| {
            let error = failed(format!("It was not finished within {} s.", limit.as_secs()));
            Err(error.advise("Try again, or allow more time with {oauth.timeoutMs}."))
        })
    }

    fn conclude(&self, outcome: Result<()>) -> Result<()> {
        self.client.prompt.set(None);
        self.cache.sign_in_ended();
        self.client.report(if outcome.is_ok() { SignInProgress::SignedIn } else { SignInProgress::Failed });
        outcome.map_err(|cause| {
            let code = if cause.code.is_about_credentials() { cause.code } else { Code::SignInFailed };
            let error = cause.during("Sign-in failed").with_code(code);
            self.client.host.log(Level::Warn, self.client.host.explain(&error).to_string());
            if self.client.options.grant.needs_person() {
                self.hold_off(AFTER_FAILURE, &error);
            }
            error
        })
    }

    /// Signs in, or takes the outcome of the copy that does.
    async fn share(&self, need: &Need) -> Result<()> {
        if !self.client.options.grant.needs_person() {
            return self.in_time(self.client.sign_in(&self.cache, need, Occasion::Challenge)).await;
        }
        let outcome = self.in_time(race(self.in_turn(need), self.elsewhere(need))).await;
        if let Some(_turn) = self.turn.take() {
            self.client.forget(notes::PROMPT).await;
            if let Err(error) = &outcome {
                self.client.note_setback(error).await;
                let host = &self.client.host;
                let error = host.secrets.redact_error(error);
                self.client.remember_value(notes::LAST_FAILURE, &FailedSignIn { unix_ms: host.unix_ms(), error }).await;
            }
        }
        outcome
    }

    /// Has a lock of its own, so that other copies can refresh while a person takes their time.
    async fn in_turn(&self, need: &Need) -> Result<()> {
        let lock = self.client.host.ports.store.lock(&self.client.note_key("sign-in")).await;
        if self.is_done_elsewhere(need).await? {
            return Ok(());
        }
        if let Some(error) = self.failure_elsewhere().await {
            return Err(error);
        }
        // Where the store cannot be locked, each copy signs in for itself.
        self.turn.replace(Some(lock.unwrap_or_else(|_| Box::new(()))));
        // Another copy may have added scopes meanwhile.
        let earlier = self.cache.current().map(|record| record.grant.clone());
        let need = Need { challenge: need.challenge.clone(), earlier };
        // A copy that was killed leaves its prompt behind.
        self.client.prompt.set(None);
        self.client.forget(notes::PROMPT).await;
        race(self.client.sign_in(&self.cache, &need, Occasion::Challenge), self.publish_prompts()).await
    }

    /// Lets the copies that wait tell their own clients where to go. It never ends.
    async fn publish_prompts(&self) -> Result<()> {
        let mut published = None;
        loop {
            let prompt = self.client.prompt.other_than(published.as_ref()).await;
            self.client.remember_value(notes::PROMPT, &prompt).await;
            published = Some(prompt);
        }
    }

    async fn failure_elsewhere(&self) -> Option<Error> {
        let FailedSignIn { unix_ms, error } = self.client.recall_value(notes::LAST_FAILURE).await?;
        // One from the millisecond in which this sign-in began may have come before it.
        (self.started_unix_ms.get() + 1..=self.client.host.unix_ms()).contains(&unix_ms).then_some(error)
    }

    /// Resolves when another copy or `login` has stored what is needed, and follows that copy's prompt until then.
    async fn elsewhere(&self, need: &Need) -> Result<()> {
        loop {
            self.client.host.sleep(STORE_POLL).await;
            if self.is_done_elsewhere(need).await.unwrap_or(false) {
                // Our own sign-in may be the one that was stored, and must get to answer the browser.
                self.client.host.sleep(STORE_POLL).await;
                return Ok(());
            }
            let prompt = self.client.recall_value(notes::PROMPT).await;
            if self.turn.borrow().is_none() {
                self.client.prompt.set(prompt);
            }
        }
    }

    /// A refresh of the sign-in that was refused does not count.
    async fn is_done_elsewhere(&self, need: &Need) -> Result<bool> {
        let Some(latest) = self.cache.reload().await? else { return Ok(false) };
        Ok(need.earlier.as_ref().is_none_or(|it| it.id != latest.grant.id) && need.is_met_by(&latest.grant))
    }
}
