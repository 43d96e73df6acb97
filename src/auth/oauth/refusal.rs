//! What a refused request leads to: a newer token, a refresh, a sign-in, or an error.

use std::rc::Rc;

use super::{OAuth, Record, keeper::Renewal, terms::Need};
use crate::{
    auth::{describe_challenge, lifetime::claims_of},
    error::{Code, Error, Result},
    limits,
    net::challenge::Challenge,
};

const REFUSALS_PER_REQUEST: u8 = 8;
const STEP_UPS_PER_REQUEST: u8 = 2;

/// What one request's refusals have led to so far.
#[derive(Default)]
pub struct Progress {
    refusals: u8,
    step_ups: u8,
    has_refreshed: bool,
    has_signed_in: bool,
    /// Whether the request went without the token of its record.
    pub(super) is_withheld: bool,
    /// Why the token that was sent could not be renewed beforehand.
    pub(super) renewal_failure: Option<Error>,
}

impl OAuth {
    /// Makes it worth sending a refused request again, or says why that is pointless.
    pub(in crate::auth) async fn recover(
        &self,
        used: &Option<Rc<Record>>,
        challenge: Challenge,
        progress: &mut Progress,
        may_ask: bool,
    ) -> Result<()> {
        progress.refusals += 1;
        if progress.refusals > REFUSALS_PER_REQUEST {
            return Err(self.refused_error(used.as_deref(), &challenge));
        }
        if progress.has_refreshed || progress.has_signed_in {
            // Some servers end a token as soon as another copy has got the next one.
            self.keeper.reload().await.ok();
        }
        let lacks_nonce = challenge.is("use_dpop_nonce") && used.as_ref().is_some_and(|it| it.tokens.is_dpop);
        if lacks_nonce || self.keeper.current().is_some_and(|it| it.supersedes(used.as_deref())) {
            return Ok(());
        }
        let needs_person = self.setup.options.grant.needs_person();
        if challenge.is("insufficient_scope") {
            // Waiting for a sign-in that asks for another request's scopes is no try of this one's.
            progress.step_ups += u8::from(!self.sign_in.is_under_way());
        } else if progress.has_signed_in {
            let error = self.refused_error(used.as_deref(), &challenge).with_status(401);
            if needs_person {
                self.sign_in.hold_off(limits::SIGN_IN_COOL_DOWN, &error);
            }
            return Err(error);
        } else if needs_person && !progress.has_refreshed && self.renew(used, &challenge, progress).await? {
            return Ok(());
        }
        let need = Need { challenge, earlier: self.keeper.current().map(|record| record.terms.clone()) };
        let has_asked = || progress.step_ups > STEP_UPS_PER_REQUEST || need.earlier.iter().any(|it| need.is_met_by(it));
        if need.is_step_up() && has_asked() {
            let scope = self.setup.host.secrets.excerpt(need.challenge.scope.as_deref().unwrap_or("not named"));
            return Err(Code::Unauthorized.error(format!(
                "The server wants more permission than signing in has granted (scope: {scope}). Check what the \
                 account may do, then run \"mcp-gangway login\" with the same arguments, or choose with --scope."
            )));
        }
        if needs_person && !may_ask {
            return Err(Code::Unauthorized.error("The server wants a new sign-in, which the next request will start."));
        }
        progress.has_signed_in = true;
        self.sign_in.join(need).await
    }

    /// Returns whether there is a newer token, or else that only a new sign-in can help.
    async fn renew(&self, used: &Option<Rc<Record>>, challenge: &Challenge, progress: &mut Progress) -> Result<bool> {
        let outcome = match progress.renewal_failure.take() {
            Some(error) => Err(error),
            None => self.refresh(used.clone()).await,
        };
        match (outcome, used) {
            (Ok(renewal), _) => {
                progress.has_refreshed = renewal == Renewal::Fresh;
                Ok(renewal != Renewal::Dead)
            }
            (Err(_), Some(used)) if self.setup.has_moved(&used.terms.authority, challenge).await => Ok(false),
            (Err(error), _) => Err(error),
        }
    }

    fn refused_error(&self, used: Option<&Record>, challenge: &Challenge) -> Error {
        let host = &self.setup.host;
        let claims = used.and_then(|record| claims_of(&record.tokens.bearer));
        let facts = match (claims, used) {
            (Some(claims), _) => {
                let claim = |name| claims.get(name).map_or("missing".into(), ToString::to_string);
                format!("Its aud is {} and its iss is {}", claim("aud"), claim("iss"))
            }
            (None, Some(Record { terms, .. })) => {
                let resource = terms.resource.as_deref().unwrap_or("no resource");
                format!("It is opaque, and was asked of iss {} for aud {resource}", terms.authority.issuer)
            }
            (None, None) => "It was removed meanwhile".into(),
        };
        Code::Unauthorized.error(format!(
            "The server refused a token that was just issued (HTTP 401{}). {}. Compare these with what the server \
             expects; --resource, --scope or --use-id-token may help.",
            describe_challenge(host, challenge),
            host.secrets.excerpt(&facts),
        ))
    }
}
