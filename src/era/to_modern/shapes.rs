//! Modern results that the older schemas would reject.

use crate::{
    jsonrpc::{Array, Edit, Kind, Message, Object, quote},
    protocol::{method, tasks},
};

const FIRST_WITH_AUDIO: &str = "2025-03-26";
const FIRST_WITH_LINKS: &str = "2025-06-18";

/// Reshapes what a client of `version` would reject a whole result over.
pub fn narrow(answer: &mut Message, asked: &str, version: &str) {
    match asked {
        _ if answer.kind() != Kind::Result => {}
        method::LIST_TOOLS if answer.as_str().contains("outputSchema") => edit_each(answer, "tools", &older_tool),
        method::CALL_TOOL | tasks::RESULT => {
            move_structured_content(answer);
            if version < FIRST_WITH_LINKS {
                edit_each(answer, "content", &|block: Object| older_block(&block, version));
            }
        }
        method::GET_PROMPT if version < FIRST_WITH_LINKS => edit_each(answer, "messages", &|message: Object| {
            let block = older_block(&message.object("content"), version)?;
            Some(message.with("content", block).json())
        }),
        _ => {}
    }
}

/// Replaces those objects of a list for which `edit` has a replacement.
fn edit_each(result: &mut Message, key: &str, edit: &dyn Fn(Object) -> Option<String>) {
    result.edit_elements(key, &mut |json| Object::parse(json).and_then(edit).map_or(Edit::Keep, Edit::Replace));
}

/// Structured output could only be an object.
fn older_tool(tool: Object) -> Option<String> {
    tool.get("outputSchema")?;
    (tool.object("outputSchema").text("type").as_deref() != Some("object")).then(|| tool.without("outputSchema").json())
}

fn older_block(block: &Object, version: &str) -> Option<String> {
    match &*block.text("type")? {
        "resource_link" => Some(text_block(&block.json())),
        "audio" if version < FIRST_WITH_AUDIO => {
            let resource =
                Object::default().with("uri", "\"audio:inline\"").with_some("mimeType", block.get("mimeType"));
            let resource = resource.with_some("blob", block.get("data")).json();
            Some(Object::default().with("type", "\"resource\"").with("resource", resource).json())
        }
        _ => None,
    }
}

fn text_block(text: &str) -> String {
    Object::default().with("type", "\"text\"").with("text", quote(text)).json()
}

fn move_structured_content(result: &mut Message) {
    let Some(value) = result.get("structuredContent").filter(|json| !json.starts_with('{')) else { return };
    let block = text_block(value);
    let says_it = |json: &str| Object::or_empty(Some(json)).text("text").as_deref() == Some(value);
    if !result.elements("content").any(says_it) {
        let mut content = Array::default();
        result.elements("content").chain([block.as_str()]).for_each(|json| content.push(json));
        result.set("content", &content.json());
    }
    result.remove("structuredContent");
}
