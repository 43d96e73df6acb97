//! Grants that need no person: client credentials, a workload's JWT, and enterprise-managed authorization.

use super::{
    OAuthClient,
    client_auth::{Style, place_of_secret},
    error_response::ErrorResponse,
    failed,
    grant::{Grant, JWT_BEARER_GRANT},
    record::Record,
    server_metadata::ServerMetadata,
};
use crate::{
    config::{ClientInfo, GrantType, IdentityProvider, invalid},
    error::Result,
    limits,
};

impl OAuthClient {
    pub(super) async fn machine_grant(&self, mut grant: Grant) -> Result<Record, ErrorResponse> {
        let bearer = |assertion| vec![("grant_type", JWT_BEARER_GRANT.into()), ("assertion", assertion)];
        let mut form = match (&self.options.idp, self.options.grant) {
            (Some(idp), _) => bearer(self.exchange_identity(idp, &grant).await?),
            (None, GrantType::JwtBearer) => bearer(self.read_assertion().await?),
            (None, _) => vec![("grant_type", "client_credentials".into())],
        };
        form.extend(grant.scope_field());
        Ok(self.request_tokens(&mut grant, form).await?.record)
    }

    async fn read_assertion(&self) -> Result<String> {
        let source =
            self.host.ports.assertion.as_ref().ok_or_else(|| invalid("oauth.assertion", "this grant needs it"))?;
        // A JWT holds no white space, so any is from the editor or terminal that it went through.
        let assertion = source.read().await?.replace(char::is_whitespace, "");
        self.host.secrets.add(&assertion);
        if assertion.is_empty() { Err(failed("The JWT to present is empty.")) } else { Ok(assertion) }
    }

    /// Trades the user's ID token for a grant that the server's authorization server accepts (RFC 8693).
    async fn exchange_identity(&self, idp: &IdentityProvider, grant: &Grant) -> Result<String> {
        let issuer = idp.issuer.clone().unwrap_or_default();
        let provider = match &idp.token_endpoint {
            Some(endpoint) => ServerMetadata::bare(issuer, endpoint.clone()),
            None => self.metadata_of(&issuer, None, limits::OWN_REQUEST).await?,
        };
        let mut form = vec![
            ("grant_type", "urn:ietf:params:oauth:grant-type:token-exchange".into()),
            ("requested_token_type", "urn:ietf:params:oauth:token-type:id-jag".into()),
            ("audience", grant.metadata.issuer.clone()),
            ("subject_token", self.read_assertion().await?),
            ("subject_token_type", "urn:ietf:params:oauth:token-type:id_token".into()),
        ];
        form.extend(grant.resource_field().into_iter().chain(grant.scope_field()));
        let (client_id, client_secret) = (idp.client_id.clone(), idp.client_secret.clone());
        let client = ClientInfo { client_id, client_secret, ..ClientInfo::default() };
        let headers = self.authenticate_by_secret(&client, place_of_secret(None, &provider, Style::Usual), &mut form);
        let reply = self.documents.post_form(&provider.token_endpoint, headers, &form).await?;
        let assertion = self
            .expect(&reply, "access_token")
            .map_err(|response| response.error.during("At the identity provider"))?;
        self.host.secrets.add(&assertion);
        Ok(assertion)
    }
}
