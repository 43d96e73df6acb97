//! What a sign-in asks for, of whom, and as which client.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{
    OAuthClient,
    discovery::Discovered,
    dpop,
    extras::{Extra, Extras},
    failed,
    registration::Registration,
    server_metadata::{ServerMetadata, same_issuer},
    token::Dialect,
};
use crate::{config::ClientInfo, error::Result, net::challenge::Challenge, secret::random_token};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
pub const JWT_BEARER_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
pub const OFFLINE_ACCESS: &str = "offline_access";
pub const OPENID: &str = "openid";

/// Everything about a sign-in that outlasts one token.
#[derive(Clone, Serialize, Deserialize)]
pub struct Grant {
    /// Tells one sign-in from another. A refresh keeps it.
    pub id: String,
    #[serde(rename = "authority")]
    pub metadata: ServerMetadata,
    /// Sent byte for byte.
    pub resource: Option<String>,
    /// What was asked for, which may be more than was granted.
    pub scopes: Vec<String>,
    /// `None` for a client that the options name, whose secret is not ours to store.
    pub registration: Option<Registration>,
    /// The P-256 scalar that tokens are bound to, in base64url.
    pub dpop_key: Option<String>,
    #[serde(default)]
    pub dialect: Dialect,
}

impl Grant {
    pub fn scope_field(&self) -> Option<(&'static str, String)> {
        (!self.scopes.is_empty()).then(|| ("scope", self.scopes.join(" ")))
    }

    pub fn resource_field(&self) -> Option<(&'static str, String)> {
        self.resource.clone().map(|resource| ("resource", resource))
    }
}

/// Why a sign-in is needed.
pub struct Need {
    pub challenge: Challenge,
    /// The grant that no longer suffices.
    pub earlier: Option<Grant>,
}

impl Need {
    pub fn is_step_up(&self) -> bool {
        self.challenge.is("insufficient_scope")
    }

    /// Whether `grant` has asked for all that a step-up would.
    pub fn is_met_by(&self, grant: &Grant) -> bool {
        !self.is_step_up() || words(self.challenge.scope.as_deref()).iter().all(|scope| grant.scopes.contains(scope))
    }
}

fn words(scope: Option<&str>) -> Vec<String> {
    scope.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

impl OAuthClient {
    /// Whether the options name a client but leave it to the server to say whose client it is.
    pub(super) fn binds_client(&self) -> bool {
        let options = &self.options;
        let is_named = options.token_endpoint.is_some() || options.authorization_server.is_some();
        !is_named && options.client.as_ref().is_some_and(|client| client.issuer.is_none())
    }

    /// Discovers where to sign in. `bound` is the issuer that an earlier run used the configured client with.
    pub(super) async fn discover_for(&self, need: &Need, bound: Option<&String>) -> Result<Discovered> {
        // A configured client that names no issuer is bound to the first that it was used with.
        let stated = self.options.client.as_ref().and_then(|client| client.issuer.as_ref());
        let known = stated.or(bound).or(need.earlier.as_ref().map(|grant| &grant.metadata.issuer));
        let found = self.discover(&need.challenge, known).await?;
        let is_bound = self.options.client.is_some() && self.options.token_endpoint.is_none();
        if let Some(known) = known
            && is_bound
            && !same_issuer(known, &found.metadata.issuer)
        {
            let named = &found.metadata.issuer;
            let error = failed(format!("The configured client belongs to {known}, but the server now names {named}."))
                .advise("Configure a client of that issuer.");
            return Err(match stated {
                Some(_) => error,
                None => error.advise("If the change is expected, run {command.login}."),
            });
        }
        Ok(found)
    }

    /// What to ask for. The client is settled afterwards.
    pub(super) fn propose(&self, need: &Need, found: &Discovered, extras: &mut Extras) -> Result<Grant> {
        let earlier = need.earlier.as_ref().filter(|grant| grant.metadata.issuer == found.metadata.issuer);
        let is_resource_optional = found.resource.is_some() && self.may_omit_resource(&found.metadata);
        let sends_resource = !is_resource_optional || extras.admit(Extra::Resource);
        Ok(Grant {
            id: random_token()?,
            scopes: self.choose_scopes(need, found, earlier, extras),
            // Only a step-up shows that the authorization server still knows the client.
            registration: earlier.filter(|_| need.is_step_up()).and_then(|grant| grant.registration.clone()),
            dpop_key: self.options.dpop.then(dpop::new_key).transpose()?,
            metadata: found.metadata.clone(),
            resource: found.resource.clone().filter(|_| sends_resource),
            dialect: Dialect::default(),
        })
    }

    /// A provider that refuses the resource may be keeping its tokens from a stranger's server, and a token for no
    /// resource would undo that. So the two must share a host, or the user must have paired them.
    pub(super) fn may_omit_resource(&self, metadata: &ServerMetadata) -> bool {
        let options = &self.options;
        let is_paired = options.authorization_server.is_some() || options.client.is_some();
        options.resource.is_none() && (self.is_servers_own(metadata) || is_paired)
    }

    fn is_servers_own(&self, metadata: &ServerMetadata) -> bool {
        let shares_host = |endpoint: &Url| endpoint.host() == self.config.url.host();
        shares_host(&metadata.token_endpoint) && metadata.authorization_endpoint.iter().all(shares_host)
    }

    /// For an authorization server that insists on a scope. A shared one may list far more than this server needs.
    fn fallback_scopes(&self, metadata: &ServerMetadata) -> Vec<String> {
        let is_own = self.is_servers_own(metadata);
        metadata
            .scopes
            .iter()
            .filter(|scope| *scope != OFFLINE_ACCESS && (is_own || *scope == OPENID))
            .cloned()
            .collect()
    }

    fn choose_scopes(
        &self,
        need: &Need,
        found: &Discovered,
        earlier: Option<&Grant>,
        extras: &mut Extras,
    ) -> Vec<String> {
        let (chosen, challenged) = (self.options.chosen_scope(), words(need.challenge.scope.as_deref()));
        let mut demanded = [words(chosen), challenged.clone()].concat();
        let mut wanted = match chosen {
            Some(_) => words(chosen),
            None if challenged.is_empty() => found.resource_scopes.clone(),
            None => challenged.clone(),
        };
        let is_offered = |scope: &str| found.metadata.scopes.iter().any(|offered| offered == scope);
        if need.is_step_up() {
            if let Some(earlier) = earlier {
                wanted = earlier.scopes.clone();
                demanded.extend(wanted.iter().filter(|scope| *scope != OFFLINE_ACCESS).cloned());
            }
            wanted.extend(challenged);
        } else if let Some(earlier) = earlier {
            // What step-ups have added is kept, unless it is no longer on offer and would be refused.
            wanted.extend(earlier.scopes.iter().filter(|scope| is_offered(scope) && *scope != OFFLINE_ACCESS).cloned());
        }
        if self.options.use_id_token {
            wanted.push(OPENID.into());
            demanded.push(OPENID.into());
        }
        let is_for_person = self.options.grant.needs_person();
        if wanted.is_empty() && chosen.is_none() && is_for_person {
            let fallback = self.fallback_scopes(&found.metadata);
            if !fallback.is_empty() && !extras.admit(Extra::DefaultScope) {
                demanded.clone_from(&fallback);
                wanted = fallback;
            }
        }
        if !wanted.is_empty() && is_for_person && is_offered(OFFLINE_ACCESS) {
            wanted.push(OFFLINE_ACCESS.into());
        }
        let mut scopes = Vec::new();
        for scope in wanted {
            let extra = if scope == OFFLINE_ACCESS { Extra::OfflineAccess } else { Extra::ListedScopes };
            if !scopes.contains(&scope) && (demanded.contains(&scope) || extras.admit(extra)) {
                scopes.push(scope);
            }
        }
        scopes
    }

    /// The client that `grant` is for. Its id is empty where a grant type works without one.
    pub(super) fn client_info(&self, grant: &Grant) -> ClientInfo {
        match (&grant.registration, &self.options.client) {
            (Some(registration), _) => registration.client.clone(),
            (None, Some(configured)) => configured.clone(),
            (None, None) => {
                let client_id = self.options.client_metadata_url.clone().unwrap_or_default();
                ClientInfo { client_id, ..ClientInfo::default() }
            }
        }
    }
}
