//! From a refusal to an authorization server, by way of the resource's metadata (RFC 9728).

use std::time::Duration;

use url::Url;

use super::{
    Setup,
    authority::{Authority, at_path, same_issuer},
    failed,
};
use crate::{
    config::Grant,
    error::{Code, Result},
    host::Verb,
    http::{Document, describe},
    limits,
    net::{address, challenge::Challenge},
};

/// How long a place where metadata may be is waited for while there are others to try.
const GLANCE: Duration = Duration::from_secs(5);

pub struct Discovered {
    pub authority: Authority,
    pub resource: Option<String>,
    pub resource_scopes: Vec<String>,
    /// Every authorization server that the resource names.
    issuers: Vec<String>,
}

/// Whether a resource identifier is the server's URL or a path above it.
fn covers(resource: &str, server: &Url) -> bool {
    Url::parse(resource).is_ok_and(|resource| {
        let below = server.path().strip_prefix(resource.path().trim_end_matches('/'));
        address::same_origin(&resource, server) && below.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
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
    pub(super) async fn first_document(
        &self,
        urls: Vec<Url>,
        fields: &[&str],
        patience: Duration,
    ) -> Result<Option<Document>> {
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

    /// The first at which we can sign in. Failing that, the first that answers, or why the first does not.
    async fn first_authority(&self, issuers: &[String], patience: Duration) -> Result<Authority> {
        let (mut first_unfit, mut first_failure) = (None, None);
        for issuer in issuers.iter().take(8) {
            match self.authority_at(issuer, Some(&self.config.url), patience).await {
                Ok(authority) if self.can_sign_in_at(&authority) => return Ok(authority),
                Ok(authority) => first_unfit = first_unfit.or(Some(authority)),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        first_unfit.ok_or_else(|| first_failure.unwrap_or_else(|| failed("The server names no authorization server.")))
    }

    fn can_sign_in_at(&self, authority: &Authority) -> bool {
        let has_client = self.has_client_at(authority) || authority.registration_endpoint.is_some();
        match self.options.grant {
            Grant::Browser => has_client && authority.authorization_endpoint.is_some() && authority.takes_s256(),
            Grant::DeviceCode => has_client && authority.device_endpoint.is_some(),
            _ => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
