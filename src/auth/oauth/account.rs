//! What `login`, `logout` and `status` do, and what is remembered of the server for a slow sign-in.

use serde_json::{Value, json};

use super::{OAuth, sign_in, terms::Need};
use crate::{error::Result, host::Level, net::challenge::Challenge, protocol::method};

impl OAuth {
    pub async fn login(&self, challenge: Challenge) -> Result<Value> {
        self.sign_in.force(&Need { challenge, earlier: None }).await?;
        if let Some(cause) = self.keeper.unsaved() {
            return Err(cause.during("The sign-in worked, but could not be saved"));
        }
        self.status().await
    }

    /// Forgets the sign-in even if it cannot be revoked.
    pub async fn logout(&self) -> Result<Value> {
        let removed = self.keeper.remove().await?;
        for name in [method::INITIALIZE, method::DISCOVER, sign_in::BOUND_ISSUER, sign_in::LAST_FAILURE] {
            self.setup.host.ports.store.delete(&self.setup.note_key(name)).await.ok();
        }
        let Some(record) = removed else {
            return Ok(json!({ "wasSignedIn": false, "revoked": false }));
        };
        let revoked = self.setup.revoke(&record).await.unwrap_or_else(|cause| {
            self.setup.host.log(Level::Warn, format!("The grant could not be revoked. {cause}"));
            false
        });
        Ok(json!({ "wasSignedIn": true, "revoked": revoked }))
    }

    pub async fn status(&self) -> Result<Value> {
        let Some(record) = self.keeper.reload().await? else {
            return Ok(json!({ "signedIn": false, "key": self.setup.key }));
        };
        let (terms, tokens) = (&record.terms, &record.tokens);
        let shown = |text: &str| self.setup.host.secrets.excerpt(text);
        Ok(json!({
            "signedIn": tokens.refresh.is_some() || !tokens.lifetime.is_over(self.setup.host.unix_ms()),
            "key": self.setup.key,
            "issuer": shown(&terms.authority.issuer),
            "clientId": shown(&self.setup.client(terms).client_id),
            "scope": shown(&terms.scopes.join(" ")),
            "expiresAt": tokens.lifetime.expires_ms,
            "renewable": tokens.refresh.is_some(),
        }))
    }

    /// The result with which the server last answered an opening request.
    pub async fn recall_result(&self, method: &str) -> Option<String> {
        self.setup.recall(method).await.ok()?
    }

    /// Does nothing for a server that needed no sign-in.
    pub async fn remember_result(&self, method: &str, result: String) {
        let is_signed_in = self.setup.options.grant.needs_person() && self.has_token();
        if is_signed_in && self.recall_result(method).await.as_ref() != Some(&result) {
            self.setup.remember(method, result).await;
        }
    }
}
