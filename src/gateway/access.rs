//! Who gets in, and as whom.

use std::{collections::BTreeSet, rc::Rc, slice, time::Duration};

use percent_encoding::percent_decode_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use url::Url;

use super::{Gateway, Request, RequestContext, jwks, reply::Rejection, scopes};
use crate::{error::Code, host::Host, secret::base64url};

pub const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";
const SUBPROTOCOL_PREFIX: &str = "bearer.";
/// How long a verified token is not verified again, which is also how long a withdrawn key outlives the key cache.
const VERIFIED_MS: u64 = 60_000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Identity {
    /// `None` for a caller with the shared token or with none.
    pub subject: Option<String>,
    pub scopes: Vec<String>,
    pub expires_ms: Option<u64>,
    /// The gateway's own origin, as this caller addressed it.
    pub origin: String,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub claims: Map<String, Value>,
    /// For a person who came through `login`: names their approval of this client.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub consent: Option<String>,
}

impl Identity {
    /// Equal for two requests only if the upstream may treat them as one caller's.
    pub fn key(&self, gateway: &Gateway) -> String {
        // A session's minted token has the scopes of whoever opened it, so it is theirs alone.
        json!([self.subject, gateway.options.mint.as_ref().map(|_| &self.scopes)]).to_string()
    }

    /// What the operator's functions are shown, as JSON.
    pub fn as_caller(&self) -> String {
        let mut caller = self.claims.clone();
        caller.insert("scopes".into(), json!(self.scopes));
        Value::Object(caller).to_string()
    }
}

/// Resolves when the caller's token ends, and with it what they may keep open.
pub async fn expiry(host: &Host, identity: &Identity) {
    match identity.expires_ms {
        Some(end) => host.sleep(Duration::from_millis(end.saturating_sub(host.unix_ms()))).await,
        None => std::future::pending().await,
    }
}

pub fn digest(parts: &[&str]) -> String {
    base64url(Sha256::digest(json!(parts).to_string()))
}

pub fn subprotocols(request: &Request) -> impl Iterator<Item = &str> {
    request.headers.get("sec-websocket-protocol").unwrap_or_default().split(',').map(str::trim)
}

/// A browser cannot set a WebSocket's headers, and a token in its URL would end up in logs.
pub fn presented_token(request: &Request) -> Option<String> {
    let header = request.headers.get("authorization").and_then(|value| value.split_once(' '));
    let bearer =
        header.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim().to_owned());
    bearer.or_else(|| {
        let encoded = subprotocols(request).find_map(|protocol| protocol.strip_prefix(SUBPROTOCOL_PREFIX))?;
        Some(percent_decode_str(encoded).decode_utf8_lossy().into_owned())
    })
}

/// The RFC 9728 document, if callers can sign in.
pub fn metadata(gateway: &Gateway, url: &Url) -> Option<Value> {
    let (jwt, origin) = (gateway.options.jwt.as_ref(), url.origin().ascii_serialization());
    let issuer = jwt.map(|jwt| &jwt.issuer).or(gateway.login.as_ref().map(|_| &origin))?;
    let mut document = json!({
        "resource": format!("{origin}{}", gateway.options.path),
        "authorization_servers": [issuer],
        "bearer_methods_supported": ["header"],
    });
    // RFC 9728 forbids an empty list.
    if let Some(jwt) = jwt.filter(|jwt| !jwt.scopes.is_empty()) {
        document.as_object_mut()?.insert("scopes_supported".into(), json!(jwt.scopes));
    }
    Some(document)
}

pub async fn authenticate(context: &RequestContext, request: &Request) -> Result<Rc<Identity>, Rejection> {
    let (gateway, origin) = (&context.gateway, request.url.origin().ascii_serialization());
    let refuse = |status, error: Option<&str>, reason: &str| challenge(gateway, &origin, status, error, reason);
    let token = presented_token(request);
    // Digests are of equal length, so the time taken shows nothing about the token, not even its length.
    let is_shared =
        |(ours, theirs): (&String, &String)| bool::from(Sha256::digest(ours).ct_eq(&Sha256::digest(theirs)));
    if gateway.options.allow_anonymous || gateway.options.token.as_ref().zip(token.as_ref()).is_some_and(is_shared) {
        return Ok(Rc::new(Identity { origin, ..Identity::default() }));
    }
    let token = token.ok_or_else(|| refuse(401, None, "A bearer token is required."))?;
    let jwt = gateway.options.jwt.as_ref().ok_or_else(|| refuse(401, Some("invalid_token"), "The token is wrong."))?;
    let (key, now) = (digest(&[&origin, &token]), context.host.unix_ms());
    if let Some(identity) = gateway.verified.get(&key, now) {
        return Ok(identity);
    }
    let claims =
        Box::pin(jwks::verify(context, jwt, &token)).await?.map_err(|why| refuse(401, Some("invalid_token"), why))?;
    let identity = identity_of(gateway, &claims, origin.clone())
        .ok_or_else(|| refuse(401, Some("invalid_token"), "The token has no sub."))?;
    if !jwt.scopes.iter().all(|scope| scopes::is_granted(scope, &identity.scopes)) {
        context.notes.subject.replace(identity.subject);
        return Err(refuse(403, Some("insufficient_scope"), "The token lacks a required scope."));
    }
    let until = identity.expires_ms.unwrap_or(now).min(now + VERIFIED_MS);
    Ok(gateway.verified.insert(&key, Rc::new(identity), until))
}

fn identity_of(gateway: &Gateway, claims: &Value, origin: String) -> Option<Identity> {
    let subject = claims.get("sub")?.as_str().filter(|subject| !subject.is_empty())?.to_owned();
    // Entra and Okta call it `scp`, and the latter makes it a list.
    let mut scopes = BTreeSet::new();
    if let Some(claim) = claims.get("scope").or(claims.get("scp")) {
        let items = claim.as_array().map_or(slice::from_ref(claim), Vec::as_slice);
        scopes.extend(items.iter().filter_map(Value::as_str).flat_map(str::split_whitespace).map(String::from));
    }
    let expires_ms = claims.get("exp").and_then(Value::as_f64).map(|seconds| (seconds * 1000.0) as u64);
    let claims = claims.as_object().filter(|_| gateway.options.reads_claims()).cloned().unwrap_or_default();
    Some(Identity {
        subject: Some(subject),
        scopes: scopes.into_iter().collect(),
        expires_ms,
        origin,
        claims,
        consent: None,
    })
}

fn challenge(gateway: &Gateway, origin: &str, status: u16, error: Option<&str>, reason: &str) -> Rejection {
    let required = gateway.options.jwt.as_ref().map_or(&[][..], |jwt| &jwt.scopes);
    challenge_for(gateway, origin, status, error, reason, required)
}

pub fn challenge_for(
    gateway: &Gateway,
    origin: &str,
    status: u16,
    error: Option<&str>,
    reason: &str,
    scopes: &[String],
) -> Rejection {
    let jwt = gateway.options.jwt.as_ref();
    let parameters = [
        ("realm", Some("mcp".to_owned())),
        ("error", error.map(String::from)),
        ("error_description", error.map(|_| reason.to_owned())),
        ("scope", Some(scopes.join(" ")).filter(|scope| !scope.is_empty())),
        (
            "resource_metadata",
            (jwt.is_some() || gateway.login.is_some())
                .then(|| format!("{origin}{METADATA_PATH}{}", gateway.options.path)),
        ),
    ];
    let quoted = parameters.into_iter().filter_map(|(name, value)| Some(format!("{name}={}", json!(value?))));
    Rejection::new(status, Code::Unauthorized, reason)
        .with("www-authenticate", &format!("Bearer {}", quoted.collect::<Vec<_>>().join(", ")))
}
