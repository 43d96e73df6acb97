//! Two servers may give their tasks the same id, so the client sees each under its server's name.

use crate::{
    jsonrpc::{Edit, Message, Object, quote},
    protocol::{method, tasks::RELATED_TASK},
};

fn shown(server: &str, own_id: &str) -> String {
    quote(&format!("{}:{own_id}", encoded(server)))
}

/// The name without a colon, so that the first one ends it.
fn encoded(server: &str) -> String {
    url::form_urlencoded::byte_serialize(server.as_bytes()).collect()
}

/// The server's own id for a task, if the task is that server's.
pub fn own_id<'a>(server: &str, shown: &'a str) -> Option<&'a str> {
    shown.split_once(':').filter(|(name, _)| *name == encoded(server)).map(|(_, id)| id)
}

fn renamed(server: &str, task: Object) -> Option<String> {
    let id = shown(server, &task.text("taskId")?);
    Some(task.with("taskId", id).json())
}

/// Renames the tasks that a server's message names. `asked` is the method that it answers, or its own.
pub fn rename(server: &str, asked: &str, message: &mut Message) {
    let is_about_tasks =
        asked.starts_with("tasks/") && asked != "tasks/result" || asked.starts_with("notifications/tasks");
    if let Some(id) = message.text("taskId")
        && (is_about_tasks || message.text("resultType").as_deref() == Some("task"))
    {
        let id = shown(server, &id);
        message.set("taskId", &id);
    }
    if asked == method::CALL_TOOL
        && let Some(task) = message.get("task").and_then(|json| renamed(server, Object::parse(json)?))
    {
        message.set("task", &task);
    }
    if asked == "tasks/list" {
        let rename = |json: &str| Object::parse(json).and_then(|task| renamed(server, task));
        message.edit_elements("tasks", &mut |json| rename(json).map_or(Edit::Keep, Edit::Replace));
    }
    let about = message.object("_meta");
    if let Some(related) = renamed(server, about.object(RELATED_TASK)) {
        let about = about.with(RELATED_TASK, related).json();
        message.set("_meta", &about);
    }
}
