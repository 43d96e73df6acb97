//! The vocabulary of MCP: revisions, methods, reserved `_meta` keys and error codes.

pub mod mirror;
pub mod param_headers;

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::jsonrpc::{Kind, Message, Object, elements, members, quote, unquote};

/// The first revision without a handshake, and the only such revision that we translate.
pub const MODERN: &str = "2026-07-28";
pub const LATEST_HANDSHAKE: &str = "2025-11-25";
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LATEST_HANDSHAKE];

/// Who we say we are where neither end has named itself.
pub const OWN_INFO: &str = concat!(r#"{"name":"mcp-gangway","version":""#, env!("CARGO_PKG_VERSION"), r#""}"#);

pub mod method {
    pub const INITIALIZE: &str = "initialize";
    pub const INITIALIZED: &str = "notifications/initialized";
    pub const DISCOVER: &str = "server/discover";
    pub const PING: &str = "ping";
    pub const CANCELLED: &str = "notifications/cancelled";
    pub const PROGRESS: &str = "notifications/progress";
    pub const LOG: &str = "notifications/message";
    pub const SET_LEVEL: &str = "logging/setLevel";
    pub const LIST_TOOLS: &str = "tools/list";
    pub const CALL_TOOL: &str = "tools/call";
    pub const TOOLS_CHANGED: &str = "notifications/tools/list_changed";
    pub const GET_PROMPT: &str = "prompts/get";
    pub const READ_RESOURCE: &str = "resources/read";
    pub const SUBSCRIBE: &str = "resources/subscribe";
    pub const UNSUBSCRIBE: &str = "resources/unsubscribe";
    pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
    pub const LISTEN: &str = "subscriptions/listen";
    pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub const ELICIT: &str = "elicitation/create";
    pub const SAMPLE: &str = "sampling/createMessage";
    pub const LIST_ROOTS: &str = "roots/list";
}

pub mod meta {
    pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
    pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
    pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
    pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
    pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
    pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
}

pub mod header {
    pub const SESSION: &str = "mcp-session-id";
    pub const VERSION: &str = "mcp-protocol-version";
    pub const METHOD: &str = "mcp-method";
    pub const NAME: &str = "mcp-name";
}

pub mod code {
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
}

/// Something that a server lists and can announce changes to.
pub struct Catalog {
    /// Its capability, and the member of its list's result.
    pub name: &'static str,
    pub list: &'static str,
    pub changed: &'static str,
    /// Its flag in a `subscriptions/listen` filter.
    pub filter: &'static str,
}

pub const CATALOGS: [Catalog; 3] = [
    Catalog { name: "tools", list: method::LIST_TOOLS, changed: method::TOOLS_CHANGED, filter: "toolsListChanged" },
    Catalog {
        name: "prompts",
        list: "prompts/list",
        changed: "notifications/prompts/list_changed",
        filter: "promptsListChanged",
    },
    Catalog {
        name: "resources",
        list: "resources/list",
        changed: "notifications/resources/list_changed",
        filter: "resourcesListChanged",
    },
];

/// The member that holds the items in the result of a list method.
pub fn list_member(method: &str) -> Option<&'static str> {
    let catalog = CATALOGS.iter().find(|catalog| catalog.list == method).map(|catalog| catalog.name);
    catalog.or((method == "resources/templates/list").then_some("resourceTemplates"))
}

/// Whether sending the request twice is harmless.
pub fn only_reads(method: &str) -> bool {
    method.ends_with("/list") || method == method::DISCOVER
}

/// Revisions are dates, so they sort as text.
pub fn is_modern(version: &str) -> bool {
    version.starts_with(|c: char| c.is_ascii_digit()) && version >= MODERN
}

/// The revision that a request of the modern era declares.
pub fn declared_version(request: &Message) -> Option<String> {
    request.object("_meta").text(meta::VERSION).map(Cow::into_owned)
}

/// The `_meta` for a request of our own, sent in the era and the name of the client's request.
pub fn meta_like(request: &Message) -> Option<String> {
    let theirs = request.object("_meta");
    theirs.get(meta::VERSION)?;
    let keys = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES];
    Some(keys.iter().fold(Object::default(), |ours, key| ours.with_some(key, theirs.get(key))).json())
}

pub fn modern_meta<'a>(client_info: Option<&'a str>, capabilities: &'a str) -> Object<'a> {
    let meta = Object::default().with(meta::VERSION, quote(MODERN)).with_some(meta::CLIENT_INFO, client_info);
    meta.with(meta::CAPABILITIES, capabilities)
}

/// The revisions named by a discovery result, or by an error about an unsupported revision.
pub fn supported_versions(answer: &Message) -> Option<Vec<String>> {
    let data = answer.object("data");
    let list = match answer.kind() {
        Kind::Result => answer.get("supportedVersions"),
        _ => data.get("supported").filter(|_| answer.error_code() == Some(code::UNSUPPORTED_VERSION)),
    };
    Some(elements(list?)?.into_iter().filter_map(unquote).map(Cow::into_owned).collect())
}

/// Whether only a server that serves a modern revision would answer so.
pub fn proves_modern(answer: &Message) -> bool {
    match supported_versions(answer) {
        Some(versions) => versions.iter().any(|version| is_modern(version)),
        None => matches!(answer.error_code(), Some(code::UNSUPPORTED_VERSION..=code::HEADER_MISMATCH)),
    }
}

/// Gives a result the members that the modern revision requires of it.
pub fn complete_result(answer: &mut Message, method: &str) {
    let is_cacheable = list_member(method).is_some() || [method::READ_RESOURCE, method::DISCOVER].contains(&method);
    let required = [("resultType", "\"complete\""), ("ttlMs", "0"), ("cacheScope", "\"private\"")];
    for (key, json) in required.into_iter().take(if is_cacheable { 3 } else { 1 }) {
        if answer.kind() == Kind::Result && answer.get(key).is_none() {
            answer.set(key, json);
        }
    }
}

/// The answer that ends a `subscriptions/listen` in good order.
pub fn listen_result(id: &str) -> Message {
    let meta = Object::default().with(meta::SUBSCRIPTION, id).json();
    Message::result(id, &Object::default().with("resultType", "\"complete\"").with("_meta", meta).json())
}

pub fn cancellation(id: &str) -> Message {
    Message::notification(method::CANCELLED, Some(&Object::default().with("requestId", id).json()))
}

/// The revision with which we answer an `initialize` ourselves.
pub fn agreeable_version(initialize: &Message) -> &'static str {
    let proposed = initialize.text("protocolVersion");
    HANDSHAKE_VERSIONS.into_iter().find(|known| proposed.as_deref() == Some(known)).unwrap_or(LATEST_HANDSHAKE)
}

/// Higher for a more severe log level, and `None` for an unknown one.
pub fn log_severity(level: &str) -> Option<usize> {
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"].iter().position(|it| *it == level)
}

pub fn unsupported_version(id: &str, requested: &str) -> Message {
    let data = serde_json::json!({ "supported": [MODERN], "requested": requested });
    let error = serde_json::json!({ "code": code::UNSUPPORTED_VERSION, "message": "Unsupported protocol version", "data": data });
    Message::error(id, &error.to_string())
}

/// The `notifications` of a `subscriptions/listen` that hears of changes to these lists.
pub fn listen_filter<'a>(catalogs: impl Iterator<Item = &'a Catalog>) -> Map<String, Value> {
    members(catalogs.map(|catalog| (catalog.filter, Value::Bool(true))))
}
