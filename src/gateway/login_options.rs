//! The `login` option, and what it says of a person's claims.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    config::{self, ClientInfo, Config, OAuthOptions, Options, invalid},
    error::Result,
    net::address,
};

const SCOPE: &str = "openid email profile";
const RECHECK_SECONDS: u32 = 300;
const LONGEST_RECHECK_SECONDS: u32 = 12 * 3600;
const GOOGLE: &str = "https://accounts.google.com";

pub type Claims = Map<String, Value>;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LoginOptions {
    issuer: String,
    client_id: String,
    client_secret: Option<String>,
    pub allow: Allow,
    pub keys: Vec<String>,
    scope: Option<String>,
    #[serde(default)]
    authorize_params: BTreeMap<String, String>,
    recheck_seconds: Option<u32>,
}

/// Who may enter. A person must meet each rule that is given.
#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Allow {
    everyone: bool,
    pub is_function: bool,
    domains: Option<Vec<String>>,
    groups: Option<Vec<String>>,
}

impl LoginOptions {
    /// Providers differ on a trailing slash.
    pub fn issuer(&self) -> &str {
        self.issuer.trim_end_matches('/')
    }

    fn scope(&self) -> &str {
        self.scope.as_deref().unwrap_or(SCOPE)
    }

    pub fn recheck_ms(&self) -> u64 {
        u64::from(self.recheck_seconds.unwrap_or(RECHECK_SECONDS)) * 1000
    }

    /// Checks the options, and returns the OAuth client whose token is a person's ID token.
    pub fn provider(&self) -> Result<Config> {
        let Allow { everyone, is_function, domains, groups } = &self.allow;
        if !everyone && !is_function && domains.is_none() && groups.is_none() {
            return Err(invalid("login.allow", "say who may enter: `domains`, `groups`, a function or 'everyone'"));
        }
        if self.recheck_seconds.is_some_and(|seconds| !(1..=LONGEST_RECHECK_SECONDS).contains(&seconds)) {
            return Err(invalid("login.recheckSeconds", format!("it must be from 1 to {LONGEST_RECHECK_SECONDS}")));
        }
        if self.client_id.is_empty() {
            return Err(invalid("login.clientId", "it is empty"));
        }
        let issuer = config::parse_url("login.issuer", &self.issuer)?;
        address::require_secure(&issuer, false).map_err(|cause| invalid("login.issuer", cause))?;
        let client_secret = self.client_secret.as_ref().map(|secret| secret.trim().to_owned());
        let oauth = OAuthOptions {
            client: Some(ClientInfo { client_id: self.client_id.clone(), client_secret, ..ClientInfo::default() }),
            authorization_server: Some(self.issuer.clone()),
            scope: Some(self.scope().to_owned()),
            resource: Some(String::new()),
            authorize_params: self.authorize_params.clone(),
            use_id_token: true,
            ..OAuthOptions::default()
        };
        Config::new(Options { url: self.issuer.clone(), oauth: Some(oauth), ..Options::default() })
    }

    /// The claims of the ID token in a header, if it is the provider's and is meant for the gateway.
    ///
    /// It came straight from the token endpoint, so TLS vouches for it (OpenID Connect Core, 3.1.3.7).
    pub fn claims_in(&self, header: &str, now_ms: u64) -> Option<Claims> {
        let claims: Claims = jsonwebtoken::dangerous::insecure_decode_claims(header.rsplit(' ').next()?).ok()?;
        let text = |name: &str| claims.get(name).and_then(Value::as_str);
        let is_valid = text("iss")?.trim_end_matches('/') == self.issuer()
            && !text("sub")?.is_empty()
            && texts(claims.get("aud")).any(|audience| audience == self.client_id)
            && text("azp").is_none_or(|party| party == self.client_id)
            && claims.get("exp")?.as_f64()? * 1000.0 > now_ms as f64;
        is_valid.then_some(claims)
    }

    /// Whether a person is of one of the domains and in one of the groups, where those are given.
    pub fn meets_rules(&self, claims: &Claims) -> bool {
        let Allow { domains, groups, .. } = &self.allow;
        let is_of = |domain: &String| self.domain_of(claims).is_some_and(|own| own.eq_ignore_ascii_case(domain));
        let is_in = |group: &String| texts(claims.get("groups")).any(|own| own == group);
        domains.as_ref().is_none_or(|domains| domains.iter().any(is_of))
            && groups.as_ref().is_none_or(|groups| groups.iter().any(is_in))
    }

    fn domain_of<'a>(&self, claims: &'a Claims) -> Option<&'a str> {
        // A private Google account may keep a verified address at a company that its owner has left.
        if self.issuer() == GOOGLE {
            return claims.get("hd")?.as_str();
        }
        let is_verified = claims.get("email_verified").is_some_and(|value| value == true || value == "true");
        let (_, domain) = claims.get("email")?.as_str()?.rsplit_once('@')?;
        is_verified.then_some(domain)
    }
}

/// A claim that is one text or a list of them.
fn texts(claim: Option<&Value>) -> impl Iterator<Item = &str> {
    let items = claim.map(|claim| claim.as_array().map_or(std::slice::from_ref(claim), Vec::as_slice));
    items.into_iter().flatten().filter_map(Value::as_str)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::secret::base64url;

    fn options(issuer: &str, allow: Value) -> LoginOptions {
        config::parse(&json!({ "issuer": issuer, "clientId": "gateway", "keys": [], "allow": allow }).to_string())
            .unwrap()
    }

    #[test]
    fn a_domain_needs_a_verified_address_or_at_google_a_managed_account() {
        let meets = |issuer, claims: Value| {
            options(issuer, json!({ "domains": ["a.example"] })).meets_rules(claims.as_object().unwrap())
        };
        let (own, verified) = ("https://id.example", |email| json!({ "email": email, "email_verified": true }));
        assert!(meets(own, verified("x@A.example")));
        assert!(!meets(own, verified("x@a.example@b.example")) && !meets(own, verified("x@not-a.example")));
        assert!(!meets(own, json!({ "email": "x@a.example" })));
        assert!(!meets(GOOGLE, verified("x@a.example")) && meets(GOOGLE, json!({ "hd": "a.example" })));
    }

    #[test]
    fn an_id_token_must_be_the_providers_for_the_gateway_and_current() {
        let is_taken = |change: Value| {
            let mut claims = json!({ "iss": "https://id.example/", "sub": "x", "aud": ["gateway"], "exp": 2 });
            claims.as_object_mut().unwrap().extend(change.as_object().cloned().unwrap());
            let header = format!("Bearer {}.{}.AA", base64url(r#"{"alg":"RS256"}"#), base64url(claims.to_string()));
            options("https://id.example", json!({})).claims_in(&header, 1000).is_some()
        };
        assert!(is_taken(json!({})));
        let others = [("iss", json!("https://b.example")), ("aud", json!("b")), ("azp", json!("b"))];
        for (name, value) in others.into_iter().chain([("sub", json!("")), ("exp", json!(1))]) {
            assert!(!is_taken(json!({ name: value })), "{name}");
        }
    }
}
