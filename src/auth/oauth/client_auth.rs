//! How a client proves who it is to an authorization server's endpoints.

use base64::{Engine, engine::general_purpose::STANDARD};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde_json::json;
use url::form_urlencoded;

use super::{Setup, discovery::Authority, failed};
use crate::{
    config::{ClientInfo, invalid},
    error::Result,
    keys,
    net::Headers,
    secret::random_token,
};

pub type Form = Vec<(&'static str, String)>;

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
        let works = |algorithm: &Algorithm| jsonwebtoken::encode(&Header::new(*algorithm), &json!({}), &key).is_ok();
        let algorithm = algorithm.map_or(usual, |chosen| vec![chosen]).into_iter().find(works);
        let unfit = || invalid("oauth.privateKey", "it is not a private key that fits `oauth.signingAlgorithm`");
        Ok(Self { algorithm: algorithm.ok_or_else(unfit)?, key })
    }

    fn assertion(&self, client_id: &str, audience: &str, now_ms: u64) -> Result<String> {
        let now = now_ms / 1000;
        let claims = json!({
            "iss": client_id, "sub": client_id, "aud": audience, "jti": random_token()?, "iat": now, "exp": now + 300,
        });
        jsonwebtoken::encode(&Header::new(self.algorithm), &claims, &self.key)
            .map_err(|cause| failed(format!("The client assertion could not be signed: {cause}")))
    }
}

impl Setup {
    /// Adds our own client's proof, which may be a signature.
    pub(super) fn authenticate(&self, client: &ClientInfo, authority: &Authority, form: &mut Form) -> Result<Headers> {
        let Some(key) = &self.client_key else {
            let pinned = self.options.client_metadata.get("token_endpoint_auth_method").and_then(|it| it.as_str());
            return Ok(self.authenticate_by_secret(client, pinned, authority, form));
        };
        let assertion = key.assertion(&client.client_id, &authority.issuer, self.host.now())?;
        self.host.secrets.add(&assertion);
        form.push(("client_id", client.client_id.clone()));
        form.push(("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer".into()));
        form.push(("client_assertion", assertion));
        Ok(Headers::default())
    }

    pub(super) fn authenticate_by_secret(
        &self,
        client: &ClientInfo,
        pinned_method: Option<&str>,
        authority: &Authority,
        form: &mut Form,
    ) -> Headers {
        let offers = |method: &str| authority.client_auth_methods.iter().any(|each| each == method);
        // A server that hands a secret to a client registered as public usually wants to see it.
        let stated = client.token_endpoint_auth_method.as_deref().or(pinned_method);
        let in_form = match stated {
            Some("none") if offers("none") => None,
            Some("client_secret_basic") => Some(false),
            Some("client_secret_post") => Some(true),
            _ => Some(offers("client_secret_post") && !offers("client_secret_basic")),
        };
        match client.client_secret.as_ref().zip(in_form) {
            Some((secret, false)) => {
                let escape = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
                let basic = STANDARD.encode(format!("{}:{}", escape(&client.client_id), escape(secret)));
                self.host.secrets.add(&basic);
                return Headers::default().with("authorization", &format!("Basic {basic}"));
            }
            Some((secret, true)) => form.push(("client_secret", secret.clone())),
            None => {}
        }
        form.extend((!client.client_id.is_empty()).then(|| ("client_id", client.client_id.clone())));
        Headers::default()
    }
}
