//! A browser's way to the provider or to a server's authorization server, and back.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{
    ConsentRequest,
    admission::is_allowed,
    browser::{Browsing, CALLBACK, Outcome, path_for},
    browser_session::BrowserSession,
    connections::Onward,
    orders::{ApprovedClient, Order},
    pages,
    redirects::{self, Place, Step},
    shelf::Entries,
};
use crate::{
    error::{Code, Result},
    gateway::upstream::Credential,
    host::Level,
    secret::random_token,
};

/// Why a browser is sent away.
#[derive(Serialize, Deserialize)]
pub enum Errand {
    /// To the provider, for a client that the person at this browser has approved.
    Authorize(ConsentRequest),
    /// To the provider, and then to this page of ours.
    Open(Url),
    /// `onward` is a sealed `Onward`, or empty.
    Connect { person: String, server: String, onward: String },
}

#[derive(Serialize, Deserialize)]
struct Trip {
    errand: Errand,
    entries: Entries,
    /// What our OAuth client expects. The one that travels is bound to the browser, and works once.
    state: String,
}

impl Errand {
    fn callback_path(&self) -> String {
        match self {
            Self::Connect { server, .. } => path_for(CALLBACK, server),
            _ => CALLBACK.to_owned(),
        }
    }
}

fn with_state(url: &Url, state: &str) -> Url {
    let (mut changed, others) = (url.clone(), url.query_pairs().filter(|(name, _)| name != "state"));
    changed.query_pairs_mut().clear().extend_pairs(others).append_pair("state", state);
    changed
}

impl Browsing<'_> {
    pub async fn come_back(&mut self) -> Result<Outcome> {
        let data = self.take(self.context.operator.authorization_server().come_back(self.request).await?);
        let trip = serde_json::from_str(&data).ok();
        let Some(Trip { errand, entries, state }) =
            trip.filter(|trip: &Trip| trip.errand.callback_path() == self.request.url.path())
        else {
            return Err(Code::InvalidRequest.error("This answer belongs to another sign-in. Start again."));
        };
        if let Errand::Connect { person, .. } = &errand
            && BrowserSession::of(self.context, self.request).await?.is_none_or(|session| session.person != *person)
        {
            return Err(Code::InvalidRequest.error("Whoever began this is no longer signed in here. Start again."));
        }
        self.travel(errand, Some((with_state(&self.request.url, &state), entries))).await
    }

    /// Sends the browser away, or does the errand if it has `returned` signed in.
    pub async fn travel(&mut self, errand: Errand, returned: Option<(Url, Entries)>) -> Result<Outcome> {
        let context = self.context;
        let wider: Option<BTreeSet<String>> = match &errand {
            Errand::Connect { person, server, .. } => {
                Order::WiderScope { server: server.clone() }.send(context, person).await?
            }
            _ => None,
        };
        let wider = wider.unwrap_or_default();
        let destination = match &errand {
            Errand::Connect { server, .. } => match context.gateway.upstream(server).map(|it| &it.credential) {
                Some(Credential::Personal(config)) => (config, Place::Server(&wider)),
                _ => return Err(Code::InvalidRequest.error("There is no such server to connect.")),
            },
            _ => (&self.login.provider, Place::Provider),
        };
        let redirect_uri = format!("{}{}", self.request.url.origin().ascii_serialization(), errand.callback_path());
        match (Box::pin(redirects::advance(context, destination, redirect_uri, returned)).await, errand) {
            (Ok(Step::Leave(url, entries)), errand) => {
                let state = url.query_pairs().find(|(name, _)| name == "state").unwrap_or_default().1.into_owned();
                let data = json!(Trip { errand, entries, state }).to_string();
                let state = self.take(context.operator.authorization_server().leave(self.request, &data).await?);
                Ok(Outcome::Redirect(with_state(&url, &state).into()))
            }
            (Ok(Step::SignedIn(_, entries)), Errand::Connect { person, server, onward }) => {
                Order::Connect { server, entries }.send::<()>(context, &person).await?;
                self.login.headers.clear();
                Ok(self.to_connections(&onward, None))
            }
            // The person may still want to go on to their client.
            (Err(error), Errand::Connect { server, onward, .. }) => {
                context.host.log(Level::Warn, format!("The server \"{server}\" was not connected. {error}"));
                Ok(self.to_connections(&onward, Some(pages::NOT_CONNECTED)))
            }
            (Ok(Step::SignedIn(header, entries)), errand) => self.sign_in(header, entries, errand).await,
            (Err(error), _) => Err(error),
        }
    }

    async fn sign_in(&mut self, header: String, entries: Entries, errand: Errand) -> Result<Outcome> {
        let context = self.context;
        let claims = self.login.options.claims_in(&header, context.host.unix_ms());
        let invalid = || Code::SignInFailed.error("The provider gave no ID token of login.issuer for login.clientId.");
        let claims = claims.ok_or_else(invalid)?;
        let subject = claims.get("sub").and_then(|subject| subject.as_str()).ok_or_else(invalid)?;
        let person = self.login.person(subject);
        if !is_allowed(context, &claims).await? {
            let names = Vec::from_iter(claims.keys().cloned()).join(", ");
            context.host.log(Level::Warn, format!("login.allow kept out {subject}, whose ID token has: {names}."));
            let text = "You have signed in, but this account may not use the gateway. Ask whoever runs it.";
            return Ok(Outcome::Page(403, pages::notice("This account may not enter", text)));
        }
        Order::SignIn { entries, header }.send::<()>(context, &person).await?;
        self.cookies.push(BrowserSession::cookie(context, &person)?);
        match errand {
            Errand::Authorize(client) => self.authorize(&person, client).await,
            Errand::Open(page) => Ok(Outcome::Redirect(page.into())),
            Errand::Connect { .. } => Err(Code::Internal.error("A server is not the provider.")),
        }
    }

    /// A person's first client waits while they are offered their servers.
    async fn authorize(&self, person: &str, client: ConsentRequest) -> Result<Outcome> {
        let (context, consent) = (self.context, random_token()?);
        let is_offered_servers = self.is_newcomer(person).await?;
        let approved = ApprovedClient {
            consent: consent.clone(),
            client_id: client.client_id,
            name: pages::short_name(&client.client_name),
            redirect_uri: client.redirect_uri,
            approved_ms: context.host.unix_ms(),
        };
        let client_name = approved.name.clone();
        Order::Approve(approved).send::<()>(context, person).await?;
        let server = context.operator.authorization_server();
        let url = server.grant(&self.request.url, &client.original, person, &consent).await?;
        if !is_offered_servers {
            return Ok(Outcome::Redirect(url));
        }
        Ok(self.to_connections(&Onward { client_name, url }.seal(self.login, person)?, None))
    }
}
