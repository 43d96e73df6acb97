//! An OAuth 2.1 client. This file decides what a request carries and what a refusal leads to.

mod account;
mod browser;
mod client_auth;
mod device;
mod discovery;
mod dpop;
mod identity;
mod keeper;
mod machine;
mod record;
mod setup;
mod sign_in;
mod terms;
mod token;

use std::{cell::Cell, rc::Rc};

use dpop::Audience;
use keeper::Keeper;
pub use record::Record;
use setup::Setup;
use sign_in::SignIn;
use terms::Need;
use url::Url;

use super::{describe_challenge, lifetime::claims_of};
use crate::{
    config::{Config, OAuthOptions},
    error::{Code, Error, Result},
    host::{Flight, Host, Level, Verb},
    limits,
    net::{Headers, challenge::Challenge},
};

const REFUSALS_PER_REQUEST: u8 = 6;
const STEP_UPS_PER_REQUEST: u8 = 2;
/// How long a token that still works is used after its early renewal has failed.
const RENEWAL_PAUSE_MS: u64 = 10_000;

fn failed(message: impl Into<String>) -> Error {
    Code::SignInFailed.error(message)
}

/// What one request's refusals have led to so far.
#[derive(Default)]
pub struct Progress {
    refusals: u8,
    step_ups: u8,
    has_refreshed: bool,
    has_signed_in: bool,
}

pub struct OAuth {
    setup: Rc<Setup>,
    keeper: Rc<Keeper>,
    pub sign_in: Rc<SignIn>,
    is_loaded: Cell<bool>,
    loading: Flight<()>,
    refreshing: Flight<bool>,
    next_renewal_ms: Cell<u64>,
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
        }))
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
    ) -> Result<Option<Rc<Record>>> {
        let host = &self.setup.host;
        if !self.is_loaded.get() {
            self.loading.join(&host.tasks, || self.clone().load()).await?;
        }
        if let Some(due) = self.keeper.current().filter(|record| self.is_due(record)) {
            Box::pin(self.renew_early(due)).await?;
        }
        let Some(record) = self.keeper.current() else { return Ok(None) };
        let token = &record.tokens.bearer;
        match record.terms.dpop_key.as_ref().filter(|_| record.tokens.is_dpop) {
            Some(key) => {
                headers.push("authorization", &format!("DPoP {token}"));
                headers.push("dpop", &self.setup.prover.proof(key, verb, url, Some(token), host.now())?);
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

    fn is_due(&self, record: &Record) -> bool {
        let (now, lifetime) = (self.setup.host.now(), record.tokens.lifetime);
        let is_renewable = record.tokens.refresh.is_some() || !self.setup.options.grant.needs_person();
        is_renewable && (lifetime.is_over(now) || lifetime.is_due(now) && now >= self.next_renewal_ms.get())
    }

    async fn renew_early(&self, record: Rc<Record>) -> Result<()> {
        let host = &self.setup.host;
        match self.refresh(Some(record.clone())).await {
            Err(error) if record.tokens.lifetime.is_over(host.now()) => return Err(error),
            Err(error) => {
                self.next_renewal_ms.set(host.now() + RENEWAL_PAUSE_MS);
                host.log(Level::Info, error.message);
            }
            Ok(_) => {}
        }
        Ok(())
    }

    async fn refresh(&self, used: Option<Rc<Record>>) -> Result<bool> {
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

    /// Makes it worth sending a refused request again, or says why that is pointless.
    pub(super) async fn recover(
        &self,
        used: &Option<Rc<Record>>,
        challenge: Challenge,
        progress: &mut Progress,
        may_ask: bool,
    ) -> Result<()> {
        progress.refusals += 1;
        if progress.refusals > REFUSALS_PER_REQUEST {
            return Err(self.refused_error(used.as_deref(), &challenge));
        }
        let current = self.keeper.current();
        if challenge.is("use_dpop_nonce") || current.as_ref().is_some_and(|it| it.supersedes(used.as_deref())) {
            return Ok(());
        }
        let need = Need { challenge, earlier: current.map(|record| record.terms.clone()) };
        let needs_person = self.setup.options.grant.needs_person();
        if need.is_step_up() {
            progress.step_ups += 1;
            if progress.step_ups > STEP_UPS_PER_REQUEST || need.earlier.as_ref().is_some_and(|it| need.is_met_by(it)) {
                let scope = self.setup.host.secrets.excerpt(need.challenge.scope.as_deref().unwrap_or_default());
                return Err(Code::Unauthorized.error(format!(
                    "The server wants more permission (scope \"{scope}\") than signing in has granted. Check what the \
                     account may do, then run \"mcp-gangway login\" with the same arguments."
                )));
            }
        } else if progress.has_signed_in {
            let error = self.refused_error(used.as_deref(), &need.challenge).with_status(401);
            if needs_person {
                self.sign_in.hold_off(limits::SIGN_IN_COOL_DOWN, &error);
            }
            return Err(error);
        } else if needs_person
            && !std::mem::replace(&mut progress.has_refreshed, true)
            && self.refresh(used.clone()).await?
        {
            return Ok(());
        }
        if needs_person && !may_ask {
            return Err(Code::Unauthorized.error("The server wants a new sign-in, which the next request will start."));
        }
        progress.has_signed_in = true;
        self.sign_in.join(need, used.clone()).await
    }

    fn refused_error(&self, used: Option<&Record>, challenge: &Challenge) -> Error {
        let host = &self.setup.host;
        let claims = used.and_then(|record| claims_of(&record.tokens.bearer));
        let facts = match (claims, used) {
            (Some(claims), _) => {
                let claim = |name| claims.get(name).map_or("missing".into(), ToString::to_string);
                format!("Its aud is {} and its iss is {}", claim("aud"), claim("iss"))
            }
            (None, Some(Record { terms, .. })) => {
                let resource = terms.resource.as_deref().unwrap_or("no resource");
                format!("It is opaque, and was asked of iss {} for aud {resource}", terms.authority.issuer)
            }
            (None, None) => "It was removed meanwhile".into(),
        };
        Code::Unauthorized.error(format!(
            "The server refused a token that was just issued (HTTP 401{}). {}. Compare these with what the server \
             expects; --resource, --scope or --use-id-token may help.",
            describe_challenge(host, challenge),
            host.secrets.excerpt(&facts),
        ))
    }
}
