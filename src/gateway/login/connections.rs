//! Where a person connects and disconnects servers, and revokes clients.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use url::form_urlencoded;

use super::{
    Claims, Login,
    admission::identity_of,
    browser::{Browsing, CONNECTIONS, Form, Outcome, field},
    browser_session::BrowserSession,
    orders::{Order, Standing},
    pages::{self, ServerRow},
    trips::Errand,
};
use crate::{
    error::{Code, Result},
    gateway::{permissions::Permissions, upstream::Upstream},
};

/// The way back to a client that waits for its code. It is sealed for one person while they connect servers.
#[derive(Serialize, Deserialize)]
pub struct Onward {
    pub client_name: String,
    pub url: String,
}

impl Onward {
    pub fn seal(&self, login: &Login, person: &str) -> Result<String> {
        login.keys.seal(&format!("onward {person}"), self)
    }

    fn open(login: &Login, person: &str, sealed: &str) -> Option<Self> {
        login.keys.open(&format!("onward {person}"), sealed)
    }
}

impl Browsing<'_> {
    pub fn to_connections(&self, onward: &str, news: Option<&str>) -> Outcome {
        let fields = [("onward", onward), ("news", news.unwrap_or_default())];
        let given = fields.iter().filter(|(_, value)| !value.is_empty());
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish();
        Outcome::Redirect(if query.is_empty() { CONNECTIONS.to_owned() } else { format!("{CONNECTIONS}?{query}") })
    }

    /// The servers that the policy lets a person use.
    async fn servers_of(&self, claims: &Claims) -> Vec<Rc<Upstream>> {
        let permissions = Permissions::of(self.context, &identity_of(self.context, claims)).await;
        let is_allowed =
            |upstream: &&Rc<Upstream>| permissions.as_ref().is_ok_and(|it| it.allows_server(&upstream.name));
        self.context.gateway.upstreams.iter().filter(is_allowed).cloned().collect()
    }

    async fn rows_of(&self, person: &str, claims: &Claims) -> Result<Vec<ServerRow>> {
        let connected: Vec<String> = Order::Connected.send(self.context, person).await?;
        let row = |upstream: Rc<Upstream>| ServerRow {
            is_connected: upstream.is_personal().then(|| connected.contains(&upstream.name)),
            title: upstream.title().to_owned(),
            name: upstream.name.clone(),
        };
        Ok(self.servers_of(claims).await.into_iter().map(row).collect())
    }

    /// Whether a person has no client yet, and a server to connect.
    pub async fn is_newcomer(&self, person: &str) -> Result<bool> {
        let standing: Option<Standing> = Order::Standing.send(self.context, person).await?;
        let Some(standing) = standing.filter(|standing| standing.clients.is_empty()) else { return Ok(false) };
        Ok(self.rows_of(person, &standing.claims).await?.iter().any(|row| row.is_connected == Some(false)))
    }

    pub async fn show_connections(&mut self) -> Result<Outcome> {
        let Some(session) = BrowserSession::of(self.context, self.request).await? else {
            return self.travel(Errand::Open(self.request.url.clone()), None).await;
        };
        let (query, rows) = (self.query(), self.rows_of(&session.person, &session.standing.claims).await?);
        let sealed = field(&query, "onward");
        let onward = Onward::open(self.login, &session.person, sealed).map(|onward| (onward, sealed));
        Ok(Outcome::Page(200, pages::connections(&session, &rows, onward, field(&query, "news"))))
    }

    /// The link of a `sign_in` tool. However it is altered, a server is only ever connected for whoever is signed in.
    pub async fn open_link(&mut self, server: &str) -> Result<Outcome> {
        let Some(session) = BrowserSession::of(self.context, self.request).await? else {
            return self.travel(Errand::Open(self.request.url.clone()), None).await;
        };
        let query = self.query();
        if !self.login.keys.pseudonyms(&session.person).any(|own| own == field(&query, "for")) {
            let text = format!(
                "You are signed in as {}. Ask your own application for a link, or open /connections.",
                session.name()
            );
            return Ok(Outcome::Page(403, pages::notice("This link was made for someone else", &text)));
        }
        let upstream = self.allowed_server(&session, server).await?;
        Ok(Outcome::Page(200, pages::connect(&session, &upstream.name, upstream.title())))
    }

    async fn allowed_server(&self, session: &BrowserSession, name: &str) -> Result<Rc<Upstream>> {
        let mut servers = self.servers_of(&session.standing.claims).await.into_iter();
        let found = servers.find(|upstream| upstream.name == name && upstream.is_personal());
        found.ok_or_else(|| Code::InvalidRequest.error("You have no such server to connect."))
    }

    pub async fn change_connections(&mut self, form: &Form) -> Result<Outcome> {
        let (context, onward) = (self.context, field(form, "onward"));
        let session = BrowserSession::of(context, self.request).await?;
        let Some(session) = session.filter(|session| session.has_made(field(form, "token"))) else {
            return Err(Code::InvalidRequest.error("The page has expired. Go back and load it again."));
        };
        let (person, mut news) = (&session.person, None);
        if let Some(name) = form.get("connect") {
            let server = self.allowed_server(&session, name).await?.name.clone();
            return self.travel(Errand::Connect { person: person.clone(), server, onward: onward.into() }, None).await;
        }
        if let Some(server) = form.get("disconnect").cloned() {
            let is_revoked: bool = Order::Disconnect { server }.send(context, person).await?;
            self.login.headers.clear();
            news = (!is_revoked).then_some(pages::NOT_REVOKED);
        }
        if let Some(consent) = form.get("revoke") {
            Order::Revoke { consent: consent.clone() }.send::<()>(context, person).await?;
            self.login.admitted.clear();
            context.operator.authorization_server().revoke(&self.request.url, person, consent).await?;
        }
        Ok(self.to_connections(onward, news))
    }
}
