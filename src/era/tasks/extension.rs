//! Tasks of the modern era, where a server refuses a client that lacks the extension, and a task is polled.
//!
//! A task's questions go to the client as an `input_required` result. Its `requestState` names the task, so nothing
//! is kept here meanwhile, and any copy of a Worker can carry on.

use std::{rc::Rc, time::Duration};

use super::requests::{HeldTask, TaskRequests, Unfinished};
use crate::{
    error::{Code, Result},
    host::{Host, Pending},
    jsonrpc::{Kind, Message, Object, quote, unquote},
    protocol::{self, method, tasks},
    server::{Answer, Client, Server, Status},
};

const MISSING_CLIENT_CAPABILITY: i64 = -32021;
const STATE_PREFIX: &str = "mcp-gangway-task:";
const USUAL_POLL_MS: f64 = 1000.0;
const SHORTEST_POLL_MS: f64 = 100.0;

pub struct ExtensionTasks {
    requests: TaskRequests,
}

/// Where a call that was interrupted by questions carries on.
struct Bookmark {
    /// As JSON text.
    task_id: String,
    /// The progress that was last reported, which must only rise.
    polls: u64,
}

impl Bookmark {
    fn of(message: &Message) -> Option<Self> {
        let state = message.text("requestState")?;
        let (polls, task_id) = state.strip_prefix(STATE_PREFIX)?.split_once(':')?;
        Some(Self { task_id: quote(task_id), polls: polls.parse().ok()? })
    }

    fn json(&self) -> String {
        quote(&format!("{STATE_PREFIX}{}:{}", self.polls, unquote(&self.task_id).unwrap_or_default()))
    }
}

impl ExtensionTasks {
    pub fn new(host: &Rc<Host>, server: Rc<dyn Server>, unfinished: &Rc<Unfinished>) -> Rc<Self> {
        Rc::new(Self { requests: TaskRequests { host: host.clone(), server, unfinished: unfinished.clone() } })
    }

    /// The `requestState` with which a request gets the result of a task that exists.
    pub fn state_for(task_id: &str) -> String {
        Bookmark { task_id: task_id.to_owned(), polls: 0 }.json()
    }

    /// Holds the task whose questions these are, for a caller that puts them to the client itself.
    pub fn hold_while_asking(&self, call: &Message, questions: &Message) -> Option<HeldTask> {
        self.hold_for(call, &Bookmark::of(questions)?)
    }

    /// A client that only waits for a task of its own does not end it by leaving.
    fn hold_for(&self, request: &Message, bookmark: &Bookmark) -> Option<HeldTask> {
        (request.method() == method::CALL_TOOL).then(|| self.requests.hold(&bookmark.task_id, request))
    }

    async fn call_tool(self: Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let answer = self.requests.server.clone().call(call, client).await?;
        let wants_tasks = answer.error_code() == Some(MISSING_CLIENT_CAPABILITY)
            && tasks::has_extension(&answer.object("data").object("requiredCapabilities"));
        if wants_tasks && !tasks::is_declared(call) {
            Box::pin(self.run_as_task(call, client)).await
        } else {
            Ok(answer)
        }
    }

    async fn run_as_task(&self, call: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let mut declared = call.clone();
        tasks::declare(&mut declared);
        let task_id_in =
            |created: &Message| created.get("taskId").filter(|_| tasks::is_task(created)).map(String::from);
        let (created, task) = self.requests.create(declared, client, task_id_in).await?;
        let Some(task) = task else { return Ok(created) };
        let mut bookmark = Bookmark { task_id: task.id.clone(), polls: 0 };
        if created.text("status").as_deref() == Some("working") {
            self.wait(call, &created, &mut bookmark, client).await;
        }
        self.poll(call, bookmark, Some(task), client).await
    }

    async fn resume(self: Rc<Self>, request: &Message, bookmark: Bookmark, client: &Rc<dyn Client>) -> Result<Message> {
        let task = self.hold_for(request, &bookmark);
        if let Some(responses) = request.get("inputResponses") {
            let mut update = self.about(&bookmark, tasks::UPDATE, request);
            update.set("inputResponses", responses);
            let answer = self.requests.follow(&mut update, client).await?;
            if answer.kind() != Kind::Result {
                return Ok(Message::error(request.id_json(), answer.body().unwrap_or_default()));
            }
        }
        self.poll(request, bookmark, task, client).await
    }

    fn about(&self, bookmark: &Bookmark, method: &str, call: &Message) -> Message {
        let mut request = self.requests.about(&bookmark.task_id, method, call);
        tasks::declare(&mut request);
        request
    }

    async fn poll(
        &self,
        call: &Message,
        mut bookmark: Bookmark,
        task: Option<HeldTask>,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        loop {
            let state = self.requests.follow(&mut self.about(&bookmark, tasks::GET, call), client).await?;
            if state.kind() != Kind::Result {
                return Ok(Message::error(call.id_json(), state.body().unwrap_or_default()));
            }
            if let Some(mut answer) = answer_in(&state, call, &bookmark)? {
                task.into_iter().for_each(HeldTask::let_go);
                if answer.kind() == Kind::Error {
                    protocol::redact_error(&self.requests.host.secrets, &mut answer);
                }
                protocol::complete_result(&mut answer, method::CALL_TOOL);
                return Ok(answer);
            }
            self.wait(call, &state, &mut bookmark, client).await;
        }
    }

    /// Tells the client that the task lives, and waits for as long as the server asks.
    async fn wait(&self, call: &Message, state: &Message, bookmark: &mut Bookmark, client: &Rc<dyn Client>) {
        bookmark.polls = bookmark.polls.saturating_add(1);
        if let Some(token) = call.object("_meta").get("progressToken") {
            let progress = Object::default().with("progressToken", token).with("progress", bookmark.polls.to_string());
            let params = progress.with_some("message", state.get("statusMessage")).json();
            client.ready().await;
            client.notify(Message::notification(method::PROGRESS, Some(&params)));
        }
        let asked = state.get("pollIntervalMs").and_then(|json| json.parse().ok()).unwrap_or(USUAL_POLL_MS);
        self.requests.host.sleep(Duration::from_millis(SHORTEST_POLL_MS.max(asked) as u64)).await;
    }
}

/// What the call is answered with, or `None` while the task needs nothing but time.
fn answer_in(state: &Message, call: &Message, bookmark: &Bookmark) -> Result<Option<Message>> {
    let unreadable = || Code::BadResponse.error("The tool was started as a task, whose state cannot be read.");
    let object = |key| state.get(key).filter(|json| json.starts_with('{')).ok_or_else(unreadable);
    Ok(match &*state.text("status").unwrap_or_default() {
        "working" => None,
        "completed" => Some(call.reply(object("result")?)),
        "failed" => Some(Message::error(call.id_json(), object("error")?)),
        "cancelled" => {
            let reason = state.text("statusMessage").unwrap_or_default();
            return Err(Code::Closed.error(format!("The tool's task was cancelled. {reason:.200}").trim_end()));
        }
        "input_required" => {
            // The server may go on showing a question for a while after it has the response.
            let (answered, mut open) = (call.object("inputResponses"), state.object("inputRequests"));
            for key in answered.members().filter_map(|(key, _)| unquote(key)) {
                open = open.without(&key);
            }
            let result = protocol::input_required(open.json()).with("requestState", bookmark.json());
            (!open.is_empty()).then(|| call.reply(&result.json()))
        }
        _ => return Err(unreadable()),
    })
}

impl Server for ExtensionTasks {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        match (request.method(), Bookmark::of(request)) {
            (method::CALL_TOOL | tasks::RESULT, Some(bookmark)) => Box::pin(self.resume(request, bookmark, client)),
            (method::CALL_TOOL, None) => Box::pin(self.call_tool(request, client)),
            _ => self.requests.server.clone().call(request, client),
        }
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        self.requests.server.clone().send(notification)
    }

    fn status(&self) -> Status {
        self.requests.server.status()
    }
}
