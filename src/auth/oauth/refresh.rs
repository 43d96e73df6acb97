//! The refresh token grant, and telling a sign-in that has ended from an outage.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{OAuthClient, error_response::ErrorResponse, grant::Grant, notes, record::Record};
use crate::{
    error::{Error, Result},
    secret::random_token,
};

/// How long an endpoint that may be down is not examined again.
const EXAMINATION_PAUSE: Duration = Duration::from_secs(300);
/// A token that has drawn unclear answers for this long is not waited for any more.
const LONGEST_OUTAGE_MS: u64 = 30 * 60_000;

pub enum Refresh {
    Done(Box<Record>),
    /// The authorization server has said that the grant is over.
    Ended(Error),
    /// Only a new sign-in can help for now, but the token may yet be good and must stay stored.
    Stuck(Error),
}

/// What made-up requests show of a token endpoint that gave ours an unclear answer.
enum Diagnosis {
    /// It works, and objects to our client or our token.
    AgainstUs,
    /// It reads requests, and fails on ours: for good, or until something behind it is back.
    FailsOnOurs,
    /// Everyone gets such an answer.
    Down,
}

/// When a record's refresh first drew an unclear answer, in any run.
#[derive(Serialize, Deserialize)]
struct Stall {
    obtained_ms: u64,
    since_ms: u64,
}

impl OAuthClient {
    /// Fails if trying later may work.
    pub(super) async fn refresh(&self, record: &Record, token: &str) -> Result<Refresh> {
        let mut outcome = self.redeem_refresh_token(record.grant.clone(), token).await;
        if let Err(unclear) = &outcome
            && !unclear.is_final
            && let Some(status) = unclear.error.status
            && self.is_here_to_stay(record, status).await
        {
            // An outage may have ended during the examination.
            outcome = match self.redeem_refresh_token(record.grant.clone(), token).await {
                Err(again) if !again.is_final && again.error.status == Some(status) => {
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

    async fn redeem_refresh_token(&self, mut grant: Grant, token: &str) -> Result<Record, ErrorResponse> {
        let form = vec![("grant_type", "refresh_token".into()), ("refresh_token", token.into())];
        let mut record = self.redeem(&mut grant, &form).await?.record;
        record.tokens.refresh.get_or_insert_with(|| token.into());
        Ok(record)
    }

    /// Whether waiting will not cure an answer that is not OAuth's.
    async fn is_here_to_stay(&self, record: &Record, status: u16) -> bool {
        match status {
            // These ask for patience.
            408 | 429 | 503 => return false,
            // Only what has read the form says these.
            409 | 410 | 412 | 422 => return true,
            _ if self.host.now() < self.next_examination.get() => return false,
            _ => {}
        }
        let stalled_ms = self.note_stall(record).await;
        let is_lasting = match self.examine_endpoint(&record.grant, status).await {
            Diagnosis::AgainstUs => true,
            Diagnosis::FailsOnOurs => stalled_ms.is_some(),
            Diagnosis::Down => stalled_ms.is_some_and(|ms| ms >= LONGEST_OUTAGE_MS),
        };
        if !is_lasting {
            self.next_examination.set(self.host.now() + EXAMINATION_PAUSE);
        }
        is_lasting
    }

    /// Returns how long ago the first stall of this record was, unless this is it.
    async fn note_stall(&self, record: &Record) -> Option<u64> {
        let (obtained_ms, now) = (record.tokens.lifetime.obtained_ms, self.host.unix_ms());
        if let Some(stall) = self.recall_value::<Stall>(notes::STALL).await
            && stall.obtained_ms == obtained_ms
        {
            return Some(now.saturating_sub(stall.since_ms));
        }
        self.remember_value(notes::STALL, &Stall { obtained_ms, since_ms: now }).await;
        None
    }

    async fn examine_endpoint(&self, grant: &Grant, status: u16) -> Diagnosis {
        if self.refuses_made_up_token(grant.clone()).await {
            return if status < 500 { Diagnosis::AgainstUs } else { Diagnosis::FailsOnOurs };
        }
        let Some(ours) = &grant.registration else { return Diagnosis::Down };
        let as_client = |registration| Grant { registration: Some(registration), ..grant.clone() };
        if let Ok(new) = self.register(grant, ours.redirect_uri.as_deref()).await
            && self.refuses_made_up_token(as_client(new)).await
        {
            return Diagnosis::AgainstUs;
        }
        // Some servers check the client properly, and then throw at any token that they do not know.
        let mut stranger = ours.clone();
        stranger.client.client_id = "mcp-gangway-unregistered".into();
        if self.refuses_made_up_token(as_client(stranger)).await { Diagnosis::FailsOnOurs } else { Diagnosis::Down }
    }

    /// An endpoint that works does so with an OAuth error.
    async fn refuses_made_up_token(&self, grant: Grant) -> bool {
        let Ok(token) = random_token() else { return false };
        self.redeem_refresh_token(grant, &token).await.is_err_and(|response| response.is_final)
    }
}
