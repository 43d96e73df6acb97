//! Verifying a caller's JWT against its issuer's keys, which are cached and follow rotation.

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use jsonwebtoken::{DecodingKey, Validation, errors::ErrorKind};
use serde_json::Value;
use url::Url;

use super::{RequestContext, options::JwtOptions, reply::Rejection};
use crate::{
    auth::well_known::{self, Fit},
    error::{Code, Result},
    host::Level,
    http::{Document, Documents},
    keys,
    net::address,
};

const KEYS_MS: u64 = 10 * 60_000;
/// How long keys are still used while their issuer cannot be reached.
const STALE_KEYS_MS: u64 = 24 * 3_600_000;
/// Keeps made-up key ids and an outage from becoming a flood of requests to the issuer.
const PAUSE_MS: u64 = 5_000;
/// How long a fetch may take. For so long it stands for all requests, even if the runtime ends its own without a word.
const FETCH_MS: u64 = 10_000;
/// A request cannot be woken by the one that fetches, so it looks this often.
const LOOK_AGAIN: Duration = Duration::from_millis(20);
/// How long a caller whose key is cached waits to hear whether the issuer has withdrawn it.
const PATIENCE_WITH_KEY: Duration = Duration::from_secs(1);
/// The `typ` of an access token. A logout token, say, is signed by the same keys for the same audience.
const ACCESS_TOKEN_TYPES: [&str; 3] = ["jwt", "at+jwt", "jose"];
const LOGOUT_EVENT: &str = "http://schemas.openid.net/event/backchannel-logout";
const NO_ACCESS_TOKEN: &str = "The token says that it is not an access token.";
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Default)]
pub struct Keys {
    by_id: RefCell<Vec<(Option<String>, DecodingKey)>>,
    fetched_ms: Cell<Option<u64>>,
    fetching_until_ms: Cell<u64>,
    paused_until_ms: Cell<u64>,
}

impl Keys {
    fn matching(&self, id: &Option<String>) -> Vec<DecodingKey> {
        let keys = self.by_id.borrow();
        keys.iter().filter(|(known, _)| id.is_none() || known == id).map(|(_, key)| key.clone()).collect()
    }

    fn is_younger_than(&self, ms: u64, now_ms: u64) -> bool {
        self.fetched_ms.get().is_some_and(|fetched| now_ms < fetched + ms)
    }
}

/// The token's claims, or why it is invalid. Fails if there are no keys to judge it by.
pub async fn verify(
    context: &RequestContext,
    options: &JwtOptions,
    token: &str,
) -> Result<Result<Value, &'static str>, Rejection> {
    let (keys, host) = (&context.gateway.keys, &context.host);
    let Some(header) = jsonwebtoken::decode_header(token).ok().filter(|it| options.algorithms.contains(&it.alg)) else {
        return Ok(Err("The token is not a JWT signed with an accepted algorithm."));
    };
    let typ = header.typ.as_deref().unwrap_or("jwt").to_ascii_lowercase();
    if !ACCESS_TOKEN_TYPES.contains(&typ.strip_prefix("application/").unwrap_or(&typ)) {
        return Ok(Err(NO_ACCESS_TOKEN));
    }
    let has_key_younger_than = |ms| keys.is_younger_than(ms, host.unix_ms()) && !keys.matching(&header.kid).is_empty();
    let is_fetching = || host.unix_ms() < keys.fetching_until_ms.get();
    while is_fetching() && !has_key_younger_than(STALE_KEYS_MS) {
        host.sleep(LOOK_AGAIN).await;
    }
    if !has_key_younger_than(KEYS_MS) && !is_fetching() && host.unix_ms() >= keys.paused_until_ms.get() {
        keys.fetching_until_ms.set(host.unix_ms() + FETCH_MS);
        let refreshing = context.notes.key_fetch.join(&host.tasks, || refresh(context.clone(), header.kid.clone()));
        if has_key_younger_than(STALE_KEYS_MS) {
            host.within(PATIENCE_WITH_KEY, refreshing).await;
        } else {
            refreshing.await?;
        }
    }
    if !keys.is_younger_than(STALE_KEYS_MS, host.unix_ms()) {
        return Err(
            Rejection::new(503, Code::CredentialFailed, "Tokens cannot be verified for now.").with("retry-after", "5")
        );
    }

    let mut validation = Validation::new(header.alg);
    validation.set_issuer(&[&options.issuer]);
    validation.set_audience(&[&options.audience]);
    validation.set_required_spec_claims(&["exp", "iss", "aud"]);
    (validation.leeway, validation.validate_nbf) = (CLOCK_SKEW_SECONDS, true);
    let mut reason = "The token is not signed by a key of the issuer.";
    for key in keys.matching(&header.kid) {
        reason = match jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(|error| error.into_kind()) {
            // A logout token need not have a `typ`.
            Ok(verified) if verified.claims.get("events").is_some_and(|it| it.get(LOGOUT_EVENT).is_some()) => {
                NO_ACCESS_TOKEN
            }
            Ok(verified) => return Ok(Ok(verified.claims)),
            Err(ErrorKind::ExpiredSignature | ErrorKind::ImmatureSignature) => {
                "The token has expired or is not valid yet."
            }
            Err(ErrorKind::InvalidIssuer) => "The token is from another issuer.",
            Err(ErrorKind::InvalidAudience) => "The token is for another audience.",
            Err(ErrorKind::MissingRequiredClaim(_)) => "The token lacks exp, iss or aud.",
            Err(_) => reason,
        };
    }
    Ok(Err(reason))
}

/// `wanted` is the id of the key that a caller's token names.
async fn refresh(context: RequestContext, wanted: Option<String>) -> Result<()> {
    let (keys, host) = (&context.gateway.keys, &context.host);
    let Some(options) = &context.gateway.options.jwt else { return Ok(()) };
    let outcome = host.within(Duration::from_millis(FETCH_MS), fetch(&context, options)).await;
    keys.fetching_until_ms.set(0);
    match outcome.unwrap_or_else(|| Err(Code::Timeout.error("The issuer did not answer in time."))) {
        Ok(fetched) => {
            keys.by_id.replace(fetched);
            keys.fetched_ms.set(Some(host.unix_ms()));
            context.gateway.verified.clear();
        }
        Err(error) => host.log(Level::Warn, format!("The issuer's keys could not be fetched. {error}")),
    }
    if !keys.is_younger_than(KEYS_MS, host.unix_ms()) || keys.matching(&wanted).is_empty() {
        keys.paused_until_ms.set(host.unix_ms() + PAUSE_MS);
    }
    Ok(())
}

async fn fetch(context: &RequestContext, options: &JwtOptions) -> Result<Vec<(Option<String>, DecodingKey)>> {
    let documents = Documents { host: context.host.clone(), config: context.gateway.config.clone() };
    let url = match &options.jwks_url {
        Some(url) => url.clone(),
        None => discover(&documents, &options.issuer).await?,
    };
    let set = documents.get(&url).await?;
    let keys = set.fields.get("keys").and_then(Value::as_array).filter(|_| set.is_success());
    Ok(keys.ok_or_else(|| set.unexpected(&context.host, "keys"))?.iter().filter_map(read_key).collect())
}

/// A set may hold kinds of key that we do not know, and those are passed over.
fn read_key(jwk: &Value) -> Option<(Option<String>, DecodingKey)> {
    let text = |name| jwk.get(name)?.as_str();
    let key = match text("kty").filter(|_| text("use").is_none_or(|purpose| purpose == "sig"))? {
        "RSA" => DecodingKey::from_rsa_components(text("n")?, text("e")?),
        "EC" => DecodingKey::from_ec_components(text("x")?, text("y")?),
        "OKP" => DecodingKey::from_ed_components(text("x")?),
        _ => return None,
    };
    Some((text("kid").map(String::from), key.ok().filter(keys::can_verify)?))
}

async fn discover(documents: &Documents, issuer: &str) -> Result<Url> {
    let base = crate::config::parse_url("jwt.issuer", issuer)?;
    let jwks_uri = |metadata: &Document| metadata.url.join(&metadata.text("jwks_uri")?).ok();
    let judge = |metadata: &Document| {
        let is_issuers = metadata.text("issuer").as_deref() == Some(issuer);
        if is_issuers && jwks_uri(metadata).is_some() { Fit::Right } else { Fit::Wrong }
    };
    let metadata = well_known::issuer_metadata(documents, &base, well_known::GLANCE, &judge).await?;
    let Some(url) = metadata.as_ref().and_then(jwks_uri) else {
        let problem = format!("No metadata names {issuer} as its issuer and has a jwks_uri. Give jwt.jwksUrl.");
        return Err(Code::BadResponse.error(problem));
    };
    address::require_safe(&url, &base, false).map(|()| url)
}
