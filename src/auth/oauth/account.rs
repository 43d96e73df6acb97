//! What `login`, `logout` and `status` do, and what is remembered of the server for a slow sign-in.

use serde_json::{Value, json};

use super::{OAuth, grant::Need, notes};
use crate::{error::Result, host::Level, net::challenge::Challenge};

impl OAuth {
    pub async fn login(&self, challenge: Challenge) -> Result<Value> {
        self.sign_in.force(&Need { challenge, earlier: None }).await?;
        self.cache.flush().await.map_err(|cause| cause.during("The sign-in worked, but could not be saved"))?;
        self.status().await
    }

    /// Forgets the sign-in even if it cannot be revoked.
    pub async fn logout(&self) -> Result<Value> {
        let removed = self.cache.remove().await?;
        for name in notes::all() {
            self.client.forget(name).await;
        }
        let Some(record) = removed else {
            return Ok(json!({ "wasSignedIn": false, "revoked": false }));
        };
        let revoked = self.client.revoke(record).await.unwrap_or_else(|cause| {
            self.client.host.log(Level::Warn, format!("The grant could not be revoked. {cause}"));
            false
        });
        Ok(json!({ "wasSignedIn": true, "revoked": revoked }))
    }

    pub async fn status(&self) -> Result<Value> {
        let Some(record) = self.cache.reload().await? else {
            return Ok(json!({ "signedIn": false, "key": self.client.key }));
        };
        let (grant, tokens) = (&record.grant, &record.tokens);
        let shown = |text: &str| self.client.host.secrets.excerpt(text);
        Ok(json!({
            "signedIn": record.is_signed_in(self.client.host.unix_ms()),
            "key": self.client.key,
            "issuer": shown(&grant.metadata.issuer),
            "clientId": shown(&self.client.client_info(grant).client_id),
            "scope": shown(&grant.scopes.join(" ")),
            "expiresAt": tokens.lifetime.expires_ms,
            "renewable": tokens.refresh.is_some(),
        }))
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
