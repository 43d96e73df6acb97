//! An MCP server and its authorization server. They assert that no call runs twice, that each credential stays at its
//! own origin, and that no grant is lost which could have been kept.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use futures_util::stream;
use mcp_gangway::{
    error::{Code, Result},
    host::{Response, Verb},
    net::Headers,
};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::{SECRET, disk::Disk};
use crate::world::World;

pub const SERVER: &str = "https://server.test/mcp";
pub const LIFETIME_MS: u64 = 100_000;
/// Each way, where time is measured.
pub const LATENCY_MS: u64 = 500;
const RESOURCE_METADATA: &str = "https://server.test/.well-known/oauth-protected-resource/mcp";
/// A realm as Keycloak has it, whose metadata is at the last of the specified places.
const ISSUER: &str = "https://login.test/realm";
/// A sign-in that another copy has only just stored may cross with a new one.
const SETTLED_MS: u64 = 30_000;

pub struct Arrival {
    pub copy: usize,
    pub verb: Verb,
    pub url: Url,
    pub headers: Headers,
    pub body: String,
}

struct Grant {
    granted_at: u64,
    refresh_token: String,
    /// The copy that `refresh_token` was sent to.
    recipient: usize,
    /// Whether it is gone through no fault of the bridge's.
    is_lost: bool,
    is_revoked: bool,
}

pub struct Provider {
    world: Rc<World>,
    disk: Rc<Disk>,
    grants: RefCell<Vec<Grant>>,
    /// The grant of each token, and when an access token ends.
    tokens: RefCell<BTreeMap<String, (usize, u64)>>,
    calls_run: RefCell<BTreeSet<String>>,
    pub is_distant: Cell<bool>,
    pub tabs: Cell<usize>,
    pub refreshes: Cell<usize>,
    /// Runs once, between the rotation of a token and its answer.
    pub at_next_refresh: Cell<Option<Box<dyn FnOnce()>>>,
}

fn respond(status: u16, body: Value) -> Response {
    let headers = Headers::default().with("content-type", "application/json");
    let bytes = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
    Response { status, headers, body: Box::pin(stream::iter([Ok(bytes)])) }
}

impl Provider {
    pub fn new(world: &Rc<World>, disk: &Rc<Disk>) -> Rc<Self> {
        Rc::new(Self {
            world: world.clone(),
            disk: disk.clone(),
            grants: RefCell::default(),
            tokens: RefCell::default(),
            calls_run: RefCell::default(),
            is_distant: Cell::new(false),
            tabs: Cell::new(0),
            refreshes: Cell::new(0),
            at_next_refresh: Cell::new(None),
        })
    }

    pub async fn exchange(&self, arrival: Arrival) -> Result<Response> {
        let travel = || self.world.sleep(if self.is_distant.get() { LATENCY_MS } else { self.world.below(40) });
        travel().await;
        let fault = self.world.is_faulty().then(|| self.world.below(20));
        let response = match fault {
            Some(0..6) => return Err(Code::ConnectionFailed.error("refused")),
            Some(6..12) => respond(503, Value::Null),
            Some(12..19) => {
                respond(502, json!({ "you sent": [arrival.headers.get("authorization"), Some(&arrival.body)] }))
            }
            Some(_) => {
                self.handle(&arrival);
                if arrival.url.path() == "/token" {
                    self.excuse(arrival.copy);
                }
                return Err(Code::ConnectionLost.error("reset"));
            }
            None => self.handle(&arrival),
        };
        travel().await;
        Ok(response)
    }

    fn handle(&self, arrival: &Arrival) -> Response {
        let seen = format!("{} {} {}", arrival.url, arrival.headers.as_wire(), arrival.body);
        let foreign: &[_] =
            if arrival.url.host_str() == Some("server.test") { &["refresh"] } else { &["access", "key"] };
        assert!(!foreign.iter().any(|kind| seen.contains(&format!("{SECRET}-{kind}"))), "promise 5: {seen}");
        match arrival.url.as_str() {
            SERVER => self.serve(arrival),
            RESOURCE_METADATA => respond(200, json!({ "resource": SERVER, "authorization_servers": [ISSUER] })),
            "https://login.test/realm/.well-known/openid-configuration" => respond(
                200,
                json!({
                    "issuer": ISSUER,
                    "authorization_endpoint": "https://login.test/authorize",
                    "registration_endpoint": "https://login.test/register",
                    "token_endpoint": "https://login.test/token",
                }),
            ),
            "https://login.test/register" => respond(201, json!({ "client_id": "client" })),
            "https://login.test/token" => self.grant_tokens(arrival),
            _ => respond(404, Value::Null),
        }
    }

    fn serve(&self, arrival: &Arrival) -> Response {
        let token = arrival.headers.get("authorization").and_then(|value| value.strip_prefix("Bearer "));
        let known = token.and_then(|token| self.tokens.borrow().get(token).copied());
        if !known.is_some_and(|(grant, end)| self.world.now() < end && !self.grants.borrow()[grant].is_revoked) {
            let (refusal, challenge) =
                (respond(401, Value::Null), format!("Bearer resource_metadata={RESOURCE_METADATA}"));
            return Response { headers: refusal.headers.with("www-authenticate", &challenge), ..refusal };
        }
        if arrival.verb != Verb::Post {
            return respond(405, Value::Null);
        }
        let message: Value = serde_json::from_str(&arrival.body).unwrap();
        let result = match message["method"].as_str() {
            _ if message["id"].is_null() => return respond(202, Value::Null),
            Some("initialize") => json!({
                "protocolVersion": "2025-11-25",
                "capabilities": { "tools": {} },
                "serverInfo": { "name": "server", "version": "1" },
            }),
            Some("tools/call") => {
                let tag = message["params"]["arguments"]["tag"].to_string();
                assert!(self.calls_run.borrow_mut().insert(tag), "promise 4: {message}");
                json!({ "content": [], "ran": true })
            }
            _ => json!({ "tools": [] }),
        };
        respond(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
    }

    fn grant_tokens(&self, arrival: &Arrival) -> Response {
        let form: BTreeMap<_, _> = form_urlencoded::parse(arrival.body.as_bytes()).collect();
        let (mut grants, now, recipient) = (self.grants.borrow_mut(), self.world.now(), arrival.copy);
        let refusal = respond(400, json!({ "error": "invalid_grant" }));
        let index = if let Some(token) = form.get("refresh_token") {
            let Some(&(index, _)) = self.tokens.borrow().get(&**token) else { return refusal };
            let grant = &mut grants[index];
            if grant.refresh_token != *token {
                assert!(grant.is_lost, "a spent refresh token came back at {now} ms, although its successor was kept");
                grant.is_revoked = true;
            }
            if grant.is_revoked {
                return refusal;
            }
            self.refreshes.update(|count| count + 1);
            self.at_next_refresh.take().into_iter().for_each(|action| action());
            index
        } else {
            let refresh_token = String::new();
            grants.push(Grant { granted_at: now, refresh_token, recipient, is_lost: false, is_revoked: false });
            grants.len() - 1
        };
        let [access, refresh] =
            ["access", "refresh"].map(|kind| format!("{SECRET}-{kind}-{}-end", self.world.serial()));
        self.tokens.borrow_mut().extend([&access, &refresh].map(|token| (token.clone(), (index, now + LIFETIME_MS))));
        (grants[index].refresh_token, grants[index].recipient) = (refresh.clone(), recipient);
        respond(200, json!({ "access_token": access, "refresh_token": refresh, "expires_in": LIFETIME_MS / 1000 }))
    }

    pub fn open_tab(&self) {
        let now = self.world.now();
        let is_keepable = |grant: &Grant| {
            !grant.is_lost && grant.granted_at + SETTLED_MS < now && self.disk.holds(&grant.refresh_token)
        };
        assert!(!self.grants.borrow().iter().any(is_keepable), "a tab was opened at {now} ms beside a good grant");
        assert!(self.tabs.get() == 0 || self.grants.borrow().iter().any(|grant| grant.is_lost), "a needless tab");
        self.tabs.update(|count| count + 1);
    }

    /// What `copy` was sent and has not written down could not be kept.
    pub fn excuse(&self, copy: usize) {
        for grant in self.grants.borrow_mut().iter_mut() {
            grant.is_lost |= grant.recipient == copy && !self.disk.holds(&grant.refresh_token);
        }
    }

    pub fn end_access_tokens(&self) {
        self.tokens.borrow_mut().values_mut().for_each(|(_, end)| *end = 0);
    }

    pub fn revoke(&self) {
        self.grants.borrow_mut().iter_mut().for_each(|grant| (grant.is_lost, grant.is_revoked) = (true, true));
    }
}
