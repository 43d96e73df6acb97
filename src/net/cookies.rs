//! The cookies of one origin, which load balancers use to keep a session on one backend.

use cookie::Cookie;
use serde::{Deserialize, Serialize};

use super::Headers;
use crate::limits;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Jar(Vec<Kept>);

/// The Worker's sessions store this.
#[derive(Clone, Serialize, Deserialize)]
struct Kept {
    name: String,
    value: String,
    path: String,
    expires_ms: Option<u64>,
}

impl Kept {
    fn parse(line: &str, now_ms: u64) -> Option<Self> {
        let cookie = Cookie::parse(line).ok()?;
        let ms = |seconds: i64| u64::try_from(seconds).unwrap_or(0).saturating_mul(1000);
        let expires_ms = match cookie.max_age() {
            Some(age) => Some(now_ms.saturating_add(ms(age.whole_seconds()))),
            None => cookie.expires_datetime().map(|date| ms(date.unix_timestamp())),
        };
        let path = cookie.path().filter(|path| path.starts_with('/')).unwrap_or("/");
        Some(Self { name: cookie.name().into(), value: cookie.value().into(), path: path.into(), expires_ms })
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

    #[test]
    fn a_date_in_the_past_deletes_a_cookie_however_it_is_written() {
        let dates = [
            "Thu, 01-Jan-70 00:00:01 GMT",
            "Thursday, 01-Jan-70 00:00:01 GMT",
            "Thu Jan  1 00:00:01 1970",
            "Mon, 01 Jan 1900 00:00:00 GMT",
        ];
        for date in dates {
            let mut jar = Jar::default();
            let deletion = format!("a=; Expires={date}");
            jar.store(&Headers::default().with("Set-Cookie", "a=1").with("Set-Cookie", &deletion), || 5000);
            assert_eq!(jar.header("/", || 5000), None, "{date}");
        }
    }

    #[test]
    fn a_jar_that_version_1_of_a_session_stored_still_opens() {
        let stored = r#"[{"name":"a","value":"1","path":"/","expires_ms":null},{"name":"b","value":"2","path":"/mcp","expires_ms":9}]"#;
        let jar: Jar = serde_json::from_str(stored).unwrap();
        assert_eq!(jar.header("/mcp", || 8).unwrap(), "a=1; b=2");
        assert_eq!(serde_json::to_string(&jar).unwrap(), stored);
    }
}
