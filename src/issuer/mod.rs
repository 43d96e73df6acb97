//! A token issuer that lives in memory: its keys, its metadata and the tokens it signs.

use jsonwebtoken::{Algorithm, EncodingKey, Header};
use rsa::{
    pkcs1::DecodeRsaPrivateKey,
    pkcs8::{EncodePrivateKey, SecretDocument},
    traits::PublicKeyParts,
};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{
    config::invalid,
    error::{Code, Result},
    host::Signer,
    jsonrpc::members,
    keys,
    secret::{base64url, random_token},
};

pub const JWKS_PATH: &str = "/.well-known/jwks.json";
const OWN_NAME: &str = "mcp-gangway";

/// How long a minted token lasts.
#[derive(Clone, Copy)]
pub struct Lifetime(u64);

impl Lifetime {
    /// A token is renewed halfway through its life, and its times are whole seconds.
    const SHORTEST: Self = Self(2);
    pub const LONGEST: Self = Self(3600);

    /// `option` is what gave the seconds.
    pub fn new(option: &str, seconds: u32) -> Result<Self> {
        let (seconds, Self(shortest), Self(longest)) = (seconds.into(), Self::SHORTEST, Self::LONGEST);
        if !(shortest..=longest).contains(&seconds) {
            return Err(invalid(option, format!("it must be from {shortest} to {longest} seconds")));
        }
        Ok(Self(seconds))
    }

    pub fn seconds(self) -> u64 {
        self.0
    }
}

/// What a token's `typ` says.
#[derive(Clone, Copy, Default, serde::Deserialize)]
pub enum TokenType {
    #[default]
    #[serde(rename = "JWT")]
    Jwt,
    /// RFC 9068 requires it, and some verifiers refuse it.
    #[serde(rename = "at+jwt")]
    AccessToken,
}

pub struct Issuer {
    token_type: TokenType,
    url: String,
    signing_key: EncodingKey,
    /// The same key, as a `Signer` takes it.
    pkcs8: SecretDocument,
    /// The signing key's public half first, then those that only verify older tokens.
    public_keys: Vec<Value>,
}

impl Issuer {
    /// `pems` are RSA private keys in PEM, given by `option`. The first signs; all are published.
    pub fn new(url: &str, option: &str, pems: &[String]) -> Result<Self> {
        let not_rsa = || invalid(option, "each must be an RSA key");
        let (mut signing, mut public_keys) = (None, Vec::new());
        for pem in pems {
            let key = keys::from_pem(pem).map_err(|reason| invalid(option, reason))?;
            let rsa = rsa::PrivateKey::from_pkcs1_der(key.as_bytes()).map_err(|_| not_rsa())?;
            public_keys.push(public_jwk(&rsa));
            signing.get_or_insert((key, rsa));
        }
        let (signing_key, rsa) = signing.ok_or_else(|| invalid(option, "give at least one"))?;
        let pkcs8 = rsa.to_pkcs8_der().map_err(|_| not_rsa())?;
        Ok(Self { token_type: TokenType::Jwt, url: url.to_owned(), signing_key, pkcs8, public_keys })
    }

    pub fn with_type(self, token_type: TokenType) -> Self {
        Self { token_type, ..self }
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
    pub fn claims(&self, extra: Map<String, Value>, lifetime: Lifetime, now_ms: u64) -> Result<Map<String, Value>> {
        let now = now_ms / 1000;
        let standard = [
            ("iss", json!(self.url)),
            ("sub", json!(OWN_NAME)),
            ("client_id", json!(OWN_NAME)),
            ("jti", json!(random_token()?)),
            ("iat", json!(now)),
            ("exp", json!(now.saturating_add(lifetime.seconds()))),
        ];
        let mut claims = members(standard);
        claims.extend(extra);
        claims.retain(|_, value| !value.is_null());
        match claims.get("exp").and_then(Value::as_u64) {
            Some(expiry) if expiry <= now + Lifetime::LONGEST.seconds() => Ok(claims),
            _ => Err(invalid("ttlSeconds", "a token must expire within an hour")),
        }
    }

    pub fn sign(&self, claims: &Map<String, Value>) -> Result<String> {
        self.sign_as(self.key_id(), claims)
    }

    pub fn sign_as(&self, key_id: Option<String>, claims: &Map<String, Value>) -> Result<String> {
        keys::sign(&header(key_id, self.token_type), claims, &self.signing_key)
            .map_err(|cause| Code::CredentialFailed.error(format!("The token could not be signed: {cause}")))
    }

    /// Like `sign`, with the host doing the arithmetic.
    pub async fn sign_with(&self, signer: &dyn Signer, claims: &Map<String, Value>) -> Result<String> {
        let parts = [json!(header(self.key_id(), self.token_type)), json!(claims)];
        let signing_input = parts.map(|part| base64url(part.to_string())).join(".");
        let signature = signer.sign_rs256(self.pkcs8.as_bytes(), signing_input.as_bytes()).await;
        Ok(format!(
            "{signing_input}.{}",
            base64url(signature.map_err(|it| it.during("The token could not be signed"))?)
        ))
    }
}

fn header(key_id: Option<String>, token_type: TokenType) -> Header {
    let mut header = Header::new(Algorithm::RS256);
    header.kid = key_id;
    if let TokenType::AccessToken = token_type {
        header.typ = Some("at+jwt".into());
    }
    header
}

/// Its `kid` is its RFC 7638 thumbprint.
fn public_jwk(key: &rsa::PrivateKey) -> Value {
    let (n, e) = (base64url(key.n_bytes()), base64url(key.e_bytes()));
    let kid = base64url(Sha256::digest(json!({ "e": e, "kty": "RSA", "n": n }).to_string()));
    json!({ "kty": "RSA", "use": "sig", "alg": "RS256", "kid": kid, "n": n, "e": e })
}
