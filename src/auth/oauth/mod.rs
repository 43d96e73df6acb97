//! An OAuth 2.1 client. This file decides what a request carries.

mod account;
mod authority;
mod browser;
mod client_auth;
mod device;
mod discovery;
mod dpop;
mod identity;
mod keeper;
mod machine;
mod record;
mod refusal;
mod registration;
mod setup;
mod sign_in;
mod terms;
mod token;

use std::{cell::Cell, rc::Rc, time::Duration};

use dpop::Audience;
use keeper::{Keeper, Renewal};
pub use record::Record;
pub use refusal::Progress;
use setup::Setup;
use sign_in::SignIn;
use url::Url;

use crate::{
    config::{Config, OAuthOptions},
    error::{Code, Error, Result},
    host::{Flight, Host, Level, Verb},
    limits,
    net::Headers,
};

/// How long a request whose token still works waits for the next one.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(2);
/// How long a token that still works is used after its early renewal has failed.
const RENEWAL_PAUSE_MS: u64 = 10_000;

fn failed(message: impl Into<String>) -> Error {
    Code::SignInFailed.error(message)
}

pub struct OAuth {
    setup: Rc<Setup>,
    keeper: Rc<Keeper>,
    sign_in: Rc<SignIn>,
    is_loaded: Cell<bool>,
    loading: Flight<()>,
    refreshing: Flight<Renewal>,
    next_renewal_ms: Cell<u64>,
    /// When the token was obtained that is no longer sent.
    withheld_ms: Cell<Option<u64>>,
}

impl OAuth {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>, options: &OAuthOptions) -> Result<Rc<Self>> {
        let setup = Rc::new(Setup::new(host, config, options)?);
        let keeper = Rc::new(Keeper::new(&setup));
        Ok(Rc::new(Self {
            sign_in: SignIn::new(&setup, &keeper),
            setup,
            keeper,
            is_loaded: Cell::new(false),
            loading: Flight::default(),
            refreshing: Flight::default(),
            next_renewal_ms: Cell::new(0),
            withheld_ms: Cell::new(None),
        }))
    }

    pub fn is_signing_in(&self) -> bool {
        self.sign_in.is_under_way()
    }

    /// The outcome of the sign-in that is under way, if there is one.
    pub async fn sign_in_ended(&self) -> Result<()> {
        self.sign_in.ended().await
    }

    /// What a request is told while a person signs in.
    pub fn pending_error(&self) -> Error {
        self.sign_in.pending_error()
    }

    pub fn client_left(&self) {
        self.sign_in.client_left();
    }

    pub(super) fn has_token(&self) -> bool {
        self.keeper.current().is_some()
    }

    /// Adds the token, if there is one, and returns the record that it came from.
    pub(super) async fn apply(
        self: &Rc<Self>,
        verb: Verb,
        url: &Url,
        headers: &mut Headers,
        progress: &mut Progress,
    ) -> Result<Option<Rc<Record>>> {
        let host = &self.setup.host;
        if !self.is_loaded.get() {
            self.loading.join(&host.tasks, || self.clone().load()).await?;
        }
        if let Some(due) = self.keeper.current().filter(|record| self.is_due(record)) {
            progress.renewal_failure = Box::pin(self.renew_early(due)).await.err();
        }
        let Some(record) = self.keeper.current() else { return Ok(None) };
        let token = &record.tokens.bearer;
        progress.is_withheld = self.withheld_ms.get() == Some(record.tokens.lifetime.obtained_ms);
        match record.terms.dpop_key.as_ref().filter(|_| record.tokens.is_dpop) {
            _ if progress.is_withheld => {}
            Some(key) => {
                headers.push("authorization", &format!("DPoP {token}"));
                headers.push("dpop", &self.setup.prover.proof(key, verb, url, Some(token), host.unix_ms())?);
            }
            None => headers.push("authorization", &format!("Bearer {token}")),
        }
        Ok(Some(record))
    }

    /// An unreadable record is reported by the first refusal; a server that wants none is not held up.
    async fn load(self: Rc<Self>) -> Result<()> {
        self.keeper.reload().await.ok();
        let resumed = self.setup.resume_browser_grant().await;
        if let Ok(Some(record)) = &resumed {
            self.keeper.keep(record.clone()).await;
            self.setup.report("signedIn");
        }
        self.is_loaded.set(true);
        resumed.map(drop).inspect_err(|error| self.sign_in.hold_off(limits::SIGN_IN_COOL_DOWN, error))
    }

    /// After a failed request, stops sending its token if that has ended for good, and returns whether it has.
    ///
    /// A verifier that throws answers such a token with 500, and a gateway with 403. Without it they ask for a sign-in.
    pub(super) fn withhold_if_spent(&self, record: &Record, progress: &Progress) -> bool {
        let lifetime = record.tokens.lifetime;
        let is_spent =
            !progress.is_withheld && !self.is_renewable(record) && lifetime.is_over(self.setup.host.unix_ms());
        if is_spent {
            self.withheld_ms.set(Some(lifetime.obtained_ms));
        }
        is_spent
    }

    fn is_renewable(&self, record: &Record) -> bool {
        record.tokens.refresh.is_some() || !self.setup.options.grant.needs_person()
    }

    fn is_due(&self, record: &Record) -> bool {
        let (now, lifetime) = (self.setup.host.unix_ms(), record.tokens.lifetime);
        self.is_renewable(record)
            && (lifetime.is_over(now) || lifetime.is_due(now) && now >= self.next_renewal_ms.get())
    }

    /// After a failure the old token is sent all the same: only the server knows whether it has ended.
    async fn renew_early(&self, record: Rc<Record>) -> Result<()> {
        let host = &self.setup.host;
        let patience = if record.tokens.lifetime.is_over(host.unix_ms()) { limits::SIGN_IN } else { RENEWAL_PATIENCE };
        let outcome = host.within(patience, self.refresh(Some(record))).await;
        if !matches!(outcome, Some(Ok(_))) {
            self.next_renewal_ms.set(host.unix_ms() + RENEWAL_PAUSE_MS);
        }
        outcome.transpose().map(drop).inspect_err(|error| host.log(Level::Info, &error.message))
    }

    async fn refresh(&self, used: Option<Rc<Record>>) -> Result<Renewal> {
        let keeper = self.keeper.clone();
        self.refreshing.join(&self.setup.host.tasks, || async move { keeper.refresh(used).await }).await
    }

    /// Waits for a refresh under way, whose rotated token would otherwise be lost.
    pub async fn settle(&self) {
        self.refreshing.landed().await;
    }

    pub(super) fn note_nonce(&self, headers: &Headers) {
        self.setup.prover.note_nonce(Audience::Server, headers);
    }
}
