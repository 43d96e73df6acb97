//! Responses as every path writes them: with CORS headers, and refusals as JSON-RPC errors.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Gateway, Request, RequestContext, Responder};
use crate::{
    error::{Code, Error},
    host::GatewayEntry,
    jsonrpc::Message,
    net::Headers,
    protocol::header,
    sse,
};

const EXPOSED: &str = "Mcp-Session-Id, WWW-Authenticate, Retry-After";

/// A response that says no.
#[derive(Serialize, Deserialize)]
pub struct Rejection {
    status: u16,
    /// A JSON-RPC error.
    body: String,
    /// In their wire form.
    headers: String,
    /// What `body` says, if that is a failure of ours.
    failure: Option<Box<Error>>,
}

impl Rejection {
    pub fn new(status: u16, code: Code, message: impl Into<String>) -> Self {
        let failure = code.error(message);
        let rejection = Self::of(status, Message::failure("null", &failure));
        Self { failure: Some(Box::new(failure)), ..rejection }
    }

    pub fn of(status: u16, body: Message) -> Self {
        Self { status, body: body.as_str().to_owned(), headers: String::new(), failure: None }
    }

    pub fn with(self, name: &str, value: &str) -> Self {
        Self { headers: self.headers().with(name, value).as_wire().to_owned(), ..self }
    }

    pub fn headers(&self) -> Headers {
        Headers::from_wire(self.headers.clone())
    }

    /// For where there is no HTTP response to refuse with.
    pub fn failure(&self) -> Error {
        self.failure.as_deref().cloned().unwrap_or_else(|| Code::InvalidRequest.error("The message was refused."))
    }

    /// Writes a line in the log if it was the caller who was refused, and not the form of a request.
    pub fn log(&self, context: &RequestContext) {
        if let (401 | 403 | 429, Some(failure)) = (self.status, &self.failure) {
            context.host.ports.reporter.gateway_entry(&GatewayEntry::Refused {
                status: self.status,
                code: failure.code,
                reason: failure.message.clone(),
                sub: context.notes.subject.borrow().clone(),
                session: context.notes.session_label.borrow().clone(),
            });
        }
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self::new(500, error.code, "The gateway has failed.")
    }
}

pub struct Reply {
    pub responder: Rc<dyn Responder>,
    /// Sent with whatever the response turns out to be.
    pub headers: Headers,
}

impl Reply {
    pub fn new(gateway: &Gateway, request: &Request, responder: Rc<dyn Responder>) -> Self {
        let listed =
            request.headers.get("origin").filter(|origin| gateway.options.origins.iter().any(|it| it == origin));
        let headers = listed.map_or_else(Headers::default, |origin| {
            let allowed = Headers::default().with("access-control-allow-origin", origin).with("vary", "Origin");
            allowed.with("access-control-expose-headers", EXPOSED)
        });
        Self { responder, headers }
    }

    pub fn is_for_listed_origin(&self) -> bool {
        self.headers.get("access-control-allow-origin").is_some()
    }

    pub fn empty(&self, status: u16) {
        self.responder.whole(status, &self.headers, &[]);
    }

    pub fn json_headers(&self) -> Headers {
        self.headers.clone().with("content-type", "application/json")
    }

    pub fn json(&self, status: u16, body: &[u8]) {
        self.responder.whole(status, &self.json_headers(), body);
    }

    pub fn forward(&self, object: &str, headers: &Headers, body: &[u8]) {
        let error = Code::ConnectionLost.error("The gateway was interrupted. The request may have run.");
        self.responder.forward(
            object,
            headers,
            body,
            (&self.json_headers(), Message::failure("null", &error).as_str()),
        );
    }

    pub fn open_events(&self) {
        let headers = self.headers.clone().with("content-type", sse::MEDIA_TYPE).with("x-accel-buffering", "no");
        // A compressed stream would be held back until its buffer fills.
        self.responder
            .open(200, &headers.with("cache-control", "no-cache, no-transform").with("content-encoding", "identity"));
    }

    pub fn refuse(&mut self, rejection: Rejection) {
        self.headers.remove(header::SESSION);
        self.headers.fill_from(&rejection.headers());
        self.json(rejection.status, rejection.body.as_bytes());
    }
}
