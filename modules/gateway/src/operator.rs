//! The operator's own functions.

use std::rc::Rc;

use js_sys::Promise;
use mcp_gangway::{
    error::Code,
    gateway::{AuthorizationServer, Operator},
    host::Pending,
    wasm::Operations,
};
use wasm_bindgen::prelude::*;

use crate::authorization_server::JsAuthorizationServer;

#[wasm_bindgen]
extern "C" {
    /// `Operator` in `pkg-template/hosts/workerd/options.ts`. Each method is an async function, so none throws.
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsOperator;

    #[wasm_bindgen(method)]
    fn policy(this: &JsOperator, caller: &str) -> Promise;
    #[wasm_bindgen(method, js_name = isWithinRate)]
    fn is_within_rate(this: &JsOperator, key: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn allows(this: &JsOperator, caller: &str) -> Promise;
    /// Only a gateway with `login` has one.
    #[wasm_bindgen(method, getter, js_name = authorizationServer)]
    pub fn authorization_server(this: &JsOperator) -> JsAuthorizationServer;
}

pub struct Functions {
    pub operations: Rc<Operations>,
    pub js: Rc<JsOperator>,
}

impl Operator for Functions {
    fn is_within_rate(&self, key: &str) -> Pending<bool> {
        self.operations.value_of(self.js.is_within_rate(key), Code::Internal)
    }

    fn allows(&self, caller: &str) -> Pending<bool> {
        self.operations.value_of(self.js.allows(caller), Code::Internal)
    }

    fn authorization_server(&self) -> &dyn AuthorizationServer {
        self
    }

    fn policy(&self, caller: &str) -> Pending<String> {
        self.operations.value_of(self.js.policy(caller), Code::Internal)
    }
}
