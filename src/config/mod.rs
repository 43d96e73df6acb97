//! Options as a host passes them, checked once.

mod oauth;

use std::{collections::BTreeMap, time::Duration};

pub use oauth::{ClientInfo, GrantType, IdentityProvider, OAuthOptions};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::{
    error::{Error, Result},
    limits,
    net::{Headers, address},
};

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Transport {
    #[default]
    HttpFirst,
    SseFirst,
    HttpOnly,
    SseOnly,
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Protocol {
    #[default]
    Client,
    Auto,
    Legacy,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Options {
    pub url: String,
    pub headers: BTreeMap<String, String>,
    pub transport: Transport,
    pub protocol: Protocol,
    pub allow_http: bool,
    pub cookies: bool,
    pub headers_timeout_ms: u32,
    pub body_timeout_ms: u32,
    pub ping_interval_ms: u32,
    pub max_message_size: usize,
    pub max_calls: usize,
    /// `None` allows every tool.
    pub tools: Option<Vec<String>>,
    pub ignore_tools: Vec<String>,
    pub read_only: bool,
    /// For one of several servers.
    pub prefix: Option<String>,
    /// `None` never signs in.
    pub oauth: Option<OAuthOptions>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            url: String::new(),
            headers: BTreeMap::new(),
            transport: Transport::default(),
            protocol: Protocol::default(),
            allow_http: false,
            cookies: true,
            headers_timeout_ms: 0,
            body_timeout_ms: 0,
            ping_interval_ms: 0,
            max_message_size: limits::MESSAGE_BYTES,
            max_calls: limits::CALLS_IN_FLIGHT,
            tools: None,
            ignore_tools: Vec::new(),
            read_only: false,
            prefix: None,
            oauth: Some(OAuthOptions::default()),
        }
    }
}

#[derive(Clone)]
pub struct Config {
    pub options: Options,
    pub url: Url,
    pub headers: Headers,
    /// Whether it is one of several. The client can then neither wait for it nor fall back to its era.
    pub is_routed: bool,
}

impl Config {
    pub fn from_json(json: &str) -> Result<Self> {
        let config = Self::new(parse(json)?)?;
        match config.options.prefix {
            Some(_) => Err(invalid("prefix", "it is for one of several servers")),
            None => Ok(config),
        }
    }

    pub fn routed_from_json(json: &str) -> Result<Self> {
        Ok(Self { is_routed: true, ..Self::new(parse(json)?)? })
    }

    pub fn new(mut options: Options) -> Result<Self> {
        let mut url = parse_url("url", &options.url)?;
        // Stored sign-ins and callback ports follow from this text: the URL as typed, unless its host needs Punycode.
        use_punycode(&mut options.url);
        // Metadata names its issuer in Punycode, and the two are compared as text.
        if let Some(oauth) = &mut options.oauth {
            let idp = oauth.idp.as_mut().and_then(|idp| idp.issuer.as_mut());
            oauth.authorization_server.iter_mut().chain(idp).for_each(use_punycode);
        }
        url.set_fragment(None);
        address::require_secure(&url, true).map_err(|cause| invalid("url", cause))?;
        address::require_secure(&url, options.allow_http)
            .map_err(|cause| invalid("url", cause).advise("Use https, or {allowHttp} on a network you trust."))?;
        if !(1..=limits::LARGEST_MESSAGE_LIMIT).contains(&options.max_message_size) {
            return Err(invalid("maxMessageSize", "it must be between 1 byte and 512 MiB"));
        }
        if options.max_calls == 0 {
            return Err(invalid("maxCalls", "it must be at least 1"));
        }
        if let Some(oauth) = &options.oauth {
            oauth.check(options.allow_http)?;
        }
        let headers = Headers::checked(&options.headers).map_err(|cause| invalid("headers", cause))?;
        Ok(Self { options, url, headers, is_routed: false })
    }
}

/// Spells a URL in the standard way if anything between its `//` and the next slash is not printable ASCII.
fn use_punycode(text: &mut String) {
    let mut parts = text.split('/').skip(1);
    if let (Some(""), Some(host)) = (parts.next(), parts.next())
        && !host.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && let Ok(url) = Url::parse(text)
    {
        *text = url.into();
    }
}

/// Zero turns a timeout or an interval off.
pub fn duration(ms: u32) -> Option<Duration> {
    (ms > 0).then(|| Duration::from_millis(ms.into()))
}

/// Reads options from JSON, naming the one that is wrong.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| invalid(&error.path().to_string(), without_value(error.inner())))
}

/// What serde has to say, less the value that it quotes: that may be a secret.
fn without_value(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    let reason = text.rsplit_once(" at line ").map_or(text.as_str(), |(reason, _)| reason);
    let reason = if let Some((problem, _url)) = reason.split_once(": \"").filter(|_| reason.ends_with('"')) {
        not_a_url(problem)
    } else if reason.starts_with("unknown field") {
        reason.to_owned()
    } else {
        reason.rsplit_once(", expected ").map_or(reason.to_owned(), |(_, expected)| format!("expected {expected}"))
    };
    let whole_numbers = ["u16", "u32", "u64", "usize"];
    whole_numbers.iter().fold(reason.replace('`', "\""), |reason, name| reason.replace(name, "a whole number"))
}

fn not_a_url(problem: impl std::fmt::Display) -> String {
    format!("it is not a URL like https://example.com/mcp ({problem})")
}

pub fn parse_url(option: &str, text: &str) -> Result<Url> {
    Url::parse(text).map_err(|cause| invalid(option, not_a_url(cause)))
}

pub fn invalid(option: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid_option(option, reason)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn an_error_names_the_option_and_never_its_value() {
        let cases = [
            ("maxCalls", json!({ "maxCalls": "hunter2" })),
            ("maxCalls", json!({ "maxCalls": "hunter2: \"x\", expected hunter2" })),
            ("transport", json!({ "transport": "hunter2" })),
            ("transport", json!({ "transport": "hunter2: \"" })),
            ("tools[1]", json!({ "tools": ["a", ["hunter2"]] })),
            ("ignoreTool", json!({ "ignoreTool": "hunter2" })),
            ("oauth.scopes", json!({ "oauth": { "scopes": "hunter2" } })),
            ("oauth.signingAlgorithm", json!({ "oauth": { "signingAlgorithm": "hunter2" } })),
            ("oauth.tokenEndpoint", json!({ "oauth": { "tokenEndpoint": "a.example/?key=hunter2" } })),
            ("oauth.successUrl", json!({ "oauth": { "successUrl": "//?a, expected hunter2: \"hunter2" } })),
        ];
        for (option, options) in cases {
            let error = parse::<Options>(&options.to_string()).err().unwrap();
            assert_eq!(error.option.as_deref(), Some(option));
            assert!(!error.message.contains("hunter2"), "{}", error.message);
        }
    }

    fn config(options: Value) -> Config {
        Config::from_json(&options.to_string()).unwrap()
    }

    #[test]
    fn a_url_keeps_its_spelling_unless_its_host_is_unicode() {
        let text = |url: &str| config(json!({ "url": url })).options.url;
        assert_eq!(text("https://Bücher.example:443"), "https://xn--bcher-kva.example/");
        assert_eq!(text("https://bücher.example/é#a"), "https://xn--bcher-kva.example/%C3%A9#a");
        assert_eq!(text("https://Books.example:443/é"), "https://Books.example:443/é");
    }

    #[test]
    fn any_url_may_have_a_unicode_host() {
        let oauth = json!({ "authorizationServer": "https://bücher.example", "successUrl": "https://bücher.example" });
        let options = config(json!({ "url": "https://a.example", "oauth": oauth })).options.oauth.unwrap();
        assert_eq!(options.authorization_server.unwrap(), "https://xn--bcher-kva.example/");
        assert_eq!(options.success_url.unwrap().as_str(), "https://xn--bcher-kva.example/");
    }
}
