//! An authorization server's metadata: what it must say, and what we use of it (RFC 8414).

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{OAuthClient, failed};
use crate::{
    auth::well_known::{self, Fit},
    config::GrantType,
    error::{Error, Result},
    http::Document,
    net::address::{self, at_path},
};

/// Stands for the tenant in the issuer of an endpoint that serves many.
const TENANT: &str = "{tenantid}";

#[derive(Clone, Serialize, Deserialize)]
pub struct ServerMetadata {
    pub issuer: String,
    /// The issuer as it was advertised. `None` where no metadata was read.
    pub advertised: Option<String>,
    /// The issuer as the metadata spells it, if that has a place for each person's tenant.
    pub issuer_template: Option<String>,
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

impl ServerMetadata {
    /// A server of which only the token endpoint is known.
    pub fn bare(issuer: String, token_endpoint: Url) -> Self {
        Self {
            issuer,
            advertised: None,
            issuer_template: None,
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

    /// Whether an authorization response may carry this `iss`.
    pub fn answers_as(&self, iss: &str) -> bool {
        iss == self.issuer || self.issuer_template.as_ref().is_some_and(|template| fills_template(iss, template))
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

/// Whether `issuer` is `template` with a tenant as one whole segment of its path.
fn fills_template(issuer: &str, template: &str) -> bool {
    let Some((before, after)) = template.split_once(TENANT) else { return false };
    let is_segment =
        before.ends_with('/') && before.matches('/').count() >= 3 && (after.is_empty() || after.starts_with('/'));
    let is_tenant = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_'))
    };
    is_segment && issuer.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)).is_some_and(is_tenant)
}

/// Whether a document is the metadata of `issuer`, whose URL is `base`.
fn describes(document: &Document, issuer: &str, base: &Url) -> bool {
    if let Some(stated) = document.text("issuer") {
        return same_issuer(&stated, issuer) || fills_template(issuer, &stated);
    }
    // Without an issuer it must be served for this very one, and send neither the person nor a code elsewhere.
    let is_own = |url: Url| address::same_origin(&url, base);
    let mut endpoints = ["authorization_endpoint", "token_endpoint"].into_iter().filter_map(|name| document.text(name));
    is_own(document.url.clone())
        && document.url.path().contains(base.path().trim_end_matches('/'))
        && endpoints.all(|text| document.url.join(&text).is_ok_and(is_own))
}

impl OAuthClient {
    /// Under the 2025-03-26 revision the server's origin is its authorization server, with default paths.
    pub(super) async fn metadata_of_origin(&self, patience: Duration) -> Result<ServerMetadata> {
        let server = &self.config.url;
        let issuer = server.origin().ascii_serialization();
        if let Some(metadata) = self.find_metadata(&issuer, None, patience).await? {
            return Ok(metadata);
        }
        Ok(ServerMetadata {
            authorization_endpoint: Some(at_path(server, "/authorize")),
            registration_endpoint: Some(at_path(server, "/register")),
            device_endpoint: self.options.device_endpoint.clone(),
            ..ServerMetadata::bare(issuer, at_path(server, "/token"))
        })
    }

    /// `named_by` is the server that named the issuer, unless the user did.
    pub(super) async fn metadata_of(
        &self,
        issuer: &str,
        named_by: Option<&Url>,
        patience: Duration,
    ) -> Result<ServerMetadata> {
        self.find_metadata(issuer, named_by, patience).await?.ok_or_else(|| {
            let error = failed(format!("{} serves no OAuth or OpenID metadata.", self.host.secrets.excerpt(issuer)));
            match named_by {
                Some(_) => error.advise("If you know the right issuer, name it with {oauth.authorizationServer}."),
                None => error.advise("Check how the issuer is spelt, its path included."),
            }
        })
    }

    async fn find_metadata(
        &self,
        issuer: &str,
        named_by: Option<&Url>,
        patience: Duration,
    ) -> Result<Option<ServerMetadata>> {
        let base = Url::parse(issuer).map_err(|_| self.not_a_url("authorization server", issuer))?;
        address::require_safe(&base, named_by.unwrap_or(&base), false)?;
        let is_accepted =
            |document: &Document| self.options.skip_issuer_validation || describes(document, issuer, &base);
        let judge = |document: &Document| match document.fields.contains_key("token_endpoint") {
            true if is_accepted(document) => Fit::Right,
            true => Fit::Doubtful,
            false => Fit::Wrong,
        };
        let Some(document) = well_known::issuer_metadata(&self.documents, &base, patience, &judge).await? else {
            return Ok(None);
        };
        if is_accepted(&document) {
            return self.read_metadata(&document, issuer, &base).map(Some);
        }
        let subject = format!("The metadata of the authorization server \"{}\"", self.host.secrets.excerpt(issuer));
        Err(match document.text("issuer") {
            Some(stated) => failed(format!(
                "{subject} names another issuer, \"{}\".",
                self.host.secrets.excerpt(&stated)
            ))
            .advise(
                "If you trust it, use {oauth.authorizationServer} with the right one, or {oauth.skipIssuerValidation}.",
            ),
            None => failed(format!("{subject} names no issuer, and may be another's."))
                .advise("If you trust it, use {oauth.skipIssuerValidation}."),
        })
    }

    fn read_metadata(&self, document: &Document, advertised: &str, base: &Url) -> Result<ServerMetadata> {
        let (issuer, issuer_template) = match document.text("issuer") {
            Some(stated) if fills_template(advertised, &stated) => (advertised.to_owned(), Some(stated)),
            Some(stated) => (stated, None),
            None => (advertised.to_owned(), None),
        };
        // Issuers are quoted in messages as they are.
        if let Some(odd) = [advertised, &issuer].iter().find(|it| it.len() > 2048 || it.contains(char::is_control)) {
            return Err(self.not_a_url("issuer", odd));
        }
        let endpoint = |name: &str, is_needed: bool| {
            let Some(text) = document.text(name) else { return Ok(None) };
            let url = document.url.join(&text).map_err(|_| self.not_a_url(name, &text));
            match url.and_then(|url| address::require_safe(&url, base, false).map(|()| url)) {
                Ok(url) => Ok(Some(url)),
                Err(error) if is_needed => Err(error),
                // An unsafe endpoint that this sign-in can do without is dropped.
                Err(_) => Ok(None),
            }
        };
        let (grant_type, has_client) = (self.options.grant, self.options.client.is_some());
        Ok(ServerMetadata {
            token_endpoint: endpoint("token_endpoint", true)?.ok_or_else(|| self.not_a_url("token_endpoint", ""))?,
            authorization_endpoint: endpoint("authorization_endpoint", grant_type == GrantType::Browser)?,
            registration_endpoint: endpoint("registration_endpoint", grant_type.needs_person() && !has_client)?,
            device_endpoint: match &self.options.device_endpoint {
                Some(named) => Some(named.clone()),
                None => endpoint("device_authorization_endpoint", grant_type == GrantType::DeviceCode)?,
            },
            revocation_endpoint: endpoint("revocation_endpoint", false)?,
            scopes: document.list("scopes_supported"),
            grant_types: document.list("grant_types_supported"),
            pkce_methods: document.list("code_challenge_methods_supported"),
            client_auth_methods: document.list("token_endpoint_auth_methods_supported"),
            accepts_metadata_documents: document.flag("client_id_metadata_document_supported"),
            promises_iss: document.flag("authorization_response_iss_parameter_supported"),
            issuer,
            issuer_template,
            advertised: Some(advertised.into()),
        })
    }

    fn not_a_url(&self, what: &str, text: &str) -> Error {
        failed(format!("The {what} \"{}\" is not a URL.", self.host.secrets.excerpt(text)))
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

    #[test]
    fn a_template_stands_for_one_segment_of_the_path_and_never_the_host() {
        let template = "https://a.example/{tenantid}/v2.0";
        assert!(fills_template("https://a.example/common/v2.0", template));
        for other in ["https://a.example//v2.0", "https://a.example/a/b/v2.0", "https://a.example/../v2.0"] {
            assert!(!fills_template(other, template), "{other}");
        }
        assert!(!fills_template("https://b.example/common/v2.0", template));
        assert!(!fills_template("https://b.example/v2.0", "https://{tenantid}/v2.0"));
    }
}
