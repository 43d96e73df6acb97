//! HTTP on top of the port: timeouts, redirects and bounded bodies.

mod documents;

use std::{rc::Rc, time::Duration};

pub use documents::{Document, Documents};
use futures_util::{StreamExt, stream};
use url::Url;

use crate::{
    config::{Options, duration},
    error::{Code, Error, Result},
    host::{Activity, Body, Host, Request, Response, Verb},
    jsonrpc, limits,
    net::address,
};

/// Makes one exchange under the user's timeouts, and reports it.
pub async fn exchange(host: &Rc<Host>, options: &Options, request: &Request<'_>) -> Result<Response> {
    let started = host.is_observed().then(|| host.now());
    let sending = host.ports.http.send(request);
    let outcome = match duration(options.headers_timeout_ms) {
        Some(limit) => host
            .within(limit, sending)
            .await
            .unwrap_or_else(|| Err(silence(limit).advise("That is the limit set by {headersTimeoutMs}."))),
        None => sending.await,
    };
    host.event(|| Activity::Http {
        method: request.verb.as_str().into(),
        url: address::shown(request.url),
        status: outcome.as_ref().ok().map(|response| response.status),
        error: outcome.as_ref().err().map(|error| error.message.clone()),
        duration_ms: started.map_or(0, |started| host.since(started).as_millis() as u64),
    });
    let mut response = outcome.map_err(|cause| cause.during(describe(request.verb, request.url)))?;
    if let Some(limit) = duration(options.body_timeout_ms) {
        response.body = with_idle_limit(host.clone(), response.body, limit);
    }
    Ok(response)
}

pub fn describe(verb: Verb, url: &Url) -> String {
    format!("{} {}", verb.as_str(), address::shown(url))
}

fn silence(limit: Duration) -> Error {
    Code::Timeout.error(format!("the server was silent for {} s.", limit.as_secs_f32()))
}

fn with_idle_limit(host: Rc<Host>, body: Body, limit: Duration) -> Body {
    let chunks = stream::unfold((host, body), move |(host, mut body)| async move {
        let expired = || Some(Err(silence(limit).advise("That is the limit set by {bodyTimeoutMs}.")));
        let chunk = host.within(limit, body.next()).await.unwrap_or_else(expired);
        Some((chunk?, (host, body)))
    });
    Box::pin(chunks.fuse())
}

/// Where a response redirects to, if it does and it is safe to follow.
pub fn redirection(response: &Response, request: &Request, hops: usize, allow_http: bool) -> Result<Option<Url>> {
    if !matches!(response.status, 0 | 301..=303 | 307 | 308) {
        return Ok(None);
    }
    let refuse = |reason: String| {
        let error = Code::Redirect.error(format!("{} {reason}", describe(request.verb, request.url)));
        Err(if response.status == 0 { error } else { error.with_status(response.status) })
    };
    let Some(target) = response.headers.get("location").and_then(|location| request.url.join(location).ok()) else {
        return refuse("was redirected to an address that is hidden or unreadable. Use the final URL.".into());
    };
    address::require_safe(&target, request.url, allow_http)?;
    if request.verb != Verb::Get && response.status < 307 {
        let target = address::shown(&target);
        return refuse(format!(
            "was redirected to {target} in a way that drops the request. Use the server's final URL."
        ));
    }
    if hops == limits::REDIRECTS {
        return refuse(format!("was redirected more than {hops} times."));
    }
    Ok(Some(target))
}

/// The pause that a `Retry-After` value asks for, if it is short enough to be waited out.
pub fn short_pause(retry_after: &str) -> Option<Duration> {
    Some(Duration::from_secs(retry_after.trim().parse().ok()?)).filter(|pause| *pause <= limits::RETRY_AFTER)
}

/// Reads a whole body, or stops at once and returns `None` when it passes `limit`.
pub async fn read_body(body: &mut Body, limit: usize) -> Result<Option<Vec<u8>>> {
    let mut whole = Vec::new();
    while let Some(chunk) = body.next().await.transpose()? {
        if whole.len() + chunk.len() > limit {
            return Ok(None);
        }
        jsonrpc::append(&mut whole, &chunk, limit);
    }
    Ok(Some(whole))
}

/// What comes of a failed response's body before it stalls, breaks or passes the limit, and whether that is all.
pub async fn read_error_body(host: &Host, body: &mut Body) -> (Vec<u8>, bool) {
    let mut start = Vec::new();
    let reading = async {
        while let Some(chunk) = body.next().await {
            let Ok(chunk) = chunk else { return false };
            let room = limits::DOCUMENT_BYTES - start.len();
            start.extend(chunk.iter().take(room));
            if chunk.len() > room {
                return false;
            }
        }
        true
    };
    let is_whole = host.within(limits::ERROR_BODY, reading).await.unwrap_or(false);
    (start, is_whole)
}

/// Reads a body to its end in the background: dropping it early would close its connection.
pub fn release(host: &Rc<Host>, body: Body) {
    let owner = host.clone();
    host.tasks.detach(async move {
        owner.within(limits::LINGER, body.take_while(|chunk| std::future::ready(chunk.is_ok())).count()).await;
    });
}

/// An error for a response that holds no answer.
pub fn status_error(host: &Host, what: &str, status: u16, body: &[u8]) -> Error {
    let excerpt = host.secrets.excerpt(&String::from_utf8_lossy(body));
    let said = if excerpt.is_empty() { String::new() } else { format!(" ({excerpt})") };
    let error = Code::HttpStatus.error(format!("{what} was answered with HTTP {status}{said}.")).with_status(status);
    match status {
        401 | 403 => error.advise("Check the credential and what it is allowed to do."),
        404 | 405 => error.advise("Check the URL."),
        407 => error.advise("Put the proxy's user name and password in its URL."),
        429 | 503 => error.advise("Try again later."),
        _ => error,
    }
}
