//! What the Worker tells a Durable Object about a request.

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};

use super::{Identity, Request};
use crate::{net::Headers, secret::base64url};

const TICKET: &str = "x-gangway-ticket";

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Purpose {
    /// `initialize`. The detail is the new session's id.
    Open,
    Session,
    /// A modern request for a handshake-era upstream.
    Translation,
    Socket,
    /// The detail names a server, and the header that no longer works there.
    Token,
    /// The detail is a sealed order for a person's object.
    Vault,
}

/// What the Worker has established about a request. Only the Worker can reach an object.
#[derive(Serialize, Deserialize)]
pub struct Ticket {
    pub purpose: Purpose,
    pub identity: Identity,
    pub detail: Option<String>,
}

impl Ticket {
    pub fn attach(&self, headers: Headers) -> Headers {
        headers.with(TICKET, &base64url(serde_json::to_string(self).unwrap_or_default()))
    }

    pub fn of(request: &Request) -> Option<Self> {
        serde_json::from_str(&String::from_utf8(URL_SAFE_NO_PAD.decode(request.headers.get(TICKET)?).ok()?).ok()?).ok()
    }
}
