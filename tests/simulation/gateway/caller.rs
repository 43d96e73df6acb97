//! A caller of each kind. It checks promises 1, 2, 3 and 5, and that nothing of another caller's reaches it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::{StreamExt, stream::LocalBoxStream};
use mcp_gangway::{
    host::{Body, Task},
    net::Headers,
};
use serde_json::{Value, json};

use super::runtime::{Part, Runtime, whole};
use crate::{
    job::{Job, META, MODERN, RESOURCE, Tool},
    server::notification,
    stage::SECRET,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Session,
    Socket,
    Modern,
}

pub struct Reply {
    /// 0 if the object was reset before it responded.
    pub status: u16,
    pub headers: Headers,
    /// Each message as it was written.
    pub messages: LocalBoxStream<'static, String>,
}

pub struct Caller {
    runtime: Rc<Runtime>,
    way: Way,
    pub token: String,
    pub session: RefCell<Option<String>>,
    socket: RefCell<Option<UnboundedSender<Vec<u8>>>>,
    /// On a socket: the way to each call in flight, by its id and by its job.
    waiting: RefCell<BTreeMap<String, UnboundedSender<String>>>,
    listening: RefCell<Option<Task>>,
    /// Every job that it has asked for.
    jobs: RefCell<Vec<usize>>,
    pub updates: Cell<usize>,
}

fn checked(line: &str) -> String {
    assert!(!line.contains(SECRET), "promise 5: a credential is in {line}");
    assert_eq!(serde_json::from_str::<Value>(line).expect("promise 2")["jsonrpc"], "2.0", "promise 2: {line}");
    line.to_owned()
}

fn job_in(message: &Value) -> Option<usize> {
    let asked = message["params"]["message"].as_str().and_then(|text| text.parse().ok());
    asked.or(message["params"]["progressToken"].as_u64().map(|job| job as usize))
}

fn consent(question: &Value) -> Value {
    json!({ "action": "accept", "content": { "asked": question["params"]["message"] } })
}

impl Caller {
    pub fn new(runtime: &Rc<Runtime>, way: Way, token: String) -> Rc<Self> {
        let (session, socket, waiting, listening, jobs, updates) = Default::default();
        Rc::new(Self { runtime: runtime.clone(), way, token, session, socket, waiting, listening, jobs, updates })
    }

    pub fn headers(&self) -> Headers {
        let mut headers = Headers::default().with("authorization", &format!("Bearer {}", self.token));
        self.session.borrow().iter().for_each(|id| headers.push("mcp-session-id", id));
        headers.with("content-type", "application/json")
    }

    pub async fn fetch(&self, method: &str, headers: Headers, body: Body) -> Reply {
        let (_, mut parts) = self.runtime.fetch(method, headers, body);
        let (status, headers) = match parts.next().await {
            Some(Part::Head(status, headers)) => (status, headers),
            _ => (0, Headers::default()),
        };
        assert!(!headers.as_wire().contains(SECRET), "promise 5");
        let has_events = headers.has_content_type("text/event-stream");
        let messages = parts.flat_map(move |part| {
            let Part::Bytes(bytes) = part else { panic!("a second response") };
            let text = String::from_utf8(bytes).expect("promise 2");
            let data =
                text.lines().filter_map(|line| if has_events { line.strip_prefix("data: ") } else { Some(line) });
            futures_util::stream::iter(data.map(checked).collect::<Vec<_>>())
        });
        Reply { status, headers, messages: Box::pin(messages) }
    }

    pub async fn post(&self, text: &str) -> Reply {
        let (message, mut headers) = (serde_json::from_str::<Value>(text).unwrap(), self.headers());
        if self.way == Way::Socket {
            let (sender, messages) = unbounded();
            if message.get("method").and(message.get("id")).is_some() {
                let keys = [message["id"].to_string(), format!("job {}", message["params"]["arguments"]["job"])];
                self.waiting.borrow_mut().extend(keys.map(|key| (key, sender.clone())));
            }
            if self.socket.borrow().as_ref().is_none_or(|socket| socket.unbounded_send(text.into()).is_err()) {
                sender.close_channel();
            }
            return Reply { status: 200, headers: Headers::default(), messages: Box::pin(messages) };
        }
        if self.way == Way::Modern {
            headers =
                headers.with("mcp-protocol-version", MODERN).with("mcp-method", message["method"].as_str().unwrap());
            message["params"]["name"].as_str().inspect(|name| headers.push("mcp-name", name));
        }
        self.fetch("POST", headers, whole(text.as_bytes())).await
    }

    /// The headers of the response, if the answer is a result.
    pub async fn ask(&self, method: &str, params: Value) -> Option<Headers> {
        let id = format!("own-{}", self.runtime.world.serial());
        let reply =
            self.post(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string()).await;
        let answers: Vec<_> = reply.messages.collect().await;
        serde_json::from_str::<Value>(answers.last()?).unwrap().get("result").map(|_| reply.headers)
    }

    pub async fn initialize(&self) -> Option<()> {
        let client = json!({ "name": "simulated", "version": "1" });
        let params =
            json!({ "protocolVersion": "2025-06-18", "capabilities": { "elicitation": {} }, "clientInfo": client });
        let headers = self.ask("initialize", params).await?;
        self.session.replace(headers.get("mcp-session-id").map(String::from));
        Some(())
    }

    /// Opens, subscribes and listens, and does again whatever fails or ends.
    pub async fn connect(self: &Rc<Self>) {
        let this = self.clone();
        let (ready, mut is_ready) = unbounded();
        self.listening.replace(Some(self.runtime.world.tasks.start(async move {
            loop {
                match this.way {
                    Way::Session => this.listen_in_session(&ready).await,
                    Way::Socket => this.use_socket(&ready).await,
                    Way::Modern => this.listen(&ready).await,
                }
                this.runtime.world.sleep(500).await;
            }
        })));
        is_ready.next().await;
    }

    pub fn leave(&self) {
        self.listening.take();
    }

    async fn set_up(&self) {
        let (world, initialized) = (&self.runtime.world, notification("notifications/initialized", json!({})));
        while self.initialize().await.is_none() {
            world.sleep(500).await;
        }
        while !matches!(self.post(&initialized.to_string()).await.status, 200 | 202) {}
        world.sleep(100).await;
        while self.ask("resources/subscribe", json!({ "uri": RESOURCE })).await.is_none() {
            world.sleep(500).await;
        }
    }

    async fn listen_in_session(&self, ready: &UnboundedSender<()>) {
        if self.session.borrow().is_none() {
            self.set_up().await;
            ready.unbounded_send(()).ok();
        }
        let mut reply = self.fetch("GET", self.headers(), whole(&[])).await;
        assert_ne!(reply.status, 404, "a session that was reported as open is gone");
        while let Some(line) = reply.messages.next().await {
            self.hear(&serde_json::from_str(&line).unwrap());
        }
    }

    async fn listen(&self, ready: &UnboundedSender<()>) {
        let params = format!(r#"{{"_meta":{{{META}}},"notifications":{{"resourceSubscriptions":["{RESOURCE}"]}}}}"#);
        let request = format!(r#"{{"jsonrpc":"2.0","id":0,"method":"subscriptions/listen","params":{params}}}"#);
        let mut reply = self.post(&request).await;
        while let Some(line) = reply.messages.next().await {
            ready.unbounded_send(()).ok();
            self.hear(&serde_json::from_str(&line).unwrap());
        }
    }

    async fn use_socket(&self, ready: &UnboundedSender<()>) {
        let (sender, sent) = unbounded();
        let mut reply = self.fetch("GET", self.headers().with("upgrade", "websocket"), Box::pin(sent.map(Ok))).await;
        let reading = async {
            while let Some(line) = reply.messages.next().await {
                let message: Value = serde_json::from_str(&line).unwrap();
                self.hear(&message);
                if message.get("method").is_none() && !message["id"].is_null() {
                    let call = self.waiting.borrow_mut().remove(&message["id"].to_string());
                    let call = call.unwrap_or_else(|| panic!("promise 1: nobody waits for {line}"));
                    call.unbounded_send(line).ok();
                    call.close_channel();
                } else if let Some(job) = job_in(&message) {
                    self.waiting.borrow()[&format!("job {job}")].unbounded_send(line).ok();
                }
            }
        };
        let setting_up = async {
            self.set_up().await;
            ready.unbounded_send(()).ok();
            std::future::pending().await
        };
        if reply.status == 101 {
            self.socket.replace(Some(sender));
            mcp_gangway::host::race(reading, setting_up).await;
        }
        self.socket.take();
        self.waiting.borrow().values().for_each(UnboundedSender::close_channel);
    }

    fn hear(&self, message: &Value) {
        assert!(job_in(message).is_none_or(|job| self.jobs.borrow().contains(&job)), "another caller's: {message}");
        self.updates.set(self.updates.get() + usize::from(message["method"] == "notifications/resources/updated"));
    }

    /// Runs a job under an id. Returns whether it got a result, or was given up as it should be.
    pub async fn work(&self, job: Job, id: &str) -> bool {
        let (runtime, is_modern) = (&self.runtime, self.way == Way::Modern);
        self.jobs.borrow_mut().push(job.0);
        if job.tool() == Tool::Hang {
            runtime.world.within(2000, self.round(job, id, "")).await;
            if !is_modern {
                let cancellation = json!({ "requestId": serde_json::from_str::<Value>(id).unwrap() });
                self.post(&notification("notifications/cancelled", cancellation).to_string()).await;
            }
            return true;
        }
        let Some(mut answer) = self.round(job, id, "").await else { return false };
        let result = &serde_json::from_str::<Value>(&answer).unwrap()["result"];
        if let Some((key, question)) = result["inputRequests"].as_object().and_then(|all| all.iter().next()) {
            assert_eq!(job_in(question), Some(job.0), "another call's question");
            let (state, responses) = (&result["requestState"], json!({ key: consent(question) }));
            let more = format!(r#""requestState":{state},"inputResponses":{responses},"#);
            answer = self.round(job, id, &more).await.unwrap_or_default();
        }
        let is_result = answer.contains("structuredContent");
        assert!(!is_result || answer.contains(&job.content()), "promise 3, or another call's answer: {answer}");
        is_result
    }

    /// One request and its answer. Only a reset, or a socket that has closed, may leave it without.
    async fn round(&self, job: Job, id: &str, more: &str) -> Option<String> {
        let evictions = self.runtime.evictions.get();
        let mut reply = self.post(&job.request(id, self.way == Way::Modern, more)).await;
        assert!(reply.status != 404 || self.way == Way::Modern, "a session that was reported as open is gone");
        let mut answer = None;
        while let Some(line) = reply.messages.next().await {
            assert!(answer.is_none(), "promise 1: {line} came after the answer");
            let message: Value = serde_json::from_str(&line).unwrap();
            assert!(job_in(&message).is_none_or(|other| other == job.0), "another call's: {line}");
            if message["method"] == "elicitation/create" {
                self.post(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": consent(&message) }).to_string())
                    .await;
            } else if message.get("method").is_none() {
                assert!(reply.status != 200 || message["id"] == serde_json::from_str::<Value>(id).unwrap(), "{line}");
                answer = Some(line);
            }
        }
        let is_cut =
            self.runtime.evictions.get() > evictions || self.way == Way::Socket && self.runtime.evictions.get() > 0;
        assert!(answer.is_some() || is_cut, "promise 1: job {} got no answer", job.0);
        answer
    }
}
