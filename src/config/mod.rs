//! Options as a host passes them, checked once.

mod oauth;

use std::{collections::BTreeMap, time::Duration};

pub use oauth::{ClientInfo, Grant, IdentityProvider, OAuthOptions};
use serde::{Deserialize, de::DeserializeOwned};
use url::Url;

use crate::{
    error::{Error, Result},
    jsonrpc::Object,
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
            oauth: Some(OAuthOptions::default()),
        }
    }
}

#[derive(Clone)]
pub struct Config {
    pub options: Options,
    pub url: Url,
    pub headers: Headers,
}

impl Config {
    pub fn from_json(json: &str) -> Result<Self> {
        Self::new(parse(json)?)
    }

    pub fn new(options: Options) -> Result<Self> {
        let mut url = parse_url("url", &options.url)?;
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
        Ok(Self { options, url, headers })
    }
}

/// Zero turns a timeout or an interval off.
pub fn duration(ms: u32) -> Option<Duration> {
    (ms > 0).then(|| Duration::from_millis(ms.into()))
}

/// Reads options from one line of JSON, naming the one that is wrong.
pub fn parse<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|cause| explain(json, &cause))
}

fn explain(json: &str, cause: &serde_json::Error) -> Error {
    let text = cause.to_string();
    let reason = text.rsplit_once(" at line ").map_or(text.as_str(), |(reason, _)| reason);
    // Serde quotes a value of the wrong type, and that value may be a secret.
    let expectation = reason.rsplit_once(", expected ").filter(|_| reason.starts_with("invalid"));
    let reason = expectation.map_or(reason.to_owned(), |(_, expected)| format!("expected {expected}"));
    let reason = reason.replace('`', "\"").replace("u32", "a whole number").replace("usize", "a whole number");
    invalid(&path_to(json, json.as_ptr() as usize + cause.column()).join("."), reason)
}

/// The keys that lead to the last member that starts before an address within `json`.
fn path_to(json: &str, address: usize) -> Vec<String> {
    let object = Object::or_empty(Some(json));
    let found = object.members().take_while(|(key, _)| (key.as_ptr() as usize) < address).last();
    found.map_or_else(Vec::new, |(key, value)| {
        let is_inside = address < value.as_ptr() as usize + value.len();
        let below = if is_inside { path_to(value, address) } else { Vec::new() };
        [vec![key.trim_matches('"').to_owned()], below].concat()
    })
}

pub fn parse_url(option: &str, text: &str) -> Result<Url> {
    Url::parse(text).map_err(|cause| invalid(option, format!("it is not a URL like https://example.com/mcp ({cause})")))
}

pub fn invalid(option: &str, reason: impl std::fmt::Display) -> Error {
    Error::invalid_option(option, reason)
}
