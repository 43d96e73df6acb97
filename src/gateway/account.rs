//! Whom work is counted against, and how fast they may call.

use std::hash::{DefaultHasher, Hash, Hasher};

use futures_util::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Gateway, Identity, RequestContext, load::Lease, reply::Rejection};
use crate::{
    error::Code,
    host::Level,
    jsonrpc::{Kind, Message},
    net::Headers,
};

const HEADER: &str = "x-gangway-account";

/// The default is that of a gateway's only caller.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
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

    /// For a request to an object.
    pub fn attach(self, headers: Headers) -> Headers {
        headers.with(HEADER, &self.0.to_string())
    }

    pub fn attached_to(headers: &Headers) -> Option<Self> {
        headers.get(HEADER)?.parse().ok().map(Self)
    }
}

/// Takes messages on if the caller has room for them, and is within its rate.
pub async fn admit(context: &RequestContext, lease: &Lease, messages: &[Message]) -> Result<(), Rejection> {
    lease.admit(messages)?;
    check_rate(context, messages).await
}

/// Counts each call against the operator's rate limit. A limiter that fails does not stop the gateway.
pub async fn check_rate(context: &RequestContext, messages: &[Message]) -> Result<(), Rejection> {
    if !context.gateway.options.has_rate_limit {
        return Ok(());
    }
    let key = format!("{:016x}", context.notes.account.get().0);
    let calls = messages.iter().filter(|message| message.kind() == Kind::Request);
    let asking = join_all(calls.map(|_| context.operator.is_within_rate(&key)));
    let verdicts = context.host.own_request("the rate limiter", async { Ok(asking.await) }).await;
    for verdict in verdicts.unwrap_or_else(|error| vec![Err(error)]) {
        match verdict {
            Ok(true) => {}
            Ok(false) => {
                let problem = "This caller is past its rate limit. Try again later.";
                return Err(Rejection::new(429, Code::TooManyCalls, problem).with("retry-after", "10"));
            }
            Err(error) => context.host.log(Level::Warn, format!("The rate limiter failed. {error}")),
        }
    }
    Ok(())
}
