//! Modern results that the older schemas would reject.

use crate::{
    jsonrpc::{Kind, Message, Object, elements, quote},
    protocol::method,
};

/// Structured output could only be an object. Older clients reject a whole list over one such tool.
pub fn narrow(answer: &mut Message, asked: &str) {
    match asked {
        _ if answer.kind() != Kind::Result => {}
        method::LIST_TOOLS => drop_output_schemas(answer),
        method::CALL_TOOL => move_structured_content(answer),
        _ => {}
    }
}

fn drop_output_schemas(page: &mut Message) {
    let Some(tools) = page.get("tools").filter(|json| json.contains("outputSchema")).and_then(elements) else { return };
    let narrowed = |json: &str| {
        let tool = Object::parse(json)?;
        tool.get("outputSchema")?;
        (tool.object("outputSchema").text("type").as_deref() != Some("object"))
            .then(|| tool.without("outputSchema").json())
    };
    let changes: Vec<_> = tools.iter().map(|json| narrowed(json)).collect();
    if changes.iter().any(Option::is_some) {
        let kept: Vec<_> = tools.iter().zip(&changes).map(|(json, change)| change.as_deref().unwrap_or(json)).collect();
        page.set("tools", &format!("[{}]", kept.join(",")));
    }
}

fn move_structured_content(result: &mut Message) {
    let Some(value) = result.get("structuredContent").filter(|json| !json.starts_with('{')) else { return };
    let block = Object::default().with("type", "\"text\"").with("text", quote(value)).json();
    let mut content = result.get("content").and_then(elements).unwrap_or_default();
    let says_it = |json: &&str| Object::or_empty(Some(json)).text("text").as_deref() == Some(value);
    if !content.iter().any(says_it) {
        content.push(&block);
        result.set("content", &format!("[{}]", content.join(",")));
    }
    result.remove("structuredContent");
}
