//! Who is at a browser. A client's bearer token says nothing about that, so the gateway has a cookie of its own.

use cookie::{Cookie, SameSite, time::Duration};
use subtle::ConstantTimeEq;

use super::{
    admission::is_allowed,
    orders::{Order, Standing},
};
use crate::{
    error::Result,
    gateway::{Request, RequestContext, access::digest},
};

const COOKIE: &str = "__Host-gangway-session";
const SEALED_AS: &str = "browser session";
const LASTS_SECONDS: u32 = 3600;

pub struct BrowserSession {
    pub person: String,
    pub standing: Standing,
    /// Every form carries it. Another site cannot know it.
    pub form_token: String,
}

impl BrowserSession {
    /// The `Set-Cookie` that begins one.
    pub fn cookie(context: &RequestContext, person: &str) -> Result<String> {
        let until_ms = context.host.unix_ms() + u64::from(LASTS_SECONDS) * 1000;
        let sealed = context.gateway.required_login()?.keys.seal(SEALED_AS, &(person, until_ms))?;
        let cookie = Cookie::build((COOKIE, sealed)).path("/").secure(true).http_only(true).same_site(SameSite::Lax);
        Ok(cookie.max_age(Duration::seconds(LASTS_SECONDS.into())).to_string())
    }

    /// `None` also for a person who has been removed since.
    pub async fn of(context: &RequestContext, request: &Request) -> Result<Option<Self>> {
        let mut cookies = Cookie::split_parse(request.headers.get("cookie").unwrap_or_default()).flatten();
        let Some(cookie) = cookies.find(|cookie| cookie.name() == COOKIE) else { return Ok(None) };
        let opened: Option<(String, u64)> = context.gateway.required_login()?.keys.open(SEALED_AS, cookie.value());
        let Some((person, _)) = opened.filter(|(_, until_ms)| context.host.unix_ms() < *until_ms) else {
            return Ok(None);
        };
        let Some(standing): Option<Standing> = Order::Standing.send(context, &person).await? else { return Ok(None) };
        let is_allowed = is_allowed(context, &standing.claims).await?;
        Ok(is_allowed.then(|| Self { person, standing, form_token: digest(&["form", cookie.value()]) }))
    }

    pub fn has_made(&self, form_token: &str) -> bool {
        self.form_token.as_bytes().ct_eq(form_token.as_bytes()).into()
    }

    /// What the person would call themselves.
    pub fn name(&self) -> &str {
        let claims = &self.standing.claims;
        ["email", "preferred_username", "sub"].iter().find_map(|name| claims.get(*name)?.as_str()).unwrap_or_default()
    }
}
