//! From a refusal to an authorization server: RFC 9728, then RFC 8414 or OpenID discovery.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{Setup, failed};
use crate::{
    error::{Code, Result},
    http::Document,
    net::{address, challenge::Challenge},
};

/// What we use of an authorization server's metadata.
#[derive(Clone, Serialize, Deserialize)]
pub struct Authority {
    pub issuer: String,
    pub token_endpoint: Url,
    pub authorization_endpoint: Option<Url>,
    pub registration_endpoint: Option<Url>,
    pub device_endpoint: Option<Url>,
    pub revocation_endpoint: Option<Url>,
    pub scopes: Vec<String>,
    pub pkce_methods: Vec<String>,
    pub client_auth_methods: Vec<String>,
    pub accepts_metadata_documents: bool,
    pub promises_iss: bool,
}

pub struct Discovered {
    pub authority: Authority,
    pub resource: Option<String>,
    pub resource_scopes: Vec<String>,
}

impl Authority {
    /// A server of which only the token endpoint is known.
    pub fn bare(issuer: String, token_endpoint: Url) -> Self {
        Self {
            issuer,
            token_endpoint,
            authorization_endpoint: None,
            registration_endpoint: None,
            device_endpoint: None,
            revocation_endpoint: None,
            scopes: Vec::new(),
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
    pub(super) async fn discover(&self, challenge: &Challenge) -> Result<Discovered> {
        let chosen_resource = self.options.resource.clone().map(|text| Some(text).filter(|text| !text.is_empty()));
        if let Some(endpoint) = &self.options.token_endpoint {
            let authority = Authority::bare(endpoint.to_string(), endpoint.clone());
            return Ok(Discovered { authority, resource: chosen_resource.flatten(), resource_scopes: Vec::new() });
        }
        let server = &self.config.url;
        let metadata = self.resource_metadata(challenge).await?;
        let advertised = metadata.as_ref().and_then(|document| document.text("resource"));
        if let Some(resource) = advertised.as_ref().filter(|it| chosen_resource.is_none() && !covers(it, server)) {
            let (resource, server) = (self.host.secrets.excerpt(resource), address::shown(server));
            return Err(failed(format!(
                "The server at {server} describes itself as the resource \"{resource}\", so a token for it could be \
                 used elsewhere. If that is right, confirm it with --resource."
            )));
        }
        let list = |name| metadata.as_ref().map(|document| document.list(name)).unwrap_or_default();
        let authority = match &self.options.authorization_server {
            Some(issuer) => self.authority_at(issuer, None).await?,
            None => self.first_authority(&list("authorization_servers")).await?,
        };
        let canonical = || Some(address::shown(server).trim_end_matches(|c| c == '/' && server.path() == "/").into());
        let resource = chosen_resource.unwrap_or_else(|| advertised.or_else(canonical));
        Ok(Discovered { authority, resource, resource_scopes: list("scopes_supported") })
    }

    async fn resource_metadata(&self, challenge: &Challenge) -> Result<Option<Document>> {
        let server = &self.config.url;
        let named = challenge.resource_metadata.as_ref().and_then(|text| server.join(text).ok());
        if let Some(url) = &named {
            address::require_safe(url, server, self.config.options.allow_http)?;
        }
        let root = "/.well-known/oauth-protected-resource";
        let paths = [&format!("{root}{}", server.path().trim_end_matches('/')), root];
        let urls = named.into_iter().chain(paths.map(|path| at_path(server, path))).collect();
        self.first_document(urls, &["resource", "authorization_servers"]).await
    }

    /// The first of `urls` that serves one of `fields`. An outage is no proof that there is none.
    async fn first_document(&self, urls: Vec<Url>, fields: &[&str]) -> Result<Option<Document>> {
        let mut outage = None;
        for (index, url) in urls.iter().enumerate() {
            if urls.iter().take(index).any(|earlier| earlier == url) {
                continue;
            }
            match self.documents.get(url).await {
                Ok(found) if found.is_success() && fields.iter().any(|name| found.fields.contains_key(*name)) => {
                    return Ok(Some(found));
                }
                Ok(other) if other.is_outage() => outage = outage.or(Some(other.unexpected(&self.host, "metadata"))),
                Ok(_) => {}
                // A browser hides a 404 that has no CORS headers.
                Err(error) if matches!(error.code, Code::Cors | Code::Redirect) => {}
                Err(error) => outage = outage.or(Some(error)),
            }
        }
        outage.map_or(Ok(None), Err)
    }

    async fn first_authority(&self, issuers: &[String]) -> Result<Authority> {
        let mut first_failure = None;
        for issuer in issuers.iter().take(8) {
            match self.authority_at(issuer, Some(&self.config.url)).await {
                Ok(authority) => return Ok(authority),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        match first_failure {
            Some(error) => Err(error),
            None => self.authority_at_origin().await,
        }
    }

    /// Under the 2025-03-26 revision the server's origin is its authorization server, with default paths.
    async fn authority_at_origin(&self) -> Result<Authority> {
        let server = &self.config.url;
        let issuer = server.origin().ascii_serialization();
        if let Some(authority) = self.find_authority(&issuer, None).await? {
            return Ok(authority);
        }
        Ok(Authority {
            authorization_endpoint: Some(at_path(server, "/authorize")),
            registration_endpoint: Some(at_path(server, "/register")),
            ..Authority::bare(issuer, at_path(server, "/token"))
        })
    }

    /// `named_by` is the server that named the issuer, unless the user did.
    pub(super) async fn authority_at(&self, issuer: &str, named_by: Option<&Url>) -> Result<Authority> {
        self.find_authority(issuer, named_by).await?.ok_or_else(|| {
            let issuer = self.host.secrets.excerpt(issuer);
            failed(format!("{issuer} serves no OAuth or OpenID metadata. Name another with --authorization-server."))
        })
    }

    async fn find_authority(&self, issuer: &str, named_by: Option<&Url>) -> Result<Option<Authority>> {
        let shown = |text: &str| self.host.secrets.excerpt(text);
        let not_a_url = |what: &str, text: &str| failed(format!("The {what} \"{}\" is not a URL.", shown(text)));
        let base = Url::parse(issuer).map_err(|_| not_a_url("authorization server", issuer))?;
        address::require_safe(&base, named_by.unwrap_or(&base), false)?;
        let path = base.path().trim_end_matches('/');
        let paths = [
            format!("/.well-known/oauth-authorization-server{path}"),
            format!("/.well-known/openid-configuration{path}"),
            format!("{path}/.well-known/openid-configuration"),
        ];
        let urls = paths.iter().map(|path| at_path(&base, path)).collect();
        let Some(metadata) = self.first_document(urls, &["token_endpoint"]).await? else { return Ok(None) };

        let stated = metadata.text("issuer").unwrap_or_default();
        if !same_issuer(&stated, issuer) && !self.options.skip_issuer_validation {
            return Err(failed(format!(
                "The metadata of the authorization server \"{}\" names another issuer, \"{}\". If you trust it, use \
                 --authorization-server with the right one, or --skip-issuer-metadata-validation.",
                shown(issuer),
                shown(&stated),
            )));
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
            pkce_methods: metadata.list("code_challenge_methods_supported"),
            client_auth_methods: metadata.list("token_endpoint_auth_methods_supported"),
            accepts_metadata_documents: metadata.flag("client_id_metadata_document_supported"),
            promises_iss: metadata.flag("authorization_response_iss_parameter_supported"),
            issuer: stated,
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
