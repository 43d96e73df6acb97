//! Small exchanges with servers that a remote party named: metadata, registrations and tokens.

use std::rc::Rc;

use serde_json::{Map, Value};
use url::{Url, form_urlencoded};

use super::{describe, exchange, read_body, redirection, status_error};
use crate::{
    config::Config,
    error::{Code, Error, Result},
    host::{Host, Request, Verb},
    jsonrpc::members,
    limits,
    net::{Headers, address, challenge::Challenge},
};

#[derive(Clone)]
pub struct Documents {
    pub host: Rc<Host>,
    pub config: Rc<Config>,
}

/// A response read as named fields, forgiving what real providers get wrong.
pub struct Document {
    /// Where it came from, after any redirects.
    pub url: Url,
    pub status: u16,
    pub headers: Headers,
    pub fields: Map<String, Value>,
    what: String,
    body: Vec<u8>,
}

impl Documents {
    pub async fn get(&self, url: &Url) -> Result<Document> {
        let get = || self.fetch(Verb::Get, url, Headers::default(), "");
        match get().await {
            Err(error) if error.code == Code::ConnectionLost => get().await,
            outcome => outcome,
        }
    }

    pub async fn post_json(&self, url: &Url, body: &Value) -> Result<Document> {
        let headers = Headers::default().with("content-type", "application/json");
        self.fetch(Verb::Post, url, headers, &body.to_string()).await
    }

    pub async fn post_form(&self, url: &Url, headers: Headers, form: &[(&str, String)]) -> Result<Document> {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        self.fetch(Verb::Post, url, headers.with("content-type", "application/x-www-form-urlencoded"), &body).await
    }

    async fn fetch(&self, verb: Verb, url: &Url, headers: Headers, body: &str) -> Result<Document> {
        let what = describe(verb, url);
        let follow = async {
            let (mut url, mut hops) = (url.clone(), 0);
            loop {
                let mut headers = headers.clone().with("accept", "application/json");
                if address::same_origin(&url, &self.config.url) {
                    headers.fill_from(&self.config.headers);
                }
                let request = Request { verb, url: &url, headers: &headers, body };
                let mut response = exchange(&self.host, &self.config.options, &request).await?;
                let allow_http = self.config.options.allow_http;
                // An access proxy may turn a stranger away by a redirect whose challenge says where to sign in.
                let is_challenge =
                    url == self.config.url && Challenge::of(&response.headers).resource_metadata.is_some();
                let target = if is_challenge { None } else { redirection(&response, &request, hops, allow_http)? };
                let Some(target) = target else {
                    let too_large = || Code::BadResponse.error(format!("{what} was answered with more than 1 MiB."));
                    let body = read_body(&mut response.body, limits::DOCUMENT_BYTES).await?.ok_or_else(too_large)?;
                    let (status, headers, fields) = (response.status, response.headers, fields_of(&body));
                    return Ok(Document { url, status, headers, fields, what: what.clone(), body });
                };
                // Plain HTTP was allowed for the server alone.
                address::require_secure(&target, allow_http && address::same_origin(&target, &self.config.url))?;
                if verb != Verb::Get && !address::same_origin(&target, &url) {
                    let target = address::shown(&target);
                    let reason =
                        format!("{what} was redirected to {target}. Credentials do not follow to another origin.");
                    return Err(Code::Redirect.error(reason));
                }
                (url, hops) = (target, hops + 1);
            }
        };
        self.host.own_request(&what, follow).await
    }
}

fn fields_of(body: &[u8]) -> Map<String, Value> {
    let body = body.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(body).trim_ascii();
    let is_form = body.contains(&b'=') && !body.iter().any(|byte| matches!(byte, b'<' | b'{' | b'\n'));
    serde_json::from_slice(body).unwrap_or_else(|_| {
        members(form_urlencoded::parse(body).filter(|_| is_form).map(|(name, value)| (name, value.into())))
    })
}

impl Document {
    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Whether the failure is the kind that passes by itself.
    pub fn is_outage(&self) -> bool {
        matches!(self.status, 408 | 429 | 500..)
    }

    /// A field that is neither missing, null nor empty.
    pub fn text(&self, name: &str) -> Option<String> {
        match self.fields.get(name)? {
            Value::String(text) if !text.is_empty() => Some(text.clone()),
            Value::Number(number) => Some(number.to_string()),
            _ => None,
        }
    }

    pub fn seconds(&self, name: &str) -> Option<u64> {
        self.text(name)?.trim().parse::<f64>().ok().map(|seconds| seconds.min(1e10) as u64)
    }

    pub fn flag(&self, name: &str) -> bool {
        self.fields.get(name).is_some_and(|value| value == true || value == "true")
    }

    pub fn list(&self, name: &str) -> Vec<String> {
        match self.fields.get(name) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).map(str::to_owned).collect(),
            _ => self.text(name).unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        }
    }

    /// An error for a response that is not what was asked for. A success may hold tokens, so is not quoted.
    pub fn unexpected(&self, host: &Host, lacking: &str) -> Error {
        if self.is_success() {
            return Code::BadResponse.error(format!("The answer to {} has no {lacking}.", self.what));
        }
        status_error(host, &self.what, self.status, &self.body)
    }
}
