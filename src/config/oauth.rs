use std::{collections::BTreeMap, time::Duration};

use jsonwebtoken::Algorithm;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use super::{duration, invalid, parse_url};
use crate::{error::Result, limits, net::address};

/// The parameters of an authorization request that the flow derives.
const DERIVED: [&str; 6] =
    ["client_id", "redirect_uri", "response_type", "state", "code_challenge", "code_challenge_method"];

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GrantType {
    #[default]
    Browser,
    DeviceCode,
    ClientCredentials,
    JwtBearer,
    Enterprise,
}

impl GrantType {
    pub fn needs_person(self) -> bool {
        matches!(self, Self::Browser | Self::DeviceCode)
    }
}

/// A client as an authorization server knows it, in the words of RFC 7591.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ClientInfo {
    pub client_id: String,
    pub client_secret: Option<String>,
    pub token_endpoint_auth_method: Option<String>,
    /// The only authorization server that this client may be shown to.
    pub issuer: Option<String>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct IdentityProvider {
    pub issuer: Option<String>,
    pub token_endpoint: Option<Url>,
    pub client_id: String,
    pub client_secret: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct OAuthOptions {
    pub grant: GrantType,
    pub scope: Option<String>,
    pub client: Option<ClientInfo>,
    pub client_metadata: Map<String, Value>,
    pub client_metadata_url: Option<String>,
    /// Empty to send none.
    pub resource: Option<String>,
    pub authorize_params: BTreeMap<String, String>,
    pub authorization_server: Option<String>,
    pub skip_issuer_validation: bool,
    pub token_endpoint: Option<Url>,
    /// For an authorization server that has one and does not say so.
    pub device_endpoint: Option<Url>,
    pub use_id_token: bool,
    pub private_key: Option<String>,
    pub signing_algorithm: Option<Algorithm>,
    pub idp: Option<IdentityProvider>,
    pub dpop: bool,
    pub timeout_ms: u32,
    pub success_url: Option<Url>,
    pub callback_port: Option<u16>,
}

impl OAuthOptions {
    pub fn timeout(&self) -> Duration {
        duration(self.timeout_ms).unwrap_or(limits::SIGN_IN)
    }

    /// The scopes that the user asked for, by either option.
    pub fn chosen_scope(&self) -> Option<&str> {
        self.scope.as_deref().or_else(|| self.client_metadata.get("scope")?.as_str())
    }

    pub(super) fn check(&self, allow_http: bool) -> Result<()> {
        let require = |holds: bool, option: &str, reason: &'static str| match holds {
            true => Ok(()),
            false => Err(invalid(option, "").advise(reason)),
        };
        let secure = |option: &str, url: &Url, allow_http| {
            address::require_secure(url, allow_http).map_err(|cause| invalid(option, cause))?;
            require(url.fragment().is_none(), option, "it must have no fragment.")
        };
        if let Some(name) = self.authorize_params.keys().find(|name| DERIVED.contains(&name.as_str())) {
            return Err(invalid("oauth.authorizeParams", format!("\"{name}\" is derived by the sign-in itself")));
        }
        if let Some(text) = &self.client_metadata_url {
            let option = "oauth.clientMetadataUrl";
            let url = parse_url(option, text)?;
            require(url.scheme() == "https" && url.path() != "/", option, "it must be an https URL with a path.")?;
        }
        if let Some(text) = &self.authorization_server {
            let option = "oauth.authorizationServer";
            secure(option, &parse_url(option, text)?, false)?;
            require(self.token_endpoint.is_none(), option, "it excludes {oauth.tokenEndpoint}.")?;
        }
        if let Some(url) = &self.token_endpoint {
            secure("oauth.tokenEndpoint", url, false)?;
            require(
                !self.grant.needs_person(),
                "oauth.tokenEndpoint",
                "it needs a grant without a person, such as {oauth.grant=client-credentials}.",
            )?;
        }
        if let Some(url) = &self.device_endpoint {
            let option = "oauth.deviceEndpoint";
            secure(option, url, false)?;
            require(self.grant == GrantType::DeviceCode, option, "it needs {oauth.grant=device-code}.")?;
        }
        if let Some(url) = &self.success_url {
            secure("oauth.successUrl", url, allow_http)?;
            require(url.query().is_none(), "oauth.successUrl", "it must have no query.")?;
        }
        if let Some(idp) = &self.idp {
            match (&idp.token_endpoint, &idp.issuer) {
                (Some(url), _) => secure("oauth.idp.tokenEndpoint", url, false)?,
                (None, Some(text)) => secure("oauth.idp.issuer", &parse_url("oauth.idp.issuer", text)?, false)?,
                (None, None) => {
                    return Err(invalid("oauth.idp.issuer", "").advise("give it, or {oauth.idp.tokenEndpoint}."));
                }
            }
        }
        let is_enterprise = self.grant == GrantType::Enterprise;
        require(self.idp.is_some() == is_enterprise, "oauth.idp", "it and the enterprise grant need each other.")?;
        let client_id = self.client.as_ref().map(|client| client.client_id.as_str());
        require(client_id != Some(""), "oauth.client", "its client_id is empty.")?;
        let has_client = client_id.is_some() || self.client_metadata_url.is_some();
        require(
            has_client || self.grant != GrantType::ClientCredentials,
            "oauth.client",
            "client credentials need it.",
        )?;
        require(has_client || self.private_key.is_none(), "oauth.client", "{oauth.privateKey} needs it.")?;
        let has_key = self.private_key.is_some();
        require(has_key || self.signing_algorithm.is_none(), "oauth.signingAlgorithm", "it needs {oauth.privateKey}.")
    }
}
