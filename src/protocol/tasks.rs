//! The vocabulary of tasks, which 2025-11-25 has in its core and the modern era as an extension.

use super::meta;
use crate::jsonrpc::{Message, Object};

pub const EXTENSION: &str = "io.modelcontextprotocol/tasks";
pub const RELATED_TASK: &str = "io.modelcontextprotocol/related-task";

pub const GET: &str = "tasks/get";
pub const CANCEL: &str = "tasks/cancel";
/// In the handshake era.
pub const RESULT: &str = "tasks/result";
pub const STATUS: &str = "notifications/tasks/status";
/// In the extension.
pub const UPDATE: &str = "tasks/update";

/// The members of a task, each as 2025-11-25 and as the extension calls it.
const MEMBERS: [(&str, &str); 7] = [
    ("taskId", "taskId"),
    ("status", "status"),
    ("statusMessage", "statusMessage"),
    ("createdAt", "createdAt"),
    ("lastUpdatedAt", "lastUpdatedAt"),
    ("ttl", "ttlMs"),
    ("pollInterval", "pollIntervalMs"),
];

/// A task of 2025-11-25 in the extension's words.
pub fn as_modern<'a>(task: &'a Object) -> Object<'a> {
    let unlimited = Object::default().with("ttlMs", "null");
    MEMBERS.iter().fold(unlimited, |all, (older, modern)| all.with_some(modern, task.get(older)))
}

/// A task of the extension in the words of 2025-11-25, where a tool's own error counts as a failure.
pub fn as_older<'a>(task: &'a Object) -> Object<'a> {
    let unlimited = Object::default().with("ttl", "null");
    let older = MEMBERS.iter().fold(unlimited, |all, (older, modern)| all.with_some(older, task.get(modern)));
    older.with_some("status", task.object("result").is_true("isError").then_some("\"failed\""))
}

/// Whether a handshake-era server with these capabilities runs tools as tasks.
pub fn are_in_core(capabilities: &Object) -> bool {
    capabilities.object("tasks").object("requests").object("tools").get("call").is_some()
}

pub fn has_extension(capabilities: &Object) -> bool {
    capabilities.object("extensions").get(EXTENSION).is_some()
}

pub fn with_extension(capabilities: Object) -> Object {
    let extensions = capabilities.object("extensions").with(EXTENSION, "{}").json();
    capabilities.with("extensions", extensions)
}

/// Whether a modern request's client follows tasks itself.
pub fn is_declared(request: &Message) -> bool {
    has_extension(&request.object("_meta").object(meta::CAPABILITIES))
}

pub fn declare(request: &mut Message) {
    let about = request.object("_meta");
    let capabilities = with_extension(about.object(meta::CAPABILITIES)).json();
    let about = about.with(meta::CAPABILITIES, capabilities).json();
    request.set("_meta", &about);
}

/// Whether a modern result is a task, in place of what was asked for.
pub fn is_task(result: &Message) -> bool {
    result.text("resultType").as_deref() == Some("task")
}
