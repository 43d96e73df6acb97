//! The gateway's programs: one for each request of the Worker, and one for each Durable Object.

use std::rc::Rc;

use js_sys::Promise;
use mcp_gangway::{
    error::Code,
    gateway::{self, DurableObject, Objects, RequestContext},
    host::{Host, Pending, Ports},
    limits,
    net::Headers,
    wasm::{self, Driver, ImportedKey, JsStore, Operations, Program, ReadAhead, Services, Thrown, WebCrypto},
};
use wasm_bindgen::prelude::*;

use crate::{
    operator::{Functions, JsOperator},
    responder::{JsResponder, arrive},
};

#[wasm_bindgen]
extern "C" {
    /// `Objects` in `pkg-template/hosts/workerd/worker.ts`. Each method is an async function, so none throws.
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsObjects;

    #[wasm_bindgen(method)]
    fn ask(this: &JsObjects, object: &str, headers: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn schedule(this: &JsObjects, at_ms: Option<f64>) -> Promise;
}

#[wasm_bindgen]
pub struct Gateway {
    core: Rc<gateway::Gateway>,
    operator: Rc<JsOperator>,
    signing_key: Rc<ImportedKey>,
}

#[wasm_bindgen]
impl Gateway {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str, operator: JsOperator) -> Result<Self, Thrown> {
        Ok(Self { core: gateway::Gateway::new(options)?, operator: Rc::new(operator), signing_key: Rc::default() })
    }

    fn context(&self, driver: Driver, objects: JsObjects, store: Option<JsStore>) -> (Rc<Operations>, RequestContext) {
        let operations = Operations::new(driver, ReadAhead::Nothing);
        let ports = wasm::ports(&operations, Services { store, ..Services::default() });
        let signer = Rc::new(WebCrypto { operations: operations.clone(), imported: self.signing_key.clone() });
        let host = Host::new(Ports { signer: Some(signer), ..ports });
        let objects = Rc::new(Namespace { operations: operations.clone(), js: objects });
        let operator = Rc::new(Functions { operations: operations.clone(), js: self.operator.clone() });
        (operations, RequestContext::new(&self.core, host, objects, operator))
    }

    pub fn request(
        &self,
        driver: Driver,
        objects: JsObjects,
        responder: JsResponder,
        method: String,
        url: &str,
        headers: String,
    ) -> Result<Program, Thrown> {
        let (operations, context) = self.context(driver, objects, None);
        let (request, responder) = arrive(&operations, responder, method, url, headers)?;
        let (host, open) = (context.host.clone(), operations.clone());
        Ok(Program::new(operations, host.clone(), async move {
            gateway::serve(context, request, responder).await;
            // Ending now would close an upstream connection whose response is all but over.
            host.within(limits::LINGER, open.no_exchanges()).await;
            Ok(())
        }))
    }

    pub fn object(&self, driver: Driver, objects: JsObjects, store: JsStore) -> GatewayObject {
        let (operations, context) = self.context(driver, objects, Some(store));
        GatewayObject { operations, host: context.host.clone(), object: DurableObject::new(context) }
    }
}

/// A Durable Object, which takes request after request for as long as its program runs.
#[wasm_bindgen]
pub struct GatewayObject {
    operations: Rc<Operations>,
    host: Rc<Host>,
    object: Rc<DurableObject>,
}

#[wasm_bindgen]
impl GatewayObject {
    pub fn run(&self) -> Program {
        let life = self.object.clone().run();
        Program::new(self.operations.clone(), self.host.clone(), async {
            life.await;
            Ok(())
        })
    }

    pub fn accept(&self, responder: JsResponder, method: String, url: &str, headers: String) -> Result<(), Thrown> {
        let (request, responder) = arrive(&self.operations, responder, method, url, headers)?;
        self.object.accept(request, responder);
        Ok(())
    }
}

struct Namespace {
    operations: Rc<Operations>,
    js: JsObjects,
}

impl Objects for Namespace {
    fn ask(&self, object: &str, headers: &Headers) -> Pending<String> {
        self.operations.value_of(self.js.ask(object, headers.as_wire()), Code::CredentialFailed)
    }

    fn schedule(&self, at_ms: Option<u64>) -> Pending<()> {
        self.operations.value_of(self.js.schedule(at_ms.map(|ms| ms as f64)), Code::StoreFailed)
    }
}
