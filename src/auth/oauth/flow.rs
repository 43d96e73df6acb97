//! One sign-in from discovery to the stored record, by any grant type.

use std::rc::Rc;

use super::{
    OAuthClient,
    authorization_code::Browser,
    discovery::Discovered,
    grant::Need,
    notes,
    record::Record,
    token_cache::{Replaces, TokenCache},
};
use crate::{config::GrantType, error::Result, host::Level};

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// The server has turned a request away.
    Challenge,
    /// The user has asked for a sign-in, whatever is stored.
    Login,
}

impl OAuthClient {
    pub(super) async fn sign_in(&self, cache: &Rc<TokenCache>, need: &Need, occasion: Occasion) -> Result<()> {
        let is_bound_by_note = !self.options.grant.needs_person() && self.binds_client();
        let bound = match occasion {
            Occasion::Challenge if is_bound_by_note => self.recall(notes::BOUND_ISSUER).await?,
            _ => None,
        };
        let found = self.discover_for(need, bound.as_ref()).await?;
        let browser = match self.options.grant {
            GrantType::Browser => Some(self.prepare_browser(&found.metadata, occasion == Occasion::Login).await?),
            _ => None,
        };
        let record = self.obtain(need, &found, browser.as_ref()).await?;
        if self.options.dpop && !record.tokens.is_dpop {
            let issuer = &found.metadata.issuer;
            self.host.log(Level::Warn, format!("DPoP was asked for, but the token of {issuer} is not bound to a key."));
        }
        cache.keep(record, if occasion == Occasion::Login { Replaces::Anything } else { Replaces::AnyReadable }).await;
        if let Some(browser) = &browser {
            self.show_success(browser).await;
        }
        if is_bound_by_note && bound.is_none() {
            self.remember(notes::BOUND_ISSUER, found.metadata.issuer).await;
        }
        Ok(())
    }

    /// Asks for tokens, and again with less for as long as something that we added may be what is refused.
    async fn obtain(&self, need: &Need, found: &Discovered, browser: Option<&Browser>) -> Result<Record> {
        let issuer = &found.metadata.issuer;
        let mut extras = self.recall_extras(issuer).await;
        let mut registration = None;
        loop {
            let mut grant = self.propose(need, found, &mut extras)?;
            grant.registration = registration.or(grant.registration);
            let outcome = match browser {
                Some(browser) => self.authorization_code_grant(browser, &mut grant, &mut extras).await,
                None if self.options.grant == GrantType::DeviceCode => self.device_grant(&mut grant, &extras).await,
                None => self.machine_grant(grant.clone()).await,
            };
            let response = match outcome {
                Ok(record) => {
                    self.remember_extras(issuer, &extras).await;
                    return Ok(record);
                }
                Err(response) => response,
            };
            let Some(plainer) = extras.after(response.objection) else { return Err(response.error) };
            self.host.log(Level::Info, format!("{} A plainer request follows.", response.error));
            (extras, registration) = (plainer, grant.registration);
        }
    }
}
