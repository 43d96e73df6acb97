//! Capabilities as they may be shown across the eras: only what the translation can deliver.

use crate::{
    error::{Code, Result},
    jsonrpc::{Message, Object},
    protocol::{self, method},
};

/// Tasks were redesigned between the eras, and are not translated.
const TASKS_EXTENSION: &str = "io.modelcontextprotocol/tasks";

fn without_inner<'a>(capabilities: Object<'a>, outer: &str, inner: &str) -> Object<'a> {
    let nested = capabilities.object(outer);
    let trimmed = nested.get(inner).is_some().then(|| nested.without(inner).json());
    capabilities.with_some(outer, trimmed)
}

/// The capabilities of either side, for the other era.
pub fn translatable(json: Option<&str>) -> String {
    let capabilities = without_inner(Object::or_empty(json).without("tasks"), "extensions", TASKS_EXTENSION);
    // The modern era has no way to announce that roots have changed.
    without_inner(capabilities, "roots", "listChanged").json()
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
