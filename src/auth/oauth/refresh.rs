//! The refresh token grant, and telling a sign-in that has ended from an outage.

use std::time::Duration;

use super::{
    OAuthClient, error_response::ErrorResponse, extras::Objection, grant::Grant, record::Record, token::Dialect,
};
use crate::{
    error::{Error, Result},
    secret::random_token,
};

/// How long an endpoint that was found to be down is not examined again.
const EXAMINATION_PAUSE: Duration = Duration::from_secs(300);

pub enum Refresh {
    Done(Box<Record>),
    /// The authorization server has said that the grant is over.
    Ended(Error),
    /// Only a new sign-in can help for now, but the token may yet be good and must stay stored.
    Stuck(Error),
}

impl OAuthClient {
    /// Fails if trying later may work.
    pub(super) async fn refresh(&self, grant: &Grant, token: &str) -> Result<Refresh> {
        let mut outcome = self.refresh_in_any_dialect(grant, token).await;
        if let Err(unclear) = &outcome
            && !unclear.is_final
            && self.is_meant_for_us(grant, unclear).await
        {
            // An outage may have ended during the examination.
            let status = unclear.error.status;
            outcome = match self.refresh_in_any_dialect(grant, token).await {
                Err(again) if !again.is_final && again.error.status == status => {
                    return Ok(Refresh::Stuck(again.error));
                }
                other => other,
            };
        }
        match outcome {
            Ok(record) => Ok(Refresh::Done(Box::new(record))),
            // A mistyped secret must not cost the grant.
            Err(response) if response.is("invalid_client") && self.options.client.is_some() => {
                Ok(Refresh::Stuck(response.error))
            }
            Err(response) if response.is_final => Ok(Refresh::Ended(response.error)),
            Err(response) => Err(response.error),
        }
    }

    /// Salesforce refuses a scope here, Entra needs one where a client is its own API, and some refuse the resource.
    async fn refresh_in_any_dialect(&self, grant: &Grant, token: &str) -> Result<Record, ErrorResponse> {
        let first = match self.refresh_once(grant.clone(), token).await {
            Err(first) if first.objection.is_some() => first,
            outcome => return outcome,
        };
        for dialect in other_dialects(grant, first.objection) {
            match self.refresh_once(Grant { dialect, ..grant.clone() }, token).await {
                Err(next) if next.objection.is_some() => {}
                outcome => return outcome,
            }
        }
        Err(first)
    }

    async fn refresh_once(&self, mut grant: Grant, token: &str) -> Result<Record, ErrorResponse> {
        let mut form = vec![("grant_type", "refresh_token".into()), ("refresh_token", token.into())];
        if grant.dialect.needs_scope_to_refresh {
            form.extend(grant.scope_field());
        }
        let mut record = self.request_tokens(&mut grant, form).await?.record;
        record.tokens.refresh.get_or_insert_with(|| token.into());
        Ok(record)
    }

    /// Whether an answer that is not OAuth's is about our client or token, and not what everyone gets just now.
    async fn is_meant_for_us(&self, grant: &Grant, unclear: &ErrorResponse) -> bool {
        match unclear.error.status {
            // There was no answer, or it asks for patience.
            None | Some(408 | 429 | 503) => false,
            // Only what has read the form says these.
            Some(409 | 410 | 412 | 422) => true,
            Some(_) if self.host.now() < self.next_examination.get() => false,
            Some(status) => {
                let is_about_us = self.examine_endpoint(grant, status).await.unwrap_or(false);
                if !is_about_us {
                    self.next_examination.set(self.host.now() + EXAMINATION_PAUSE);
                }
                is_about_us
            }
        }
    }

    /// A token endpoint that works turns a made-up token away properly, for any client that it knows.
    async fn examine_endpoint(&self, grant: &Grant, status: u16) -> Result<bool> {
        let works_for = async |grant: Grant| -> Result<bool> {
            Ok(self.refresh_once(grant, &random_token()?).await.is_err_and(|response| response.is_final))
        };
        if works_for(grant.clone()).await? {
            // The client is known. A server error for a real token may come from a provider behind this one.
            return Ok(status < 500);
        }
        let Some(old) = &grant.registration else { return Ok(false) };
        let registration = Some(self.register(grant, old.redirect_uri.as_deref()).await?);
        works_for(Grant { registration, ..grant.clone() }).await
    }
}

/// The other ways to word a refresh, the likeliest first.
fn other_dialects(grant: &Grant, objection: Option<Objection>) -> Vec<Dialect> {
    let known = grant.dialect;
    let resource = Dialect { refuses_resource: !known.refuses_resource, ..known };
    let scope = Dialect { needs_scope_to_refresh: !known.needs_scope_to_refresh, ..known };
    let both = Dialect { needs_scope_to_refresh: scope.needs_scope_to_refresh, ..resource };
    match (grant.resource.is_some(), !grant.scopes.is_empty()) {
        (true, true) if objection == Some(Objection::Resource) => vec![resource, both, scope],
        (true, true) => vec![scope, resource, both],
        (true, false) => vec![resource],
        (false, true) => vec![scope],
        (false, false) => Vec::new(),
    }
}
