//! Small things without tokens that are remembered beside a sign-in. Nothing fails for want of one.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::json;

use super::{OAuthClient, record};
use crate::{error::Result, protocol};

/// The issuer of a machine's client, whose tokens are not stored.
pub const BOUND_ISSUER: &str = "issuer";
/// Tells the copies that waited for a sign-in when and why it failed.
pub const LAST_FAILURE: &str = "failure";
/// Tells `status` why a sign-in or a refresh last failed.
pub const SETBACK: &str = "setback";
/// Tells the copies that wait for a sign-in what the person is asked to do.
pub const PROMPT: &str = "prompt";
/// The extras that the authorization server has refused.
pub const REFUSED_EXTRAS: &str = "refused";
/// Since when the token endpoint has given unclear answers to a refresh.
pub const STALL: &str = "stall";
/// Holds room for a record that is about to be written.
pub const RESERVE: &str = "reserve";
/// An authorization request whose page has been left.
pub const BEGUN: &str = "begun";

/// Every name that a note can have. The server's last results go by their methods.
pub fn all() -> impl Iterator<Item = &'static str> {
    let results = [protocol::method::INITIALIZE, protocol::method::DISCOVER, "resources/templates/list"];
    let lists = protocol::CATALOGS.iter().map(|catalog| catalog.list);
    [BOUND_ISSUER, LAST_FAILURE, SETBACK, PROMPT, REFUSED_EXTRAS, STALL, RESERVE, BEGUN]
        .into_iter()
        .chain(results)
        .chain(lists)
}

#[derive(Serialize, Deserialize)]
struct Note {
    text: String,
}

/// The value in a note as the store holds it.
pub fn value_in<T: DeserializeOwned>(stored: &str) -> Option<T> {
    serde_json::from_str(&serde_json::from_str::<Note>(stored).ok()?.text).ok()
}

impl OAuthClient {
    pub(super) fn note_key(&self, name: &str) -> String {
        format!("{}.{}", self.key, name.replace('/', "-"))
    }

    pub(super) async fn recall(&self, name: &str) -> Result<Option<String>> {
        Ok(record::load::<Note>(&*self.host.ports.store, &self.note_key(name)).await?.map(|note| note.text))
    }

    pub(super) async fn write_note(&self, name: &str, text: String) -> Result<()> {
        record::save(&*self.host.ports.store, &self.note_key(name), &Note { text }).await
    }

    pub(super) async fn remember(&self, name: &str, text: String) {
        self.write_note(name, text).await.ok();
    }

    pub(super) async fn recall_value<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.recall(name).await.ok()??).ok()
    }

    pub(super) async fn remember_value(&self, name: &str, value: &impl Serialize) {
        self.remember(name, json!(value).to_string()).await;
    }

    pub(super) async fn forget(&self, name: &str) {
        self.host.ports.store.delete(&self.note_key(name)).await.ok();
    }
}
