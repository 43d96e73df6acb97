//! An authorization server's metadata: where it is (RFC 8414, OpenID discovery) and what it must say.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Setup, failed};
use crate::{config::Grant, error::Result, net::address};

/// What we use of an authorization server's metadata.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub issuer: String,
    /// The issuer as it was advertised. `None` where no metadata was read.
    pub advertised: Option<String>,
    pub token_endpoint: Url,
    pub authorization_endpoint: Option<Url>,
    pub registration_endpoint: Option<Url>,
    pub device_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes: Vec<String>,
    pub grant_types: Vec<String>,
    pub pkce_methods: Vec<String>,
    pub client_auth_methods: Vec<String>,
    pub accepts_metadata_documents: bool,
    pub promises_iss: bool,
}

impl Authority {
    /// A server of which only the token endpoint is known.
    pub fn bare(issuer: String, token_endpoint: Url) -> Self {
        Self {
            issuer,
            advertised: None,
            token_endpoint,
            authorization_endpoint: None,
            registration_endpoint: None,
            device_endpoint: None,
            revocation_endpoint: None,
            scopes: Vec::new(),
            grant_types: Vec::new(),
            pkce_methods: Vec::new(),
            client_auth_methods: Vec::new(),
            accepts_metadata_documents: false,
            promises_iss: false,
        }
    }

    /// Many servers that support PKCE do not say so.
    pub fn takes_s256(&self) -> bool {
        self.pkce_methods.is_empty() || self.pkce_methods.iter().any(|method| method == "S256")
    }
}

/// Whether two issuers are equal, but for the slash of an empty path.
pub fn same_issuer(a: &str, b: &str) -> bool {
    let adds_slash = |long: &str, short: &str| long.strip_suffix('/') == Some(short) && short.matches('/').count() == 2;
    a == b || adds_slash(a, b) || adds_slash(b, a)
}

pub fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

impl Setup {
    /// Under the 2025-03-26 revision the server's origin is its authorization server, with default paths.
    pub(super) async fn authority_at_origin(&self, patience: Duration) -> Result<Authority> {
        let server = &self.config.url;
        let issuer = server.origin().ascii_serialization();
        if let Some(authority) = self.find_authority(&issuer, None, patience).await? {
            return Ok(authority);
        }
        Ok(Authority {
            authorization_endpoint: Some(at_path(server, "/authorize")),
            registration_endpoint: Some(at_path(server, "/register")),
            ..Authority::bare(issuer, at_path(server, "/token"))
        })
    }

    /// `named_by` is the server that named the issuer, unless the user did.
    pub(super) async fn authority_at(
        &self,
        issuer: &str,
        named_by: Option<&Url>,
        patience: Duration,
    ) -> Result<Authority> {
        self.find_authority(issuer, named_by, patience).await?.ok_or_else(|| {
            let issuer = self.host.secrets.excerpt(issuer);
            let advice = "Try again later, or name another with --authorization-server";
            failed(format!("{issuer} serves no OAuth or OpenID metadata. {advice}."))
        })
    }

    async fn find_authority(
        &self,
        issuer: &str,
        named_by: Option<&Url>,
        patience: Duration,
    ) -> Result<Option<Authority>> {
        let shown = |text: &str| self.host.secrets.excerpt(text);
        let not_a_url = |what: &str, text: &str| failed(format!("The {what} \"{}\" is not a URL.", shown(text)));
        let base = Url::parse(issuer).map_err(|_| not_a_url("authorization server", issuer))?;
        address::require_safe(&base, named_by.unwrap_or(&base), false)?;
        let path = base.path().trim_end_matches('/');
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
            // No specification names these two, but servers use them. The issuer is checked all the same.
            format!("{path}/.well-known/oauth-authorization-server"),
            "/.well-known/oauth-authorization-server".into(),
        ];
        let urls = paths.iter().map(|path| at_path(&base, path)).collect();
        let Some(metadata) = self.first_document(urls, &["token_endpoint"], patience).await? else { return Ok(None) };

        let stated = metadata.text("issuer").unwrap_or_default();
        if !same_issuer(&stated, issuer) && !self.options.skip_issuer_validation {
            return Err(failed(format!(
                "The metadata of the authorization server \"{}\" names another issuer, \"{}\". If you trust it, use \
                 --authorization-server with the right one, or --skip-issuer-metadata-validation.",
                shown(issuer),
                shown(&stated),
            )));
        }
        // Issuers are quoted in messages as they are.
        if let Some(odd) = [issuer, &stated].iter().find(|it| it.len() > 2048 || it.contains(char::is_control)) {
            return Err(not_a_url("issuer", odd));
        }
        // An unsafe endpoint that this sign-in can do without is dropped.
        let endpoint = |name: &str, is_needed: bool| {
            let check = |text: String| {
                let url = Url::parse(&text).map_err(|_| not_a_url(name, &text))?;
                address::require_safe(&url, &base, false).map(|()| url)
            };
            metadata.text(name).map(check).filter(|checked| is_needed || checked.is_ok()).transpose()
        };
        let (grant, has_client) = (self.options.grant, self.options.client.is_some());
        Ok(Some(Authority {
            token_endpoint: endpoint("token_endpoint", true)?.ok_or_else(|| not_a_url("token_endpoint", ""))?,
            authorization_endpoint: endpoint("authorization_endpoint", grant == Grant::Browser)?,
            registration_endpoint: endpoint("registration_endpoint", grant.needs_person() && !has_client)?,
            device_endpoint: endpoint("device_authorization_endpoint", grant == Grant::DeviceCode)?,
            revocation_endpoint: endpoint("revocation_endpoint", false)?,
            scopes: metadata.list("scopes_supported"),
            grant_types: metadata.list("grant_types_supported"),
            pkce_methods: metadata.list("code_challenge_methods_supported"),
            client_auth_methods: metadata.list("token_endpoint_auth_methods_supported"),
            accepts_metadata_documents: metadata.flag("client_id_metadata_document_supported"),
            promises_iss: metadata.flag("authorization_response_iss_parameter_supported"),
            issuer: if stated.is_empty() { issuer.into() } else { stated },
            advertised: Some(issuer.into()),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn issuers_may_differ_by_the_slash_of_an_empty_path_only() {
        assert!(same_issuer("https://a.example", "https://a.example/"));
        assert!(!same_issuer("https://a.example/t", "https://a.example/t/"));
        assert!(!same_issuer("https://a.example", "https://A.example"));
    }
}
