//! Whether a caller's messages are taken on: its share of the isolate, and its rate.

use futures_util::future::join_all;

use super::{RequestContext, load::Lease, reply::Rejection};
use crate::{
    error::Code,
    host::Level,
    jsonrpc::{Kind, Message},
};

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
    let key = context.notes.account.get().key();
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
