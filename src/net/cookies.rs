//! The cookies of one origin, which load balancers use to keep a session on one backend.

use std::time::UNIX_EPOCH;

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
    expires_ms: Option<u64>,
}

impl Kept {
    /// The `cookie` crate would add a tenth to the module's size, for its date library.
    fn parse(line: &str, now_ms: u64) -> Option<Self> {
        let mut pairs =
            line.split(';').map(|part| part.split_once('=').map(|(name, value)| (name.trim(), value.trim())));
        let (name, value) = pairs.next()?.filter(|(name, _)| !name.is_empty())?;
        let attribute = |wanted| Some(pairs.clone().flatten().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted))?.1);
        let age = attribute("max-age").and_then(|age| age.parse::<i64>().ok());
        let by_date = || {
            let text = attribute("expires")?;
            let date = httpdate::parse_http_date(text).or_else(|_| httpdate::parse_http_date(&text.replace('-', " ")));
            Some(date.ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as u64)
        };
        let expires_ms = age.map(|age| now_ms.saturating_add_signed(age.saturating_mul(1000))).or_else(by_date);
        let path = attribute("path").filter(|path| path.starts_with('/')).unwrap_or("/");
        Some(Self { name: name.into(), value: value.into(), path: path.into(), expires_ms })
    }
}

impl Jar {
    pub fn store(&mut self, headers: &Headers, now_ms: impl Fn() -> u64) {
        let lines = headers.iter().filter(|(name, _)| name.eq_ignore_ascii_case("set-cookie"));
        for cookie in lines.filter_map(|(_, line)| Kept::parse(line, now_ms())) {
            self.0.retain(|kept| kept.name != cookie.name || kept.path != cookie.path);
            if self.0.len() == limits::COOKIES {
                self.0.remove(0);
            }
            self.0.push(cookie);
        }
    }

    /// The `Cookie` header for a path, if any cookie applies.
    pub fn header(&self, path: &str, now_ms: impl Fn() -> u64) -> Option<String> {
        let applies = |kept: &&Kept| {
            let below = path.strip_prefix(kept.path.trim_end_matches('/'));
            below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
                && kept.expires_ms.is_none_or(|expiry| expiry > now_ms())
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
        let lines = ["a=1", "a=2", "b=1; Max-Age=5", "c=1; Path=/mc", "d=1; Expires=Thu, 01-Jan-1970 00:00:00 GMT"];
        jar.store(&lines.iter().fold(Headers::default(), |all, line| all.with("Set-Cookie", line)), || 1000);
        assert_eq!(jar.header("/mcp", || 2000).unwrap(), "a=2; b=1");
        assert_eq!(jar.header("/mc/x", || 7000).unwrap(), "a=2; c=1");
    }
}
