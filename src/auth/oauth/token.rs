//! Requests to the token endpoint, and what its replies mean.

use std::time::Duration;

use url::Url;

use super::{
    Setup,
    client_auth::{Form, Style},
    dpop::Audience,
    failed,
    record::{Record, Terms, Tokens},
};
use crate::{
    auth::lifetime::Lifetime,
    error::{Error, Result},
    host::Verb,
    http::{self, Document},
    net::{Headers, address},
};

/// OAuth errors that say nothing about the grant.
const PASSING: [&str; 4] = ["server_error", "temporarily_unavailable", "slow_down", "use_dpop_nonce"];
/// OAuth errors that end a grant even under a status that OAuth does not use.
const REFUSALS: [&str; 5] =
    ["access_denied", "expired_token", "invalid_client", "invalid_request", "unauthorized_client"];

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

/// How long to wait before asking again, if the request was turned away unread and not for long.
fn pause_after(reply: &Document) -> Option<Duration> {
    http::short_pause(reply.headers.get("retry-after").unwrap_or("1")).filter(|_| matches!(reply.status, 429 | 503))
}

impl Setup {
    /// Posts a form to one of the authorization server's endpoints, as our client.
    pub(super) async fn post_as_client(&self, terms: &Terms, endpoint: &Url, form: Form) -> Result<Document> {
        let (style, mut has_nonce, mut first_refusal) = (self.proof_style.get(), false, None);
        loop {
            let tried = if first_refusal.is_some() { style.other() } else { style };
            let reply = self.post_once(terms, endpoint, form.clone(), tried).await?;
            let code = reply.text("error");
            if code.as_deref() == Some("use_dpop_nonce") && !std::mem::replace(&mut has_nonce, true) {
                continue;
            }
            if code.as_deref().map_or(reply.status != 401, |code| code != "invalid_client") {
                self.proof_style.set(tried);
                return Ok(reply);
            }
            if first_refusal.is_some() || !self.has_other_style(terms) {
                return Ok(first_refusal.unwrap_or(reply));
            }
            first_refusal = Some(reply);
        }
    }

    async fn post_once(&self, terms: &Terms, endpoint: &Url, mut form: Form, style: Style) -> Result<Document> {
        let mut headers = self.authenticate(terms, style, &mut form)?;
        if let Some(key) = terms.dpop_key.as_ref().filter(|_| *endpoint == terms.authority.token_endpoint) {
            headers.push("dpop", &self.prover.proof(key, Verb::Post, endpoint, None, self.host.unix_ms())?);
        }
        let reply = self.documents.post_form(endpoint, headers, &form).await?;
        self.prover.note_nonce(Audience::Authority(endpoint.origin()), &reply.headers);
        Ok(reply)
    }

    pub(super) async fn request_tokens(&self, terms: &Terms, mut form: Form) -> Result<Record, Refusal> {
        form.extend(terms.resource_field());
        let endpoint = &terms.authority.token_endpoint;
        let mut reply = self.post_as_client(terms, endpoint, form.clone()).await?;
        // A moment's overload should not cost a person their sign-in. The device flow sets its own pace.
        if let Some(pause) = pause_after(&reply).filter(|_| form.iter().all(|(name, _)| *name != "device_code")) {
            self.host.sleep(pause).await;
            reply = self.post_as_client(terms, endpoint, form).await?;
        }
        let access = self.expect(&reply, "access_token")?;
        let is_dpop = reply.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
        let refresh = reply.text("refresh_token");
        // Without an ID token the access token is kept: failing here would lose a rotated refresh token.
        let (bearer, seconds, is_dpop) = match reply.text("id_token").filter(|_| self.options.use_id_token) {
            Some(id) => (id, None, false),
            None => (access, reply.seconds("expires_in"), is_dpop),
        };
        let now = self.host.unix_ms();
        let lifetime = if seconds.is_some() { Lifetime::new(now, seconds) } else { Lifetime::of_new_jwt(now, &bearer) };
        let tokens = Tokens { bearer, is_dpop, refresh, lifetime };
        let record = Record { server: address::shown(&self.config.url), terms: terms.clone(), tokens };
        self.note_secrets(&record);
        if !Headers::is_value(&record.tokens.bearer) {
            return Err(failed("The token endpoint sent a token that no HTTP header can carry.").into());
        }
        Ok(record)
    }

    /// A field of a successful reply. Some providers send errors with status 200.
    pub(super) fn expect(&self, reply: &Document, field: &str) -> Result<String, Refusal> {
        reply.text(field).filter(|_| reply.is_success()).ok_or_else(|| self.refusal(reply, field))
    }

    pub(super) fn refusal(&self, reply: &Document, lacking: &str) -> Refusal {
        let code = reply.text("error");
        let error = match &code {
            Some(code) => self.oauth_error(code, reply.text("error_description").as_deref()),
            None => failed(reply.unexpected(&self.host, lacking).message),
        };
        let is_final = match &code {
            // Some servers report a dead grant with status 500.
            Some(code) if code == "invalid_grant" => true,
            // A gateway's or a firewall's JSON may have an `error` too.
            Some(code) if matches!(reply.status, 403 | 404) => REFUSALS.contains(&code.as_str()),
            Some(code) => !reply.is_outage() && !PASSING.contains(&code.as_str()),
            None => matches!(reply.status, 400 | 401),
        };
        Refusal { code, is_final, error: error.with_status(reply.status) }
    }

    pub(super) fn oauth_error(&self, code: &str, description: Option<&str>) -> Error {
        let advice = match code {
            "access_denied" => "Approve the request to go on.",
            "invalid_client" | "unauthorized_client" => "Check the client's id, secret and allowed grants.",
            "invalid_scope" => "Choose the scopes with --scope.",
            "invalid_target" => "Choose the resource with --resource, or use --disable-resource-parameter.",
            "invalid_redirect_uri" => "Change the redirect URI with --host, --callback-path or a port after the URL.",
            _ => "Try again, or run \"mcp-gangway login\" with the same arguments.",
        };
        let said =
            self.host.secrets.excerpt(&[Some(code), description].into_iter().flatten().collect::<Vec<_>>().join(": "));
        failed(format!("The authorization server refused ({said}). {advice}"))
    }

    pub(super) fn note_secrets(&self, record: &Record) {
        let registered = record.terms.registration.as_ref().and_then(|it| it.client.client_secret.as_ref());
        let all = [Some(&record.tokens.bearer), record.tokens.refresh.as_ref(), registered];
        all.into_iter().flatten().for_each(|secret| self.host.secrets.add(secret));
    }

    pub(super) async fn refresh(&self, old: &Record, refresh_token: &str) -> Result<Record, Refusal> {
        let mut form = vec![("grant_type", "refresh_token".into()), ("refresh_token", refresh_token.into())];
        let mut outcome = self.request_tokens(&old.terms, form.clone()).await;
        // The scope is optional here. Salesforce refuses it, and Entra needs it where a client is its own API.
        if let (Err(refusal), Some(scope)) = (&outcome, old.terms.scope_field())
            && matches!(refusal.code.as_deref(), Some("invalid_request" | "invalid_scope"))
        {
            form.push(scope);
            outcome = self.request_tokens(&old.terms, form).await;
        }
        let mut record = outcome?;
        record.tokens.refresh.get_or_insert_with(|| refresh_token.into());
        Ok(record)
    }

    /// Returns whether the authorization server offers revocation (RFC 7009).
    pub(super) async fn revoke(&self, record: &Record) -> Result<bool> {
        let Some(endpoint) = &record.terms.authority.revocation_endpoint else { return Ok(false) };
        let revoke = async |token: &String, hint: &str| {
            let form = vec![("token", token.clone()), ("token_type_hint", hint.into())];
            let reply = self.post_as_client(&record.terms, endpoint, form).await?;
            let is_done = reply.is_success() && reply.text("error").is_none();
            if is_done { Ok(true) } else { Err(self.refusal(&reply, "success").error) }
        };
        let Some(refresh) = &record.tokens.refresh else { return revoke(&record.tokens.bearer, "access_token").await };
        revoke(refresh, "refresh_token").await?;
        // Not every server ends a grant's access tokens with it, and not every server can.
        revoke(&record.tokens.bearer, "access_token").await.or(Ok(true))
    }
}
