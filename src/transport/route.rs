//! The HTTP requests that carry messages: POST for each, GET for a stream, DELETE for the end.

use std::rc::Rc;

use url::Url;

use super::{
    Endpoint, Sink,
    endpoint::Outgoing,
    incoming::{EVENT_STREAM, Incoming, Item, is_event_stream},
};
use crate::{
    error::{Code, Result},
    host::{Level, Response, Verb},
    http,
    jsonrpc::Message,
    net::Headers,
    protocol::{self, method},
    sse::Position,
};

/// Where POSTs go and which headers of the protocol they carry.
#[derive(Clone)]
pub struct Route {
    pub endpoint: Rc<Endpoint>,
    /// Set by HTTP+SSE, which takes POSTs at an address of its choosing.
    pub url: Option<Url>,
    headers: Headers,
}

impl Route {
    pub fn new(endpoint: &Rc<Endpoint>, mut headers: Headers) -> Self {
        headers.push("content-type", "application/json");
        headers.push("accept", "application/json, text/event-stream");
        Self { endpoint: endpoint.clone(), url: None, headers }
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut route = self.clone();
        route.headers.set(name, value);
        route
    }

    fn url(&self) -> &Url {
        self.url.as_ref().unwrap_or(&self.endpoint.config.url)
    }

    pub(super) fn what(&self) -> String {
        http::describe(Verb::Post, self.url())
    }

    pub async fn post(&self, message: &Message) -> Result<Response> {
        let outgoing = Outgoing {
            verb: Verb::Post,
            url: self.url(),
            headers: &self.headers,
            body: message.as_str(),
            may_ask: true,
            is_repeatable: protocol::only_reads(message.method()) || message.method() == method::INITIALIZE,
        };
        match self.endpoint.send(&outgoing).await {
            Err(error) if error.code == Code::ConnectionLost && protocol::only_reads(message.method()) => {
                Box::pin(self.endpoint.send(&outgoing)).await
            }
            outcome => outcome,
        }
    }

    /// A request without a body: GET for a stream, from `position` on, or DELETE.
    pub async fn bodiless(&self, verb: Verb, position: &Position, may_ask: bool) -> Result<Response> {
        let mut headers = self.headers.clone();
        headers.remove("content-type");
        headers.set("accept", EVENT_STREAM);
        if !position.last_id.is_empty() {
            headers.push("last-event-id", &position.last_id.iter().copied().map(char::from).collect::<String>());
        }
        let url = &self.endpoint.config.url;
        self.endpoint.send(&Outgoing { verb, url, headers: &headers, body: "", may_ask, is_repeatable: true }).await
    }

    /// Opens an event stream with GET.
    pub async fn open_stream(&self, position: &Position, may_ask: bool) -> Result<Incoming> {
        let mut response = self.bodiless(Verb::Get, position, may_ask).await?;
        if is_event_stream(&response) {
            return Ok(Incoming::new(&self.endpoint, response.body, position.clone()));
        }
        let body = http::read_error_body(&self.endpoint.host, &mut response.body).await;
        Err(self.refusal(&http::describe(Verb::Get, &self.endpoint.config.url), response.status, &body))
    }

    /// Sends a message that has no answer on its own response. Returns the server's JSON-RPC refusal, if any.
    pub async fn deliver(&self, message: &Message) -> Result<Option<Message>> {
        let response = self.post(message).await?;
        if !(200..300).contains(&response.status) {
            return self.read_refusal(message, response).await.map(Some);
        }
        http::release(&self.endpoint.host, response.body);
        Ok(None)
    }

    /// Handles an item that answers none of our calls.
    pub fn pass_on(&self, item: Item, sink: &dyn Sink) {
        match item {
            Item::Message(message) if !message.is_answer() => sink.send(message),
            Item::Unusable(stub, error) if stub.is_request => {
                let (route, refusal) = (self.clone(), Message::failure(stub.id.json(), &error));
                self.endpoint.host.tasks.detach(async move {
                    route.endpoint.host.own_request("a refusal", route.deliver(&refusal)).await.ok();
                });
            }
            _ => self.endpoint.host.log(Level::Debug, "Skipped an event that nobody waits for."),
        }
    }
}
