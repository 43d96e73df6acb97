//! Settling the terms of a sign-in: which scopes, and as which client.

use super::{Setup, authority::same_issuer, discovery::Discovered, dpop, failed, record::Terms};
use crate::{config::ClientInfo, error::Result, net::challenge::Challenge, secret::random_token};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
pub const JWT_BEARER_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const OFFLINE: &str = "offline_access";

/// Why a sign-in is needed.
pub struct Need {
    pub challenge: Challenge,
    /// The terms of the sign-in that no longer suffices.
    pub earlier: Option<Terms>,
}

impl Need {
    pub fn is_step_up(&self) -> bool {
        self.challenge.is("insufficient_scope")
    }

    /// Whether a sign-in under `terms` has asked for all that a step-up would.
    pub fn is_met_by(&self, terms: &Terms) -> bool {
        !self.is_step_up() || words(self.challenge.scope.as_deref()).iter().all(|scope| terms.scopes.contains(scope))
    }
}

fn words(scope: Option<&str>) -> Vec<String> {
    scope.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
}

impl Setup {
    /// Whether the options name a client but leave it to the server to say whose client it is.
    pub(super) fn binds_client(&self) -> bool {
        let options = &self.options;
        let is_named = options.token_endpoint.is_some() || options.authorization_server.is_some();
        !is_named && options.client.as_ref().is_some_and(|client| client.issuer.is_none())
    }

    /// Discovers the authorization server and chooses scopes. The client is settled afterwards.
    pub(super) async fn propose(&self, need: &Need, bound: Option<&String>) -> Result<Terms> {
        // A configured client that names no issuer is bound to the first that it was used with.
        let stated = self.options.client.as_ref().and_then(|client| client.issuer.as_ref());
        let known = stated.or(bound).or(need.earlier.as_ref().map(|terms| &terms.authority.issuer));
        let found = self.discover(&need.challenge, known).await?;
        let is_bound = self.options.client.is_some() && self.options.token_endpoint.is_none();
        if let Some(bound) = known.filter(|known| is_bound && !same_issuer(known, &found.authority.issuer)) {
            return Err(failed(format!(
                "The configured client belongs to {bound}, but the server now names {}. Configure a client of \
                 that issuer, or run \"mcp-gangway login\" with the same arguments if the change is expected.",
                found.authority.issuer
            )));
        }
        let earlier = need.earlier.as_ref().filter(|terms| terms.authority.issuer == found.authority.issuer);
        Ok(Terms {
            id: random_token()?,
            scopes: self.choose_scopes(need, &found, earlier),
            // Only a step-up shows that the authorization server still knows the client.
            registration: earlier.filter(|_| need.is_step_up()).and_then(|terms| terms.registration.clone()),
            dpop_key: self.options.dpop.then(dpop::new_key).transpose()?,
            authority: found.authority,
            resource: found.resource,
        })
    }

    fn choose_scopes(&self, need: &Need, found: &Discovered, earlier: Option<&Terms>) -> Vec<String> {
        let challenged = words(need.challenge.scope.as_deref());
        let mut wanted = match self.options.chosen_scope() {
            Some(chosen) => words(Some(chosen)),
            None if challenged.is_empty() => found.resource_scopes.clone(),
            None => challenged.clone(),
        };
        if need.is_step_up() {
            wanted = [earlier.map_or(wanted, |terms| terms.scopes.clone()), challenged].concat();
        } else if let Some(earlier) = earlier {
            // What step-ups have added is kept, unless it is no longer on offer and would be refused.
            let is_offered = |scope: &&String| found.authority.scopes.contains(scope) && *scope != OFFLINE;
            wanted.extend(earlier.scopes.iter().filter(is_offered).cloned());
        }
        if self.options.use_id_token {
            wanted.push("openid".into());
        }
        let offers_offline = found.authority.scopes.iter().any(|scope| scope == OFFLINE);
        if !wanted.is_empty() && self.options.grant.needs_person() && offers_offline {
            wanted.push(OFFLINE.into());
        }
        let mut unique = Vec::new();
        for scope in wanted {
            if !unique.contains(&scope) {
                unique.push(scope);
            }
        }
        unique
    }

    /// The client that `terms` are agreed for. Empty where a grant works without one.
    pub(super) fn client(&self, terms: &Terms) -> ClientInfo {
        let by_document = || ClientInfo {
            client_id: self.options.client_metadata_url.clone().unwrap_or_default(),
            ..ClientInfo::default()
        };
        terms
            .registration
            .as_ref()
            .map(|it| &it.client)
            .or(self.options.client.as_ref())
            .cloned()
            .unwrap_or_else(by_document)
    }
}
