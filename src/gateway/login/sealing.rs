//! Encrypting what the gateway stores or hands to a browser, under keys that can be rotated.
//!
//! A sealed text is `1.` and the base64url of a 24-byte nonce followed by the XChaCha20-Poly1305 of JSON.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use chacha20poly1305::{
    KeyInit, XChaCha20Poly1305, XNonce,
    aead::{Aead, Payload},
};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};

use crate::{
    config::invalid,
    error::{Code, Result},
    gateway::access::digest,
    secret::{base64url, random_bytes},
};

const FORMAT: &str = "1.";
const NONCE_BYTES: usize = 24;
const SHORTEST_SECRET: usize = 32;

/// The first seals, and all of them open.
pub struct Keys(Vec<Key>);

struct Key {
    secret: String,
    cipher: XChaCha20Poly1305,
}

impl Keys {
    pub fn new(secrets: &[String]) -> Result<Self> {
        if secrets.is_empty() || secrets.iter().any(|secret| secret.trim().len() < SHORTEST_SECRET) {
            return Err(invalid(
                "login.keys",
                format!("give one or more, of {SHORTEST_SECRET} random characters or more"),
            ));
        }
        let key = |secret: &String| {
            let secret = secret.trim().to_owned();
            Key { cipher: XChaCha20Poly1305::new(&Sha256::digest(format!("mcp-gangway sealing {secret}"))), secret }
        };
        Ok(Self(secrets.iter().map(key).collect()))
    }

    /// For each key, a name for `subject` that tells nothing to anyone without that key.
    pub fn pseudonyms(&self, subject: &str) -> impl Iterator<Item = String> {
        self.0.iter().map(move |key| digest(&["pseudonym", subject, &key.secret]).chars().take(22).collect())
    }

    /// The result opens only with the same `purpose`, so it cannot stand in for another value or person.
    pub fn seal(&self, purpose: &str, value: &impl Serialize) -> Result<String> {
        let failed = || Code::Internal.error("A value could not be encrypted.");
        let (plain, random) = (serde_json::to_vec(value).map_err(|_| failed())?, random_bytes()?);
        let nonce = XNonce::from(*random.first_chunk::<NONCE_BYTES>().ok_or_else(failed)?);
        let cipher = &self.0.first().ok_or_else(failed)?.cipher;
        let sealed = cipher.encrypt(&nonce, Payload { msg: &plain, aad: purpose.as_bytes() }).map_err(|_| failed())?;
        Ok(format!("{FORMAT}{}", base64url([nonce.as_slice(), &sealed].concat())))
    }

    pub fn open<T: DeserializeOwned>(&self, purpose: &str, text: &str) -> Option<T> {
        let bytes = URL_SAFE_NO_PAD.decode(text.strip_prefix(FORMAT)?).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk::<NONCE_BYTES>()?;
        let open =
            |key: &Key| key.cipher.decrypt(&(*nonce).into(), Payload { msg: sealed, aad: purpose.as_bytes() }).ok();
        serde_json::from_slice(&self.0.iter().find_map(open)?).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(letters: &[&str]) -> Keys {
        Keys::new(&letters.iter().map(|letter| letter.repeat(32)).collect::<Vec<_>>()).unwrap()
    }

    #[test]
    fn a_text_opens_under_a_listed_key_for_its_own_purpose_and_format_alone() {
        let sealed = keys(&["a"]).seal("one", &7).unwrap();
        assert_eq!(keys(&["b", "a"]).open("one", &sealed), Some(7));
        assert_eq!(keys(&["b"]).open::<u8>("one", &sealed), None);
        assert_eq!(keys(&["a"]).open::<u8>("two", &sealed), None);
        assert_eq!(keys(&["a"]).open::<u8>("one", &sealed.replacen('1', "2", 1)), None);
    }
}
