//! The authorization server that MCP clients see. The host has it from `@cloudflare/workers-oauth-provider`.

use serde::{Deserialize, Serialize};
use url::Url;

use crate::{gateway::Request, host::Pending};

/// A client's authorization request, once the client and its redirect URI are known to belong together.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConsentRequest {
    pub client_id: String,
    /// The client chose it.
    pub client_name: String,
    /// Where the client's metadata document is, if it has one.
    pub client_domain: Option<String>,
    pub redirect_uri: String,
    pub redirect_host: String,
    pub redirect_is_loopback: bool,
    /// The whole request, as the authorization server reads it.
    pub original: String,
}

/// A value that holds only in the browser that is given these cookies.
#[derive(Deserialize)]
pub struct Bound<T> {
    pub value: T,
    pub cookies: Vec<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AccessToken {
    pub person: String,
    /// Names one person's approval of one client.
    pub consent: String,
    pub expires_ms: f64,
}

/// What is wrong with a browser's request fails with `Code::InvalidRequest`. Each handle and `state` works once.
pub trait AuthorizationServer {
    /// Checks an authorization request, and keeps it under a handle until the person decides.
    fn begin_consent(&self, request: &Request) -> Pending<Bound<(ConsentRequest, String)>>;
    fn approve(&self, request: &Request, handle: &str) -> Pending<Bound<ConsentRequest>>;
    /// Returns the URL that tells the client.
    fn deny(&self, request: &Request, handle: &str) -> Pending<Bound<String>>;
    /// Keeps `data` while the browser is at another authorization server, and returns the `state` to send there.
    fn leave(&self, request: &Request, data: &str) -> Pending<Bound<String>>;
    /// Returns the data that belongs to the request's `state`.
    fn come_back(&self, request: &Request) -> Pending<Bound<String>>;
    /// Returns the URL that gives the client its code.
    fn grant(&self, gateway: &Url, original: &str, person: &str, consent: &str) -> Pending<String>;
    fn read_token(&self, gateway: &Url, token: &str) -> Pending<Option<AccessToken>>;
    fn revoke(&self, gateway: &Url, person: &str, consent: &str) -> Pending<()>;
}
