//! One message over Streamable HTTP: the POST, and reading whatever comes back for its answer.

use std::rc::Rc;

use futures_util::FutureExt;
use url::Url;

use super::{
    Endpoint, Sink,
    endpoint::Outgoing,
    incoming::{EVENT_STREAM, Incoming, Item, is_event_stream},
};
use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Level, Response, Verb},
    http,
    jsonrpc::{Bounded, Id, Kind, Message, Parsed},
    limits,
    net::{Headers, sse::Position},
    protocol::{self, code, header},
};

/// How often in a row a resumed stream may bring nothing, unless its server asked to be polled.
const FRUITLESS_RESUMPTIONS: usize = 3;
/// The JSON-RPC codes with which the SDKs' transports turn a request away.
const TRANSPORT_CODES: [i64; 3] = [-32000, -32001, -32600];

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

    fn what(&self) -> String {
        http::describe(Verb::Post, self.url())
    }

    pub async fn post(&self, message: &Message) -> Result<Response> {
        let outgoing = Outgoing {
            verb: Verb::Post,
            url: self.url(),
            headers: &self.headers,
            body: message.as_str(),
            may_ask: true,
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
        self.endpoint
            .send(&Outgoing { verb, url: &self.endpoint.config.url, headers: &headers, body: "", may_ask })
            .await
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

    /// Reads the answer to `request`. What else the response carries goes to `sink` as it arrives.
    pub async fn answer(&self, request: &Message, response: Response, sink: &Rc<dyn Sink>) -> Result<Message> {
        let mut answer = match response.status {
            200..300 if response.headers.has_content_type(EVENT_STREAM) => {
                self.read_stream(request, response, sink).await
            }
            200..300 => self.read_json(request, response, &**sink).await,
            _ => Box::pin(self.read_refusal(request, response)).await,
        }?;
        if answer.id_json() != request.id_json() {
            answer.set_id(request.id_json());
        }
        Ok(answer)
    }

    async fn read_json(&self, request: &Message, mut response: Response, sink: &dyn Sink) -> Result<Message> {
        let (status, limit) = (response.status, self.endpoint.config.options.max_message_size);
        sink.ready().await;
        let body = http::read_body(&mut response.body, limit).await.map_err(|cause| self.broken(cause))?;
        let body = body.ok_or_else(|| Bounded::error(limit).during("The answer was discarded"))?;
        let mut problem = if body.is_empty() { "an empty body".to_owned() } else { "no answer for this id".to_owned() };
        let mut answer = None;
        for parsed in Parsed::new(body).into_messages() {
            match parsed {
                Ok(message) if !message.is_answer() => sink.send(message),
                Ok(message) if message.kind() == Kind::Error || is_for(request, message.id()) => {
                    answer = answer.or(Some(message))
                }
                Err(invalid) if !invalid.text.is_empty() => {
                    let excerpt = self.endpoint.host.secrets.excerpt(&invalid.text);
                    problem = format!("a body that is not JSON-RPC ({}): {excerpt}", invalid.error);
                }
                _ => {}
            }
        }
        answer.ok_or_else(|| {
            let message = format!("{} was answered with HTTP {status} and {problem}", self.what());
            Code::BadResponse.error(message).with_status(status)
        })
    }

    /// A server's own JSON-RPC error is the answer, under whatever id it came.
    async fn read_refusal(&self, request: &Message, mut response: Response) -> Result<Message> {
        let status = response.status;
        let body = http::read_error_body(&self.endpoint.host, &mut response.body).await;
        let error = self.refusal(&self.what(), status, &body);
        let is_about_session = status == 404 && names_session(&body);
        let answer = Parsed::new(body).into_messages().flatten().find(|message| message.kind() == Kind::Error);
        // Such an error comes from behind the session check, so the session lives and the call may have run.
        let blames_request = |answer: &Message| match answer.error_code() {
            Some(code::METHOD_NOT_FOUND) => true,
            Some(code::INVALID_PARAMS) => is_for(request, answer.id()),
            Some(code) if TRANSPORT_CODES.contains(&code) => false,
            _ => is_for(request, answer.id()) && !is_about_session,
        };
        let mut answer =
            answer.filter(|answer| error.code == Code::HttpStatus || blames_request(answer)).ok_or(error)?;
        answer.http_status = Some(status);
        Ok(answer)
    }

    fn refusal(&self, what: &str, status: u16, body: &[u8]) -> Error {
        let error = http::status_error(&self.endpoint.host, what, status, body);
        let has_session = self.url.is_some() || self.header(header::SESSION).is_some();
        // The specification says 404. Servers modelled on the SDK's examples say 400, in words only.
        let is_lost = has_session && (status == 404 || status == 400 && names_session(body));
        if is_lost {
            return Error { code: Code::SessionLost, ..error };
        }
        let follows_handshake = self.header(header::VERSION).is_some() && self.header(header::METHOD).is_none();
        if follows_handshake && status == 400 && self.endpoint.host.ports.http.obeys_cors() && names_session(body) {
            let advice = "CORS probably hides the session id: the server must list Mcp-Session-Id in Access-Control-Expose-Headers";
            return Error { code: Code::Cors, ..error.during(advice) };
        }
        error
    }

    fn broken(&self, cause: Error) -> Error {
        cause.during(format_args!("The response to {} broke off, and the request may have run", self.what()))
    }

    async fn read_stream(&self, request: &Message, response: Response, sink: &Rc<dyn Sink>) -> Result<Message> {
        let mut incoming = Incoming::new(&self.endpoint, response.body, Position::default());
        let mut resumption = (Backoff::for_stream(), 0);
        loop {
            let before = incoming.position().last_id.clone();
            let cause = match self.next_answer(request, &mut incoming, &**sink).await {
                Ok(Ok(answer)) => {
                    self.linger(incoming, sink);
                    return Ok(answer);
                }
                Ok(Err(unusable)) => {
                    // A sound answer may follow a garbled one, but the stream may also stay open for ever.
                    let sound = Box::pin(self.next_answer(request, &mut incoming, &**sink));
                    let sound = Box::pin(self.endpoint.host.within(limits::LINGER, sound)).await;
                    return sound.and_then(Result::ok).unwrap_or(Err(unusable));
                }
                Err(cause) => cause,
            };
            let position = incoming.position().clone();
            if position.last_id != before {
                resumption = (Backoff::for_stream(), 0);
            }
            let can_resume = !position.last_id.is_empty() && self.header(header::METHOD).is_none();
            if !can_resume || cause.code == Code::Timeout {
                return Err(self.broken(cause));
            }
            drop(incoming);
            incoming = Box::pin(self.resume(&position, &mut resumption)).await?;
        }
    }

    /// The answer, or why it cannot be used. The outer error is the end of the stream.
    async fn next_answer(
        &self,
        request: &Message,
        incoming: &mut Incoming,
        sink: &dyn Sink,
    ) -> Result<Result<Message>> {
        while let Some(item) = incoming.next(sink).await? {
            match item {
                Item::Message(it) if it.is_answer() && (it.id().is_none() || is_for(request, it.id())) => {
                    return Ok(Ok(it));
                }
                Item::Unusable(stub, error) if !stub.is_request && is_for(request, Some(&stub.id)) => {
                    return Ok(Err(error));
                }
                item => self.pass_on(item, sink),
            }
        }
        Err(Code::ConnectionLost.error("the stream ended without an answer"))
    }

    async fn resume(&self, position: &Position, (backoff, fruitless): &mut (Backoff, usize)) -> Result<Incoming> {
        let mut cause = Code::ConnectionLost.error("resuming the stream brought no answer");
        while *fruitless < FRUITLESS_RESUMPTIONS {
            self.endpoint.host.sleep(position.retry.unwrap_or_else(|| backoff.delay())).await;
            let opened = self.open_stream(position, true).await;
            *fruitless += usize::from(opened.is_err() || position.retry.is_none_or(|delay| delay.is_zero()));
            match opened {
                Ok(incoming) => return Ok(incoming),
                Err(error) if matches!(error.status, Some(..500)) || error.code == Code::ConnectionFailed => {
                    cause = error;
                    break;
                }
                Err(error) => cause = error,
            }
        }
        // Whatever the cause, this must not read as a call that never ran.
        Err(self.broken(Error { code: Code::ConnectionLost, ..cause }))
    }

    /// Keeps reading after the answer for a moment: closing the stream would close its connection.
    fn linger(&self, mut incoming: Incoming, sink: &Rc<dyn Sink>) {
        let first = match incoming.next(&**sink).now_or_never() {
            Some(Ok(None) | Err(_)) => return,
            Some(Ok(item)) => item,
            None => None,
        };
        let (route, sink) = (self.clone(), sink.clone());
        self.endpoint.host.tasks.detach(async move {
            first.into_iter().for_each(|item| route.pass_on(item, &*sink));
            let rest = async {
                while let Ok(Some(item)) = incoming.next(&*sink).await {
                    route.pass_on(item, &*sink);
                }
            };
            route.endpoint.host.within(limits::LINGER, rest).await;
        });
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

fn is_for(request: &Message, id: Option<&Id>) -> bool {
    request.id().zip(id).is_some_and(|(asked, answered)| answered.may_be(asked))
}

fn names_session(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_ascii_lowercase();
    text.contains("session") || text.contains("not initialized")
}
