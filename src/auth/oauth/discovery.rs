//! From a refusal to an authorization server, by way of the resource's metadata (RFC 9728).

use std::time::Duration;

use url::Url;

use super::{
    OAuthClient, failed,
    server_metadata::{ServerMetadata, same_issuer},
};
use crate::{
    auth::well_known::{self, Fit, GLANCE},
    config::GrantType,
    error::{Code, Result},
    http::Document,
    limits,
    net::{
        address::{self, at_path},
        challenge::Challenge,
    },
};

pub struct Discovered {
    pub metadata: ServerMetadata,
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

/// The resource indicator of a server that names none.
fn canonical_resource(server: &Url) -> String {
    if server.path() == "/" { server.origin().ascii_serialization() } else { address::without_query(server) }
}

impl OAuthClient {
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
    pub(super) async fn has_moved(&self, old: &ServerMetadata, challenge: &Challenge) -> bool {
        let search = self.host.within(GLANCE, Box::pin(self.search(challenge, None, GLANCE)));
        let (Some(Ok(found)), Some(advertised)) = (search.await, &old.advertised) else { return false };
        match found.metadata.advertised.as_ref() == Some(advertised) {
            true => found.metadata.token_endpoint != old.token_endpoint,
            false => !found.issuers.is_empty() && !found.issuers.iter().any(|it| same_issuer(it, advertised)),
        }
    }

    async fn search(
        &self,
        challenge: &Challenge,
        preferred: Option<&String>,
        patience: Duration,
    ) -> Result<Discovered> {
        if let Some(endpoint) = &self.options.token_endpoint {
            let metadata = ServerMetadata::bare(endpoint.to_string(), endpoint.clone());
            let resource = self.resource_or(None);
            return Ok(Discovered { metadata, resource, resource_scopes: Vec::new(), issuers: Vec::new() });
        }
        let server = &self.config.url;
        // A server that names no metadata may have none, so a failure at the usual paths ends nothing yet.
        let (document, outage) = match self.resource_metadata(challenge, patience).await {
            Err(error) if challenge.resource_metadata.is_none() => (None, Some(error)),
            outcome => (outcome?, None),
        };
        let advertised = document.as_ref().and_then(|document| document.text("resource"));
        if let Some(resource) = &advertised
            && self.options.resource.is_none()
            && !covers(resource, server)
        {
            let (resource, server) = (self.host.secrets.excerpt(resource), address::shown(server));
            let problem = format!(
                "The server at {server} describes itself as the resource \"{resource}\", so a token for it could be \
                 used elsewhere."
            );
            return Err(failed(problem).advise("If that is right, confirm it with {oauth.resource}."));
        }
        let list = |name| document.as_ref().map(|document| document.list(name)).unwrap_or_default();
        let mut issuers = list("authorization_servers");
        if let Some(preferred) = preferred
            && let Some(index) = issuers.iter().position(|issuer| same_issuer(issuer, preferred))
        {
            issuers.swap(0, index);
        }
        let metadata = match &self.options.authorization_server {
            Some(issuer) => self.metadata_of(issuer, None, patience).await?,
            None if issuers.is_empty() => self.metadata_of_origin(patience).await?,
            None => self.first_fit_metadata(&issuers, patience).await?,
        };
        // The default paths are a guess, which is no good while the real answer may be behind an outage.
        if let Some(outage) = outage
            && metadata.advertised.is_none()
        {
            return Err(outage);
        }
        let resource = self.resource_or(Some(advertised.unwrap_or_else(|| canonical_resource(server))));
        Ok(Discovered { metadata, resource, resource_scopes: list("scopes_supported"), issuers })
    }

    fn resource_or(&self, discovered: Option<String>) -> Option<String> {
        match self.options.resource.as_deref() {
            Some("") => None,
            Some(chosen) => Some(chosen.into()),
            None => discovered,
        }
    }

    async fn resource_metadata(&self, challenge: &Challenge, patience: Duration) -> Result<Option<Document>> {
        let server = &self.config.url;
        let (mut named, mut unsafe_url) = (Vec::new(), None);
        if let Some(url) = challenge.resource_metadata.as_ref().and_then(|text| server.join(text).ok()) {
            let allows_http = self.config.options.allow_http && address::same_origin(&url, server);
            match address::require_safe(&url, server, allows_http) {
                Ok(()) => named.push(url),
                // A server behind a proxy often names its inner address. That is passed over, never fetched.
                Err(error) => unsafe_url = Some(error),
            }
        }
        let root = "/.well-known/oauth-protected-resource";
        let paths = [&format!("{root}{}", server.path().trim_end_matches('/')), root];
        let rounds = [named, paths.map(|path| at_path(server, path)).into()];
        let judge = |document: &Document| {
            let has = |name| document.fields.contains_key(name);
            if has("resource") || has("authorization_servers") { Fit::Right } else { Fit::Wrong }
        };
        match (well_known::first_document(&self.documents, &rounds, patience, &judge).await, unsafe_url) {
            (Ok(None) | Err(_), Some(error)) => Err(error),
            (outcome, _) => outcome,
        }
    }

    /// The first at which we can sign in. Failing that, the first that answers, or why the first does not.
    async fn first_fit_metadata(&self, issuers: &[String], patience: Duration) -> Result<ServerMetadata> {
        let (mut first_unfit, mut first_failure) = (None, None);
        for issuer in issuers.iter().take(8) {
            match self.metadata_of(issuer, Some(&self.config.url), patience).await {
                Ok(metadata) if self.can_sign_in_at(&metadata) => return Ok(metadata),
                Ok(metadata) => first_unfit = first_unfit.or(Some(metadata)),
                Err(error) => first_failure = first_failure.or(Some(error)),
            }
        }
        first_unfit.ok_or_else(|| first_failure.unwrap_or_else(|| failed("The server names no authorization server.")))
    }

    fn can_sign_in_at(&self, metadata: &ServerMetadata) -> bool {
        let has_client = self.has_client_at(metadata) || metadata.registration_endpoint.is_some();
        match self.options.grant {
            GrantType::Browser => has_client && metadata.authorization_endpoint.is_some() && metadata.takes_s256(),
            GrantType::DeviceCode => has_client && metadata.device_endpoint.is_some(),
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
