//! A token issuer that lives in memory: its keys, its metadata and the tokens it signs.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rsa::traits::PublicKeyParts;
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    config::invalid,
    error::{Code, Result},
    jsonrpc::members,
    keys,
    secret::{base64url, random_token},
    signatures,
};

pub const JWKS_PATH: &str = "/.well-known/jwks.json";
pub const LONGEST_LIFETIME_SECONDS: u64 = 3600;
const OWN_NAME: &str = "mcp-gangway";

pub struct Issuer {
    url: String,
    signing_key: EncodingKey,
    /// The signing key's public half first, then those that only verify older tokens.
    public_keys: Vec<Value>,
}

impl Issuer {
    /// `pems` are RSA private keys in PEM. The first signs; all are published.
    pub fn new(url: &str, pems: &[String]) -> Result<Self> {
        let load = |pem: &String| {
            let key = keys::from_pem(pem).map_err(|reason| invalid("keys", reason))?;
            let public = public_jwk(&key).ok_or_else(|| invalid("keys", "each must be an RSA key"))?;
            Ok((key, public))
        };
        let (private_keys, public_keys): (Vec<_>, Vec<_>) = pems.iter().map(load).collect::<Result<_>>()?;
        let signing_key = private_keys.into_iter().next().ok_or_else(|| invalid("keys", "give at least one"))?;
        Ok(Self { url: url.to_owned(), signing_key, public_keys })
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub fn key_id(&self) -> Option<String> {
        self.public_keys.first()?.get("kid")?.as_str().map(String::from)
    }

    pub fn jwks(&self) -> Value {
        json!({ "keys": self.public_keys })
    }

    pub fn jwks_url(&self) -> String {
        format!("{}{JWKS_PATH}", self.url.trim_end_matches('/'))
    }

    /// The public document at a path. No path gives out a token.
    pub fn document(&self, path: &str) -> Option<Value> {
        let base = self.url.trim_end_matches('/');
        match path {
            JWKS_PATH => Some(self.jwks()),
            // Libraries refuse metadata without the two endpoints, though nothing answers at them.
            "/.well-known/oauth-authorization-server" | "/.well-known/openid-configuration" => Some(json!({
                "issuer": self.url,
                "jwks_uri": self.jwks_url(),
                "authorization_endpoint": format!("{base}/authorize"),
                "token_endpoint": format!("{base}/token"),
                "response_types_supported": ["code"],
                "code_challenge_methods_supported": ["S256"],
                "subject_types_supported": ["public"],
                "id_token_signing_alg_values_supported": ["RS256"],
            })),
            _ => None,
        }
    }

    /// The claims of a new token: the standard ones, overlaid with `extra`. A null removes one.
    pub fn claims(&self, extra: Map<String, Value>, lifetime_seconds: u64, now_ms: u64) -> Result<Map<String, Value>> {
        let now = now_ms / 1000;
        let standard = [
            ("iss", json!(self.url)),
            ("sub", json!(OWN_NAME)),
            ("client_id", json!(OWN_NAME)),
            ("jti", json!(random_token()?)),
            ("iat", json!(now)),
            ("exp", json!(now.saturating_add(lifetime_seconds))),
        ];
        let mut claims = members(standard);
        claims.extend(extra);
        claims.retain(|_, value| !value.is_null());
        match claims.get("exp").and_then(Value::as_u64) {
            Some(expiry) if expiry <= now + LONGEST_LIFETIME_SECONDS => Ok(claims),
            _ => Err(invalid("ttlSeconds", "a token must expire within an hour")),
        }
    }

    pub fn sign(&self, claims: &Map<String, Value>) -> Result<String> {
        self.sign_as(self.key_id(), claims)
    }

    pub fn sign_as(&self, key_id: Option<String>, claims: &Map<String, Value>) -> Result<String> {
        let mut header = Header::new(Algorithm::RS256);
        header.kid = key_id;
        signatures::sign(&header, claims, &self.signing_key)
            .map_err(|cause| Code::CredentialFailed.error(format!("The token could not be signed: {cause}")))
    }
}

/// Its `kid` is its RFC 7638 thumbprint.
fn public_jwk(key: &EncodingKey) -> Option<Value> {
    let key = signatures::rsa_key(key)?;
    let (n, e) = (base64url(key.n_bytes()), base64url(key.e_bytes()));
    let kid = base64url(Sha256::digest(json!({ "e": e, "kty": "RSA", "n": n }).to_string()));
    Some(json!({ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": kid, "n": n, "e": e }))
}
