//! Which URLs may be fetched, opened or shown.

use std::net::{IpAddr, Ipv4Addr};

use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::error::{Code, Result};

/// A path segment this long may be a key, unless it is lower-case words.
const SHORTEST_KEY: usize = 8;
/// One this long may be a key whatever it is made of.
const SHORTEST_PASSPHRASE: usize = 16;

/// A URL for people to read. A user name, a query and a path may each hold a credential.
pub fn shown(url: &Url) -> String {
    let path = segments(url).map(|(segment, may_be_key)| if may_be_key { "[redacted]" } else { segment });
    format!("{}{}", url.origin().ascii_serialization(), path.collect::<Vec<_>>().join("/"))
}

/// A URL as a resource indicator, an audience or a proof names it. Not for showing: its path may hold a key.
pub fn without_query(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// The parts of a URL that may be credentials, as they are sent and as a server reads them.
pub fn possible_keys(url: &Url) -> Vec<String> {
    let in_path = segments(url).filter(|(_, may_be_key)| *may_be_key).map(|(segment, _)| segment);
    let in_query = url.query().unwrap_or_default().split('&');
    let mut keys: Vec<_> = url.query_pairs().map(|(_, value)| value.into_owned()).collect();
    for part in in_path.chain(in_query) {
        let key = match part.split_once('=') {
            Some((_, value)) if !value.trim_matches('=').is_empty() => value,
            _ => part,
        };
        keys.extend([key.to_owned(), percent_decode_str(key).decode_utf8_lossy().into_owned()]);
    }
    keys
}

/// Each segment of the path, and whether it may be a key. Nothing marks one, so all that does not read as a name counts.
fn segments(url: &Url) -> impl Iterator<Item = (&str, bool)> {
    let mut previous = "";
    url.path().split('/').map(move |segment| {
        let is_registered_name = std::mem::replace(&mut previous, segment) == ".well-known";
        let is_words = segment.bytes().all(|byte| byte.is_ascii_lowercase() || b"-_.".contains(&byte));
        let shortest = if is_words { SHORTEST_PASSPHRASE } else { SHORTEST_KEY };
        (segment, segment.len() >= shortest && !is_registered_name)
    })
}

/// Another path on the same origin.
pub fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

pub fn same_origin(a: &Url, b: &Url) -> bool {
    a.scheme() == b.scheme() && a.host() == b.host() && a.port() == b.port()
}

fn ip(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
        Host::Domain(name) => {
            let name = name.trim_end_matches('.');
            (name == "localhost" || name.ends_with(".localhost")).then_some(Ipv4Addr::LOCALHOST.into())
        }
    }
}

pub fn is_loopback(url: &Url) -> bool {
    ip(url).is_some_and(|address| address.is_loopback())
}

/// Whether the URL names this machine or its link, where cloud metadata services live.
pub fn is_local(url: &Url) -> bool {
    ip(url).is_some_and(|address| match address {
        IpAddr::V4(address) => address.is_loopback() || address.is_link_local() || address.octets()[0] == 0,
        IpAddr::V6(address) => address.is_loopback() || address.is_unicast_link_local() || address.is_unspecified(),
    })
}

/// Requires HTTPS, or HTTP on loopback or where the user allowed it.
pub fn require_secure(url: &Url, allow_http: bool) -> Result<()> {
    let problem = match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => "holds a user name or password",
        "https" => return Ok(()),
        "http" if allow_http || is_loopback(url) => return Ok(()),
        "http" => "is plain HTTP outside this machine",
        other => return Err(Code::UnsafeUrl.error(format!("A {other}: URL was given where http(s) is required"))),
    };
    Err(Code::UnsafeUrl.error(format!("{} {problem}", shown(url))))
}

/// Checks a URL that `source` sent us to. Only this machine may name this machine.
pub fn require_safe(url: &Url, source: &Url, allow_http: bool) -> Result<()> {
    require_secure(url, allow_http)?;
    if is_local(url) && !same_origin(url, source) && !(is_loopback(url) && is_loopback(source)) {
        let (source, url) = (shown(source), shown(url));
        return Err(Code::UnsafeUrl.error(format!("{source} pointed to {url}, a loopback or link-local address")));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(url: &str, source: &str) -> bool {
        require_safe(&url.parse().unwrap(), &source.parse().unwrap(), false).is_ok()
    }

    #[test]
    fn what_may_be_a_key_is_not_shown_and_names_are() {
        let shown_path =
            |path: &str| shown(&format!("https://a.example{path}").parse().unwrap()).replace("https://a.example", "");
        for key in ["k3Yx9QpL", "0123456789", "private_zQ", "correct-horse-battery", "a%2Fb%2Bc%3D", "key=abcd"] {
            assert_eq!(shown_path(&format!("/s/{key}/mcp?also={key}")), "/s/[redacted]/mcp");
        }
        for path in
            ["/", "/api/v2.0/mcp/", "/protocol/openid-connect/token", "/.well-known/oauth-protected-resource/mcp"]
        {
            assert_eq!(shown_path(path), path);
        }
    }

    #[test]
    fn a_key_is_known_as_it_is_sent_and_as_it_is_read() {
        let keys = possible_keys(&"https://a.example/hooks/Ab%2Bcd123==/mcp?bare-key&k=x%2Fy+z".parse().unwrap());
        for key in ["Ab%2Bcd123==", "Ab+cd123==", "bare-key", "x%2Fy+z", "x/y z"] {
            assert!(keys.iter().any(|each| each == key), "{key}");
        }
        assert!(!keys.iter().any(|each| each == "hooks"));
    }

    #[test]
    fn a_remote_server_cannot_name_this_machine_in_any_spelling() {
        let hosts = ["localhost", "a.localhost.", "127.9.9.9", "2130706433", "0x7f.1", "0.0.0.0", "[::1]", "[::]"];
        for host in hosts.into_iter().chain(["[::ffff:127.0.0.1]", "169.254.0.1", "[fe80::1]"]) {
            assert!(!allowed(&format!("https://{host}/"), "https://mcp.example/"), "{host}");
        }
        assert!(allowed("https://login.example/", "https://mcp.example/"));
    }

    #[test]
    fn a_local_server_may_name_loopback_but_not_the_link() {
        assert!(allowed("http://localhost:9/", "http://127.0.0.1:8/"));
        assert!(!allowed("https://169.254.0.1/", "http://127.0.0.1:8/"));
    }

    #[test]
    fn only_https_leaves_this_machine() {
        for url in ["http://login.example/", "file:///etc/passwd", "javascript:1", "https://a:b@login.example/"] {
            assert!(!allowed(url, "https://mcp.example/"), "{url}");
        }
    }
}
