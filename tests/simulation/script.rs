//! Tests that play both ends by hand, one message at a time.

use std::{cell::RefCell, collections::VecDeque, ops::Deref, rc::Rc};

use futures_channel::oneshot;
use mcp_gangway::{
    error::{Code, Result},
    host::{Http, Notifier, Pending, Request, Response, Verb},
};
use serde_json::{Value, json};

use crate::{
    job::{META, MODERN},
    network::Arrival,
    outlet::{Outlet, json_body, whole},
    server::{accepted, result},
    stage::Stage,
    world::World,
};

const LONGEST_WAIT_MS: u64 = 3_600_000;

/// A request that has reached the server.
pub struct Held {
    world: Rc<World>,
    arrival: Arrival,
    response: oneshot::Sender<Result<Response>>,
}

impl Deref for Held {
    type Target = Arrival;

    fn deref(&self) -> &Arrival {
        &self.arrival
    }
}

impl Held {
    pub fn respond(self, response: Response) {
        self.response.send(Ok(response)).ok();
    }

    pub fn answer(self, value: Value) {
        let response = json_body(200, result(&self.message, value));
        self.respond(response);
    }

    pub fn refuse(self, status: u16, error: Value) {
        let response = json_body(status, json!({ "jsonrpc": "2.0", "id": self.message["id"], "error": error }));
        self.respond(response);
    }

    pub fn status(self, status: u16) {
        self.respond(whole(status, "text/plain", ""));
    }

    pub fn fail(self, code: Code) {
        self.response.send(Err(code.error("a fault"))).ok();
    }

    pub fn stream(self) -> Rc<Outlet> {
        let (stream, response) = Outlet::open(&self.world, None);
        self.respond(response);
        stream
    }

    pub fn is_aborted(&self) -> bool {
        self.response.is_canceled()
    }
}

pub struct Inbox {
    world: Rc<World>,
    held: RefCell<VecDeque<Held>>,
    arrived: Notifier,
}

impl Http for Inbox {
    fn send(&self, request: &Request) -> Pending<Response> {
        let (response, receiver) = oneshot::channel();
        self.held.borrow_mut().push_back(Held { world: self.world.clone(), arrival: Arrival::of(request), response });
        self.arrived.notify();
        Box::pin(async { receiver.await.expect("the test keeps or answers each request") })
    }
}

pub struct Script {
    pub world: Rc<World>,
    pub stage: Rc<Stage>,
    inbox: Rc<Inbox>,
}

pub fn script(options: Value, steps: impl AsyncFnOnce(&Script)) {
    script_on(|world, http| Stage::start(world, http, &Rc::default(), options), steps);
}

pub fn script_on(stage: impl FnOnce(&Rc<World>, Rc<dyn Http>) -> Rc<Stage>, steps: impl AsyncFnOnce(&Script)) {
    let world = World::new(0);
    let inbox = Rc::new(Inbox { world: world.clone(), held: RefCell::default(), arrived: Default::default() });
    let stage = stage(&world, inbox.clone());
    world.run(steps(&Script { world: world.clone(), stage, inbox }));
}

pub fn greeting() -> Value {
    let capabilities = json!({ "tools": {}, "logging": {}, "resources": { "subscribe": true } });
    json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "serverInfo": { "name": "s", "version": "1" } })
}

impl Script {
    pub fn say(&self, mut message: Value) {
        message["jsonrpc"] = json!("2.0");
        self.stage.say(&message.to_string());
    }

    pub fn request(&self, id: usize, method: &str, params: Value) {
        self.say(json!({ "id": id, "method": method, "params": params }));
    }

    pub fn modern_request(&self, id: usize, method: &str, mut params: Value) {
        params["_meta"] = serde_json::from_str(&format!("{{{META}}}")).unwrap();
        self.request(id, method, params);
    }

    pub async fn hear(&self) -> Value {
        let line = self.world.within(LONGEST_WAIT_MS, self.stage.hear()).await.flatten();
        serde_json::from_str(&line.expect("the client gets a message")).unwrap()
    }

    /// The id and the stable code of the next message, which is an error of the bridge's own.
    pub async fn failure(&self) -> Value {
        let message = self.hear().await;
        json!([message["id"], message["error"]["data"]["code"]])
    }

    pub async fn next(&self) -> Held {
        let next = self.inbox.arrived.until_some(|| self.inbox.held.borrow_mut().pop_front());
        self.world.within(LONGEST_WAIT_MS, next).await.expect("the server gets a request")
    }

    /// The next request, which must be a `GET`, a `DELETE`, a `response`, or a message with this method.
    pub async fn expect(&self, what: &str) -> Held {
        let held = self.next().await;
        let method = held.message["method"].as_str().unwrap_or("response");
        assert_eq!(if held.verb == Verb::Post { method } else { held.verb.as_str() }, what, "{}", held.body);
        held
    }

    pub async fn expect_silence(&self) {
        assert_eq!(self.world.within(LONGEST_WAIT_MS, self.stage.hear()).await, None);
        assert_eq!(self.inbox.held.borrow().front().map(|held| (held.verb, &held.body)), None);
    }

    pub fn initialize(&self, capabilities: Value) {
        self.request(0, "initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }));
    }

    pub async fn grant_session(&self, name: &str) {
        let held = self.expect("initialize").await;
        let response = json_body(200, result(&held.message, greeting()));
        held.respond(Response { headers: response.headers.with("mcp-session-id", name), ..response });
    }

    /// Turns a request away as a server does that has lost the session, and so the `ping` that follows too.
    pub async fn lose_session_at(&self, what: &str) {
        self.expect(what).await.status(404);
        self.expect("ping").await.status(404);
    }

    pub async fn accept(&self, what: &str) -> Value {
        let held = self.expect(what).await;
        let message = held.message.clone();
        held.respond(accepted());
        message
    }

    /// A handshake client with a session. Returns the request for the listening stream.
    pub async fn open_session(&self) -> Held {
        self.initialize(json!({}));
        self.grant_session("first").await;
        self.hear().await;
        self.say(json!({ "method": "notifications/initialized" }));
        self.accept("notifications/initialized").await;
        self.expect("GET").await
    }

    /// A handshake client of a modern server. Returns the result of `initialize`.
    pub async fn open_to_modern(&self, client: Value, server: Value) -> Value {
        self.initialize(client);
        self.expect("initialize").await.status(400);
        self.expect("server/discover").await.answer(json!({ "supportedVersions": [MODERN], "capabilities": server }));
        self.say(json!({ "method": "notifications/initialized" }));
        self.hear().await["result"].take()
    }

    /// A modern client of a handshake-era server.
    pub async fn open_to_handshake(&self) {
        self.modern_request(0, "tools/list", json!({}));
        self.expect("tools/list").await.status(400);
        self.expect("server/discover").await.status(400);
        self.grant_session("first").await;
        self.accept("notifications/initialized").await;
        self.expect("tools/list").await.answer(json!({ "tools": [] }));
        self.expect("GET").await.status(405);
        assert_eq!(self.hear().await["result"]["resultType"], "complete");
    }
}
