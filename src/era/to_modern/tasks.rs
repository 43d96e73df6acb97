//! A client that follows tasks as 2025-11-25 has them, and a server that has the extension.

use std::rc::Rc;

use super::ToModern;
use crate::{
    era::tasks::ExtensionTasks,
    error::{Code, Result},
    jsonrpc::{Edit, Kind, Message, Object, quote},
    limits,
    protocol::{method, tasks},
    secret::random_token,
    server::Client,
};

/// A call that the server answered at once, though the client asked for a task.
#[derive(Clone)]
pub struct FinishedCall {
    task: String,
    result: Message,
}

impl ToModern {
    pub(super) fn is_about_tasks(&self, request: &Message) -> bool {
        let may_be = match request.method() {
            method::CALL_TOOL => request.get("task").is_some(),
            other => [method::LIST_TOOLS, tasks::GET, tasks::RESULT, tasks::CANCEL].contains(&other),
        };
        may_be && tasks::are_in_core(&Object::or_empty(Some(&self.agreement.borrow().server_capabilities)))
    }

    pub(super) async fn answer_about_tasks(&self, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        match request.method() {
            method::LIST_TOOLS => return self.relay(request, client).await.map(allow_tasks),
            method::CALL_TOOL => return self.create_task(request, client).await,
            _ => {}
        }
        let id = request.get("taskId").ok_or_else(|| Code::InvalidParams.error("The request names no task."))?;
        let params = Object::default().with("taskId", id).json();
        let about = |method| Message::request(request.id_json(), method, Some(&params));
        let has_ended = || Code::InvalidParams.error("The task has ended already.");
        let mut answer = match (request.method(), self.finished_calls.get(id)) {
            (tasks::GET, Some(finished)) => return Ok(request.reply(&finished.task)),
            (tasks::CANCEL, Some(_)) => return Err(has_ended()),
            (_, Some(finished)) => finished.result,
            (tasks::GET, None) => return self.get_task(about(tasks::GET), client).await,
            (tasks::CANCEL, None) => {
                let acknowledgement = self.relay_with_tasks(about(tasks::CANCEL), client).await?;
                if acknowledgement.kind() != Kind::Result {
                    return Ok(acknowledgement);
                }
                // The extension only acknowledges, where the client expects the cancelled task.
                let mut task = self.get_task(about(tasks::GET), client).await?;
                match task.text("status").as_deref() {
                    Some("completed" | "failed") => return Err(has_ended()),
                    Some(_) => task.set("status", "\"cancelled\""),
                    None => {}
                }
                return Ok(task);
            }
            (_, None) => {
                let mut waiting = about(tasks::RESULT);
                waiting.set("requestState", &ExtensionTasks::state_for(id));
                self.relay(&mut waiting, client).await?
            }
        };
        answer.set_id(request.id_json());
        if answer.kind() == Kind::Result {
            answer.set("_meta", &answer.object("_meta").with(tasks::RELATED_TASK, params.as_str()).json());
        }
        Ok(answer)
    }

    async fn get_task(&self, request: Message, client: &Rc<dyn Client>) -> Result<Message> {
        let state = self.relay_with_tasks(request, client).await?;
        Ok(if state.kind() == Kind::Result { state.reply(&older_task(&state)) } else { state })
    }

    async fn create_task(&self, call: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        // Looked at beforehand, since a result that could not be kept would be lost.
        let (count, bytes) = (self.finished_calls.sum(|_| 1), self.finished_calls.sum(|it| it.result.as_str().len()));
        if count >= limits::CALLS_IN_FLIGHT || bytes >= limits::MESSAGE_BYTES {
            return Err(Code::TooManyCalls.error("Too many results of tasks are being kept. Call without a task."));
        }
        let mut plain = call.clone();
        plain.remove("task");
        let answer = self.relay_with_tasks(plain, client).await?;
        let task = match answer.kind() {
            Kind::Result if tasks::is_task(&answer) => older_task(&answer),
            Kind::Result => self.keep(answer)?,
            _ => return Ok(answer),
        };
        Ok(call.reply(&Object::default().with("task", task).json()))
    }

    /// Returns the JSON text of a task that has this result.
    fn keep(&self, result: Message) -> Result<String> {
        let (id, now) = (quote(&random_token()?), quote(&timestamp(self.host.unix_ms())));
        let task = Object::default()
            .with("taskId", id.as_str())
            .with("status", if result.get("isError") == Some("true") { "\"failed\"" } else { "\"completed\"" })
            .with("createdAt", now.as_str())
            .with("lastUpdatedAt", now.as_str())
            .with("ttl", limits::PARKED_CALL.as_millis().to_string())
            .json();
        self.finished_calls.insert(&self.host, id, FinishedCall { task: task.clone(), result }, limits::PARKED_CALL);
        Ok(task)
    }
}

fn older_task(state: &Message) -> String {
    tasks::as_older(&Object::or_empty(state.body())).json()
}

/// A modern server decides at each call, so any of its tools may become a task.
fn allow_tasks(mut page: Message) -> Message {
    let optional = |tool: Object| tool.with("execution", r#"{"taskSupport":"optional"}"#).json();
    page.edit_elements("tools", &mut |json| Object::parse(json).map(optional).map_or(Edit::Keep, Edit::Replace));
    page
}

/// In the form of RFC 3339.
fn timestamp(unix_ms: u64) -> String {
    use cookie::time::OffsetDateTime;
    let time = OffsetDateTime::from_unix_timestamp((unix_ms / 1000) as i64).unwrap_or(OffsetDateTime::UNIX_EPOCH);
    let ((year, month, day), (hour, minute, second)) = (time.to_calendar_date(), time.to_hms());
    format!("{year:04}-{:02}-{day:02}T{hour:02}:{minute:02}:{second:02}Z", month as u8)
}
