//! The device authorization grant (RFC 8628).

use std::time::Duration;

use url::Url;

use super::{
    Setup, failed,
    record::{Record, Terms},
    terms::DEVICE_GRANT,
};
use crate::{error::Result, net::address};

const SLOW_DOWN: Duration = Duration::from_secs(5);

impl Setup {
    pub(super) async fn device_grant(&self, mut terms: Terms) -> Result<Record> {
        let endpoint = terms.authority.device_endpoint.clone().ok_or_else(|| {
            failed(format!("{} does not offer the device flow. Leave out --device-code.", terms.authority.issuer))
        })?;
        self.enrol(&mut terms, None).await?;
        let form = terms.scope_field().into_iter().chain(terms.resource_field()).collect();
        let reply = self.post_as_client(&terms, &endpoint, form).await?;
        let device_code = self.expect(&reply, "device_code")?;
        self.host.secrets.add(&device_code);
        let user_code = self.host.secrets.excerpt(&self.expect(&reply, "user_code")?);
        // Google's name for the page predates the RFC.
        let names = ["verification_uri_complete", "verification_uri", "verification_url"];
        let page = names.iter().find_map(|name| Url::parse(&reply.text(name)?).ok());
        let page = page.ok_or_else(|| failed(reply.unexpected(&self.host, "verification_uri").message))?;
        address::require_safe(&page, &endpoint, false)?;
        self.prompt(&page, Some(&user_code));

        let mut interval = Duration::from_secs(reply.seconds("interval").unwrap_or(5).max(1));
        let form = vec![("grant_type", DEVICE_GRANT.into()), ("device_code", device_code)];
        loop {
            self.host.sleep(interval).await;
            match self.request_tokens(&terms, form.clone()).await {
                Ok(record) => return Ok(record),
                Err(refusal) if refusal.code.as_deref() == Some("authorization_pending") => {}
                Err(refusal) if refusal.is_final => return Err(refusal.error),
                Err(_) => interval += SLOW_DOWN,
            }
        }
    }
}
