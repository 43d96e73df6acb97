//! A token issuer that lives in memory: its keys, its metadata and the tokens it signs.

use jsonwebtoken::{
    Algorithm, EncodingKey, Header,
    jwk::{Jwk, PublicKeyUse, ThumbprintHash},
};
use serde_json::{Map, Value, json};

use crate::{
    config::invalid,
    error::{Code, Result},
    keys,
    secret::random_token,
};

pub const JWKS_PATH: &str = "/.well-known/jwks.json";
pub const LONGEST_LIFETIME_SECONDS: u64 = 3600;
const OWN_NAME: &str = "mcp-gangway";

pub struct Issuer {
    url: String,
    signing_key: EncodingKey,
    /// The signing key's public half first, then those that only verify older tokens.
    public_keys: Vec<Jwk>,
}

impl Issuer {
    /// `pems` are RSA private keys in PEM. The first signs; all are published.
    pub fn new(url: &str, pems: &[String]) -> Result<Self> {
        let load = |pem: &String| {
            let key = keys::from_pem(pem).map_err(|reason| invalid("keys", reason))?;
            let unfit = |_| invalid("keys", "each must be an RSA key");
            let mut public = Jwk::from_encoding_key(&key, Algorithm::RS256).map_err(unfit)?;
            public.common.key_id = Some(public.thumbprint(ThumbprintHash::SHA256).map_err(unfit)?);
            public.common.public_key_use = Some(PublicKeyUse::Signature);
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
        self.public_keys.first()?.common.key_id.clone()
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
        let mut claims: Map<_, _> = standard.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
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
        jsonwebtoken::encode(&header, claims, &self.signing_key)
            .map_err(|cause| Code::CredentialFailed.error(format!("The token could not be signed: {cause}")))
    }
}
