//! The gateway's programs: one for each request of the Worker, and one for each Durable Object.

use std::{mem, rc::Rc};

use futures_util::{StreamExt, future::LocalBoxFuture, stream};
use serde_json::{Value, json};
use url::Url;
use wasm_bindgen::prelude::*;

use super::{
    Thrown,
    operations::{Driver, Operation, Operations},
    ports::JsPorts,
    program::Program,
};
use crate::{
    error::{Code, Result},
    gateway::{self, Object, Objects, Request, Responder, Scene},
    host::{self, Host, Http, Pending, Ports, Response},
    limits,
    net::Headers,
};

#[wasm_bindgen]
extern "C" {
    /// `Responder` in `pkg-template/hosts/workerd/responder.ts`.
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
}

#[wasm_bindgen]
pub struct Gateway(Rc<gateway::Gateway>);

#[wasm_bindgen]
impl Gateway {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str) -> Result<Self, Thrown> {
        Ok(Self(gateway::Gateway::new(options)?))
    }

    fn scene(&self, driver: Driver) -> (Rc<Operations>, Scene) {
        let ports = JsPorts { operations: Operations::new(driver), offer: Rc::default() };
        let (operations, http) = (ports.operations.clone(), Rc::new(OnDemand(ports.operations.clone())));
        let host = Host::new(Ports { http, ..ports.ports() });
        (operations, Scene { gateway: self.0.clone(), host, objects: Rc::new(ports) })
    }

    pub fn request(
        &self,
        driver: Driver,
        responder: JsResponder,
        method: String,
        url: &str,
        headers: String,
    ) -> Result<Program, Thrown> {
        let (operations, scene) = self.scene(driver);
        let (request, responder) = arrive(&operations, responder, method, url, headers)?;
        let (host, open) = (scene.host.clone(), operations.clone());
        Ok(Program::new(operations, Rc::default(), host.tasks.clone(), async move {
            gateway::serve(scene, request, responder).await;
            // Ending now would close an upstream connection whose response is all but over.
            host.within(limits::LINGER, open.no_exchanges()).await;
            Ok(Value::Null)
        }))
    }

    pub fn object(&self, driver: Driver) -> Program {
        let (operations, scene) = self.scene(driver);
        let (tasks, object) = (scene.host.tasks.clone(), Object::new(scene));
        let life = object.clone().run();
        let mut program = Program::new(operations, Rc::default(), tasks, async {
            life.await;
            Ok(Value::Null)
        });
        program.object = Some(object);
        program
    }
}

#[wasm_bindgen]
impl Program {
    /// Hands a Durable Object's program a request.
    pub fn accept(&self, responder: JsResponder, method: String, url: &str, headers: String) -> Result<(), Thrown> {
        let (request, responder) = arrive(&self.operations, responder, method, url, headers)?;
        self.object
            .as_ref()
            .ok_or_else(|| Code::Internal.error("This program is no object."))?
            .accept(request, responder);
        Ok(())
    }
}

fn arrive(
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
        Rc::new(Client { js, operation: client }),
    ))
}

/// The operation gets a chunk when the client can take more, and ends when it has gone.
struct Client {
    js: JsResponder,
    operation: Operation,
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

    fn gone(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(async { drop(self.operation.end().await) })
    }
}

/// The host pauses after each chunk (`onDemand` in `worker.ts`), so a body that waits for room queues nothing.
struct OnDemand(Rc<Operations>);

impl Http for OnDemand {
    fn send(&self, request: &host::Request) -> Pending<Response> {
        let (operations, operation) = (self.0.clone(), self.0.begin_request(request));
        let id = operation.id;
        Box::pin(async move {
            let Response { status, headers, mut body } = operation.response().await?;
            let mut is_paused = false;
            let chunks = stream::poll_fn(move |cx| {
                let next = body.poll_next_unpin(cx);
                if mem::replace(&mut is_paused, next.is_ready()) && next.is_pending() {
                    operations.driver.resume(id);
                }
                next
            });
            Ok(Response { status, headers, body: Box::pin(chunks) })
        })
    }
}

impl Objects for JsPorts {
    fn ask(&self, object: &str, headers: &Headers) -> Pending<String> {
        self.call("ask", json!([object, headers.as_wire()]))
    }

    fn schedule(&self, at_ms: Option<u64>) -> Pending<()> {
        self.call("schedule", json!([at_ms]))
    }
}
