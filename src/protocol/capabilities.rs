//! Capabilities as they may be shown across the eras: only what the translation can deliver.

use crate::{
    error::{Code, Result},
    jsonrpc::{Message, Object},
    protocol::{self, method, tasks},
};

fn without_inner<'a>(capabilities: Object<'a>, outer: &str, inner: &str) -> Object<'a> {
    let nested = capabilities.object(outer);
    let trimmed = nested.get(inner).is_some().then(|| nested.without(inner).json());
    capabilities.with_some(outer, trimmed)
}

/// The capabilities of either side for the other era, less tasks, which the eras declare differently.
pub fn translatable(json: Option<&str>) -> String {
    let capabilities = without_inner(Object::or_empty(json).without("tasks"), "extensions", tasks::EXTENSION);
    // The modern era has no way to announce that roots have changed.
    without_inner(capabilities, "roots", "listChanged").json()
}

/// A modern server's capabilities, for a client of this handshake revision.
pub fn for_handshake_client(json: Option<&str>, version: &str) -> String {
    let have_tasks = version >= protocol::LATEST_HANDSHAKE && tasks::has_extension(&Object::or_empty(json));
    let in_core = have_tasks.then_some(r#"{"cancel":{},"requests":{"tools":{"call":{}}}}"#);
    Object::or_empty(Some(&translatable(json))).with_some("tasks", in_core).json()
}

/// A handshake-era server's capabilities, for a modern client.
pub fn for_modern_client(json: Option<&str>) -> String {
    let shown = translatable(json);
    if !tasks::are_in_core(&Object::or_empty(json)) {
        return shown;
    }
    tasks::with_extension(Object::or_empty(Some(&shown))).json()
}

/// The `_meta` that stands for a client's `initialize`.
pub fn meta_for(initialize: &Message) -> Object<'_> {
    let meta = protocol::modern_meta(initialize.get("clientInfo"), "{}");
    meta.with(protocol::meta::CAPABILITIES, translatable(initialize.get("capabilities")))
}

/// Checks that a client with these capabilities can be asked a question.
pub fn require(capabilities: &Object, question: &str, params: &Object) -> Result<()> {
    let is_declared = match question {
        method::ELICIT if params.text("mode").as_deref() == Some("url") => {
            capabilities.object("elicitation").get("url").is_some()
        }
        // A client that names no mode takes forms.
        method::ELICIT => capabilities
            .get("elicitation")
            .and_then(Object::parse)
            .is_some_and(|modes| modes.get("form").is_some() || modes.get("url").is_none()),
        method::SAMPLE if params.get("tools").or(params.get("toolChoice")).is_some() => {
            capabilities.object("sampling").get("tools").is_some()
        }
        method::SAMPLE => capabilities.get("sampling").is_some(),
        method::LIST_ROOTS => capabilities.get("roots").is_some(),
        _ => false,
    };
    if is_declared {
        return Ok(());
    }
    Err(Code::Untranslatable
        .error(format!("The server asked for {question:.80}, which the client has not declared in that form.")))
}
