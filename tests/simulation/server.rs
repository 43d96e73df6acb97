//! A strict server of each kind. It checks promises 3 and 4 on every call that it runs.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use futures_channel::oneshot;
use futures_util::StreamExt;
use mcp_gangway::{
    host::{Response, Task, Verb},
    jsonrpc::Object,
};
use serde_json::{Value, json};

use crate::{
    job::{FRAGILE, Job, MODERN, RESOURCE, Tool},
    network::Arrival,
    outlet::{Outlet, json_body, whole},
    stage::bearer,
    world::World,
};

const VERSION: &str = "2025-06-18";
const PATIENCE_MS: u64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Streamable,
    Sse,
    Modern,
}

#[derive(Default)]
struct Session {
    is_initialized: Cell<bool>,
    is_subscribed: Cell<bool>,
    /// The GET stream.
    stream: RefCell<Option<Rc<Outlet>>>,
    resumable: RefCell<BTreeMap<u64, Rc<Outlet>>>,
    running: RefCell<BTreeMap<String, Task>>,
    questions: RefCell<BTreeMap<String, oneshot::Sender<Value>>>,
}

pub struct Server {
    world: Rc<World>,
    kind: Kind,
    /// Whether the client is of the same era, so that its bytes must arrive unchanged.
    is_direct: bool,
    pub token: Rc<Cell<u64>>,
    pub tools: RefCell<Vec<Value>>,
    sessions: RefCell<BTreeMap<String, Rc<Session>>>,
    listeners: RefCell<Vec<(Value, Rc<Outlet>)>>,
    /// For each job, a bit for each of its rounds that has run.
    pub runs: RefCell<Vec<u8>>,
    /// Calls that ran on although the client had cancelled them.
    pub uncancelled: Cell<usize>,
}

pub fn result(request: &Value, result: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "result": result })
}

pub fn error(request: &Value, code: i64, message: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": request["id"], "error": { "code": code, "message": message } })
}

pub fn notification(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "method": method, "params": params })
}

fn question(job: Job) -> Value {
    json!({ "method": "elicitation/create", "params": { "message": job.0.to_string() } })
}

fn is_reply_to(job: Job, reply: &Value) -> bool {
    reply["content"]["asked"] == question(job)["params"]["message"]
}

pub fn accepted() -> Response {
    whole(202, "text/plain", "")
}

impl Server {
    pub fn new(world: &Rc<World>, kind: Kind, is_direct: bool, jobs: usize) -> Rc<Self> {
        Rc::new(Self {
            world: world.clone(),
            kind,
            is_direct,
            token: Rc::default(),
            tools: RefCell::default(),
            sessions: RefCell::default(),
            listeners: RefCell::default(),
            runs: RefCell::new(vec![0; jobs]),
            uncancelled: Cell::new(0),
        })
    }

    pub fn session_count(&self) -> usize {
        self.sessions.borrow().len()
    }

    pub fn restart(&self) {
        self.sessions.take().values().for_each(|session| session.end());
        self.listeners.take();
    }

    pub fn update_resource(&self) {
        let updated = |params| notification("notifications/resources/updated", params);
        for session in self.sessions.borrow().values().filter(|session| session.is_subscribed.get()) {
            session.stream.borrow().iter().for_each(|stream| stream.send(updated(json!({ "uri": RESOURCE }))));
        }
        for (meta, stream) in self.listeners.borrow().iter() {
            stream.send(updated(json!({ "uri": RESOURCE, "_meta": meta })));
        }
    }

    pub fn handle(self: &Rc<Self>, arrival: &Arrival) -> Response {
        if self.world.is_faulty() {
            match self.world.below(20) {
                0 => self.restart(),
                1 => self.token.set(self.token.get() + 1),
                _ => {}
            }
        }
        if arrival.headers.get("authorization") != Some(&bearer(self.token.get())) {
            return whole(401, "text/plain", arrival.headers.as_wire());
        }
        let named = arrival.url.query().or(arrival.headers.get("mcp-session-id"));
        match (self.kind, arrival.verb, named) {
            (Kind::Modern, Verb::Post, _) => self.serve_modern(arrival),
            (Kind::Modern, ..) | (Kind::Sse, Verb::Post, None) => whole(405, "text/plain", ""),
            (Kind::Sse, _, None) => {
                let ((name, session), (stream, response)) = (self.open_session(), Outlet::open(&self.world, None));
                stream.write(format!("event: endpoint\ndata: /messages?{name}\n\n"));
                session.stream.replace(Some(stream));
                response
            }
            (_, _, None) if arrival.message["method"] == "initialize" => {
                let (name, session) = self.open_session();
                let response = self.serve_session(&session, arrival);
                Response { headers: response.headers.with("mcp-session-id", &name), ..response }
            }
            (_, verb, named) => {
                let session = named.and_then(|name| self.sessions.borrow().get(name).cloned());
                match (session, verb) {
                    (None, _) if named.is_some_and(|name| name.ends_with(['0', '2', '4', '6', '8'])) => {
                        whole(404, "text/plain", "")
                    }
                    (None, _) => json_body(400, error(&arrival.message, -32000, "No valid session ID provided")),
                    (Some(session), Verb::Post) => self.serve_session(&session, arrival),
                    (Some(session), Verb::Get) => self.serve_stream(&session, arrival),
                    (Some(session), Verb::Delete) => {
                        self.sessions.borrow_mut().remove(named.unwrap());
                        session.end();
                        accepted()
                    }
                }
            }
        }
    }

    fn open_session(&self) -> (String, Rc<Session>) {
        let (name, session) = (self.world.serial().to_string(), Rc::<Session>::default());
        self.sessions.borrow_mut().insert(name.clone(), session.clone());
        (name, session)
    }

    fn serve_stream(&self, session: &Session, arrival: &Arrival) -> Response {
        if let Some((name, seen)) = arrival.headers.get("last-event-id").and_then(|id| id.split_once('-')) {
            let stream = session.resumable.borrow().get(&name.parse().unwrap()).cloned();
            return stream.map_or_else(|| whole(410, "text/plain", ""), |stream| stream.resume(seen.parse().unwrap()));
        }
        let (stream, response) = Outlet::open(&self.world, None);
        session.stream.replace(Some(stream));
        response
    }

    fn serve_session(self: &Rc<Self>, session: &Rc<Session>, arrival: &Arrival) -> Response {
        let (message, id) = (&arrival.message, arrival.message["id"].to_string());
        let method = message["method"].as_str().unwrap_or_default();
        let version = (method != "initialize").then_some(VERSION);
        // A response may be sent during the handshake, before a version is agreed.
        assert!(method.is_empty() || arrival.headers.get("mcp-protocol-version") == version, "{message}");
        match method {
            "" => drop(session.questions.borrow_mut().remove(&id).map(|asker| asker.send(message.clone()))),
            "notifications/initialized" => session.is_initialized.set(true),
            "notifications/cancelled" => {
                drop(session.running.borrow_mut().remove(&message["params"]["requestId"].to_string()))
            }
            _ => return self.answer_in_session(session, arrival),
        }
        accepted()
    }

    fn answer_in_session(self: &Rc<Self>, session: &Rc<Session>, arrival: &Arrival) -> Response {
        let message = &arrival.message;
        let name = (self.kind == Kind::Streamable && self.world.below(2) == 0).then(|| self.world.serial());
        let (stream, response) = match self.kind {
            Kind::Sse => (session.stream.borrow().clone().unwrap(), accepted()),
            _ => Outlet::open(&self.world, name),
        };
        if let Some(name) = name {
            session.resumable.borrow_mut().insert(name, stream.clone());
            let (session, expiry) = (session.clone(), self.world.sleep(3000));
            self.world.tasks.detach(async move {
                expiry.await;
                session.resumable.borrow_mut().remove(&name);
            });
        }
        let greeting = json!({
            "protocolVersion": VERSION,
            "capabilities": { "tools": {}, "resources": { "subscribe": true } },
            "serverInfo": { "name": "simulated", "version": "1" },
        });
        match message["method"].as_str().unwrap() {
            "initialize" => stream.send(result(message, greeting)),
            "tools/call" => self.start_in_session(session, arrival, stream),
            "resources/subscribe" | "resources/unsubscribe" => {
                session.is_subscribed.set(message["method"] == "resources/subscribe");
                stream.send(result(message, json!({})));
            }
            _ => stream.send(result(message, json!({ "tools": self.tools }))),
        }
        response
    }

    fn start_in_session(self: &Rc<Self>, session: &Rc<Session>, arrival: &Arrival, stream: Rc<Outlet>) {
        // A fault can make `notifications/initialized` seem delivered when it was not.
        assert!(session.is_initialized.get() || self.world.fault_rate.get() > 0, "a call overtook the handshake");
        let (job, id) = self.admit(arrival, 1);
        let (this, owner, request) = (self.clone(), session.clone(), arrival.message.clone());
        let task = self.world.tasks.start(async move {
            this.work(job, &request, &stream).await;
            if job.tool() != Tool::Ask || this.ask(&owner, job, &stream).await {
                stream.send(job.answer(&id, false));
            } else {
                stream.send(error(&request, -32050, "No reply came"));
            }
            let _finished = owner.running.borrow_mut().remove(&request["id"].to_string());
        });
        session.running.borrow_mut().insert(arrival.message["id"].to_string(), task);
    }

    async fn ask(&self, session: &Session, job: Job, stream: &Outlet) -> bool {
        let (mut request, (sender, receiver)) = (question(job), oneshot::channel());
        request["jsonrpc"] = json!("2.0");
        request["id"] = json!(job.0);
        session.questions.borrow_mut().insert(job.0.to_string(), sender);
        stream.send(request);
        let reply = self.world.within(PATIENCE_MS, receiver).await.and_then(Result::ok).unwrap_or_default();
        session.questions.borrow_mut().remove(&job.0.to_string());
        reply.get("result").inspect(|result| assert!(is_reply_to(job, result), "{reply}")).is_some()
    }

    fn serve_modern(self: &Rc<Self>, arrival: &Arrival) -> Response {
        let (message, params) = (&arrival.message, &arrival.message["params"]);
        let Some(method) = arrival.headers.get("mcp-method") else {
            return json_body(400, error(message, -32020, "Mcp-Method is missing"));
        };
        assert_eq!(method, message["method"]);
        assert_eq!(arrival.headers.get("mcp-name"), params["name"].as_str());
        assert_eq!(arrival.headers.get("mcp-protocol-version"), Some(MODERN));
        assert_eq!(params["_meta"]["io.modelcontextprotocol/protocolVersion"], MODERN, "{message}");
        let (stream, mut response) = Outlet::open(&self.world, None);
        let capabilities = json!({ "tools": {}, "resources": { "subscribe": true } });
        match method {
            "server/discover" => {
                stream.send(result(message, json!({ "supportedVersions": [MODERN], "capabilities": capabilities })));
            }
            "subscriptions/listen" => {
                let meta = json!({ "io.modelcontextprotocol/subscriptionId": message["id"] });
                let agreed = json!({ "_meta": meta, "notifications": params["notifications"] });
                stream.send(notification("notifications/subscriptions/acknowledged", agreed));
                self.listeners.borrow_mut().retain(|(_, other)| !other.is_closed());
                self.listeners.borrow_mut().push((meta, stream));
            }
            "tools/call" => {
                let is_retry = params.get("requestState").is_some();
                let ((job, id), this, request) =
                    (self.admit(arrival, 1 << u8::from(is_retry)), self.clone(), message.clone());
                assert!(
                    !is_retry || params["requestState"] == job.id() && is_reply_to(job, &params["inputResponses"]["q"])
                );
                if job.tool() == Tool::Echo {
                    return json_body(200, job.answer(&id, true));
                }
                let task = self.world.tasks.start(async move {
                    this.work(job, &request, &stream).await;
                    let questions = json!({ "q": question(job) });
                    let more =
                        json!({ "resultType": "input_required", "inputRequests": questions, "requestState": job.id() });
                    match job.tool() == Tool::Ask && !is_retry {
                        true => stream.send(result(&request, more)),
                        false => stream.send(job.answer(&id, true)),
                    }
                });
                // Closing the response is what cancels the call.
                response.body = Box::pin(response.body.inspect(move |_| _ = &task));
            }
            _ => return json_body(200, result(message, json!({ "resultType": "complete", "tools": self.tools }))),
        }
        response
    }

    /// Notes that a round of a job runs, and returns the job and the id as it was written.
    fn admit(&self, arrival: &Arrival, round: u8) -> (Job, String) {
        let (job, mut runs) = (Job::of(&arrival.message), self.runs.borrow_mut());
        assert_eq!(runs[job.0] & round, 0, "promise 4: job {} ran twice", job.0);
        runs[job.0] |= round;
        assert!(arrival.body.contains(FRAGILE), "promise 3: {}", arrival.body);
        if self.is_direct && round == 1 {
            assert_eq!(arrival.body, job.request(&job.id(), self.kind == Kind::Modern, ""), "promise 3");
        }
        (job, Object::parse(&arrival.body).unwrap().get("id").unwrap().into())
    }

    async fn work(&self, job: Job, request: &Value, stream: &Outlet) {
        let token = &request["params"]["_meta"]["progressToken"];
        for step in (1..=2).filter(|_| job.tool() == Tool::Progress) {
            stream.send(notification("notifications/progress", json!({ "progressToken": token, "progress": step })));
            self.world.sleep(self.world.below(20)).await;
        }
        if job.tool() == Tool::Hang {
            self.world.sleep(PATIENCE_MS).await;
            self.uncancelled.set(self.uncancelled.get() + 1);
        }
    }
}

impl Session {
    fn end(&self) {
        self.running.take();
        self.stream.take().iter().chain(self.resumable.take().values()).for_each(|stream| stream.close());
    }
}
