//! One of several servers, with its own way to it. It checks that all it is sent is its own.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    future::{pending, ready},
    rc::Rc,
};

use mcp_gangway::{
    error::Code,
    host::{Http, Pending, Request, Response, Source, Verb},
};
use serde_json::{Value, json};

use crate::{
    job::Job,
    network::{Arrival, Network},
    outlet::Outlet,
    server::{Kind, Server, notification},
    stage::{SECRET, bearer},
    world::World,
};

pub const NAMES: [&str; 6] = ["stream", "sse", "modern", "hung", "dead", "flood"];
/// Each server's tokens have a range of versions to themselves.
const TOKEN_VERSIONS: u64 = 1_000_000;

/// The server that a job is for. Each gets ids of every form.
pub fn owner(job: usize) -> &'static str {
    NAMES[job / 3 % NAMES.len()]
}

#[derive(Clone, Copy, PartialEq)]
pub enum Health {
    Up,
    Hung,
    Dead,
}

pub struct Member {
    world: Rc<World>,
    pub name: &'static str,
    pub server: Rc<Server>,
    pub network: Rc<Network>,
    pub health: Cell<Health>,
    first_token: u64,
    sessions: Rc<RefCell<BTreeSet<String>>>,
    /// The flooding server's listening stream.
    firehose: RefCell<Option<Rc<Outlet>>>,
    last_question: Cell<usize>,
}

impl Member {
    pub fn new(world: &Rc<World>, index: usize, kind: Kind, jobs: usize) -> Rc<Self> {
        let (name, first_token) = (NAMES[index], index as u64 * TOKEN_VERSIONS);
        let (server, sessions) = (Server::new(world, kind, false, jobs), Rc::<RefCell<BTreeSet<String>>>::default());
        server.token.set(first_token);
        server.tools.replace(vec![json!({ "name": "work" })]);
        let (behind, issued) = (server.clone(), sessions.clone());
        let handle = move |arrival: &Arrival| {
            let response = behind.handle(arrival);
            issued.borrow_mut().extend(response.headers.get("mcp-session-id").map(String::from));
            Response { headers: response.headers.with("set-cookie", &format!("owner={name}; Path=/")), ..response }
        };
        Rc::new(Self {
            world: world.clone(),
            name,
            server,
            network: Network::new(world, Rc::new(handle)),
            health: Cell::new(Health::Up),
            first_token,
            sessions,
            firehose: RefCell::default(),
            last_question: Cell::new(0),
        })
    }

    /// All are on one origin, so that nothing is kept apart by its host alone.
    pub fn options(&self) -> Value {
        let headers = json!({ "x-api-key": format!("{SECRET}-key-{}", self.name) });
        json!({ "url": format!("https://server.test/{}", self.name), "oauth": null, "headers": headers })
    }

    /// Sends logs, and questions under the ids that the other servers use for theirs.
    pub fn flood(&self, count: usize) {
        let Some(stream) = self.firehose.borrow().clone() else { return };
        for id in (self.last_question.get() + 1..).filter(|id| owner(*id) != self.name).take(count) {
            self.last_question.set(id);
            let params = json!({ "message": self.name });
            stream.send(json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": params }));
            stream.send(notification("notifications/cancelled", json!({ "requestId": id + 1 })));
            stream.send(notification("notifications/message", json!({ "level": "info", "data": id })));
        }
    }

    fn assert_is_own(&self, arrival: &Arrival) {
        let (name, headers, message) = (self.name, &arrival.headers, &arrival.message);
        let blame = format!("{name} was sent {} {}", headers.as_wire(), arrival.body);
        if arrival.url.host_str() == Some("server.test") {
            assert!([&format!("/{name}"), "/messages"].contains(&arrival.url.path()), "{blame}");
            assert_eq!(headers.get("x-api-key"), self.options()["headers"]["x-api-key"].as_str(), "{blame}");
            let mut tokens = (self.first_token..=self.server.token.get()).map(bearer);
            assert!(tokens.any(|token| headers.get("authorization") == Some(&token)), "{blame}");
        }
        assert!(headers.get("cookie").is_none_or(|cookie| cookie == format!("owner={name}")), "{blame}");
        assert!(headers.get("mcp-session-id").is_none_or(|id| self.sessions.borrow().contains(id)), "{blame}");
        match message["method"].as_str() {
            Some("tools/call") => {
                assert!(owner(Job::of(message).0) == name && message["params"]["name"] == "work", "{blame}");
            }
            Some("notifications/cancelled") => {
                let is_named = |job: &usize| {
                    serde_json::from_str::<Value>(&Job(*job).id()).unwrap() == message["params"]["requestId"]
                };
                let job = (0..self.server.runs.borrow().len()).find(is_named);
                assert!(job.is_none_or(|job| owner(job) == name), "{blame}");
            }
            _ => {}
        }
        if let Some(asked) = message["result"]["content"]["asked"].as_str() {
            assert_eq!(asked.parse().map_or(asked, |job| owner(job)), name, "{blame}");
        }
    }

    fn never_answer(&self) -> Pending<Response> {
        let socket = self.network.sockets.token();
        Box::pin(async move {
            let _held = socket;
            pending().await
        })
    }
}

impl Http for Member {
    fn send(&self, request: &Request) -> Pending<Response> {
        let arrival = Arrival::of(request);
        self.assert_is_own(&arrival);
        let is_reply = arrival.verb == Verb::Post && arrival.message.get("method").is_none();
        let replied_to = arrival.message["id"].as_u64().filter(|_| is_reply);
        let is_listening = arrival.verb == Verb::Get && arrival.headers.get("last-event-id").is_none();
        match self.health.get() {
            Health::Hung => self.never_answer(),
            Health::Dead => Box::pin(ready(Err(Code::ConnectionFailed.error("refused")))),
            // It is too busy flooding to take the replies.
            Health::Up if self.name == "flood" && replied_to.is_some_and(|id| owner(id as usize) != self.name) => {
                self.never_answer()
            }
            Health::Up if self.name == "flood" && is_listening => {
                let (stream, response) = Outlet::open(&self.world, None);
                self.firehose.replace(Some(stream));
                Box::pin(ready(Ok(response)))
            }
            Health::Up => self.network.send(request),
        }
    }
}

impl Source for Member {
    fn read(&self) -> Pending<String> {
        Box::pin(ready(Ok(format!("Authorization: {}", bearer(self.server.token.get())))))
    }
}
