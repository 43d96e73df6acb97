//! From a refusal to an authorization server: RFC 9728, then RFC 8414 or OpenID discovery.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Setup, failed};
use crate::{
    error::{Code, Result},
    host::Verb,
    http::{Document, describe},
    limits,
    net::{address, challenge::Challenge},
};

/// How long a place where metadata may be is waited for while there are others to try.
const GLANCE: Duration = Duration::from_secs(5);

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

pub struct Discovered {
    pub authority: Authority,
    pub resource: Option<String>,
    pub resource_scopes: Vec<String>,
    /// Every authorization server that the resource names.
    issuers: Vec<String>,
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
}

/// Whether two issuers are equal, but for the slash of an empty path.
pub fn same_issuer(a: &str, b: &str) -> bool {
    let adds_slash = |long: &str, short: &str| long.strip_suffix('/') == Some(short) && short.matches('/').count() == 2;
    a == b || adds_slash(a, b) || adds_slash(b, a)
}

/// Whether a resource identifier is the server's URL or a path above it.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = server.path().strip_prefix(resource.path().trim_end_matches('/'));
        address::same_origin(&resource, server) && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}

fn at_path(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

impl Setup {
    /// Of several authorization servers, `preferred` is tried first.
    pub(super) async fn discover(&self, challenge: &Challenge, preferred: Option<&String>) -> Result<Discovered> {
        let mut patience = GLANCE;
        loop {
            let search = self.host.within(limits::OWN_REQUEST, Box::pin(self.search(challenge, preferred, patience)));
            match search.await {
                Some(Err(error)) if error.code == Code::Timeout && patience == GLANCE => patience = limits::OWN_REQUEST,
                Some(outcome) => return outcome,
                None => return Err(failed("The metadata that says where to sign in did not come. Try again later.")),
            }
        }
    }

    /// Whether the server has left `old` for good, as opposed to `old` being down for now.
    pub(super) async fn has_moved(&self, old: &Authority, challenge: &Challenge) -> bool {
        let search = self.host.within(GLANCE, Box::pin(self.search(challenge, None, GLANCE)));
        let (Some(Ok(found)), Some(advertised)) = (search.await, &old.advertised) else { return false };
        match found.authority.advertised.as_ref() == Some(advertised) {
            true => found.authority.token_endpoint != old.token_endpoint,
            false => !found.issuers.is_empty() && !found.issuers.iter().any(|it| same_issuer(it, advertised)),
        }
    }

    async fn search(
        &self,
        challenge: &Challenge,
        preferred: Option<&String>,
        patience: Duration,
    ) -> Result<Discovered> {
        let chosen_resource = self.options.resource.clone().map(|text| Some(text).filter(|text| !text.is_empty()));
        if let Some(endpoint) = &self.options.token_endpoint {
            let authority = Authority::bare(endpoint.to_string(), endpoint.clone());
            let resource = chosen_resource.flatten();
            return Ok(Discovered { authority, resource, resource_scopes: Vec::new(), issuers: Vec::new() });
        }
        let server = &self.config.url;
        // A server that names no metadata may have none, so a failure at the usual paths ends nothing yet.
        let (metadata, outage) = match self.resource_metadata(challenge, patience).await {
            Err(error) if challenge.resource_metadata.is_none() => (None, Some(error)),
            outcome => (outcome?, None),
        };
        let advertised = metadata.as_ref().and_then(|document| document.text("resource"));
        if let Some(resource) = advertised.as_ref().filter(|it| chosen_resource.is_none() && !covers(it, server)) {
            let (resource, server) = (self.host.secrets.excerpt(resource), address::shown(server));
            return Err(failed(format!(
                "The server at {server} describes itself as the resource \"{resource}\", so a token for it could be \
                 used elsewhere. If that is right, confirm it with --resource."
            )));
        }
        let list = |name| metadata.as_ref().map(|document| document.list(name)).unwrap_or_default();
        let mut issuers = list("authorization_servers");
        if let Some(index) = issuers.iter().position(|it| preferred.is_some_and(|preferred| same_issuer(it, preferred)))
        {
            issuers.swap(0, index);
        }
        let authority = match &self.options.authorization_server {
            Some(issuer) => self.authority_at(issuer, None, patience).await?,
            None if issuers.is_empty() => self.authority_at_origin(patience).await?,
            None => self.first_authority(&issuers, patience).await?,
        };
        outage.filter(|_| authority.advertised.is_none()).map_or(Ok(()), Err)?;
        let canonical = || Some(address::shown(server).trim_end_matches(|c| c == '/' && server.path() == "/").into());
        let resource = chosen_resource.unwrap_or_else(|| advertised.or_else(canonical));
        Ok(Discovered { authority, resource, resource_scopes: list("scopes_supported"), issuers })
    }

    async fn resource_metadata(&self, challenge: &Challenge, patience: Duration) -> Result<Option<Document>> {
        let server = &self.config.url;
        let named = challenge.resource_metadata.as_ref().and_then(|text| server.join(text).ok());
        // A server behind a proxy often names its inner address. That is passed over, never fetched.
        let allows_http = |url| self.config.options.allow_http && address::same_origin(url, server);
        let unsafe_url = named.as_ref().and_then(|url| address::require_safe(url, server, allows_http(url)).err());
        let root = "/.well-known/oauth-protected-resource";
        let paths = [&format!("{root}{}", server.path().trim_end_matches('/')), root];
        let safe = named.iter().filter(|_| unsafe_url.is_none()).cloned();
        let urls = safe.chain(paths.map(|path| at_path(server, path))).collect();
        match (self.first_document(urls, &["resource", "authorization_servers"], patience).await, unsafe_url) {
            (Ok(None) | Err(_), Some(error)) => Err(error),
            (outcome, _) => outcome,
        }
    }

    /// The first of `urls` that serves one of `fields`. An outage is no proof that there is none.
    async fn first_document(&self, urls: Vec<Url>, fields: &[&str], patience: Duration) -> Result<Option<Document>> {
        let mut outage = None;
        for (index, url) in urls.iter().enumerate() {
            if urls.iter().take(index).any(|earlier| earlier == url) {
                continue;
            }
            let silence = || Err(Code::Timeout.error(format!("No answer to {}.", describe(Verb::Get, url))));
            match self.host.within(patience, self.documents.get(url)).await.unwrap_or_else(silence) {
                Ok(found) if found.is_success() && fields.iter().any(|name| found.fields.contains_key(*name)) => {
                    return Ok(Some(found));
                }
                // Some servers answer every path that they do not know with 500 or 501.
                Ok(other) if other.is_outage() && !matches!(other.status, 500 | 501) => {
                    outage = outage.or(Some(other.unexpected(&self.host, "metadata")));
                }
                Ok(_) => {}
                // A browser hides a 404 that has no CORS headers.
                Err(error) if matches!(error.code, Code::Cors | Code::Redirect) => {}
                Err(error) => outage = outage.or(Some(error)),
            }
        }
        outage.map_or(Ok(None), Err)
    }

    /// Reports why the first failed if all do.
    async fn first_authority(&self, issuers: &[String], patience: Duration) -> Result<Authority> {
        let mut first_failure = None;
        for issuer in issuers.iter().take(8) {
            match self.authority_at(issuer, Some(&self.config.url), patience).await {
                Ok(authority) => return Ok(authority),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        Err(first_failure.unwrap_or_else(|| failed("The server names no authorization server.")))
    }

    /// Under the 2025-03-26 revision the server's origin is its authorization server, with default paths.
    async fn authority_at_origin(&self, patience: Duration) -> Result<Authority> {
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
        let endpoint = |name: &str| {
            let check = |text: String| {
                let url = Url::parse(&text).map_err(|_| not_a_url(name, &text))?;
                address::require_safe(&url, &base, false).map(|()| url)
            };
            metadata.text(name).map(check).transpose()
        };
        Ok(Some(Authority {
            token_endpoint: endpoint("token_endpoint")?.ok_or_else(|| not_a_url("token_endpoint", ""))?,
            authorization_endpoint: endpoint("authorization_endpoint")?,
            registration_endpoint: endpoint("registration_endpoint")?,
            device_endpoint: endpoint("device_authorization_endpoint")?,
            revocation_endpoint: endpoint("revocation_endpoint")?,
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

    #[test]
    fn a_resource_covers_whole_path_segments_on_its_own_origin() {
        let server = "https://a.example/api/mcp".parse().unwrap();
        assert!(
            ["https://a.example", "https://a.example/api/", "https://a.example/api/mcp/"]
                .iter()
                .all(|it| covers(it, &server))
        );
        assert!(!["https://a.example/ap", "https://b.example/api/mcp", "api://a"].iter().any(|it| covers(it, &server)));
    }
}
