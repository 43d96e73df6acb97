//! Requests to the token endpoint and its neighbours.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    OAuthClient,
    client_auth::{FormFields, Style},
    dpop::Audience,
    error_response::ErrorResponse,
    extras::Objection,
    failed,
    grant::Grant,
    record::{Record, TokenSet},
};
use crate::{
    auth::lifetime::Lifetime,
    error::Result,
    host::Verb,
    http::{self, Document},
    net::{Headers, address},
};

/// How a token endpoint has turned out to want its requests. Keeping it saves a refused request each time.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub refuses_resource: bool,
    /// Whether a code or a refresh token must go with the scope, which the RFC does not ask for.
    pub needs_scope: bool,
    pub client_auth: Style,
}

pub struct TokenResponse {
    pub record: Record,
    pub id_token: Option<String>,
}

/// How long to wait before asking again, if the request was turned away unread and not for long.
fn pause_after(reply: &Document) -> Option<Duration> {
    if !matches!(reply.status, 429 | 503) {
        return None;
    }
    http::short_pause(reply.headers.get("retry-after").unwrap_or("1"))
}

/// The other ways to word a request, the likeliest first.
fn other_dialects(grant: &Grant, objection: Option<Objection>) -> Vec<Dialect> {
    let known = grant.dialect;
    let resource = Dialect { refuses_resource: !known.refuses_resource, ..known };
    let scope = Dialect { needs_scope: !known.needs_scope, ..known };
    let both = Dialect { needs_scope: scope.needs_scope, ..resource };
    match (grant.resource.is_some(), !grant.scopes.is_empty()) {
        (true, true) if objection == Some(Objection::Resource) => vec![resource, both, scope],
        (true, true) => vec![scope, resource, both],
        (true, false) => vec![resource],
        (false, true) => vec![scope],
        (false, false) => Vec::new(),
    }
}

fn presents(form: &FormFields, field: &str) -> bool {
    form.iter().any(|(name, _)| *name == field)
}

fn refuses_client(reply: &Document) -> bool {
    match reply.text("error") {
        Some(code) => code == "invalid_client",
        None => reply.status == 401,
    }
}

impl OAuthClient {
    /// Posts a form to one of the authorization server's endpoints, as our client.
    pub(super) async fn post_as_client(
        &self,
        grant: &mut Grant,
        endpoint: &Url,
        form: &FormFields,
    ) -> Result<Document> {
        let style = grant.dialect.client_auth;
        let reply = self.post_with_nonce(grant, endpoint, form, style).await?;
        if !refuses_client(&reply) || !self.has_other_style(grant) {
            return Ok(reply);
        }
        let second = self.post_with_nonce(grant, endpoint, form, style.other()).await?;
        if refuses_client(&second) {
            return Ok(reply);
        }
        grant.dialect.client_auth = style.other();
        Ok(second)
    }

    async fn post_with_nonce(
        &self,
        grant: &Grant,
        endpoint: &Url,
        form: &FormFields,
        style: Style,
    ) -> Result<Document> {
        let reply = self.post_once(grant, endpoint, form.clone(), style).await?;
        match reply.text("error").as_deref() {
            Some("use_dpop_nonce") => self.post_once(grant, endpoint, form.clone(), style).await,
            _ => Ok(reply),
        }
    }

    async fn post_once(&self, grant: &Grant, endpoint: &Url, mut form: FormFields, style: Style) -> Result<Document> {
        let mut headers = self.authenticate(grant, style, &mut form)?;
        if let Some(key) = &grant.dpop_key
            && *endpoint == grant.metadata.token_endpoint
        {
            headers.push("dpop", &self.prover.proof(&self.host, key, Verb::Post, endpoint, None).await?);
        }
        let reply = self.documents.post_form(endpoint, headers, &form).await?;
        self.prover.note_nonce(Audience::AuthorizationServer(endpoint.origin()), &reply.headers);
        Ok(reply)
    }

    /// Trades a code or a refresh token for tokens, in whichever dialect the endpoint takes.
    ///
    /// Salesforce refuses a scope here, Entra needs one where a client is its own API, and some refuse the resource.
    pub(super) async fn redeem(&self, grant: &mut Grant, form: &FormFields) -> Result<TokenResponse, ErrorResponse> {
        let attempt = async |grant: &mut Grant| {
            let scope = grant.scope_field().filter(|_| grant.dialect.needs_scope);
            self.request_tokens(grant, form.iter().cloned().chain(scope).collect()).await
        };
        let first = match attempt(grant).await {
            Err(first) if first.objection.is_some() => first,
            outcome => return outcome,
        };
        // A refresh token shows that the authorization server has agreed to the resource.
        let may_omit_resource = presents(form, "refresh_token") || self.may_omit_resource(&grant.metadata);
        for dialect in other_dialects(grant, first.objection) {
            if dialect.refuses_resource && !may_omit_resource {
                continue;
            }
            grant.dialect = dialect;
            match attempt(grant).await {
                Err(next) if next.objection.is_some() => {}
                // The first request has used up what it presented.
                Err(next) if next.is("invalid_grant") => break,
                outcome => return outcome,
            }
        }
        Err(first)
    }

    pub(super) async fn request_tokens(
        &self,
        grant: &mut Grant,
        mut form: FormFields,
    ) -> Result<TokenResponse, ErrorResponse> {
        if !grant.dialect.refuses_resource {
            form.extend(grant.resource_field());
        }
        let endpoint = grant.metadata.token_endpoint.clone();
        let mut reply = self.post_as_client(grant, &endpoint, &form).await?;
        // A moment's overload should not cost a person their sign-in. The device flow sets its own pace.
        if let Some(pause) = pause_after(&reply)
            && !presents(&form, "device_code")
        {
            self.host.sleep(pause).await;
            reply = self.post_as_client(grant, &endpoint, &form).await?;
        }
        let tokens = self.read_tokens(&reply)?;
        let record = Record { server: address::shown(&self.config.url), grant: grant.clone(), tokens };
        self.note_secrets(&record);
        if !Headers::is_value(&record.tokens.bearer) {
            return Err(failed("The token endpoint sent a token that no HTTP header can carry.").into());
        }
        Ok(TokenResponse { record, id_token: reply.text("id_token") })
    }

    fn read_tokens(&self, reply: &Document) -> Result<TokenSet, ErrorResponse> {
        let (access, refresh) = (self.expect(reply, "access_token")?, reply.text("refresh_token"));
        let now = self.host.unix_ms();
        // Without an ID token the access token is kept: failing here would lose a rotated refresh token.
        if self.options.use_id_token
            && let Some(bearer) = reply.text("id_token")
        {
            return Ok(TokenSet { lifetime: Lifetime::of_new_jwt(now, &bearer), bearer, is_dpop: false, refresh });
        }
        let lifetime = match reply.seconds("expires_in") {
            Some(seconds) => Lifetime::new(now, Some(seconds)),
            None => Lifetime::of_new_jwt(now, &access),
        };
        let is_dpop = reply.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop"));
        Ok(TokenSet { bearer: access, is_dpop, refresh, lifetime })
    }

    pub(super) fn note_secrets(&self, record: &Record) {
        let registered = record.grant.registration.as_ref().and_then(|it| it.client.client_secret.as_ref());
        let all = [Some(&record.tokens.bearer), record.tokens.refresh.as_ref(), registered];
        all.into_iter().flatten().for_each(|secret| self.host.secrets.add(secret));
    }

    /// Returns whether the authorization server offers revocation (RFC 7009).
    pub(super) async fn revoke(&self, Record { mut grant, tokens, .. }: Record) -> Result<bool> {
        let Some(endpoint) = grant.metadata.revocation_endpoint.clone() else { return Ok(false) };
        let mut revoke = async |token: String, hint: &str| {
            let form = vec![("token", token), ("token_type_hint", hint.into())];
            let reply = self.post_as_client(&mut grant, &endpoint, &form).await?;
            let is_done = reply.is_success() && reply.text("error").is_none();
            if is_done { Ok(true) } else { Err(self.error_response(&reply, "success").error) }
        };
        let Some(refresh) = tokens.refresh else { return revoke(tokens.bearer, "access_token").await };
        revoke(refresh, "refresh_token").await?;
        // Not every server ends a grant's access tokens with it, and not every server can.
        revoke(tokens.bearer, "access_token").await.or(Ok(true))
    }
}
