//! The addresses that a person's browser comes to, and the consent that comes before any of a client's sign-ins.

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use url::form_urlencoded;

use super::{Bound, Login, pages, trips::Errand};
use crate::{
    error::{Code, Result},
    gateway::{Request, RequestContext, reply::Reply, upstream::Credential},
    host::Level,
    http::read_body,
    net::Headers,
};

pub const AUTHORIZE: &str = "/authorize";
/// The provider's redirect URI. Each server has one of its own below it, so none can pass off another's answer.
pub const CALLBACK: &str = "/callback";
pub const CONNECT: &str = "/connect";
pub const CONNECTIONS: &str = "/connections";
const FORM_BYTES: usize = 64 << 10;
const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-frame-options", "DENY"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub type Form = BTreeMap<String, String>;

pub enum Outcome {
    Page(u16, String),
    Redirect(String),
}

/// One request of a browser.
pub struct Browsing<'a> {
    pub context: &'a RequestContext,
    pub login: &'a Login,
    pub request: &'a Request,
    /// Set with the response, whatever it is.
    pub cookies: Vec<String>,
}

pub fn path_for(base: &str, server: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("{base}/{}", utf8_percent_encode(server, ESCAPED))
}

fn is_page(path: &str) -> bool {
    let first_segment = path.split_inclusive('/').take(2).collect::<String>();
    [AUTHORIZE, CALLBACK, CONNECT, CONNECTIONS].contains(&first_segment.trim_end_matches('/'))
}

/// Returns false, and does nothing, for a request that is not for one of the pages.
pub async fn serve(context: &RequestContext, request: &mut Request, reply: &Reply) -> bool {
    let Some(login) = context.gateway.login.as_ref().filter(|_| is_page(request.url.path())) else { return false };
    let form = read_form(context, request).await;
    let mut browsing = Browsing { context, login, request, cookies: Vec::new() };
    let outcome = match form {
        Ok(form) => browsing.route(form).await,
        Err(error) => Err(error),
    };
    // These get no CORS headers: a listed origin may call the gateway, but not read a person's pages.
    let mut headers = HEADERS.iter().fold(Headers::default(), |all, (name, value)| all.with(name, value));
    browsing.cookies.iter().for_each(|cookie| headers.push("set-cookie", cookie));
    let (status, html) = match outcome {
        Ok(Outcome::Redirect(url)) => {
            reply.responder.whole(303, &headers.with("location", &url), &[]);
            return true;
        }
        Ok(Outcome::Page(status, html)) => (status, html),
        Err(error) if error.code == Code::InvalidRequest => (400, pages::notice("This did not work", &error.message)),
        Err(error) => {
            context.host.log(Level::Warn, format!("A person's page failed. {error}"));
            let advice = "Try again. If it fails again, whoever runs the gateway will find the cause in its log.";
            (502, pages::notice("This was not finished", advice))
        }
    };
    reply.responder.whole(status, &headers.with("content-type", "text/html; charset=utf-8"), html.as_bytes());
    true
}

/// `None` for a GET.
async fn read_form(context: &RequestContext, request: &mut Request) -> Result<Option<Form>> {
    match request.method.as_str() {
        "GET" => return Ok(None),
        "POST" => {}
        _ => return Err(Code::InvalidRequest.error("This is a page for a browser.")),
    }
    let body = context.host.own_request("a form", read_body(&mut request.body, FORM_BYTES)).await?;
    if request.headers.get("origin") != Some(&request.url.origin().ascii_serialization()) {
        return Err(Code::InvalidRequest.error("The form was sent from another site."));
    }
    let body = body.ok_or_else(|| Code::InvalidRequest.error("The form is too large."))?;
    Ok(Some(form_urlencoded::parse(&body).into_owned().collect()))
}

pub fn field<'a>(form: &'a Form, name: &str) -> &'a str {
    form.get(name).map_or("", String::as_str)
}

impl Browsing<'_> {
    async fn route(&mut self, form: Option<Form>) -> Result<Outcome> {
        let (context, path) = (self.context, self.request.url.path());
        let linked =
            context.gateway.upstreams.iter().find(|it| it.is_personal() && path == path_for(CONNECT, &it.name));
        match (path, form, linked) {
            (AUTHORIZE, None, _) => self.ask_consent().await,
            (AUTHORIZE, Some(form), _) => self.take_decision(&form).await,
            (CONNECTIONS, None, _) => self.show_connections().await,
            (CONNECTIONS, Some(form), _) => self.change_connections(&form).await,
            (_, None, Some(upstream)) => self.open_link(&upstream.name).await,
            (_, None, _) if path.starts_with(CALLBACK) => self.come_back().await,
            _ => Ok(Outcome::Page(404, pages::notice("There is no such page", "Check the address."))),
        }
    }

    pub fn take<T>(&mut self, bound: Bound<T>) -> T {
        self.cookies.extend(bound.cookies);
        bound.value
    }

    pub fn query(&self) -> Form {
        self.request.url.query_pairs().into_owned().collect()
    }

    /// No consent is remembered, and nothing here redirects: the provider may well sign a person in unasked.
    async fn ask_consent(&mut self) -> Result<Outcome> {
        let (client, handle) =
            self.take(self.context.operator.authorization_server().begin_consent(self.request).await?);
        let scope_of = |credential: &Credential| match credential {
            Credential::Personal(config) => config.options.oauth.as_ref()?.chosen_scope().map(String::from),
            _ => None,
        };
        let upstreams = self.context.gateway.upstreams.iter();
        let servers: Vec<_> = upstreams.map(|it| (it.title(), it.is_personal(), scope_of(&it.credential))).collect();
        Ok(Outcome::Page(200, pages::consent(&client, &handle, &servers)))
    }

    async fn take_decision(&mut self, form: &Form) -> Result<Outcome> {
        let (server, handle) = (self.context.operator.authorization_server(), field(form, "handle"));
        if field(form, "decision") != "allow" {
            return Ok(Outcome::Redirect(self.take(server.deny(self.request, handle).await?)));
        }
        let client = self.take(server.approve(self.request, handle).await?);
        self.travel(Errand::Authorize(client), None).await
    }
}
