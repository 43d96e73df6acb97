//! Requests to a server of the modern era, which each stand alone.

use std::{cell::Cell, rc::Rc};

use super::{Endpoint, Knowledge, Pages, Sink, route::Route};
use crate::{
    error::Result,
    host::{Flight, Level},
    jsonrpc::{Kind, Message, Object, elements, quote},
    protocol::{self, code, meta, method, mirror, param_headers},
};

pub struct Stateless {
    endpoint: Rc<Endpoint>,
    knowledge: Rc<Knowledge>,
    sink: Rc<dyn Sink>,
    listing: Flight<()>,
    /// Whether a refused revision is replaced, instead of being left for the client to choose again.
    pub negotiates: Cell<bool>,
}

impl Stateless {
    pub fn new(endpoint: &Rc<Endpoint>, knowledge: &Rc<Knowledge>, sink: Rc<dyn Sink>) -> Rc<Self> {
        let (endpoint, knowledge) = (endpoint.clone(), knowledge.clone());
        Rc::new(Self { endpoint, knowledge, sink, listing: Flight::default(), negotiates: Cell::new(true) })
    }

    /// Sends a request that declares `version`. A refusal that can be mended is mended once.
    pub async fn call(self: &Rc<Self>, request: &mut Message, version: &str, sink: &Rc<dyn Sink>) -> Result<Message> {
        let answer = self.exchange(request, version, sink).await?;
        let is_offered = |versions: Vec<String>| versions.iter().any(|each| each == protocol::MODERN);
        match answer.error_code() {
            Some(code::UNSUPPORTED_VERSION)
                if self.negotiates.get() && protocol::supported_versions(&answer).is_some_and(is_offered) =>
            {
                let meta = request.object("_meta").with(meta::VERSION, quote(protocol::MODERN)).json();
                request.set("_meta", &meta);
                Box::pin(self.exchange(request, protocol::MODERN, sink)).await
            }
            // Only with this status is the code the transport's own, which proves that nothing ran.
            Some(code::HEADER_MISMATCH) if request.method() == method::CALL_TOOL && answer.http_status == Some(400) => {
                let (this, pages, owned) =
                    (self.clone(), Pages::new(method::LIST_TOOLS, protocol::meta_like(request)), version.to_owned());
                match self.listing.join(&self.endpoint.host.tasks, || this.learn_tools(pages, owned)).await {
                    Ok(()) => Box::pin(self.exchange(request, version, sink)).await,
                    Err(_) => Ok(answer),
                }
            }
            _ => Ok(answer),
        }
    }

    pub async fn notify(&self, notification: &Message) -> Result<()> {
        let route = Route::new(&self.endpoint, mirror::standard_headers(notification, protocol::MODERN));
        self.endpoint.host.own_request("a notification", route.deliver(notification)).await.map(drop)
    }

    async fn exchange(&self, request: &Message, version: &str, sink: &Rc<dyn Sink>) -> Result<Message> {
        let mut headers = mirror::standard_headers(request, version);
        let tool = request.text("name").filter(|_| request.method() == method::CALL_TOOL);
        if let Some(wanted) = tool.and_then(|name| self.knowledge.param_headers.borrow().get(&*name).cloned()) {
            let arguments = request.object("arguments");
            for (header, value) in wanted.iter().filter_map(|header| Some((header, header.value(&arguments)?))) {
                headers.push(&header.name, &value);
            }
        }
        let route = Route::new(&self.endpoint, headers);
        let mut answer = route.answer(request, route.post(request).await?, sink).await?;
        if request.method() == method::LIST_TOOLS && answer.kind() == Kind::Result {
            self.read_annotations(&mut answer);
        }
        Ok(answer)
    }

    async fn learn_tools(self: Rc<Self>, mut pages: Pages, version: String) -> Result<()> {
        let host = &self.endpoint.host;
        while let Some(request) = pages.next_request(host) {
            pages.turn(
                host,
                &host.own_request(method::LIST_TOOLS, self.exchange(&request, &version, &self.sink)).await?,
            )?;
        }
        Ok(())
    }

    /// Learns which arguments become headers, and removes the tools whose annotation is invalid.
    fn read_annotations(&self, page: &mut Message) {
        let mut known = self.knowledge.param_headers.borrow_mut();
        let Some(json) = page.get("tools").filter(|json| !known.is_empty() || param_headers::may_be_annotated(json))
        else {
            return;
        };
        let mut tools = elements(json).unwrap_or_default();
        let listed = tools.len();
        tools.retain(|json| {
            let tool = Object::or_empty(Some(json));
            let name = tool.text("name").unwrap_or_default();
            known.remove(&*name);
            match param_headers::annotations(tool.get("inputSchema").unwrap_or_default()) {
                Ok(headers) if headers.is_empty() => {}
                Ok(headers) => drop(known.insert(name.into(), headers.into())),
                Err(reason) => {
                    let text = format!("The tool \"{name}\" is hidden, because an x-mcp-header is invalid: {reason}.");
                    self.endpoint.host.log(Level::Warn, text);
                    return false;
                }
            }
            true
        });
        if tools.len() < listed {
            page.set("tools", &format!("[{}]", tools.join(",")));
        }
    }
}
