//! What `login`, `logout` and `status` do, and what is remembered of the server for a slow sign-in.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{OAuth, record, terms::Need};
use crate::{error::Result, host::Level, net::challenge::Challenge};

/// The result with which the server last answered an opening request.
#[derive(Serialize, Deserialize)]
struct Greeting {
    result: String,
}

impl OAuth {
    pub async fn login(&self, challenge: Challenge) -> Result<Value> {
        self.keeper.reload_or_set_aside().await?;
        self.sign_in.force(&Need { challenge, earlier: None }).await?;
        self.status().await
    }

    /// Forgets the sign-in even if it cannot be revoked.
    pub async fn logout(&self) -> Result<Value> {
        let Some(record) = self.keeper.remove().await? else {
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
            "signedIn": tokens.refresh.is_some() || !tokens.lifetime.is_over(self.setup.host.now()),
            "key": self.setup.key,
            "issuer": shown(&terms.authority.issuer),
            "clientId": shown(&self.setup.client(terms).client_id),
            "scope": shown(&terms.scopes.join(" ")),
            "expiresAt": tokens.lifetime.expires_ms,
            "renewable": tokens.refresh.is_some(),
        }))
    }

    fn greeting_key(&self, method: &str) -> String {
        format!("{}.{}", self.setup.key, method.replace('/', "-"))
    }

    pub async fn recall_greeting(&self, method: &str) -> Option<String> {
        let stored = record::load::<Greeting>(&*self.setup.host.ports.store, &self.greeting_key(method)).await;
        Some(stored.ok()??.result)
    }

    /// Does nothing for a server that needed no sign-in.
    pub async fn remember_greeting(&self, method: &str, result: String) {
        if !self.setup.options.grant.needs_person() || self.keeper.current().is_none() {
            return;
        }
        let (store, key) = (&*self.setup.host.ports.store, self.greeting_key(method));
        if record::load::<Greeting>(store, &key).await.is_ok_and(|old| old.is_none_or(|old| old.result != result)) {
            record::save(store, &key, &Greeting { result }).await.ok();
        }
    }
}
