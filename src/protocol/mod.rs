//! The vocabulary of MCP: revisions, methods, reserved `_meta` keys and error codes.

pub mod capabilities;
pub mod mirror;
pub mod param_headers;
pub mod tasks;

use std::{borrow::Cow, collections::BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    jsonrpc::{Kind, Message, Object, edit_strings, elements, members, quote, unquote},
    secret::Secrets,
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "kebab-case")]
pub enum HttpTransport {
    #[default]
    StreamableHttp,
    /// HTTP+SSE, where a session is its connection and so cannot be saved.
    Sse,
}

/// The first revision without a handshake, and the only such revision that we translate.
pub const MODERN: &str = "2026-07-28";
pub const LATEST_HANDSHAKE: &str = "2025-11-25";
pub const HANDSHAKE_VERSIONS: [&str; 4] = ["2024-11-05", "2025-03-26", "2025-06-18", LATEST_HANDSHAKE];

const MOST_VERSIONS: usize = 64;
const DEEPEST_URI: usize = 256;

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
    pub const LIST_TEMPLATES: &str = "resources/templates/list";
    pub const GET_PROMPT: &str = "prompts/get";
    pub const READ_RESOURCE: &str = "resources/read";
    pub const SUBSCRIBE: &str = "resources/subscribe";
    pub const UNSUBSCRIBE: &str = "resources/unsubscribe";
    pub const RESOURCE_UPDATED: &str = "notifications/resources/updated";
    pub const LISTEN: &str = "subscriptions/listen";
    pub const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
    pub const COMPLETE: &str = "completion/complete";
    pub const LIST_TASKS: &str = "tasks/list";
    pub const ROOTS_CHANGED: &str = "notifications/roots/list_changed";
    pub const ELICIT: &str = "elicitation/create";
    pub const ELICITATION_COMPLETE: &str = "notifications/elicitation/complete";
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
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    /// In the handshake era.
    pub const RESOURCE_NOT_FOUND: i64 = -32002;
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
    catalog.or((method == method::LIST_TEMPLATES).then_some("resourceTemplates"))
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
    let list = list.filter(|json| json.starts_with('['))?;
    Some(elements(list).take(MOST_VERSIONS).filter_map(unquote).map(Cow::into_owned).collect())
}

pub fn offers(answer: &Message, version: &str) -> bool {
    supported_versions(answer).is_some_and(|versions| versions.iter().any(|each| each == version))
}

/// After a refused `initialize`: the revision nearest to the proposed one among the others that the refusal names.
pub fn version_to_propose_after(initialize: &Message, refusal: &Message) -> Option<&'static str> {
    let error = refusal.body().filter(|_| refusal.kind() == Kind::Error && !proves_modern(refusal))?;
    let proposed = initialize.text("protocolVersion")?;
    let named = || HANDSHAKE_VERSIONS.into_iter().filter(|version| *version != proposed && error.contains(version));
    named().rfind(|version| **version < *proposed).or_else(|| named().next())
}

/// Takes the credentials out of a server's error.
pub fn redact_error(secrets: &Secrets, answer: &mut Message) {
    // That error's data names revisions, as a header of the user's may.
    let keys: &[&str] =
        if answer.error_code() == Some(code::UNSUPPORTED_VERSION) { &["message"] } else { &["message", "data"] };
    for key in keys {
        let Some(json) = answer.get(key) else { continue };
        // Each string is decoded, because a credential may hold a character that the server's JSON escapes.
        let mut redacted = edit_strings(json, |text| secrets.redact(text));
        let wholly_redacted = secrets.redact(&redacted);
        if wholly_redacted != redacted {
            redacted = quote(&wholly_redacted);
        }
        if redacted != json {
            answer.set(key, &redacted);
        }
    }
}

/// Whether an update to `uri` concerns one of these subscriptions. It may name a part of what was subscribed to.
pub fn is_subscribed(subscriptions: &BTreeSet<String>, uri: &str) -> bool {
    let ends = uri.match_indices(['/', '#', '?']).take(DEEPEST_URI);
    let mut wholes = ends.flat_map(|(at, mark)| [uri.get(..at), uri.get(..=at).filter(|_| mark == "/")]).flatten();
    subscriptions.contains(uri) || wholes.any(|whole| subscriptions.contains(whole))
}

/// Sets a message's `_meta`, or removes it if nothing is left in it.
pub fn set_meta(message: &mut Message, json: &str) {
    message.set_or_remove("_meta", Some(json).filter(|json| *json != "{}"));
}

/// The notifications that tell a client to list again what these capabilities offer.
pub fn changes_to(capabilities: &Object) -> Vec<Message> {
    let offered = CATALOGS.iter().filter(|catalog| capabilities.get(catalog.name).is_some());
    offered.map(|catalog| Message::notification(catalog.changed, None)).collect()
}

/// The `initialize` of a client with this name and these capabilities.
pub fn initialize(id: &str, version: &str, client_info: Option<&str>, capabilities: &str) -> Message {
    let params = Object::default().with("protocolVersion", quote(version)).with("capabilities", capabilities);
    Message::request(id, method::INITIALIZE, Some(&params.with("clientInfo", client_info.unwrap_or(OWN_INFO)).json()))
}

/// Marks a notification as belonging to the `subscriptions/listen` with this id.
pub fn in_subscription(mut notification: Message, id: &str) -> Message {
    notification.set("_meta", &notification.object("_meta").with(meta::SUBSCRIPTION, id).json());
    notification
}

pub fn acknowledgement(id: &str, filter: Map<String, Value>) -> Message {
    let params = Object::default().with("notifications", Value::Object(filter).to_string()).json();
    in_subscription(Message::notification(method::ACKNOWLEDGED, Some(&params)), id)
}

/// The result that asks a modern client for input. `questions` is the JSON text of `inputRequests`.
pub fn input_required(questions: String) -> Object<'static> {
    Object::default().with("resultType", "\"input_required\"").with("inputRequests", questions)
}

/// A request of the server's, as a member of `inputRequests`.
pub fn input_request(method: &str, params: Option<&str>) -> String {
    Object::default().with("method", quote(method)).with_some("params", params).json()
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

/// A result of ours, in the era of its request.
pub fn result_for(request: &Message, result: &str) -> Message {
    let mut answer = request.reply(result);
    if declared_version(request).is_some() {
        complete_result(&mut answer, request.method());
    }
    answer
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
