//! What a request carries to get in, and what to do when it is turned away.

mod lifetime;
pub mod oauth;
pub mod probe;
mod supplied;
pub mod well_known;

use std::rc::Rc;

use oauth::{OAuth, Record, Remedies};
use supplied::{Issued, Supplied};
use url::Url;

use crate::{
    config::Config,
    error::{Code, Result},
    host::{Host, Response, Verb},
    net::{Headers, address, challenge::Challenge},
};

pub struct Credentials {
    host: Rc<Host>,
    config: Rc<Config>,
    supplied: Option<Rc<Supplied>>,
    pub(crate) oauth: Option<Rc<OAuth>>,
}

/// What one request has carried and tried so far, which keeps a refusal from becoming a loop.
#[derive(Default)]
pub struct Attempt {
    /// Whether a refusal may ask a person to sign in.
    pub may_ask: bool,
    /// Whether the request does no harm if it runs twice.
    pub is_repeatable: bool,
    supplied: Option<Rc<Issued>>,
    has_resupplied: bool,
    has_own_authorization: bool,
    record: Option<Rc<Record>>,
    remedies: Remedies,
}

impl Attempt {
    pub fn new(may_ask: bool) -> Self {
        Self { may_ask, ..Self::default() }
    }

    fn has_token(&self) -> bool {
        self.has_own_authorization || self.record.is_some() && !self.remedies.is_withheld
    }
}

impl Credentials {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>) -> Result<Self> {
        config.options.headers.values().for_each(|value| host.secrets.add(value));
        address::possible_keys(&config.url).iter().for_each(|key| host.secrets.add(key));
        let supplied = host.ports.headers.clone().map(|source| Supplied::new(host, source));
        let options = config.options.oauth.as_ref().filter(|_| config.headers.get("authorization").is_none());
        let oauth = options.map(|options| OAuth::new(host, config, options)).transpose()?;
        Ok(Self { host: host.clone(), config: config.clone(), supplied, oauth })
    }

    /// How requests get in, for people.
    pub fn describe(&self) -> &'static str {
        match &self.oauth {
            Some(oauth) if oauth.has_token() => "OAuth",
            _ if self.supplied.is_some() => "a renewable credential",
            _ if !self.config.options.headers.is_empty() => "fixed headers",
            _ => "none needed",
        }
    }

    /// Adds the credentials to a request for the server's own origin.
    pub async fn apply(&self, verb: Verb, url: &Url, headers: &mut Headers, attempt: &mut Attempt) -> Result<()> {
        if let Some(supplied) = &self.supplied {
            headers.fill_from(&attempt.supplied.insert(supplied.current().await?).headers);
        }
        headers.fill_from(&self.config.headers);
        attempt.has_own_authorization = headers.get("authorization").is_some();
        if let Some(oauth) = self.oauth.as_ref().filter(|_| !attempt.has_own_authorization) {
            attempt.record = oauth.apply(verb, url, headers, &mut attempt.remedies).await?;
        }
        Ok(())
    }

    /// Looks at a response. Returns whether it was a refusal after which to send the request again.
    pub async fn recover(&self, response: &Response, attempt: &mut Attempt) -> Result<bool> {
        if let (Some(oauth), Some(record)) = (&self.oauth, &attempt.record) {
            oauth.note_nonce(&response.headers);
            if matches!(response.status, 400 | 403 | 500) && oauth.withhold_if_spent(record, &attempt.remedies) {
                return Ok(response.status == 403 || attempt.is_repeatable);
            }
        }
        match response.status {
            401 | 403 => Box::pin(self.answer_refusal(response, attempt)).await,
            _ => Ok(false),
        }
    }

    async fn answer_refusal(&self, response: &Response, attempt: &mut Attempt) -> Result<bool> {
        let (status, challenge) = (response.status, Challenge::of(&response.headers));
        // Some gateways have only 403 for a request without a token.
        let invites_sign_in = challenge.resource_metadata.is_some() && challenge.error.is_none();
        let is_unauthorized = status == 401 || challenge.is("invalid_token") || invites_sign_in && !attempt.has_token();
        if let (Some(supplied), Some(used)) = (&self.supplied, &attempt.supplied)
            && is_unauthorized
            && !attempt.has_resupplied
        {
            attempt.has_resupplied = true;
            if supplied.replace(used).await?.headers.as_wire() != used.headers.as_wire() {
                return Ok(true);
            }
        }
        match self.oauth.as_ref().filter(|_| !attempt.has_own_authorization) {
            Some(oauth) if is_unauthorized || challenge.is("insufficient_scope") => {
                let recovery = oauth.recover(&attempt.record, challenge, &mut attempt.remedies, attempt.may_ask).await;
                recovery.map(|()| true).map_err(|error| {
                    let status = error.status.unwrap_or(status);
                    error.with_status(status)
                })
            }
            _ if status == 401 => {
                let problem = match attempt.has_own_authorization {
                    true => "The server refused the configured credential",
                    false => "The server wants a credential, and signing in is turned off",
                };
                let reason = describe_challenge(&self.host, &challenge);
                let message = format!("{problem} (HTTP 401{reason}). Give it a valid Authorization header or token.");
                Err(Code::Unauthorized.error(message).with_status(status))
            }
            _ => Ok(false),
        }
    }
}

fn describe_challenge(host: &Host, challenge: &Challenge) -> String {
    let parts = [&challenge.error, &challenge.description].into_iter().flatten();
    parts.map(|part| format!(", {}", host.secrets.excerpt(part))).collect()
}
