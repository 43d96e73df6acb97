//! An OAuth 2.1 client. This file decides what a request carries.

mod account;
mod authorization_code;
mod client;
mod client_auth;
mod device;
mod discovery;
mod dpop;
mod error_response;
mod extras;
mod flow;
mod grant;
pub mod identity;
mod machine;
mod notes;
mod prompt;
mod record;
mod refresh;
mod registration;
mod remedies;
mod server_metadata;
mod sign_in;
mod summary;
mod token;
mod token_cache;

use std::{cell::Cell, rc::Rc, time::Duration};

use client::OAuthClient;
use dpop::Audience;
pub use prompt::Prompt;
pub use record::Record;
pub use remedies::Remedies;
use sign_in::SignIn;
pub use summary::summarize;
use token_cache::{Renewal, Replaces, TokenCache};
use url::Url;

use crate::{
    config::{Config, OAuthOptions},
    error::{Code, Error, Result},
    host::{Flight, Host, Instant, Level, SignInProgress, Verb},
    limits,
    net::Headers,
};
pub use account::{SignInReport, SignOutReport};

/// How long a request waits for the next token when its own is about to end.
const RENEWAL_PATIENCE: Duration = Duration::from_secs(2);
/// A token with this much time left outlasts the request that it goes with.
const TIME_TO_SPARE_MS: u64 = 5000;
/// How long a token that still works is used before its early renewal is tried again.
const RENEWAL_PAUSE: Duration = Duration::from_secs(10);

fn failed(message: impl Into<String>) -> Error {
    Code::SignInFailed.error(message)
}

pub struct OAuth {
    client: Rc<OAuthClient>,
    cache: Rc<TokenCache>,
    sign_in: Rc<SignIn>,
    is_loaded: Cell<bool>,
    loading: Flight<()>,
    refreshing: Flight<Renewal>,
    next_renewal: Cell<Instant>,
    /// When the token was obtained that is no longer sent.
    withheld_ms: Cell<Option<u64>>,
}

impl OAuth {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>, options: &OAuthOptions) -> Result<Rc<Self>> {
        let client = Rc::new(OAuthClient::new(host, config, options)?);
        let cache = TokenCache::new(&client);
        Ok(Rc::new(Self {
            sign_in: SignIn::new(&client, &cache),
            client,
            cache,
            is_loaded: Cell::new(false),
            loading: Flight::default(),
            refreshing: Flight::default(),
            next_renewal: Cell::default(),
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

    /// What the sign-in under way asks of the person, whether this copy of the bridge runs it or another.
    pub fn prompt(&self) -> Option<Prompt> {
        self.client.prompt.get()
    }

    /// Waits for a [`Self::prompt`]. `None` if the sign-in ends without one, or none is under way.
    pub async fn prompted(&self) -> Option<Prompt> {
        self.sign_in.prompted().await
    }

    /// What a request is told while a person signs in.
    pub fn pending_error(&self) -> Error {
        self.sign_in.pending_error()
    }

    pub fn client_left(&self) {
        self.sign_in.client_left();
    }

    /// From now on, a sign-in that would need a person fails at once.
    pub fn never_ask_person(&self) {
        if self.client.options.grant.needs_person() {
            let error = Code::Unauthorized.error("The server wants a sign-in, and nobody is here to give it.");
            self.sign_in.hold_off(Duration::MAX, &error.advise("Run {command.login} first."));
        }
    }

    pub fn has_token(&self) -> bool {
        self.cache.current().is_some()
    }

    /// Adds the token, if there is one, and returns the record that it came from.
    pub(super) async fn apply(
        self: &Rc<Self>,
        verb: Verb,
        url: &Url,
        headers: &mut Headers,
        remedies: &mut Remedies,
    ) -> Result<Option<Rc<Record>>> {
        let host = &self.client.host;
        if !self.is_loaded.get() {
            self.loading.join(&host.tasks, || self.clone().load()).await?;
        }
        if let Some(due) = self.cache.current().filter(|record| self.is_due(record)) {
            remedies.renewal_failure = Box::pin(self.renew_early(due)).await.err();
        }
        let Some(record) = self.cache.current() else { return Ok(None) };
        let token = &record.tokens.bearer;
        remedies.is_withheld = self.withheld_ms.get() == Some(record.tokens.lifetime.obtained_ms);
        match record.grant.dpop_key.as_ref().filter(|_| record.tokens.is_dpop) {
            _ if remedies.is_withheld => {}
            Some(key) => {
                headers.push("authorization", &format!("DPoP {token}"));
                headers.push("dpop", &Box::pin(self.client.prover.proof(host, key, verb, url, Some(token))).await?);
            }
            None => headers.push("authorization", &format!("Bearer {token}")),
        }
        Ok(Some(record))
    }

    /// An unreadable record is reported by the first refusal; a server that wants none is not held up.
    async fn load(self: Rc<Self>) -> Result<()> {
        self.cache.reload().await.ok();
        let resumed = self.client.resume_authorization().await;
        if let Ok(Some(record)) = &resumed {
            self.cache.keep(record.clone(), Replaces::AnyReadable).await;
            self.client.report(SignInProgress::SignedIn);
        }
        self.is_loaded.set(true);
        resumed.map(drop).inspect_err(|error| self.sign_in.hold_off(limits::SIGN_IN_COOL_DOWN, error))
    }

    /// After a failed request, stops sending its token if that has ended for good, and returns whether it has.
    ///
    /// A verifier that throws answers such a token with 500, and a gateway with 403. Without it they ask for a sign-in.
    pub(super) fn withhold_if_spent(&self, record: &Record, remedies: &Remedies) -> bool {
        let lifetime = record.tokens.lifetime;
        let is_spent =
            !remedies.is_withheld && !self.cache.is_renewable(record) && lifetime.is_over(self.client.host.unix_ms());
        if is_spent {
            self.withheld_ms.set(Some(lifetime.obtained_ms));
        }
        is_spent
    }

    fn is_due(&self, record: &Record) -> bool {
        let (host, lifetime) = (&self.client.host, record.tokens.lifetime);
        let now = host.unix_ms();
        let is_time = lifetime.is_over(now) || lifetime.is_due(now) && host.now() >= self.next_renewal.get();
        is_time && self.cache.is_renewable(record)
    }

    /// After a failure the old token is sent all the same: only the server knows whether it has ended.
    async fn renew_early(&self, record: Rc<Record>) -> Result<()> {
        let (host, lifetime) = (&self.client.host, record.tokens.lifetime);
        let renewal = self.refresh(Some(record));
        // A Worker, where only machines sign in, may end work that no request waits for.
        if self.client.options.grant.needs_person() && !lifetime.is_over(host.unix_ms() + TIME_TO_SPARE_MS) {
            self.next_renewal.set(host.now() + RENEWAL_PAUSE);
            return Ok(());
        }
        let patience = if lifetime.is_over(host.unix_ms()) { limits::SIGN_IN } else { RENEWAL_PATIENCE };
        let outcome = host.within(patience, renewal).await;
        if !matches!(outcome, Some(Ok(_))) {
            self.next_renewal.set(host.now() + RENEWAL_PAUSE);
        }
        outcome.transpose().map(drop)
    }

    /// Starts a refresh or joins the one under way. It goes on whether or not its outcome is awaited.
    fn refresh(&self, used: Option<Rc<Record>>) -> impl Future<Output = Result<Renewal>> {
        let (cache, host) = (self.cache.clone(), self.client.host.clone());
        let work = async move { cache.refresh(used).await.inspect_err(|error| host.log(Level::Info, &error.message)) };
        self.refreshing.join(&self.client.host.tasks, || work)
    }

    /// Waits for a refresh under way and saves what is unsaved, either of which would otherwise lose a token.
    pub async fn settle(&self) {
        self.refreshing.landed().await;
        self.cache.flush().await.ok();
    }

    pub(super) fn note_nonce(&self, headers: &Headers) {
        self.client.prover.note_nonce(Audience::Server, headers);
    }
}
