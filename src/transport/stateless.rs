//! Requests to a server of the modern era, which each stand alone.

use std::rc::Rc;

use super::{
    answer::{AnswerReader, Ending, under_id_of},
    channel::Channel,
    endpoint::{Endpoint, OnUnauthorized},
};
use crate::{
    error::Result,
    host::{Finally, Flight, Level, Pending},
    jsonrpc::{Edit, Kind, Message, quote},
    protocol::{self, code, meta, method, mirror, param_headers::ParamHeaderCache},
    server::{Answer, Client, Era, Nobody, Server, Status, read_pages},
};

pub struct Stateless {
    endpoint: Rc<Endpoint>,
    param_headers: Rc<ParamHeaderCache>,
    /// Whether a refused revision is replaced, instead of being left for the client to choose again.
    negotiates_version: bool,
    listing: Flight<()>,
}

impl Stateless {
    pub fn new(endpoint: &Rc<Endpoint>, param_headers: Rc<ParamHeaderCache>, negotiates_version: bool) -> Rc<Self> {
        Rc::new(Self { endpoint: endpoint.clone(), param_headers, negotiates_version, listing: Flight::default() })
    }

    /// A refusal that can be mended is mended once.
    async fn request(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let declared = protocol::declared_version(request);
        let version = declared.as_deref().unwrap_or(protocol::MODERN);
        let answer = self.exchange(request, version, client).await?;
        // A tool may fail with any code, such as one from a server behind it. Only this status proves that none ran.
        let is_turned_away = answer.http_status == Some(400);
        match answer.error_code() {
            Some(code::UNSUPPORTED_VERSION)
                if self.negotiates_version
                    && protocol::offers(&answer, protocol::MODERN)
                    && (is_turned_away || request.method() != method::CALL_TOOL) =>
            {
                let meta = request.object("_meta").with(meta::VERSION, quote(protocol::MODERN)).json();
                request.set("_meta", &meta);
                Box::pin(self.exchange(request, protocol::MODERN, client)).await
            }
            Some(code::HEADER_MISMATCH) if request.method() == method::CALL_TOOL && is_turned_away => {
                let learn = || self.clone().learn_tools(protocol::meta_like(request), version.to_owned());
                match self.listing.join(&self.endpoint.host().tasks, learn).await {
                    Ok(()) => Box::pin(self.exchange(request, version, client)).await,
                    Err(_) => Ok(answer),
                }
            }
            _ => Ok(answer),
        }
    }

    async fn exchange(&self, request: &Message, version: &str, client: &Rc<dyn Client>) -> Result<Message> {
        let mut headers = mirror::standard_headers(request, version);
        for (name, value) in self.param_headers.for_call(request) {
            value.inspect(|value| headers.push(&name, value));
        }
        let channel = Channel::new(&self.endpoint, headers);
        let _end = Finally::new(|| channel.withdraw_questions());
        let response = channel.post(request, OnUnauthorized::SignIn).await?;
        let mut answer = match AnswerReader::new(&channel, request, client).read(response).await {
            Ending::Outcome(outcome) => under_id_of(request, outcome?),
            Ending::Empty(error) => return Err(error),
        };
        if request.method() == method::LIST_TOOLS && answer.kind() == Kind::Result {
            self.read_annotations(&mut answer);
        }
        Ok(answer)
    }

    async fn learn_tools(self: Rc<Self>, meta: Option<String>, version: String) -> Result<()> {
        let (this, version, nobody) = (&self, &version, &(Rc::new(Nobody) as Rc<dyn Client>));
        let host = self.endpoint.host();
        let ask = |request| -> Answer {
            Box::pin(
                async move { host.own_request(method::LIST_TOOLS, this.exchange(&request, version, nobody)).await },
            )
        };
        read_pages(host, method::LIST_TOOLS, meta.as_deref(), &ask, &mut |_| Ok(())).await
    }

    /// Learns which arguments become headers, and removes the tools whose annotation is invalid.
    fn read_annotations(&self, page: &mut Message) {
        if !self.param_headers.may_change_with(page.get("tools").unwrap_or_default()) {
            return;
        }
        page.edit_elements("tools", &mut |tool| match self.param_headers.learn(tool) {
            Ok(()) => Edit::Keep,
            Err((name, reason)) => {
                let text = format!("The tool \"{name:.128}\" is hidden, because an x-mcp-header is invalid: {reason}.");
                self.endpoint.host().log(Level::Warn, text);
                Edit::Remove
            }
        });
    }
}

impl Server for Stateless {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(self.request(request, client))
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        Box::pin(async move {
            // Closing its response is what cancels a request.
            if notification.method() == method::CANCELLED {
                return Ok(());
            }
            let channel = Channel::new(&self.endpoint, mirror::standard_headers(&notification, protocol::MODERN));
            channel.deliver(&notification, OnUnauthorized::SignIn).await.map(drop)
        })
    }

    fn status(&self) -> Status {
        Status { era: Some(Era::Modern), ..Status::default() }
    }
}
