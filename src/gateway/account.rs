//! Whom work is counted against.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Gateway, Identity};
use crate::net::Headers;

const HEADER: &str = "x-gangway-account";

/// The default is that of a gateway's only caller.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Account(u64);

impl Account {
    /// Callers without a subject are told apart by the address that Cloudflare saw.
    pub fn of(gateway: &Gateway, identity: &Identity, headers: &Headers) -> Self {
        let address = headers.get("cf-connecting-ip").filter(|_| identity.subject.is_none());
        if identity.subject.is_none() && address.is_none() && gateway.options.jwt.is_none() {
            return Self::default();
        }
        let mut hasher = DefaultHasher::new();
        (&identity.subject, address).hash(&mut hasher);
        Self(hasher.finish().max(1))
    }

    pub fn has_share(self) -> bool {
        self != Self::default()
    }

    /// For a rate limiter.
    pub fn key(self) -> String {
        format!("{:016x}", self.0)
    }

    /// For a request to an object.
    pub fn attach(self, headers: Headers) -> Headers {
        headers.with(HEADER, &self.0.to_string())
    }

    pub fn attached_to(headers: &Headers) -> Option<Self> {
        headers.get(HEADER)?.parse().ok().map(Self)
    }
}
