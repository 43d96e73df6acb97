//! The HTTP requests that share one set of protocol headers: those of a session, or a single modern request.

use std::{borrow::Cow, cell::RefCell, rc::Rc};

use url::Url;

use super::{
    endpoint::{Endpoint, OnUnauthorized, Outgoing},
    incoming::{Incoming, Item},
    questions::Questions,
    refusal,
    waiting::Waiting,
};
use crate::{
    error::{Code, Result},
    host::{Host, Level, Response, Verb},
    http,
    jsonrpc::{Id, Kind, Message},
    limits,
    net::Headers,
    protocol::{self, header, method},
    server::Client,
    sse::{self, Position},
};

pub struct Channel {
    endpoint: Rc<Endpoint>,
    /// Set by HTTP+SSE, which takes POSTs at an address of its choosing.
    post_url: RefCell<Option<Url>>,
    headers: RefCell<Rc<Headers>>,
    waiting: Rc<Waiting>,
    questions: Rc<Questions>,
}

impl Channel {
    pub fn new(endpoint: &Rc<Endpoint>, mut headers: Headers) -> Rc<Self> {
        endpoint.add_media_types(&mut headers);
        Rc::new(Self {
            endpoint: endpoint.clone(),
            post_url: RefCell::default(),
            headers: RefCell::new(Rc::new(headers)),
            waiting: Rc::default(),
            questions: Rc::default(),
        })
    }

    pub fn host(&self) -> &Rc<Host> {
        self.endpoint.host()
    }

    pub fn waiting(&self) -> &Rc<Waiting> {
        &self.waiting
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.headers.borrow().get(name).map(str::to_owned)
    }

    pub fn set_header(&self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            Rc::make_mut(&mut self.headers.borrow_mut()).set(name, value);
        }
    }

    pub fn is_modern(&self) -> bool {
        self.headers.borrow().get(header::METHOD).is_some()
    }

    pub fn post_to(&self, url: Url) {
        self.post_url.replace(Some(url));
    }

    /// Where its POSTs go.
    pub fn url(&self) -> Cow<'_, Url> {
        self.post_url.borrow().clone().map_or(Cow::Borrowed(&self.endpoint.config().url), Cow::Owned)
    }

    /// Its POST, as an error names it.
    pub fn what(&self) -> String {
        http::describe(Verb::Post, &self.url())
    }

    pub async fn post(&self, message: &Message, on_unauthorized: OnUnauthorized<'_>) -> Result<Response> {
        let (headers, only_reads) = (self.headers.borrow().clone(), protocol::only_reads(message.method()));
        let outgoing = Outgoing {
            verb: Verb::Post,
            url: &self.url(),
            headers: &headers,
            body: message.as_str(),
            on_unauthorized,
            is_repeatable: only_reads || message.method() == method::INITIALIZE,
        };
        match self.endpoint.send(&outgoing).await {
            Err(error) if error.code == Code::ConnectionLost && only_reads => {
                Box::pin(self.endpoint.send(&outgoing)).await
            }
            outcome => outcome,
        }
    }

    /// A request without a body: GET for a stream, from `position` on, or DELETE.
    pub async fn bodiless(
        &self,
        verb: Verb,
        position: &Position,
        on_unauthorized: OnUnauthorized<'_>,
    ) -> Result<Response> {
        let mut headers = Headers::clone(&self.headers.borrow());
        headers.remove("content-type");
        headers.set("accept", sse::MEDIA_TYPE);
        if !position.last_id.is_empty() {
            headers.push("last-event-id", &position.last_id.iter().copied().map(char::from).collect::<String>());
        }
        let url = &self.endpoint.config().url;
        let outgoing = Outgoing { verb, url, headers: &headers, body: "", on_unauthorized, is_repeatable: true };
        self.endpoint.send(&outgoing).await
    }

    pub fn incoming(&self, response: Response, position: Position) -> Incoming {
        Incoming::new(self.host(), self.endpoint.config().options.max_message_size, response, position)
    }

    /// Opens an event stream with GET.
    pub async fn open_stream(&self, position: &Position, on_unauthorized: OnUnauthorized<'_>) -> Result<Incoming> {
        let response = self.bodiless(Verb::Get, position, on_unauthorized).await?;
        if response.status == 200 && response.headers.has_content_type(sse::MEDIA_TYPE) {
            return Ok(self.incoming(response, position.clone()));
        }
        let what = http::describe(Verb::Get, &self.endpoint.config().url);
        let refusal = refusal::read(self.host(), &what, None, response).await;
        Err(refusal.err().unwrap_or_else(|| Code::Internal.error("A GET has no JSON-RPC answer.")))
    }

    /// Sends a notification or a reply. Returns the server's JSON-RPC refusal, if any.
    pub async fn deliver(&self, message: &Message, on_unauthorized: OnUnauthorized<'_>) -> Result<Option<Message>> {
        let delivering = async {
            let response = self.post(message, on_unauthorized).await?;
            if !(200..300).contains(&response.status) {
                return refusal::read(self.host(), &self.what(), Some(message), response).await.map(Some);
            }
            http::release(self.host(), response.body);
            Ok(None)
        };
        self.host().own_request("a notification", delivering).await
    }

    /// What `deliver` returned, with a refusal as an error.
    pub fn delivered(&self, outcome: Result<Option<Message>>) -> Result<()> {
        let Some(refusal) = outcome? else { return Ok(()) };
        let said = self.host().secrets.excerpt(refusal.body().unwrap_or_default());
        let error = Code::HttpStatus.error(format!("The server refused it: {said}"));
        Err(error.with_status(refusal.http_status))
    }

    /// Sends an item where it belongs. An answer comes back if it is for no call that we know of.
    pub fn dispatch(self: &Rc<Self>, item: Item, client: &dyn Client) -> Option<Result<Message>> {
        match item {
            Item::Message(message) => match message.kind() {
                Kind::Result | Kind::Error => return self.waiting.settle(message.id().cloned().as_ref(), Ok(message)),
                Kind::Request => self.ask(message, None, client),
                Kind::Notification if message.method() == method::CANCELLED => {
                    // A modern server asks nothing, and cancels only the client's own subscription.
                    let unmatched = self.questions.cancel(message).filter(|_| self.is_modern());
                    unmatched.into_iter().for_each(|cancellation| client.notify(cancellation));
                }
                Kind::Notification => client.notify(message),
            },
            Item::Unusable(stub, error) if stub.is_request => {
                let (this, refusal) = (self.clone(), Message::failure(stub.id.json(), &error));
                self.host().tasks.detach(async move { this.reply(&refusal, None).await });
            }
            Item::Unusable(stub, error) => return self.waiting.settle(Some(&stub.id), Err(error)),
            Item::Endpoint(_) => {}
        }
        None
    }

    /// `call` is the one in whose response the request came.
    pub fn ask(self: &Rc<Self>, request: Message, call: Option<Id>, client: &dyn Client) {
        let Some(id) = request.id().cloned() else { return };
        let (this, asking) = (self.clone(), self.questions.ask(id, request, call.clone(), client));
        self.host().tasks.detach(async move {
            if let Some(reply) = asking.await {
                this.reply(&reply.message, call).await;
            }
        });
    }

    async fn reply(&self, reply: &Message, call: Option<Id>) {
        let Err(error) = self.delivered(self.deliver(reply, OnUnauthorized::SignIn).await) else { return };
        self.host().log(Level::Warn, format!("A response did not reach the server. {error}"));
        // The server would otherwise wait for this response, and the client for the server.
        if error.status == Some(404) {
            // The server may only have given up on its question, and be going on with the call.
            if call.is_some() && self.is_unknown_to_server().await {
                self.give_up(call.into_iter().collect());
            }
        } else if !error.code.is_about_credentials() {
            let failure =
                Message::failure(reply.id_json(), &error.code.error("The client's response did not get through."));
            self.deliver(&failure, OnUnauthorized::Renew).await.ok();
        }
    }

    async fn is_unknown_to_server(&self) -> bool {
        let ping = Message::request(&self.host().next_id(), method::PING, None);
        self.delivered(self.deliver(&ping, OnUnauthorized::Renew).await).is_err_and(|error| error.status == Some(404))
    }

    /// Fails the calls whose questions are open. Their streams may outlive the session, but no reply can get there.
    pub fn give_up_asking_calls(&self) {
        self.give_up(self.questions.waiting_calls());
    }

    fn give_up(&self, calls: Vec<Id>) {
        if calls.is_empty() {
            return;
        }
        let (host, waiting) = (self.host().clone(), self.waiting.clone());
        self.host().tasks.detach(async move {
            // The server's own last word on a call is better than ours.
            host.sleep(limits::LINGER).await;
            let message = "The session ended while the server waited for a reply. The request may have run.";
            for call in calls {
                waiting.settle(Some(&call), Err(Code::ConnectionLost.error(message)));
            }
        });
    }

    pub fn withdraw_questions(&self) {
        self.questions.withdraw_all();
    }
}
