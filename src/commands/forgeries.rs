//! Tokens that a correct server refuses, each wrong in exactly one way.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{error::Result, issuer::Issuer, secret::base64url};

const SHORTEST_LIFETIME_SECONDS: u64 = 300;

#[derive(Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
pub struct Forgery {
    pub name: String,
    pub token: Option<String>,
    /// What a server that lets it in fails to do.
    pub remedy: String,
}

/// `claims` are those of a good token, and `stranger` has a key that the server does not know.
pub fn forge(issuer: &Issuer, stranger: &Issuer, claims: &Map<String, Value>, now_ms: u64) -> Result<Vec<Forgery>> {
    // One that expired before its turn would be refused for the wrong reason.
    let expiry = claims.get("exp").and_then(Value::as_u64).unwrap_or(0).max(now_ms / 1000 + SHORTEST_LIFETIME_SECONDS);
    let mut claims = claims.clone();
    claims.insert("exp".into(), json!(expiry));
    let altered = |changes: &[(&str, Value)]| {
        let mut claims = claims.clone();
        claims.extend(changes.iter().map(|(name, value)| ((*name).to_owned(), value.clone())));
        issuer.sign(&claims).map(Some)
    };
    let hours_ago = |hours: u64| json!((now_ms / 1000).saturating_sub(hours * 3600));
    let header = json!({ "alg": "none", "typ": "JWT", "kid": issuer.key_id() });
    let unsigned = format!("{}.{}.", base64url(header.to_string()), base64url(json!(claims).to_string()));
    let all = [
        ("no token", None, "Require a bearer token on every request."),
        ("expired token", altered(&[("iat", hours_ago(2)), ("exp", hours_ago(1))])?, "Check the exp claim."),
        ("wrong audience", altered(&[("aud", json!("https://other.invalid/mcp"))])?, "Check the aud claim."),
        ("wrong issuer", altered(&[("iss", json!("https://other.invalid"))])?, "Check the iss claim."),
        ("foreign key", Some(stranger.sign_as(issuer.key_id(), &claims)?), "Verify the signature against the JWKS."),
        ("alg: none", Some(unsigned), "Verify the signature, and pin the algorithm to RS256."),
    ];
    Ok(all
        .into_iter()
        .map(|(name, token, remedy)| Forgery { name: name.into(), token, remedy: remedy.into() })
        .collect())
}
