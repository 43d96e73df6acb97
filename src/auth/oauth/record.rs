//! A sign-in as it is stored. `docs/sign-in.md` describes the format.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::grant::Grant;
use crate::{
    auth::lifetime::Lifetime,
    error::{Code, Result},
    host::Store,
    jsonrpc::Object,
};

const FORMAT: &str = "1";

#[derive(Clone, Serialize, Deserialize)]
pub struct TokenSet {
    /// What the server is shown: the access token, or the ID token where the user chose that.
    pub bearer: String,
    pub is_dpop: bool,
    pub refresh: Option<String>,
    pub lifetime: Lifetime,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    /// For people who look into the folder, so without any key that the URL holds.
    pub server: String,
    #[serde(rename = "terms")]
    pub grant: Grant,
    pub tokens: TokenSet,
}

impl Record {
    /// Whether this has a token that works, or can get one without a person.
    pub fn is_signed_in(&self, unix_ms: u64) -> bool {
        self.tokens.refresh.is_some() || !self.tokens.lifetime.is_over(unix_ms)
    }

    /// Whether this holds a token other than the one that `used` holds.
    pub fn supersedes(&self, used: Option<&Self>) -> bool {
        used.is_none_or(|used| used.tokens.bearer != self.tokens.bearer)
    }
}

/// What the store holds under a key.
pub enum StoreEntry<T> {
    Nothing,
    /// Text that no version can read, so that nothing is lost by signing in again.
    Damaged,
    Found(T),
}

/// Fails for a record that may be good: one that is locked, or of a newer format.
pub async fn inspect<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<StoreEntry<T>> {
    Ok(match read(store, key).await? {
        Some(text) => serde_json::from_str(&text).map_or(StoreEntry::Damaged, StoreEntry::Found),
        None => StoreEntry::Nothing,
    })
}

async fn read(store: &dyn Store, key: &str) -> Result<Option<String>> {
    let unusable = |reason: &str| {
        let error = Code::StoreFailed.error(format!("The stored sign-in {key} {reason}. It was left as it is."));
        error.advise("To set it aside and sign in anew, run {command.login}.")
    };
    let stored = store.get(key).await.map_err(|cause| unusable(&format!("cannot be read: {cause}")))?;
    if Object::or_empty(stored.as_deref()).get("format").is_some_and(|format| format != FORMAT) {
        return Err(unusable("was written by a newer mcp-gangway; upgrade this one"));
    }
    Ok(stored)
}

pub async fn load<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>> {
    Ok(if let StoreEntry::Found(content) = inspect(store, key).await? { Some(content) } else { None })
}

pub async fn save(store: &dyn Store, key: &str, content: &impl Serialize) -> Result<()> {
    let fields = serde_json::to_string(content).map_err(|cause| Code::Internal.error(cause.to_string()))?;
    store.set(key, &Object::or_empty(Some(&fields)).with("format", FORMAT).json()).await
}
