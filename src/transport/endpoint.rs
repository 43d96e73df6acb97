//! The server as an HTTP peer: credentials, cookies, redirects, and the retries that are safe.

use std::{
    borrow::Cow,
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::stream;
use url::{Origin, Url};

use super::refusal::disowns_session;
use crate::{
    auth::{Attempt, Credentials},
    config::Config,
    error::{Code, Result},
    host::{Backoff, Host, Request, Response, Verb},
    http, limits,
    net::{Headers, address, cookies::Jar},
    protocol::header,
};

const RATE_LIMIT_RETRIES: usize = 2;

pub struct Outgoing<'a> {
    pub verb: Verb,
    pub url: &'a Url,
    pub headers: &'a Headers,
    pub body: &'a str,
    /// Whether a refusal may ask a person to sign in.
    pub may_ask: bool,
    /// Whether it does no harm if it runs twice.
    pub is_repeatable: bool,
}

pub struct Endpoint {
    pub host: Rc<Host>,
    pub config: Rc<Config>,
    pub credentials: Credentials,
    pub cookies: RefCell<Jar>,
    has_answered: Cell<bool>,
    /// Another origin that a redirect led to, which may see the session id because it issued it.
    foreign_issuer: RefCell<Option<Origin>>,
}

impl Endpoint {
    pub fn new(host: &Rc<Host>, config: &Rc<Config>) -> Result<Rc<Self>> {
        Ok(Rc::new(Self {
            host: host.clone(),
            config: config.clone(),
            credentials: Credentials::new(host, config)?,
            cookies: RefCell::default(),
            has_answered: Cell::new(false),
            foreign_issuer: RefCell::default(),
        }))
    }

    /// Sends a request, and sends it again only when it provably has not run.
    pub(super) async fn send(&self, outgoing: &Outgoing<'_>) -> Result<Response> {
        let (host, verb) = (&self.host, outgoing.verb);
        let mut url = Cow::Borrowed(outgoing.url);
        let mut attempt = Attempt::new(outgoing.may_ask);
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
            self.has_answered.set(true);
            if is_own && self.config.options.cookies {
                self.cookies.borrow_mut().store(&response.headers, || host.unix_ms());
            } else if !is_own
                && outgoing.headers.get(header::SESSION).is_none()
                && response.headers.get(header::SESSION).is_some()
            {
                self.foreign_issuer.replace(Some(url.origin()));
            }
            if let Some(target) = http::redirection(&response, &request, hops, self.config.options.allow_http)? {
                (url, hops) = (Cow::Owned(target), hops + 1);
            } else if let Some(delay) = retry_after(&response).filter(|_| rate_limits < RATE_LIMIT_RETRIES) {
                rate_limits += 1;
                host.sleep(delay).await;
            } else if matches!(response.status, 401 | 403)
                && headers.get(header::SESSION).is_some()
                && Box::pin(self.blames_session(&mut response)).await
            {
                return Ok(response);
            } else if !is_own && response.status == 401 {
                let advice =
                    "Credentials go to the configured origin only. If you trust that address, use it as the URL";
                let message =
                    format!("The request was redirected to {}, which refused it. {advice}.", address::shown(&url));
                return Err(Code::Redirect.error(message).with_status(401));
            } else if !is_own || !self.credentials.recover(&response, &mut attempt).await? {
                return Ok(response);
            }
            http::release(host, response.body);
        }
    }

    /// Some servers turn an unknown session away as they do a bad token, and no sign-in would help.
    async fn blames_session(&self, response: &mut Response) -> bool {
        let body = http::read_error_body(&self.host, &mut response.body).await;
        let is_disowned = disowns_session(&body);
        response.body = Box::pin(stream::iter([Ok(body)]));
        is_disowned
    }

    /// A `Cookie` header of the user's own wins.
    fn add_cookies(&self, url: &Url, headers: &mut Headers) {
        let cookies = self.cookies.borrow().header(url.path(), || self.host.unix_ms());
        if let Some(cookies) = cookies.filter(|_| headers.get("cookie").is_none()) {
            headers.push("cookie", &cookies);
        }
    }
}

fn retry_after(response: &Response) -> Option<Duration> {
    http::short_pause(response.headers.get("retry-after").filter(|_| response.status == 429)?)
}
