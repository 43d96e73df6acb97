//! A gateway's options, checked once.

use std::{cell::OnceCell, rc::Rc};

use jsonwebtoken::{Algorithm, AlgorithmFamily};
use serde::Deserialize;
use serde_json::{Map, Value};
use url::Url;

use super::login_options::LoginOptions;
use crate::{
    config::{self, invalid},
    error::Result,
    issuer::{Issuer, Lifetime, TokenType},
    net::address,
};

/// A Worker has 128 MB for all of its requests, and holds a message about three times.
const MESSAGE_BYTES: usize = 8 << 20;
const LARGEST_MESSAGE_LIMIT: usize = 16 << 20;
const TTL_SECONDS: u32 = 300;
/// What a minted token says of itself, and what would let it claim more than `mint.scopes`.
const OWN_CLAIMS: [&str; 12] =
    ["iss", "sub", "aud", "exp", "nbf", "iat", "jti", "scope", "scp", "client_id", "azp", "cnf"];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct GatewayOptions {
    /// `Upstream` reads this and `servers`.
    pub upstream: Map<String, Value>,
    pub servers: Option<Vec<(String, Map<String, Value>)>>,
    pub has_policy: bool,
    pub token: Option<String>,
    pub jwt: Option<JwtOptions>,
    pub login: Option<LoginOptions>,
    pub allow_anonymous: bool,
    pub mint: Option<MintOptions>,
    pub origins: Vec<String>,
    pub path: String,
    pub max_message_size: usize,
    pub max_calls: usize,
    pub max_calls_per_caller: Option<usize>,
    pub has_rate_limit: bool,
    pub idle_timeout_ms: u32,
}

impl Default for GatewayOptions {
    fn default() -> Self {
        Self {
            upstream: Map::new(),
            servers: None,
            has_policy: false,
            token: None,
            jwt: None,
            login: None,
            allow_anonymous: false,
            mint: None,
            origins: Vec::new(),
            path: "/mcp".into(),
            max_message_size: MESSAGE_BYTES,
            max_calls: 1024,
            max_calls_per_caller: None,
            has_rate_limit: false,
            idle_timeout_ms: 30 * 60_000,
        }
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JwtOptions {
    pub issuer: String,
    pub audience: String,
    pub jwks_url: Option<Url>,
    #[serde(default = "usual_algorithms")]
    pub algorithms: Vec<Algorithm>,
    /// Required of every caller, and named in the challenge.
    #[serde(default)]
    pub scopes: Vec<String>,
}

fn usual_algorithms() -> Vec<Algorithm> {
    vec![Algorithm::RS256, Algorithm::ES256]
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MintOptions {
    keys: Vec<String>,
    pub issuer: Option<String>,
    pub audience: Option<String>,
    /// For callers that have no identity of their own.
    pub subject: Option<String>,
    /// What those callers get, and the most that any other does.
    pub scopes: Option<Vec<String>>,
    /// The claims of a caller that its token carries on.
    #[serde(default)]
    pub claims: Vec<String>,
    #[serde(default)]
    typ: TokenType,
    ttl_seconds: Option<u32>,
    #[serde(skip)]
    key_holder: OnceCell<Rc<Issuer>>,
}

impl MintOptions {
    /// Each token names its issuer by itself, since that may follow the request's origin.
    pub fn key_holder(&self) -> Result<Rc<Issuer>> {
        if let Some(loaded) = self.key_holder.get() {
            return Ok(loaded.clone());
        }
        let loaded = Rc::new(Issuer::new("", "mint.keys", &self.keys)?.with_type(self.typ));
        Ok(self.key_holder.get_or_init(|| loaded).clone())
    }

    pub fn lifetime(&self) -> Result<Lifetime> {
        Lifetime::new("mint.ttlSeconds", self.ttl_seconds.unwrap_or(TTL_SECONDS))
    }
}

impl GatewayOptions {
    pub fn from_json(json: &str) -> Result<Self> {
        let mut options: Self = config::parse(json)?;
        options.token = options.token.map(|token| token.trim().to_owned()).filter(|it| !it.is_empty());
        if options.allow_anonymous == (options.token.is_some() || options.jwt.is_some() || options.login.is_some()) {
            return Err(invalid("allowAnonymous", "give `token`, `jwt` or `login`, or else this to let everyone in"));
        }
        if options.jwt.is_some() && options.login.is_some() {
            return Err(invalid("login", "it excludes `jwt`, since a `sub` means nothing at another issuer"));
        }
        if let Some(jwt) = &options.jwt {
            let issuer = config::parse_url("jwt.issuer", &jwt.issuer)?;
            address::require_secure(jwt.jwks_url.as_ref().unwrap_or(&issuer), false)
                .map_err(|cause| invalid("jwt", cause))?;
            if jwt.algorithms.is_empty() || jwt.algorithms.iter().any(|it| it.family() == AlgorithmFamily::Hmac) {
                return Err(invalid("jwt.algorithms", "name one or more that use a public key"));
            }
        }
        if let Some(mint) = &options.mint {
            mint.key_holder()?;
            mint.lifetime()?;
            if let Some(name) = mint.claims.iter().find(|name| OWN_CLAIMS.contains(&name.as_str())) {
                return Err(invalid("mint.claims", format!("\"{name}\" describes a token, and cannot be carried on")));
            }
        }
        for origin in &options.origins {
            let parsed = Url::parse(origin).map(|url| url.origin().ascii_serialization());
            if origin.starts_with("http") && parsed.as_ref() != Ok(origin) || !origin.contains("://") {
                return Err(invalid("origins", "write each like https://app.example, with no path, slash or wildcard"));
            }
        }
        if !(1..=LARGEST_MESSAGE_LIMIT).contains(&options.max_message_size) {
            return Err(invalid("maxMessageSize", "it must be between 1 byte and 16 MiB"));
        }
        if options.max_calls_per_caller == Some(0) {
            return Err(invalid("maxCallsPerCaller", "it must be at least 1"));
        }
        if !options.path.starts_with('/') {
            return Err(invalid("path", "it must start with a slash"));
        }
        Ok(options)
    }

    /// Whether anything reads a caller's claims. Otherwise they are not kept.
    pub fn reads_claims(&self) -> bool {
        self.has_policy || self.mint.as_ref().is_some_and(|mint| !mint.claims.is_empty())
    }
}
