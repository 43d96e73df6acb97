use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use serde_json::json;
use url::Url;

use super::{
    client_auth::{ClientKey, Style},
    dpop::Prover,
    identity,
};
use crate::{
    config::{Config, OAuthOptions},
    error::Result,
    host::{Host, Level},
    http::Documents,
};

/// What every step of every flow needs. The steps themselves are in the modules beside this one.
pub struct Setup {
    pub host: Rc<Host>,
    pub config: Rc<Config>,
    pub options: OAuthOptions,
    pub documents: Documents,
    /// Where the record is stored.
    pub key: String,
    pub client_key: Option<ClientKey>,
    /// The way in which the client last proved itself with success.
    pub proof_style: Cell<Style>,
    pub prover: Prover,
    /// What the person is being asked to do.
    pub prompt: RefCell<Option<String>>,
}

impl Setup {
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
            proof_style: Cell::new(Style::Usual),
            prover: Prover::default(),
            prompt: RefCell::default(),
        })
    }

    /// Tells the person where to go. The URL is not redacted: it must work, and holds no credential.
    pub fn prompt(&self, url: &Url, user_code: Option<&str>) {
        let code = user_code.map(|code| format!("enter the code {code} when you ")).unwrap_or_default();
        let text = format!("To sign in, {code}open {url}");
        let reporter = &self.host.ports.reporter;
        reporter.log(Level::Prompt, &text);
        if reporter.is_observed() {
            reporter
                .event(&json!({ "type": "signIn", "state": "waiting", "url": url, "userCode": user_code }).to_string());
        }
        self.prompt.replace(Some(text));
    }

    pub fn report(&self, state: &str) {
        self.host.event(|| json!({ "type": "signIn", "state": state }));
    }
}
