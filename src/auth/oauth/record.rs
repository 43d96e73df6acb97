//! A sign-in as it is stored. `docs/sign-in.md` describes the format.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Setup, authority::Authority};
use crate::{
    auth::lifetime::Lifetime,
    config::ClientInfo,
    error::{Code, Result},
    host::Store,
    jsonrpc::Object,
};

const FORMAT: &str = "1";

/// Who asks whom for what: everything about a sign-in that outlasts one token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Terms {
    /// Tells one sign-in from another. A refresh keeps it.
    pub id: String,
    pub authority: Authority,
    /// Sent byte for byte on every leg.
    pub resource: Option<String>,
    /// What was asked for, which may be more than was granted.
    pub scopes: Vec<String>,
    /// `None` for a client that the options name, whose secret is not ours to store.
    pub registration: Option<Registration>,
    /// The P-256 scalar that tokens are bound to, in base64url.
    pub dpop_key: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    pub client: ClientInfo,
    pub redirect_uri: Option<String>,
    /// The scopes that the authorization server said the client may ask for.
    pub scopes: Vec<String>,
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

/// What the store holds under a key.
pub enum Stored<T> {
    Nothing,
    /// Text that no version can read, so that nothing is lost by signing in again.
    Damaged,
    Found(T),
}

/// Fails for a record that may be good: one that is locked, or of a newer format.
pub async fn inspect<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Stored<T>> {
    Ok(match read(store, key).await? {
        Some(text) => serde_json::from_str(&text).map_or(Stored::Damaged, Stored::Found),
        None => Stored::Nothing,
    })
}

async fn read(store: &dyn Store, key: &str) -> Result<Option<String>> {
    let unusable = |reason: &str| {
        let advice = "It was left as it is. \"mcp-gangway login\" with the same arguments sets it aside";
        Code::StoreFailed.error(format!("The stored sign-in {key} {reason}. {advice}."))
    };
    let stored = store.get(key).await.map_err(|cause| unusable(&format!("cannot be read: {cause}")))?;
    if Object::or_empty(stored.as_deref()).get("format").is_some_and(|format| format != FORMAT) {
        return Err(unusable("was written by a newer mcp-gangway; upgrade this one"));
    }
    Ok(stored)
}

pub async fn load<T: DeserializeOwned>(store: &dyn Store, key: &str) -> Result<Option<T>> {
    Ok(if let Stored::Found(content) = inspect(store, key).await? { Some(content) } else { None })
}

pub async fn save(store: &dyn Store, key: &str, content: &impl Serialize) -> Result<()> {
    let fields = serde_json::to_string(content).map_err(|cause| Code::Internal.error(cause.to_string()))?;
    store.set(key, &Object::or_empty(Some(&fields)).with("format", FORMAT).json()).await
}

/// Something small and without secrets that is remembered beside a sign-in.
#[derive(Serialize, Deserialize)]
struct Note {
    text: String,
}

impl Setup {
    pub(super) fn note_key(&self, name: &str) -> String {
        format!("{}.{}", self.key, name.replace('/', "-"))
    }

    pub(super) async fn recall(&self, name: &str) -> Result<Option<String>> {
        Ok(load::<Note>(&*self.host.ports.store, &self.note_key(name)).await?.map(|note| note.text))
    }

    /// Nothing fails for want of a note, so a store that cannot be written is no error.
    pub(super) async fn remember(&self, name: &str, text: String) {
        save(&*self.host.ports.store, &self.note_key(name), &Note { text }).await.ok();
    }
}
