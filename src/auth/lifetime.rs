use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// The claims of a token that is a JWT. They are not verified, so only inform timing and messages.
pub fn claims_of(token: &str) -> Option<Map<String, Value>> {
    jsonwebtoken::dangerous::insecure_decode_claims(token).ok()
}

/// When a token was obtained and when it ends, by our clock.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lifetime {
    pub obtained_ms: u64,
    pub expires_ms: Option<u64>,
}

impl Lifetime {
    pub fn new(now_ms: u64, seconds: Option<u64>) -> Self {
        let seconds = seconds.filter(|seconds| *seconds > 0);
        Self {
            obtained_ms: now_ms,
            expires_ms: seconds.map(|seconds| now_ms.saturating_add(seconds.saturating_mul(1000))),
        }
    }

    /// A JWT that seems expired on arrival shows a wrong clock, and is used until it is refused.
    pub fn of_jwt(now_ms: u64, token: &str) -> Self {
        let expiry = claims_of(token).and_then(|claims| claims.get("exp")?.as_f64());
        Self {
            obtained_ms: now_ms,
            expires_ms: expiry.map(|seconds| (seconds * 1000.0) as u64).filter(|ms| *ms > now_ms),
        }
    }

    /// A JWT that was issued just now tells its lifetime whatever our clock says.
    pub fn of_new_jwt(now_ms: u64, token: &str) -> Self {
        let span =
            claims_of(token).and_then(|claims| claims.get("exp")?.as_u64()?.checked_sub(claims.get("iat")?.as_u64()?));
        span.map_or_else(|| Self::of_jwt(now_ms, token), |seconds| Self::new(now_ms, Some(seconds)))
    }

    /// Renewal is due in the last fifth, so that a short-lived token is not always due.
    pub fn is_due(&self, now_ms: u64) -> bool {
        self.expires_ms.is_some_and(|end| now_ms >= end - end.saturating_sub(self.obtained_ms) / 5)
    }

    pub fn is_over(&self, now_ms: u64) -> bool {
        self.expires_ms.is_some_and(|end| now_ms >= end)
    }
}
