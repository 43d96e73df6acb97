//! What every step of every flow needs. The steps themselves are in the modules beside this one.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use super::{client_auth::ClientKey, dpop::Prover, extras::Extras, identity, prompt::CurrentPrompt};
use crate::{
    config::{Config, OAuthOptions},
    error::Result,
    host::{Activity, Host, Instant, SignInProgress},
    http::Documents,
};

pub struct OAuthClient {
    pub host: Rc<Host>,
    pub config: Rc<Config>,
    pub options: OAuthOptions,
    pub documents: Documents,
    /// Where the record is stored.
    pub key: String,
    pub client_key: Option<ClientKey>,
    pub prover: Prover,
    pub prompt: CurrentPrompt,
    /// For the next try of a sign-in whose last try ended with the loading of this page.
    pub extras_after_redirect: RefCell<Option<Extras>>,
    /// When a token endpoint that gives unclear answers may be examined again.
    pub next_examination: Cell<Instant>,
}

impl OAuthClient {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>, options: &OAuthOptions) -> Result<Self> {
        let client_secret = options.client.as_ref().and_then(|client| client.client_secret.as_ref());
        let idp_secret = options.idp.as_ref().and_then(|idp| idp.client_secret.as_ref());
        client_secret.into_iter().chain(idp_secret).for_each(|secret| host.secrets.add(secret));
        let client_key = options.private_key.as_ref().map(|pem| ClientKey::new(pem, options.signing_algorithm));
        Ok(Self {
            host: host.clone(),
            config: config.clone(),
            options: options.clone(),
            documents: Documents { host: host.clone(), config: config.clone() },
            key: identity::store_key(config, options),
            client_key: client_key.transpose()?,
            prover: Prover::default(),
            prompt: CurrentPrompt::default(),
            extras_after_redirect: RefCell::default(),
            next_examination: Cell::default(),
        })
    }

    pub fn report(&self, progress: SignInProgress) {
        self.host.event(|| Activity::SignIn(progress));
    }
}
