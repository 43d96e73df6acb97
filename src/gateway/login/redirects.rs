//! Our OAuth client on a web server, where one request begins a sign-in and a later one ends it.

use std::{
    cell::RefCell,
    collections::BTreeSet,
    future::{pending, ready},
    rc::Rc,
};

use url::Url;

use super::shelf::{Entries, Shelf};
use crate::{
    auth::{Attempt, Credentials, oauth::OAuth, probe::draw_challenge},
    config::Config,
    error::{Code, Result},
    gateway::RequestContext,
    host::{Host, Landing, Notifier, Pending, Person, Ports, Verb, Visit, race},
    net::{Headers, challenge::Challenge},
};

/// The OAuth client of one person at one place.
pub struct Party {
    /// It knows this sign-in's secrets.
    pub host: Rc<Host>,
    pub config: Rc<Config>,
    pub shelf: Rc<Shelf>,
    pub credentials: Credentials,
    pub oauth: Rc<OAuth>,
}

impl Party {
    pub fn new(
        context: &RequestContext,
        config: &Rc<Config>,
        shelf: Rc<Shelf>,
        person: Option<Rc<dyn Person>>,
    ) -> Result<Self> {
        let host = context.host.with_ports(Ports { store: shelf.clone(), person, ..context.host.ports.clone() });
        let credentials = Credentials::new(&host, config)?;
        let oauth = credentials.oauth.clone().ok_or_else(|| Code::Internal.error("Signing in is turned off."))?;
        Ok(Self { host, config: config.clone(), shelf, credentials, oauth })
    }

    pub async fn is_renewable(&self) -> Result<bool> {
        Ok(self.oauth.status().await?.stored.is_some_and(|stored| stored.renewable))
    }
}

/// Where a sign-in is.
pub enum Place<'a> {
    /// The configuration says all that is needed.
    Provider,
    /// It is asked what it wants. The scopes are more than it asks for at first.
    Server(&'a BTreeSet<String>),
}

pub enum Step {
    /// The browser must go there, and the entries must be kept until it is back.
    Leave(Url, Entries),
    /// With the header that the sign-in gives.
    SignedIn(String, Entries),
}

/// Begins a sign-in, or goes on with one that the browser has `returned` from. A refusal may lead to another try.
pub async fn advance(
    context: &RequestContext,
    (config, place): (&Rc<Config>, Place<'_>),
    redirect_uri: String,
    returned: Option<(Url, Entries)>,
) -> Result<Step> {
    let (url, entries) = returned.unzip();
    let browser = Browser { redirect_uri, returned: url, sent_to: Rc::default() };
    let shelf = Shelf::new(entries.unwrap_or_default(), None);
    let party = Party::new(context, config, shelf, Some(Rc::new(browser.clone())))?;
    let next_step = async {
        // The first use of the credentials finishes what was begun.
        let mut headers = Headers::default();
        party.credentials.apply(Verb::Post, &config.url, &mut headers, &mut Attempt::new(false)).await?;
        if let Some(value) = headers.get("authorization") {
            return Ok(Step::SignedIn(format!("Authorization: {value}"), party.shelf.entries()));
        }
        let challenge = challenge_at(&party, place).await?;
        let never_ends = async {
            party.oauth.login(challenge).await?;
            Err(Code::Internal.error("A sign-in has ended without a browser."))
        };
        let (sent_to, changed) = &*browser.sent_to;
        let url = race(async { Ok(changed.until_some(|| sent_to.take()).await) }, never_ends).await?;
        Ok(Step::Leave(url, party.shelf.entries()))
    };
    next_step.await.map_err(|error| party.host.explain(&error))
}

async fn challenge_at(party: &Party, place: Place<'_>) -> Result<Challenge> {
    let Place::Server(wider) = place else { return Ok(Challenge::default()) };
    let (challenge, _) = draw_challenge(&party.host, &party.config).await?;
    if wider.is_empty() {
        return Ok(challenge);
    }
    let scope = Some(Vec::from_iter(wider.iter().cloned()).join(" "));
    Ok(Challenge { error: Some("insufficient_scope".into()), scope, ..challenge })
}

#[derive(Clone)]
struct Browser {
    redirect_uri: String,
    returned: Option<Url>,
    sent_to: Rc<(RefCell<Option<Url>>, Notifier)>,
}

impl Person for Browser {
    fn prepare(&self, _: &[u16]) -> Pending<Box<dyn Visit>> {
        Box::pin(ready(Ok(Box::new(self.clone()) as Box<dyn Visit>)))
    }

    fn returned(&self) -> Pending<Option<String>> {
        Box::pin(ready(Ok(self.returned.clone().map(String::from))))
    }
}

impl Visit for Browser {
    fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    fn leaves_page(&self) -> bool {
        true
    }

    fn open(&self, url: &Url) -> Pending<()> {
        let (sent_to, changed) = &*self.sent_to;
        sent_to.replace(Some(url.clone()));
        changed.notify();
        Box::pin(ready(Ok(())))
    }

    fn next_return(&self) -> Pending<String> {
        Box::pin(pending())
    }

    fn land(&self, _: &Landing) -> Pending<()> {
        Box::pin(ready(Ok(())))
    }
}
