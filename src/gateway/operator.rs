//! The functions among a gateway's options, which its operator wrote.

use super::AuthorizationServer;
use crate::host::Pending;

/// `caller` is a JSON object of claims. A function that throws is a failure.
pub trait Operator {
    /// What `policy` returns, as JSON.
    fn policy(&self, caller: &str) -> Pending<String>;
    /// Counts one call under a key, and says whether `rateLimit` allows it.
    fn is_within_rate(&self, key: &str) -> Pending<bool>;
    /// What `login.allow` returns.
    fn allows(&self, caller: &str) -> Pending<bool>;
    /// It may be used only if the gateway has `login`.
    fn authorization_server(&self) -> &dyn AuthorizationServer;
}
