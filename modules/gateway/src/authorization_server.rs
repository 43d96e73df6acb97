//! The authorization server that MCP clients see, as `pkg-template/hosts/workerd/authorization-server.ts` has it.

use js_sys::Promise;
use mcp_gangway::{
    error::Code,
    gateway::{AccessToken, AuthorizationServer, Bound, ConsentRequest, Request},
    host::Pending,
};
use url::Url;
use wasm_bindgen::prelude::*;

use crate::operator::Functions;

// Each method is an async function, so none throws.
#[wasm_bindgen]
extern "C" {
    pub type JsAuthorizationServer;

    #[wasm_bindgen(method, js_name = beginConsent)]
    fn begin_consent(this: &JsAuthorizationServer, url: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn approve(this: &JsAuthorizationServer, url: &str, cookie: &str, handle: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn deny(this: &JsAuthorizationServer, url: &str, cookie: &str, handle: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn leave(this: &JsAuthorizationServer, url: &str, data: &str) -> Promise;
    #[wasm_bindgen(method, js_name = comeBack)]
    fn come_back(this: &JsAuthorizationServer, url: &str, cookie: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn grant(this: &JsAuthorizationServer, url: &str, original: &str, person: &str, consent: &str) -> Promise;
    #[wasm_bindgen(method, js_name = readToken)]
    fn read_token(this: &JsAuthorizationServer, url: &str, token: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn revoke(this: &JsAuthorizationServer, url: &str, person: &str, consent: &str) -> Promise;
}

fn cookie(request: &Request) -> &str {
    request.headers.get("cookie").unwrap_or_default()
}

impl Functions {
    fn ask<T: serde::de::DeserializeOwned>(&self, call: impl FnOnce(&JsAuthorizationServer) -> Promise) -> Pending<T> {
        self.operations.value_of(call(&self.js.authorization_server()), Code::StoreFailed)
    }
}

impl AuthorizationServer for Functions {
    fn begin_consent(&self, request: &Request) -> Pending<Bound<(ConsentRequest, String)>> {
        self.ask(|js| js.begin_consent(request.url.as_str()))
    }

    fn approve(&self, request: &Request, handle: &str) -> Pending<Bound<ConsentRequest>> {
        self.ask(|js| js.approve(request.url.as_str(), cookie(request), handle))
    }

    fn deny(&self, request: &Request, handle: &str) -> Pending<Bound<String>> {
        self.ask(|js| js.deny(request.url.as_str(), cookie(request), handle))
    }

    fn leave(&self, request: &Request, data: &str) -> Pending<Bound<String>> {
        self.ask(|js| js.leave(request.url.as_str(), data))
    }

    fn come_back(&self, request: &Request) -> Pending<Bound<String>> {
        self.ask(|js| js.come_back(request.url.as_str(), cookie(request)))
    }

    fn grant(&self, gateway: &Url, original: &str, person: &str, consent: &str) -> Pending<String> {
        self.ask(|js| js.grant(gateway.as_str(), original, person, consent))
    }

    fn read_token(&self, gateway: &Url, token: &str) -> Pending<Option<AccessToken>> {
        self.ask(|js| js.read_token(gateway.as_str(), token))
    }

    fn revoke(&self, gateway: &Url, person: &str, consent: &str) -> Pending<()> {
        self.ask(|js| js.revoke(gateway.as_str(), person, consent))
    }
}
