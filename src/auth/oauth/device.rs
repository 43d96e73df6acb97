//! The device authorization grant (RFC 8628).

use std::time::Duration;

use super::{
    OAuthClient, Prompt,
    error_response::ErrorResponse,
    extras::Extras,
    failed,
    grant::{DEVICE_GRANT, Grant},
    record::Record,
};
use crate::net::address;

const SLOW_DOWN: Duration = Duration::from_secs(5);

impl OAuthClient {
    pub(super) async fn device_grant(&self, grant: &mut Grant, extras: &Extras) -> Result<Record, ErrorResponse> {
        let endpoint = grant.metadata.device_endpoint.clone().ok_or_else(|| {
            failed(format!("The metadata of {} names no endpoint for the device flow.", grant.metadata.issuer))
                .advise("If it has one, give it with {oauth.deviceEndpoint}; else leave out {oauth.grant=device-code}.")
        })?;
        self.ensure_registered(grant, None, extras).await?;
        let form = grant.scope_field().into_iter().chain(grant.resource_field()).collect();
        let reply = self.post_as_client(grant, &endpoint, &form).await?;
        let device_code = self.expect(&reply, "device_code")?;
        self.host.secrets.add(&device_code);
        let user_code = self.host.secrets.excerpt(&self.expect(&reply, "user_code")?);
        // Google's name for the page predates the RFC.
        let names = ["verification_uri_complete", "verification_uri", "verification_url"];
        let page = names.iter().find_map(|name| endpoint.join(&reply.text(name)?).ok());
        let page = page.ok_or_else(|| failed(reply.unexpected(&self.host, "verification_uri").to_string()))?;
        address::require_safe(&page, &endpoint, false)?;
        self.ask_person(Prompt { url: page, user_code: Some(user_code) });

        let mut interval = Duration::from_secs(reply.seconds("interval").unwrap_or(5).max(1));
        let form = vec![("grant_type", DEVICE_GRANT.into()), ("device_code", device_code)];
        loop {
            self.host.sleep(interval).await;
            match self.redeem(grant, &form).await {
                Ok(tokens) => return Ok(tokens.record),
                Err(response) if response.is("authorization_pending") => {}
                Err(response) if response.is_final => return Err(response),
                Err(_) => interval += SLOW_DOWN,
            }
        }
    }
}
