//! Proofs of possession (RFC 9449), which make a stolen token useless without our key.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::{EncodePrivateKey, SecretDocument},
};
use serde_json::json;
use sha2::{Digest, Sha256};
use url::{Origin, Url};

use crate::{
    error::{Code, Result},
    host::{Host, Verb},
    jsonrpc::members,
    net::{Headers, address},
    secret::{base64url, random_bytes, random_token},
};

pub fn new_key() -> Result<String> {
    let scalar = random_bytes()?;
    if SigningKey::from_slice(&scalar).is_ok() { Ok(base64url(scalar)) } else { new_key() }
}

/// A key with its proof header. Deriving the public half costs as much as a signature, so it is kept.
struct ProofKey {
    text: String,
    key: SigningKey,
    pkcs8: SecretDocument,
    header: String,
}

impl ProofKey {
    fn new(text: &str) -> Option<Self> {
        let key = SigningKey::from_slice(&URL_SAFE_NO_PAD.decode(text).ok()?).ok()?;
        let point = key.verifying_key().to_sec1_point(false);
        let jwk = json!({ "kty": "EC", "crv": "P-256", "x": base64url(point.x()?), "y": base64url(point.y()?) });
        let header = base64url(json!({ "typ": "dpop+jwt", "alg": "ES256", "jwk": jwk }).to_string());
        Some(Self { text: text.to_owned(), pkcs8: key.to_pkcs8_der().ok()?, key, header })
    }

    /// The host signs several times faster, but a page that is not on HTTPS has no WebCrypto.
    async fn sign(&self, host: &Host, message: &[u8]) -> String {
        if let Some(signer) = &host.ports.signer
            && let Ok(signature) = signer.sign_es256(self.pkcs8.as_bytes(), message).await
        {
            return base64url(signature);
        }
        let signature: Signature = self.key.sign(message);
        base64url(signature.to_bytes())
    }
}

#[derive(Default)]
pub struct Prover {
    loaded: RefCell<Option<Rc<ProofKey>>>,
    /// Kept apart by role, since a server and its authorization server may share an origin.
    nonces: RefCell<HashMap<Audience, String>>,
}

#[derive(PartialEq, Eq, Hash)]
pub enum Audience {
    Server,
    AuthorizationServer(Origin),
}

impl Prover {
    pub fn note_nonce(&self, audience: Audience, headers: &Headers) {
        if let Some(nonce) = headers.get("dpop-nonce") {
            self.nonces.borrow_mut().insert(audience, nonce.to_owned());
        }
    }

    fn load(&self, text: &str) -> Result<Rc<ProofKey>> {
        let mut loaded = self.loaded.borrow_mut();
        if loaded.as_ref().is_none_or(|loaded| loaded.text != text) {
            *loaded = ProofKey::new(text).map(Rc::new);
        }
        loaded
            .clone()
            .ok_or_else(|| Code::StoreFailed.error("The stored DPoP key is damaged.").advise("Run {command.login}."))
    }

    /// A proof for the server if it goes with a `token`, and otherwise for a token endpoint.
    pub async fn proof(&self, host: &Host, key: &str, verb: Verb, url: &Url, token: Option<&str>) -> Result<String> {
        let key = self.load(key)?;
        let audience = if token.is_some() { Audience::Server } else { Audience::AuthorizationServer(url.origin()) };
        let claims = [
            ("jti", Some(json!(random_token()?))),
            ("htm", Some(json!(verb.as_str()))),
            ("htu", Some(json!(address::without_query(url)))),
            ("iat", Some(json!(host.unix_ms() / 1000))),
            ("ath", token.map(|token| json!(base64url(Sha256::digest(token))))),
            ("nonce", self.nonces.borrow().get(&audience).map(|nonce| json!(nonce))),
        ];
        let claims = json!(members(claims.into_iter().filter_map(|(name, value)| Some((name, value?)))));
        let signed = format!("{}.{}", key.header, base64url(claims.to_string()));
        Ok(format!("{signed}.{}", key.sign(host, signed.as_bytes()).await))
    }
}
