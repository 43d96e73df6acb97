//! Requests to the token endpoint, and what its replies mean.

use url::Url;

use super::{
    Setup,
    client_auth::Form,
    dpop::Audience,
    failed,
    record::{Record, Terms, Tokens},
};
use crate::{
    auth::lifetime::Lifetime,
    error::{Error, Result},
    host::Verb,
    http::Document,
    net::{Headers, address},
};

/// OAuth errors that say nothing about the grant.
const PASSING: [&str; 4] = ["server_error", "temporarily_unavailable", "slow_down", "use_dpop_nonce"];

pub struct Refusal {
    /// The OAuth error code, where the server gave one.
    pub code: Option<String>,
    /// Whether asking again with the same grant is pointless.
    pub is_final: bool,
    pub error: Error,
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self { code: None, is_final: false, error }
    }
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        refusal.error
    }
}

impl Terms {
    pub fn scope_field(&self) -> Option<(&'static str, String)> {
        (!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" ")))
    }

    pub fn resource_field(&self) -> Option<(&'static str, String)> {
        self.resource.clone().map(|resource| ("resource", resource))
    }
}

impl Setup {
    /// Posts a form to one of the authorization server's endpoints, as our client.
    pub(super) async fn post_as_client(&self, terms: &Terms, endpoint: &Url, mut form: Form) -> Result<Document> {
        let mut headers = self.authenticate(&self.client(terms), &terms.authority, &mut form)?;
        if let Some(key) = terms.dpop_key.as_ref().filter(|_| *endpoint == terms.authority.token_endpoint) {
            headers.push("dpop", &self.prover.proof(key, Verb::Post, endpoint, None, self.host.now())?);
        }
        let reply = self.documents.post_form(endpoint, headers, &form).await?;
        self.prover.note_nonce(Audience::Authority(endpoint.origin()), &reply.headers);
        Ok(reply)
    }

    pub(super) async fn request_tokens(&self, terms: &Terms, mut form: Form) -> Result<Record, Refusal> {
        form.extend(terms.resource_field());
        let endpoint = &terms.authority.token_endpoint;
        let asked_ms = self.host.now();
        let mut reply = self.post_as_client(terms, endpoint, form.clone()).await?;
        if reply.text("error").as_deref() == Some("use_dpop_nonce") {
            reply = self.post_as_client(terms, endpoint, form).await?;
        }
        let access = self.expect(&reply, "access_token")?;
        let is_dpop = reply.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
        let refresh = reply.text("refresh_token");
        // Without an ID token the access token is kept: failing here would lose a rotated refresh token.
        let tokens = match reply.text("id_token").filter(|_| self.options.use_id_token) {
            Some(id) => Tokens { lifetime: Lifetime::of_jwt(asked_ms, &id), bearer: id, is_dpop: false, refresh },
            None => Tokens {
                lifetime: Lifetime::new(asked_ms, reply.seconds("expires_in")),
                bearer: access,
                is_dpop,
                refresh,
            },
        };
        let record = Record { server: address::shown(&self.config.url), terms: terms.clone(), tokens };
        self.note_secrets(&record);
        if !Headers::is_value(&record.tokens.bearer) {
            return Err(failed("The token endpoint sent a token that no HTTP header can carry.").into());
        }
        Ok(record)
    }

    /// A field of a successful reply. Some providers send errors with status 200.
    pub(super) fn expect(&self, reply: &Document, field: &str) -> Result<String, Refusal> {
        if let Some(value) = reply.text(field).filter(|_| reply.is_success()) {
            return Ok(value);
        }
        let code = reply.text("error");
        let error = match &code {
            Some(code) => self.oauth_error(code, reply.text("error_description").as_deref()),
            None => failed(reply.unexpected(&self.host, field).message),
        };
        let is_final = match &code {
            Some(code) => !reply.is_outage() && !PASSING.contains(&code.as_str()),
            None => matches!(reply.status, 400 | 401),
        };
        Err(Refusal { code, is_final, error: error.with_status(reply.status) })
    }

    pub(super) fn oauth_error(&self, code: &str, description: Option<&str>) -> Error {
        let advice = match code {
            "access_denied" => "Approve the request to go on.",
            "invalid_client" | "unauthorized_client" => "Check the client's id, secret and allowed grants.",
            "invalid_scope" => "Choose the scopes with --scope.",
            "invalid_target" => "Choose the resource with --resource, or use --disable-resource-parameter.",
            _ => "Try again, or run \"mcp-gangway login\" with the same arguments.",
        };
        let said =
            self.host.secrets.excerpt(&[Some(code), description].into_iter().flatten().collect::<Vec<_>>().join(": "));
        failed(format!("The authorization server refused ({said}). {advice}"))
    }

    pub(super) fn note_secrets(&self, record: &Record) {
        let registered = record.terms.registration.as_ref().and_then(|client| client.client_secret.as_ref());
        let all = [Some(&record.tokens.bearer), record.tokens.refresh.as_ref(), registered];
        all.into_iter().flatten().for_each(|secret| self.host.secrets.add(secret));
    }

    pub(super) async fn refresh(&self, old: &Record, refresh_token: &str) -> Result<Record, Refusal> {
        let form = vec![("grant_type", "refresh_token".into()), ("refresh_token", refresh_token.into())];
        let mut record = self.request_tokens(&old.terms, form).await?;
        record.tokens.refresh.get_or_insert_with(|| refresh_token.into());
        Ok(record)
    }

    /// Returns whether the authorization server offers revocation (RFC 7009).
    pub(super) async fn revoke(&self, record: &Record) -> Result<bool> {
        let Some(endpoint) = &record.terms.authority.revocation_endpoint else { return Ok(false) };
        let (token, hint) = match &record.tokens.refresh {
            Some(token) => (token, "refresh_token"),
            None => (&record.tokens.bearer, "access_token"),
        };
        let form = vec![("token", token.clone()), ("token_type_hint", hint.into())];
        let reply = self.post_as_client(&record.terms, endpoint, form).await?;
        if reply.is_success() { Ok(true) } else { Err(reply.unexpected(&self.host, "success")) }
    }
}
