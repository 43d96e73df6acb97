//! Settling the terms of a sign-in: which scopes, and as which client.

use serde_json::{Map, Value, json};

use super::{
    Setup,
    discovery::{Authority, Discovered, same_issuer},
    dpop, failed,
    record::Terms,
};
use crate::{
    config::{ClientInfo, Grant},
    error::Result,
    net::challenge::Challenge,
};

pub const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
pub const JWT_BEARER_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

/// Why a sign-in is needed.
#[derive(Clone, Default)]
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
    /// Discovers the authorization server and chooses scopes. The client is settled afterwards.
    pub(super) async fn propose(&self, need: &Need) -> Result<Terms> {
        let found = self.discover(&need.challenge).await?;
        let earlier = need.earlier.as_ref().filter(|terms| terms.authority.issuer == found.authority.issuer);
        if let Some(client) = &self.options.client {
            // A configured client that names no issuer is bound to the first that it was used with.
            let bound = client.issuer.as_ref().or(need.earlier.as_ref().map(|terms| &terms.authority.issuer));
            let is_explicit = self.options.token_endpoint.is_some();
            if let Some(bound) = bound.filter(|bound| !is_explicit && !same_issuer(bound, &found.authority.issuer)) {
                return Err(failed(format!(
                    "The configured client belongs to {bound}, but the server now names {}. Configure a client of \
                     that issuer, or run \"mcp-gangway login\" with the same arguments if the change is expected.",
                    self.host.secrets.excerpt(&found.authority.issuer)
                )));
            }
        }
        let scopes = self.choose_scopes(need, &found, earlier);
        let dpop_key = self.options.dpop.then(dpop::new_key).transpose()?;
        Ok(Terms { authority: found.authority, resource: found.resource, scopes, registration: None, dpop_key })
    }

    fn choose_scopes(&self, need: &Need, found: &Discovered, earlier: Option<&Terms>) -> Vec<String> {
        let challenged = words(need.challenge.scope.as_deref());
        let mut wanted = match self.options.chosen_scope() {
            Some(chosen) => words(Some(&chosen.replace(',', " "))),
            None if challenged.is_empty() => found.resource_scopes.clone(),
            None => challenged.clone(),
        };
        if need.is_step_up() {
            wanted = [earlier.map_or(wanted, |terms| terms.scopes.clone()), challenged].concat();
        }
        if self.options.use_id_token {
            wanted.push("openid".into());
        }
        let offline = "offline_access".to_owned();
        if !wanted.is_empty() && self.options.grant.needs_person() && found.authority.scopes.contains(&offline) {
            wanted.push(offline);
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
        terms.registration.as_ref().or(self.options.client.as_ref()).cloned().unwrap_or_else(by_document)
    }

    /// Registers a client, unless the options name one.
    ///
    /// An earlier registration is not used again: a server that has forgotten it, or that limits it
    /// to its first scopes, shows the person an error page and never calls back.
    pub(super) async fn enrol(&self, terms: &mut Terms, redirect_uri: Option<&str>) -> Result<()> {
        let authority = &terms.authority;
        let has_document = self.options.client_metadata_url.is_some()
            && (authority.accepts_metadata_documents || !self.options.grant.needs_person());
        if self.options.client.is_some() || has_document || !self.options.grant.needs_person() {
            return Ok(());
        }
        let advice = "Register a client with the provider and pass it with --client-id";
        let endpoint = authority.registration_endpoint.as_ref().ok_or_else(|| {
            let uri = redirect_uri.map(|uri| format!(" Its redirect URI is {uri}.")).unwrap_or_default();
            failed(format!("{} does not register clients on request. {advice}.{uri}", authority.issuer))
        })?;
        let request = self.registration_request(terms, redirect_uri);
        let answer = self.documents.post_json(endpoint, &Value::Object(request.clone())).await?;
        let Some(client_id) = answer.text("client_id").filter(|_| answer.is_success()) else {
            let cause = answer.unexpected(&self.host, "client_id");
            return Err(failed(format!("Registering a client failed. {cause} {advice}.")));
        };
        let method = "token_endpoint_auth_method";
        let token_endpoint_auth_method = answer.text(method).or_else(|| Some(request.get(method)?.as_str()?.into()));
        let client_secret = answer.text("client_secret").inspect(|secret| self.host.secrets.add(secret));
        terms.registration = Some(ClientInfo { client_id, client_secret, token_endpoint_auth_method, issuer: None });
        Ok(())
    }

    fn registration_request(&self, terms: &Terms, redirect_uri: Option<&str>) -> Map<String, Value> {
        let is_device = self.options.grant == Grant::DeviceCode;
        let is_web = redirect_uri.is_some_and(|uri| uri.starts_with("https:"));
        let ours = [
            ("client_name", json!("mcp-gangway")),
            ("software_version", json!(env!("CARGO_PKG_VERSION"))),
            ("application_type", json!(if is_web { "web" } else { "native" })),
            ("redirect_uris", json!(Vec::from_iter(redirect_uri))),
            ("grant_types", json!([if is_device { DEVICE_GRANT } else { "authorization_code" }, "refresh_token"])),
            ("response_types", if is_device { json!([]) } else { json!(["code"]) }),
            ("token_endpoint_auth_method", json!(registration_auth_method(&terms.authority))),
        ];
        let mut request: Map<_, _> = ours.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        request.extend(self.options.client_metadata.clone());
        if !terms.scopes.is_empty() {
            request.insert("scope".into(), terms.scopes.join(" ").into());
        }
        request
    }
}

fn registration_auth_method(authority: &Authority) -> &'static str {
    let offered = |method: &&str| authority.client_auth_methods.iter().any(|each| each == method);
    ["none", "client_secret_post", "client_secret_basic"].into_iter().find(offered).unwrap_or("none")
}
