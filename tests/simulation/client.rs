//! A client of either era. It checks promises 1, 2 and 3 on everything that it reads.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    rc::Rc,
};

use futures_channel::oneshot;
use mcp_gangway::{host::Finally, jsonrpc::elements};
use serde_json::{Value, json};

use crate::{
    job::{Job, META, RESOURCE, Tool},
    stage::Stage,
};

const PATIENCE_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tally {
    pub results: usize,
    pub errors: usize,
    /// Errors of a server whose question was refused or lost.
    pub unasked: usize,
    pub cancelled: usize,
    pub updates: usize,
    pub tool_changes: usize,
}

pub struct Client {
    stage: Rc<Stage>,
    is_modern: bool,
    is_direct: bool,
    waiting: RefCell<BTreeMap<String, oneshot::Sender<(String, Value)>>>,
    /// The last step seen of each job in flight.
    progress: RefCell<BTreeMap<usize, u64>>,
    pub tally: RefCell<Tally>,
    pub is_leaving: Cell<bool>,
}

fn reply_to(question: &Value) -> Value {
    assert_eq!(question["method"], "elicitation/create");
    json!({ "action": "accept", "content": { "asked": question["params"]["message"] } })
}

impl Client {
    pub fn start(stage: &Rc<Stage>, is_modern: bool, is_direct: bool) -> Rc<Self> {
        let (waiting, progress, tally, is_leaving) = Default::default();
        let client = Rc::new(Self { stage: stage.clone(), is_modern, is_direct, waiting, progress, tally, is_leaving });
        let reader = client.clone();
        stage.world.tasks.detach(async move {
            while let Some(line) = reader.stage.hear().await {
                match line.starts_with('[') {
                    true => elements(&line).for_each(|text| reader.read(text)),
                    false => reader.read(&line),
                }
            }
        });
        client
    }

    fn say(&self, line: impl ToString) {
        if !self.is_leaving.get() {
            self.stage.say(&line.to_string());
        }
    }

    fn read(&self, text: &str) {
        let message: Value = serde_json::from_str(text).unwrap_or_else(|_| panic!("promise 2: {text}"));
        let parts = ["method", "result", "error"].iter().filter(|key| message.get(key).is_some()).count();
        assert!(message["jsonrpc"] == "2.0" && parts == 1, "promise 2: {text}");
        match message["method"].as_str() {
            None => {
                let caller = self.waiting.borrow_mut().remove(&message["id"].to_string());
                drop(
                    caller.unwrap_or_else(|| panic!("promise 1: nobody waits for {text}")).send((text.into(), message)),
                );
            }
            Some("notifications/progress") => {
                let (job, step) = (&message["params"]["progressToken"], &message["params"]["progress"]);
                if let Some(last) = self.progress.borrow_mut().get_mut(&(job.as_u64().unwrap() as usize)) {
                    *last += 1;
                    assert_eq!(step, last, "progress was skipped or repeated");
                }
            }
            Some("notifications/resources/updated") => self.tally.borrow_mut().updates += 1,
            Some("notifications/tools/list_changed") => self.tally.borrow_mut().tool_changes += 1,
            Some(_) if message.get("id").is_some() => {
                assert!(!self.is_modern, "a modern client was sent a request: {text}");
                self.say(json!({ "jsonrpc": "2.0", "id": message["id"], "result": reply_to(&message) }));
            }
            Some(_) => {}
        }
    }

    /// Sends a request, and cancels it if `cancel_after_ms` pass first.
    async fn exchange(&self, id: &str, line: String, cancel_after_ms: Option<u64>) -> Option<(String, Value)> {
        let (world, id) = (&self.stage.world, serde_json::from_str::<Value>(id).unwrap());
        let (sender, mut answer) = oneshot::channel();
        self.waiting.borrow_mut().insert(id.to_string(), sender);
        self.say(if !self.is_modern && world.below(20) == 0 { format!("[{line}]") } else { line });
        if let Some(answer) = world.within(cancel_after_ms.unwrap_or(PATIENCE_MS), &mut answer).await {
            return answer.ok();
        }
        assert!(cancel_after_ms.is_some(), "promise 1: no answer for {id}");
        self.say(json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": id } }));
        // One answer may have crossed the cancellation.
        let crossed = world.within(if self.is_leaving.get() { PATIENCE_MS } else { 1 }, answer).await;
        self.waiting.borrow_mut().remove(&id.to_string());
        crossed.and_then(Result::ok)
    }

    /// Makes a request, and returns whether it got a result.
    pub async fn ask(&self, method: &str, params: Value) -> bool {
        self.answer_to(method, params).await.get("result").is_some()
    }

    pub async fn answer_to(&self, method: &str, mut params: Value) -> Value {
        if self.is_modern {
            params["_meta"] = serde_json::from_str(&format!("{{{META}}}")).unwrap();
        }
        let id = json!(format!("{method} {}", self.stage.world.serial()));
        let line = json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string();
        let cancel_after_ms = (method == "subscriptions/listen").then_some(u64::MAX / 2);
        self.exchange(&id.to_string(), line, cancel_after_ms).await.unwrap().1
    }

    /// Shakes hands where the era has that, and subscribes to the resource for good.
    pub async fn open(self: &Rc<Self>) {
        if self.is_modern {
            let this = self.clone();
            return self.stage.world.tasks.detach(async move {
                while !this.is_leaving.get() {
                    this.ask(
                        "subscriptions/listen",
                        json!({ "notifications": { "resourceSubscriptions": [RESOURCE] } }),
                    )
                    .await;
                    this.stage.world.sleep(1000).await;
                }
            });
        }
        let capabilities = json!({ "elicitation": {} });
        while !self.ask("initialize", json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities })).await {}
        self.say(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        while !self.ask("resources/subscribe", json!({ "uri": RESOURCE })).await {}
    }

    pub async fn call(&self, job: Job) {
        self.call_as("work", job).await;
    }

    /// `name` is the tool's, as the client is shown it.
    pub async fn call_as(&self, name: &str, job: Job) {
        let world = &self.stage.world;
        self.progress.borrow_mut().insert(job.0, 0);
        let _done = Finally::new(|| _ = self.progress.borrow_mut().remove(&job.0));
        let impulse = (world.below(40) == 0).then(|| world.below(20));
        let cancel_after_ms = if job.tool() == Tool::Hang { Some(500) } else { impulse };
        let (mut id, mut more) = (job.id(), String::new());
        let outcome = loop {
            let request = job.request(&id, self.is_modern, &more).replacen("work", name, 1);
            match self.exchange(&id, request, cancel_after_ms).await {
                Some((_, Value::Object(answer)))
                    if answer.get("result").is_some_and(|it| it["inputRequests"].is_object()) =>
                {
                    if self.is_leaving.get() {
                        break None;
                    }
                    let (state, questions) = (&answer["result"]["requestState"], &answer["result"]["inputRequests"]);
                    let replies = questions.as_object().unwrap().iter().map(|(key, it)| (key.clone(), reply_to(it)));
                    more = format!(r#""requestState":{state},"inputResponses":{},"#, Value::from_iter(replies));
                    id = format!(r#""retry {}""#, world.serial());
                }
                outcome => break outcome,
            }
        };
        let mut tally = self.tally.borrow_mut();
        match outcome {
            None => tally.cancelled += 1,
            Some((_, answer)) if answer["error"]["code"] == -32050 => tally.unasked += 1,
            Some((_, answer)) if answer.get("error").is_some() => tally.errors += 1,
            Some((text, answer)) => {
                tally.results += 1;
                assert!(text.contains(&job.content()), "promise 3: {text}");
                assert!(!self.is_direct || text == job.answer(&id, self.is_modern), "promise 3: {text}");
                assert!(!self.is_modern || answer["result"]["resultType"] == "complete", "{text}");
            }
        }
    }

    pub fn unanswered(&self) -> Vec<String> {
        self.waiting.borrow().keys().cloned().collect()
    }
}
