//! The cookies of one origin, which load balancers use to keep a session on one backend.

use cookie::Cookie;
use serde::{Deserialize, Serialize};

use super::Headers;
use crate::limits;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Jar(Vec<Kept>);

#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    name: String,
    value: String,
    path: String,
    expires_ms: Option<i64>,
}

impl Jar {
    pub fn store(&mut self, headers: &Headers, now_ms: impl Fn() -> u64) {
        let lines = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        for cookie in lines.filter_map(|(_, line)| Cookie::parse(line).ok()) {
            let by_age = cookie.max_age().map(|age| age.whole_seconds().saturating_mul(1000));
            let by_date = || cookie.expires_datetime().map(|date| date.unix_timestamp().saturating_mul(1000));
            let expires_ms = by_age.map(|age| age.saturating_add_unsigned(now_ms())).or_else(by_date);
            let path = cookie.path().filter(|path| path.starts_with('/')).unwrap_or("/").to_owned();
            self.0.retain(|kept| kept.name != cookie.name() || kept.path != path);
            if self.0.len() == limits::COOKIES {
                self.0.remove(0);
            }
            self.0.push(Kept { name: cookie.name().into(), value: cookie.value().into(), path, expires_ms });
        }
    }

    /// The `Cookie` header for a path, if any cookie applies.
    pub fn header(&self, path: &str, now_ms: impl Fn() -> u64) -> Option<String> {
        let applies = |kept: &&Kept| {
            let below = path.strip_prefix(kept.path.trim_end_matches('/'));
            below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                && kept.expires_ms.is_none_or(|expiry| expiry > now_ms().cast_signed())
        };
        let pairs: Vec<_> = self.0.iter().filter(applies).map(|kept| format!("{}={}", kept.name, kept.value)).collect();
        (!pairs.is_empty()).then(|| pairs.join("; "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cookies_follow_their_path_expiry_and_replacement() {
        let mut jar = Jar::default();
        let lines = ["a=1", "a=2", "b=1; Max-Age=5", "c=1; Path=/mc", "d=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT"];
        jar.store(&lines.iter().fold(Headers::default(), |all, line| all.with("Set-Cookie", line)), || 1000);
        assert_eq!(jar.header("/mcp", || 2000).unwrap(), "a=2; b=1");
        assert_eq!(jar.header("/mc/x", || 7000).unwrap(), "a=2; c=1");
    }
}
