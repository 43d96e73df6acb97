//! A request of the Worker runtime, and the way to answer it.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use mcp_gangway::{
    error::{Code, Result},
    gateway::{Link, Request, Responder},
    net::Headers,
    wasm::{Operation, Operations},
};
use url::Url;
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    /// `Responder` in `pkg-template/hosts/workerd/responder.ts`, or `ObjectEnd` in `link.ts` beside it.
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsResponder;

    #[wasm_bindgen(method)]
    pub fn attach(this: &JsResponder, body_id: u32, client_id: u32);
    #[wasm_bindgen(method)]
    pub fn whole(this: &JsResponder, status: u16, headers: &str, body: &[u8]);
    #[wasm_bindgen(method)]
    pub fn forward(this: &JsResponder, object: &str, headers: &str, body: &[u8], failure_headers: &str, failure: &str);
    #[wasm_bindgen(method)]
    pub fn open(this: &JsResponder, status: u16, headers: &str);
    #[wasm_bindgen(method)]
    pub fn push(this: &JsResponder, bytes: &[u8]) -> bool;
    #[wasm_bindgen(method)]
    pub fn end(this: &JsResponder);
    #[wasm_bindgen(method)]
    fn link(this: &JsResponder, object: &str, headers: &str, id: u32) -> JsLink;

    /// `WorkerEnd` in `pkg-template/hosts/workerd/link.ts`.
    #[wasm_bindgen(typescript_type = "object")]
    type JsLink;

    #[wasm_bindgen(method)]
    fn send(this: &JsLink, bytes: &[u8]);
}

pub fn arrive(
    operations: &Rc<Operations>,
    js: JsResponder,
    method: String,
    url: &str,
    headers: String,
) -> Result<(Request, Rc<dyn Responder>)> {
    let url = Url::parse(url).map_err(|_| Code::InvalidRequest.error("The request's URL is invalid."))?;
    let (body, client) = (operations.begin(), operations.begin());
    js.attach(body.id, client.id);
    Ok((
        Request { method, url, headers: Headers::from_wire(headers), body: Box::pin(body) },
        Rc::new(Client { js, operation: client, operations: operations.clone() }),
    ))
}

/// The operation gets a chunk when the client can take more, and ends when it has gone.
struct Client {
    js: JsResponder,
    operation: Operation,
    operations: Rc<Operations>,
}

impl Responder for Client {
    fn whole(&self, status: u16, headers: &Headers, body: &[u8]) {
        self.js.whole(status, headers.as_wire(), body);
    }

    fn forward(&self, object: &str, headers: &Headers, body: &[u8], failure: (&Headers, &str)) {
        self.js.forward(object, headers.as_wire(), body, failure.0.as_wire(), failure.1);
    }

    fn open(&self, status: u16, headers: &Headers) {
        self.js.open(status, headers.as_wire());
    }

    fn write(&self, bytes: &[u8]) -> LocalBoxFuture<'_, ()> {
        if self.js.push(bytes) { Box::pin(async {}) } else { Box::pin(self.operation.nudge()) }
    }

    fn end(&self) {
        self.js.end();
    }

    fn link(&self, object: &str, headers: &Headers) -> Link {
        let incoming = self.operations.begin();
        let js = self.js.link(object, headers.as_wire(), incoming.id);
        Link { incoming: Box::pin(incoming), send: Rc::new(move |bytes| js.send(bytes)) }
    }

    fn gone(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async { drop(self.operation.end().await) })
    }
}
