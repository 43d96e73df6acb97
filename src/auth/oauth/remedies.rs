//! What a refused request leads to: a newer token, a refresh, a sign-in, or an error.

use std::rc::Rc;

use super::{OAuth, Record, grant::Need, notes, token_cache::Renewal};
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
pub struct Remedies {
    refusals: u8,
    step_ups: u8,
    has_refreshed: bool,
    has_joined_refresh: bool,
    has_signed_in: bool,
    /// Whether the request went without the token of its record.
    pub(in crate::auth) is_withheld: bool,
    /// Why the token that was sent could not be renewed beforehand.
    pub(super) renewal_failure: Option<Error>,
}

impl OAuth {
    /// Makes it worth sending a refused request again, or says why that is pointless.
    pub(in crate::auth) async fn recover(
        &self,
        used: &Option<Rc<Record>>,
        challenge: Challenge,
        remedies: &mut Remedies,
        may_ask: bool,
    ) -> Result<()> {
        remedies.refusals += 1;
        if remedies.refusals > REFUSALS_PER_REQUEST {
            return Err(self.refused_error(used.as_deref(), &challenge));
        }
        if remedies.has_refreshed || remedies.has_signed_in {
            // Some servers end a token as soon as another copy has got the next one.
            self.cache.reload().await.ok();
        }
        let lacks_nonce = challenge.is("use_dpop_nonce") && used.as_ref().is_some_and(|it| it.tokens.is_dpop);
        if lacks_nonce || self.cache.current().is_some_and(|it| it.supersedes(used.as_deref())) {
            return Ok(());
        }
        let needs_person = self.client.options.grant.needs_person();
        if challenge.is("insufficient_scope") {
            // Waiting for a sign-in that asks for another request's scopes is no try of this one's.
            remedies.step_ups += u8::from(!self.sign_in.is_under_way());
        } else if remedies.has_signed_in {
            let error = self.refused_error(used.as_deref(), &challenge).with_status(401);
            if needs_person {
                self.sign_in.hold_off(limits::SIGN_IN_COOL_DOWN, &error);
            }
            // What was left out to please the authorization server may be what this server misses.
            self.client.forget(notes::REFUSED_EXTRAS).await;
            return Err(error);
        } else if needs_person && !remedies.has_refreshed && self.renew(used, &challenge, remedies).await? {
            return Ok(());
        }
        let need = Need { challenge, earlier: self.cache.current().map(|record| record.grant.clone()) };
        let has_asked = || remedies.step_ups > STEP_UPS_PER_REQUEST || need.earlier.iter().any(|it| need.is_met_by(it));
        if need.is_step_up() && has_asked() {
            let scope = self.client.host.secrets.excerpt(need.challenge.scope.as_deref().unwrap_or("not named"));
            let problem = format!("The server wants more permission than signing in has granted (scope: {scope}).");
            return Err(Code::Unauthorized
                .error(problem)
                .advise("Check what the account may do, or choose the scopes with {oauth.scope}.")
                .advise("Once it may do more, run {command.login}."));
        }
        if needs_person && !may_ask {
            return Err(Code::Unauthorized.error("The server wants a new sign-in, which the next request will start."));
        }
        remedies.has_signed_in = true;
        self.sign_in.join(need).await
    }

    /// Returns whether there is a newer token, or else that only a new sign-in can help.
    async fn renew(&self, used: &Option<Rc<Record>>, challenge: &Challenge, remedies: &mut Remedies) -> Result<bool> {
        // A refresh that is older than the refusal may bring a token that the server has ended along with the last.
        let deserves_another = self.refreshing.is_under_way() && !remedies.has_joined_refresh;
        remedies.has_joined_refresh |= deserves_another;
        let outcome = match remedies.renewal_failure.take() {
            Some(error) => Err(error),
            None => self.refresh(used.clone()).await,
        };
        match (outcome, used) {
            (Ok(renewal), _) => {
                remedies.has_refreshed = renewal == Renewal::Fresh && !deserves_another;
                Ok(renewal != Renewal::Impossible)
            }
            (Err(_), Some(used)) if self.client.has_moved(&used.grant.metadata, challenge).await => Ok(false),
            (Err(error), _) => Err(error),
        }
    }

    fn refused_error(&self, used: Option<&Record>, challenge: &Challenge) -> Error {
        let host = &self.client.host;
        let refused = format!(
            "The server refused a token that was just issued (HTTP 401{}).",
            describe_challenge(host, challenge)
        );
        let is_dpop = used.is_some_and(|record| record.tokens.is_dpop);
        if is_dpop && !challenge.offers_dpop {
            let error =
                Code::Unauthorized.error(format!("{refused} It is a DPoP token, and the server does not offer DPoP."));
            return error.advise("Leave out {oauth.dpop}.");
        }
        if !is_dpop && challenge.offers_dpop && !challenge.offers_bearer {
            let error =
                Code::Unauthorized.error(format!("{refused} It is a Bearer token, and the server takes only DPoP."));
            return match self.client.options.dpop {
                true => error.advise("Ask the operator of the authorization server to turn DPoP on."),
                false => error.advise("Use {oauth.dpop}."),
            };
        }
        if challenge.is("invalid_dpop_proof") {
            let error = Code::Unauthorized.error(refused);
            return error
                .advise("Check this machine's clock, and that the URL is the one that the server knows itself by.");
        }
        let claims = used.and_then(|record| claims_of(&record.tokens.bearer));
        let facts = match (claims, used) {
            (Some(claims), _) => {
                let claim = |name| claims.get(name).map_or("missing".into(), ToString::to_string);
                format!("Its aud is {} and its iss is {}", claim("aud"), claim("iss"))
            }
            (None, Some(Record { grant, .. })) => {
                let resource = grant.resource.as_deref().unwrap_or("no resource");
                format!("It is opaque, and was asked of iss {} for aud {resource}", grant.metadata.issuer)
            }
            (None, None) => "It was removed meanwhile".into(),
        };
        Code::Unauthorized
            .error(format!("{refused} {}. Compare these with what the server expects.", host.secrets.excerpt(&facts)))
            .advise("{oauth.resource}, {oauth.scope} or {oauth.useIdToken} may help.")
    }
}
