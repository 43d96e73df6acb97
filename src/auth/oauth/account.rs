//! What `login`, `logout` and `status` do, and what is remembered of the server for a slow sign-in.

use serde::Serialize;

use super::{OAuth, grant::Need, notes};
use crate::{error::Result, host::Level, net::challenge::Challenge};

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SignInReport {
    pub signed_in: bool,
    /// Of its record in the store.
    pub key: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<StoredSignIn>,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(rename_all = "camelCase")]
pub struct StoredSignIn {
    pub issuer: String,
    pub client_id: String,
    pub scope: String,
    /// A float, because a provider may name a time that is no JavaScript integer.
    pub expires_at: Option<f64>,
    pub renewable: bool,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct SignOutReport {
    pub was_signed_in: bool,
    pub revoked: bool,
}

impl OAuth {
    pub async fn login(&self, challenge: Challenge) -> Result<SignInReport> {
        self.sign_in.force(&Need { challenge, earlier: None }).await?;
        self.cache.flush().await.map_err(|cause| cause.during("The sign-in worked, but could not be saved"))?;
        self.status().await
    }

    /// Forgets the sign-in even if it cannot be revoked.
    pub async fn logout(&self) -> Result<SignOutReport> {
        let removed = self.cache.remove().await?;
        for name in notes::all() {
            self.client.forget(name).await;
        }
        let Some(record) = removed else {
            return Ok(SignOutReport { was_signed_in: false, revoked: false });
        };
        let revoked = self.client.revoke(record).await.unwrap_or_else(|cause| {
            self.client.host.log(Level::Warn, format!("The grant could not be revoked. {cause}"));
            false
        });
        Ok(SignOutReport { was_signed_in: true, revoked })
    }

    pub async fn status(&self) -> Result<SignInReport> {
        let Some(record) = self.cache.reload().await? else {
            return Ok(SignInReport { signed_in: false, key: self.client.key.clone(), stored: None });
        };
        let (grant, tokens) = (&record.grant, &record.tokens);
        let shown = |text: &str| self.client.host.secrets.excerpt(text);
        let stored = StoredSignIn {
            issuer: shown(&grant.metadata.issuer),
            client_id: shown(&self.client.client_info(grant).client_id),
            scope: shown(&grant.scopes.join(" ")),
            expires_at: tokens.lifetime.expires_ms.map(|ms| ms as f64),
            renewable: tokens.refresh.is_some(),
        };
        let signed_in = record.is_signed_in(self.client.host.unix_ms());
        Ok(SignInReport { signed_in, key: self.client.key.clone(), stored: Some(stored) })
    }

    /// The result with which the server last answered an opening request or a list.
    pub async fn recall_result(&self, method: &str) -> Option<String> {
        self.client.recall(method).await.ok()?
    }

    /// Does nothing for a server that needed no sign-in.
    pub async fn remember_result(&self, method: &str, result: String) {
        let is_signed_in = self.client.options.grant.needs_person() && self.has_token();
        if is_signed_in && self.recall_result(method).await.as_ref() != Some(&result) {
            self.client.remember(method, result).await;
        }
    }
}
