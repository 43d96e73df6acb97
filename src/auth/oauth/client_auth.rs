//! How a client proves who it is to an authorization server's endpoints.

use base64::{Engine, engine::general_purpose::STANDARD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::{Deserialize, Serialize};
use serde_json::{Map, json};
use url::form_urlencoded;

use super::{OAuthClient, failed, grant::Grant, server_metadata::ServerMetadata};
use crate::{
    config::{ClientInfo, invalid},
    error::Result,
    jsonrpc::members,
    keys,
    net::{Headers, address},
    secret::random_token,
};

pub type FormFields = Vec<(&'static str, String)>;

/// Metadata does not say which way a given client must prove itself, so a refusal is met with the other.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// A secret by HTTP Basic, or an assertion addressed to the issuer.
    #[default]
    Usual,
    /// A secret in the form or unescaped, or an assertion addressed to the token endpoint.
    Other,
}

impl Style {
    pub fn other(self) -> Self {
        if self == Self::Usual { Self::Other } else { Self::Usual }
    }
}

/// The key for `private_key_jwt`.
pub struct ClientKey {
    key: EncodingKey,
    algorithm: Algorithm,
}

impl ClientKey {
    /// Without an algorithm, takes the first that the key can sign with.
    pub fn new(pem: &str, algorithm: Option<Algorithm>) -> Result<Self> {
        let key = keys::from_pem(pem).map_err(|reason| invalid("oauth.privateKey", reason))?;
        let usual = vec![Algorithm::RS256, Algorithm::ES256, Algorithm::ES384, Algorithm::EdDSA];
        let works = |algorithm: &Algorithm| keys::sign(&Header::new(*algorithm), &Map::new(), &key).is_ok();
        let algorithm = algorithm.map_or(usual, |chosen| vec![chosen]).into_iter().find(works);
        let unfit =
            || invalid("oauth.privateKey", "").advise("it is not a private key that fits {oauth.signingAlgorithm}.");
        Ok(Self { algorithm: algorithm.ok_or_else(unfit)?, key })
    }

    fn assertion(&self, client_id: &str, audience: &str, now_ms: u64) -> Result<String> {
        let now = now_ms / 1000;
        let claims = members([
            ("iss", json!(client_id)),
            ("sub", json!(client_id)),
            ("aud", json!(audience)),
            ("jti", json!(random_token()?)),
            ("iat", json!(now)),
            ("exp", json!(now + 300)),
        ]);
        keys::sign(&Header::new(self.algorithm), &claims, &self.key)
            .map_err(|cause| failed(format!("The client assertion could not be signed: {cause}")))
    }
}

impl OAuthClient {
    fn stated_method(&self, client: &ClientInfo) -> Option<String> {
        let pinned = || Some(self.options.client_metadata.get("token_endpoint_auth_method")?.as_str()?.into());
        client.token_endpoint_auth_method.clone().or_else(pinned)
    }

    pub(super) fn has_other_style(&self, grant: &Grant) -> bool {
        let (client, metadata) = (self.client_info(grant), &grant.metadata);
        if self.client_key.is_some() {
            // An assertion addressed to another origin's endpoint could be replayed there.
            return metadata.issuer.parse().is_ok_and(|issuer| address::same_origin(&issuer, &metadata.token_endpoint));
        }
        let proof = |style| {
            let (place, mut form) = (place_of_secret(self.stated_method(&client).as_deref(), metadata, style), vec![]);
            (self.authenticate_by_secret(&client, place, &mut form).get("authorization").map(String::from), form)
        };
        proof(Style::Usual) != proof(Style::Other)
    }

    /// Adds our own client's proof, which may be a signature.
    pub(super) fn authenticate(&self, grant: &Grant, style: Style, form: &mut FormFields) -> Result<Headers> {
        let (client, metadata) = (&self.client_info(grant), &grant.metadata);
        let Some(key) = &self.client_key else {
            let place = place_of_secret(self.stated_method(client).as_deref(), metadata, style);
            return Ok(self.authenticate_by_secret(client, place, form));
        };
        let is_other = style == Style::Other && self.has_other_style(grant);
        let audience = if is_other { metadata.token_endpoint.as_str() } else { &metadata.issuer };
        let assertion = key.assertion(&client.client_id, audience, self.host.unix_ms())?;
        self.host.secrets.add(&assertion);
        form.push(("client_id", client.client_id.clone()));
        form.push(("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()));
        form.push(("client_assertion", assertion));
        Ok(Headers::default())
    }

    pub(super) fn authenticate_by_secret(
        &self,
        client: &ClientInfo,
        place: Option<Place>,
        form: &mut FormFields,
    ) -> Headers {
        match client.client_secret.as_ref().zip(place) {
            Some((secret, Place::Form)) => form.push(("client_secret", secret.clone())),
            Some((secret, place)) => {
                // A tilde reads the same either way, and is common in secrets of servers that do not decode.
                let escape = |text: &str| match place {
                    Place::UnescapedHeader => text.to_owned(),
                    _ => form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>().replace("%7E", "~"),
                };
                let basic = STANDARD.encode(format!("{}:{}", escape(&client.client_id), escape(secret)));
                self.host.secrets.add(&basic);
                return Headers::default().with("authorization", &format!("Basic {basic}"));
            }
            None => {}
        }
        form.extend((!client.client_id.is_empty()).then(|| ("client_id", client.client_id.clone())));
        Headers::default()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Header,
    /// For servers that do not undo the escaping that RFC 6749 asks for.
    UnescapedHeader,
    Form,
}

/// Where a client's secret goes, if anywhere.
pub fn place_of_secret(stated_method: Option<&str>, metadata: &ServerMetadata, style: Style) -> Option<Place> {
    let offers = |method: &str| metadata.client_auth_methods.iter().any(|each| each == method);
    let header = if style == Style::Usual { Place::Header } else { Place::UnescapedHeader };
    match (stated_method, offers("client_secret_basic"), offers("client_secret_post")) {
        // A server that hands a secret to a client registered as public may want to see it.
        (Some("none"), ..) if offers("none") => (style == Style::Other).then_some(Place::Form),
        (Some("client_secret_basic"), ..) => Some(header),
        (Some("client_secret_post"), ..) | (_, false, true) => Some(Place::Form),
        (_, true, false) => Some(header),
        _ => Some(if style == Style::Usual { Place::Header } else { Place::Form }),
    }
}
