//! A sign-in as it is stored. `docs/sign-in.md` describes the format.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::discovery::Authority;
use crate::{
    auth::lifetime::Lifetime,
    config::ClientInfo,
    error::{Code, Result},
    host::Store,
    jsonrpc::Object,
};

const FORMAT: u64 = 1;

/// Who asks whom for what: everything about a sign-in that outlasts one token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    pub authority: Authority,
    /// Sent byte for byte on every leg.
    pub resource: Option<String>,
    /// What was asked for, which may be more than was granted.
    pub scopes: Vec<String>,
    /// `None` for a client that the options name, whose secret is not ours to store.
    pub registration: Option<ClientInfo>,
    /// The P-256 scalar that tokens are bound to, in base64url.
    pub dpop_key: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    /// What the server is shown: the access token, or the ID token where the user chose that.
    pub bearer: String,
    pub is_dpop: bool,
    pub refresh: Option<String>,
    pub lifetime: Lifetime,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// For people who look into the folder.
    pub server: String,
    pub terms: Terms,
    pub tokens: Tokens,
}

impl Record {
    /// Whether this holds a token other than the one that `used` holds.
    pub fn supersedes(&self, used: Option<&Self>) -> bool {
        used.is_none_or(|used| used.tokens.bearer != self.tokens.bearer)
    }
}

pub async fn load<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>> {
    let unusable = |reason: &str| {
        let advice = "It was left as it is. \"mcp-gangway login\" with the same arguments sets it aside";
        Code::StoreFailed.error(format!("The stored sign-in {key} {reason}. {advice}."))
    };
    let stored = store.get(key).await.map_err(|cause| unusable(&format!("cannot be read: {cause}")))?;
    let Some(text) = stored else { return Ok(None) };
    match Object::or_empty(Some(&text)).get("format").and_then(|json| json.parse::<u64>().ok()) {
        Some(format) if format > FORMAT => Err(unusable("was written by a newer mcp-gangway; upgrade this one")),
        _ => serde_json::from_str(&text).map(Some).map_err(|_| unusable("is damaged")),
    }
}

pub async fn save(store: &dyn Store, key: &str, content: &impl Serialize) -> Result<()> {
    let fields = serde_json::to_string(content).map_err(|cause| Code::Internal.error(cause.to_string()))?;
    store.set(key, &Object::or_empty(Some(&fields)).with("format", FORMAT.to_string()).json()).await
}
