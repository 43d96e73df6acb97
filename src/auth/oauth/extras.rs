//! What we add to a sign-in on our own, and leave out once an authorization server has refused it.

use serde::{Deserialize, Serialize};

use super::{OAuthClient, notes};

/// Each may cost the person a tab.
const MOST_RETRIES: u8 = 2;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extra {
    /// `prompt=consent`, without which OpenID providers ignore `offline_access`.
    ConsentPrompt,
    OfflineAccess,
    /// Scopes that neither the user nor the challenge named.
    ListedScopes,
    /// Leaving the scope to the authorization server, as MCP prescribes where the server names none.
    DefaultScope,
    Nonce,
    Resource,
}

/// What an error code says is wrong with a request.
#[derive(Clone, Copy, PartialEq)]
pub enum Objection {
    Scope,
    Resource,
    Unnamed,
}

/// The extras of one try at a sign-in.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Extras {
    sent: Vec<Extra>,
    omitted: Vec<Extra>,
    retries: u8,
}

impl Extras {
    /// Whether `extra` may be sent. If so, it counts as sent.
    pub fn admit(&mut self, extra: Extra) -> bool {
        let is_admitted = !self.omitted.contains(&extra);
        if is_admitted {
            self.sent.push(extra);
        }
        is_admitted
    }

    pub fn has(&self, extra: Extra) -> bool {
        self.sent.contains(&extra)
    }

    /// The extras for another try, without the likeliest cause. `None` if nothing of ours can be the cause.
    pub fn after(&self, objection: Option<Objection>) -> Option<Self> {
        use Extra::{ConsentPrompt, DefaultScope, ListedScopes, Nonce, OfflineAccess, Resource};
        let suspects: &[Extra] = match objection? {
            Objection::Scope if self.has(OfflineAccess) => &[OfflineAccess],
            Objection::Scope => &[ListedScopes, DefaultScope],
            Objection::Resource => &[Resource],
            // The prompt goes alone, so that its refusal does not cost the refresh token too.
            Objection::Unnamed if self.has(ConsentPrompt) => &[ConsentPrompt],
            Objection::Unnamed => &[OfflineAccess, DefaultScope, Nonce, Resource],
        };
        let mut omitted = self.omitted.clone();
        omitted.extend(suspects.iter().filter(|extra| self.has(**extra)));
        let is_worth_it = omitted != self.omitted && self.retries < MOST_RETRIES;
        is_worth_it.then_some(Self { sent: Vec::new(), omitted, retries: self.retries + 1 })
    }
}

#[derive(Serialize, Deserialize)]
struct RefusedExtras {
    issuer: String,
    extras: Vec<Extra>,
}

impl OAuthClient {
    /// The extras for a first try.
    pub(super) async fn recall_extras(&self, issuer: &str) -> Extras {
        if let Some(extras) = self.extras_after_redirect.take() {
            return extras;
        }
        match self.recall_value::<RefusedExtras>(notes::REFUSED_EXTRAS).await {
            Some(refused) if refused.issuer == issuer => Extras { omitted: refused.extras, ..Extras::default() },
            _ => Extras::default(),
        }
    }

    /// Only a try that worked shows that what it left out was to blame.
    pub(super) async fn remember_extras(&self, issuer: &str, worked: &Extras) {
        if !worked.omitted.is_empty() {
            let refused = RefusedExtras { issuer: issuer.into(), extras: worked.omitted.clone() };
            self.remember_value(notes::REFUSED_EXTRAS, &refused).await;
        }
    }
}
