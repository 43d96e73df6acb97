//! Which URLs may be fetched, opened or shown.

use std::net::{IpAddr, Ipv4Addr};

use url::{Host, Url};

use crate::error::{Code, Result};

/// A URL for logs and errors: a query or user name may hold a credential.
pub fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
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
