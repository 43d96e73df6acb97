//! The server as an HTTP peer: credentials, cookies, redirects, and the retries that are safe.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use url::{Origin, Url};

use crate::{
    auth::{Attempt, Credentials, oauth::OAuth},
    config::Config,
    error::{Code, Result},
    host::{Backoff, Host, Level, Request, Response, Verb},
    http, limits,
    net::{Headers, address, challenge::Challenge, cookies::Jar},
    protocol::header,
    sse,
};

const RATE_LIMIT_RETRIES: usize = 2;
const JSON: &str = "application/json";

/// What to do about a 401, or a 403 that blames the credential.
#[derive(Clone, Copy)]
pub enum OnUnauthorized<'a> {
    /// Nothing: the response is returned.
    Report,
    /// Whatever needs no person.
    Renew,
    SignIn,
    /// Some servers turn an unknown session away as they do a bad token, and no sign-in would help. So before a
    /// person is asked or the request fails, this finds out whether that is so. The response is then returned.
    SignInUnlessSessionIsLost(&'a dyn Fn() -> LocalBoxFuture<'static, bool>),
}

pub struct Outgoing<'a> {
    pub verb: Verb,
    pub url: &'a Url,
    pub headers: &'a Headers,
    pub body: &'a str,
    pub on_unauthorized: OnUnauthorized<'a>,
    /// Whether it does no harm if it runs twice.
    pub is_repeatable: bool,
}

pub struct Endpoint {
    host: Rc<Host>,
    config: Rc<Config>,
    credentials: Credentials,
    cookies: RefCell<Jar>,
    has_answered: Cell<bool>,
    /// Where the configured URL always redirects to, which spares each request a round trip.
    moved_to: RefCell<Option<Url>>,
    /// Another origin that a redirect led to, which may see the session id because it issued it.
    foreign_issuer: RefCell<Option<Origin>>,
}

impl Endpoint {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>) -> Result<Rc<Self>> {
        for name in [header::SESSION, header::VERSION, header::METHOD, header::NAME] {
            if config.headers.get(name).is_some() {
                host.log(Level::Warn, format!("The header {name} is not sent where the protocol sets its own."));
            }
        }
        Ok(Rc::new(Self {
            host: host.clone(),
            config: config.clone(),
            credentials: Credentials::new(host, config)?,
            cookies: RefCell::default(),
            has_answered: Cell::new(false),
            moved_to: RefCell::default(),
            foreign_issuer: RefCell::default(),
        }))
    }

    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    pub fn config(&self) -> &Rc<Config> {
        &self.config
    }

    /// `None` if this bridge never signs in.
    pub fn oauth(&self) -> Option<&Rc<OAuth>> {
        self.credentials.oauth.as_ref()
    }

    /// How requests get in, for people.
    pub fn describe_credentials(&self) -> &'static str {
        self.credentials.describe()
    }

    pub fn save_cookies(&self) -> Jar {
        self.cookies.borrow().clone()
    }

    pub fn restore_cookies(&self, jar: Jar) {
        self.cookies.replace(jar);
    }

    /// A user's own `Content-Type` wins, and their `Accept` gains the two types that servers insist on.
    pub(super) fn add_media_types(&self, headers: &mut Headers) {
        headers.push("content-type", self.config.headers.get("content-type").unwrap_or(JSON));
        let Some(chosen) = self.config.headers.get("accept") else {
            return headers.push("accept", "application/json, text/event-stream");
        };
        let missing = [JSON, sse::MEDIA_TYPE].into_iter().filter(|needed| !chosen.contains(needed));
        headers.push("accept", &missing.fold(chosen.to_owned(), |all, needed| format!("{all}, {needed}")));
    }

    /// Sends a request, and sends it again only when it provably has not run.
    pub(super) async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Response> {
        let (host, verb) = (&self.host, outgoing.verb);
        let moved_to = self.moved_to.borrow().clone().filter(|_| *outgoing.url == self.config.url);
        let mut url = moved_to.map_or(Cow::Borrowed(outgoing.url), Cow::Owned);
        let mut attempt = Attempt::new(matches!(outgoing.on_unauthorized, OnUnauthorized::SignIn));
        attempt.is_repeatable = outgoing.is_repeatable;
        let mut backoff = Backoff::new(Duration::from_millis(25), Duration::from_millis(250));
        let (mut hops, mut rate_limits) = (0, 0);
        let mut first_sent = None;
        loop {
            let is_own = address::same_origin(&url, &self.config.url);
            let mut headers = outgoing.headers.clone();
            if is_own {
                self.credentials.apply(verb, &url, &mut headers, &mut attempt).await?;
                self.add_cookies(&url, &mut headers);
            } else if *self.foreign_issuer.borrow() != Some(url.origin()) {
                headers.remove(header::SESSION);
            }
            let request = Request { verb, url: &url, headers: &headers, body: outgoing.body };
            let first_sent = *first_sent.get_or_insert_with(|| host.now());
            let mut response = match http::exchange(host, &self.config.options, &request).await {
                Err(error) if error.code == Code::ConnectionFailed && verb != Verb::Delete => {
                    let patience = if self.has_answered.get() { limits::SERVER_RESTART } else { limits::SERVER_START };
                    if host.since(first_sent) >= patience {
                        return Err(error);
                    }
                    host.sleep(backoff.delay()).await;
                    continue;
                }
                outcome => outcome?,
            };
            self.learn_from(&mut response, outgoing, &url, is_own);
            if let Some(target) = http::redirection(&response, &request, hops, self.config.options.allow_http)? {
                if *url == self.config.url && is_lasting_redirect(response.status, &url, &target) {
                    self.moved_to.replace(Some(target.clone()));
                }
                (url, hops) = (Cow::Owned(target), hops + 1);
            } else if let Some(delay) = retry_after(&response).filter(|_| rate_limits < RATE_LIMIT_RETRIES) {
                rate_limits += 1;
                host.sleep(delay).await;
            } else if !is_own && response.status == 401 {
                let message = format!("The request was redirected to {}, which refused it.", address::shown(&url));
                let advice =
                    "Credentials go to the configured origin only. If you trust that address, use it as the URL.";
                return Err(Code::Redirect.error(message).with_status(401).advise(advice));
            } else if !is_own || !self.recover(&response, &headers, outgoing.on_unauthorized, &mut attempt).await? {
                return Ok(response);
            }
            http::release(host, response.body);
        }
    }

    fn learn_from(&self, response: &mut Response, outgoing: &Outgoing, url: &Url, is_own: bool) {
        self.has_answered.set(true);
        if !is_own {
            if outgoing.headers.get(header::SESSION).is_none() && response.headers.get(header::SESSION).is_some() {
                self.foreign_issuer.replace(Some(url.origin()));
            }
            return;
        }
        if self.config.options.cookies {
            self.cookies.borrow_mut().store(&response.headers, || self.host.unix_ms());
        }
        match response.status {
            // An access proxy sends strangers to its login page, and tells clients where they can sign in.
            301..=303 | 307 if Challenge::of(&response.headers).resource_metadata.is_some() => response.status = 401,
            301..=308 | 404 | 405 if outgoing.verb == Verb::Post => {
                self.moved_to.borrow_mut().take_if(|moved_to| moved_to == url);
            }
            _ => {}
        }
    }

    /// Returns whether the response was a refusal of the credential after which to send the request again.
    async fn recover(
        &self,
        response: &Response,
        sent: &Headers,
        on_unauthorized: OnUnauthorized<'_>,
        attempt: &mut Attempt,
    ) -> Result<bool> {
        match on_unauthorized {
            OnUnauthorized::Report => return Ok(false),
            OnUnauthorized::SignInUnlessSessionIsLost(is_lost) if matches!(response.status, 401 | 403) => {
                if !attempt.may_ask && !self.plainly_wants_sign_in(response, sent) {
                    match Box::pin(self.credentials.recover(response, attempt)).await {
                        Err(error) if error.code == Code::Unauthorized => {}
                        outcome => return outcome,
                    }
                    if is_lost().await {
                        return Ok(false);
                    }
                }
                attempt.may_ask = true;
            }
            _ => {}
        }
        self.credentials.recover(response, attempt).await
    }

    fn plainly_wants_sign_in(&self, response: &Response, sent: &Headers) -> bool {
        let challenge = Challenge::of(&response.headers);
        challenge.is("insufficient_scope")
            || challenge.resource_metadata.is_some() && sent.get("authorization").is_none()
            || self.oauth().is_some_and(|oauth| oauth.is_signing_in())
    }

    /// A `Cookie` header of the user's own wins.
    fn add_cookies(&self, url: &Url, headers: &mut Headers) {
        let cookies = self.cookies.borrow().header(url.path(), || self.host.unix_ms());
        if let Some(cookies) = cookies.filter(|_| headers.get("cookie").is_none()) {
            headers.push("cookie", &cookies);
        }
    }
}

/// Frameworks call the redirect to a trailing slash temporary, and make it every time.
fn is_lasting_redirect(status: u16, from: &Url, to: &Url) -> bool {
    let is_slash = from.path().trim_end_matches('/') == to.path().trim_end_matches('/') && from.query() == to.query();
    address::same_origin(from, to) && (status == 308 || status == 307 && is_slash)
}

fn retry_after(response: &Response) -> Option<Duration> {
    http::short_pause(response.headers.get("retry-after").filter(|_| response.status == 429)?)
}
