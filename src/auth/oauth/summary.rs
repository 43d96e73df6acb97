//! What `status` shows of a stored sign-in, even one whose arguments it does not know.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{OAuthClient, Record, notes};
use crate::{error::Error, net::address};

/// The last time that a sign-in or a refresh failed. It names its server, as there may be no record that does.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
pub struct Setback {
    server: String,
    unix_ms: u64,
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
pub struct Summary {
    server: String,
    signed_in: bool,
    scope: Option<String>,
    last_failure: Option<Setback>,
}

/// Takes the stored texts of a record and of its `SETBACK` note. `None` if neither can be read.
pub fn summarize(record: Option<&str>, note: Option<&str>, unix_ms: u64) -> Option<Summary> {
    let record = record.and_then(|text| serde_json::from_str::<Record>(text).ok());
    let last_failure = note.and_then(notes::value_in::<Setback>);
    let Some(record) = record else {
        let server = last_failure.as_ref()?.server.clone();
        return Some(Summary { server, signed_in: false, scope: None, last_failure });
    };
    Some(Summary {
        // Records of version 0.1 hold the whole path.
        server: address::shown(&Url::parse(&record.server).ok()?),
        signed_in: record.is_signed_in(unix_ms),
        scope: Some(record.grant.scopes.join(" ")),
        last_failure,
    })
}

impl OAuthClient {
    /// A machine's sign-in is not stored, so `status` has nothing to show this beside.
    pub(super) async fn note_setback(&self, error: &Error) {
        if self.options.grant.needs_person() {
            let server = address::shown(&self.config.url);
            let setback =
                Setback { server, unix_ms: self.host.unix_ms(), message: self.host.explain(error).to_string() };
            self.remember_value(notes::SETBACK, &setback).await;
        }
    }
}
