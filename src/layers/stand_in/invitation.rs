//! Bringing a waiting sign-in to the person through MCP, since many clients hide the log.

use std::rc::Rc;

use serde_json::json;

use crate::{
    auth::oauth::Prompt,
    host::Host,
    jsonrpc::{Kind, Message, Object},
    protocol::{self, capabilities, method},
    server::{Client, Question},
};

pub const SIGN_IN_TOOL: &str = "sign_in";
/// The key of our question among a modern request's `inputResponses`.
const QUESTION: &str = "mcp-gangway-sign-in";

/// The list that holds only the tool which tells how to sign in.
pub fn tool_list() -> String {
    json!([{
        "name": SIGN_IN_TOOL,
        "description": "This server's tools are unavailable until the user has signed in. Call this to get the sign-in link, and show it to the user.",
        "inputSchema": { "type": "object", "properties": {} },
        "annotations": { "readOnlyHint": true },
    }])
    .to_string()
}

pub fn text_result(request: &Message, text: &str) -> Message {
    protocol::result_for(request, &json!({ "content": [{ "type": "text", "text": text }] }).to_string())
}

pub fn can_open_urls(client_capabilities: &str) -> bool {
    let params = Object::default().with("mode", "\"url\"");
    capabilities::require(&Object::or_empty(Some(client_capabilities)), method::ELICIT, &params).is_ok()
}

fn elicitation(prompt: &Prompt) -> String {
    let code = prompt.user_code.as_ref().map(|code| format!(" The code to enter is {code}.")).unwrap_or_default();
    json!({ "mode": "url", "url": prompt.url, "message": format!("Sign in to use this server.{code}") }).to_string()
}

/// The answer that asks a modern client to open the page, and to call again.
pub fn input_required(call: &Message, prompt: &Prompt) -> Message {
    let questions =
        Object::default().with(QUESTION, protocol::input_request(method::ELICIT, Some(&elicitation(prompt))));
    call.reply(&protocol::input_required(questions.json()).json())
}

/// Takes the reply to that off the new call, and returns whether the person agreed.
pub fn take_reply(call: &mut Message) -> Option<bool> {
    let has_agreed = is_accepted(Some(call.object("inputResponses").get(QUESTION)?));
    call.remove("inputResponses");
    Some(has_agreed)
}

fn is_accepted(reply: Option<&str>) -> bool {
    Object::or_empty(reply).text("action").as_deref() == Some("accept")
}

/// Asks a handshake client to open the page. If it agrees, returns the notification that says when that is over.
pub async fn ask(host: &Host, client: &Rc<dyn Client>, prompt: &Prompt) -> Option<Message> {
    let id = host.next_id();
    let mut request = Message::request(&id, method::ELICIT, Some(&elicitation(prompt)));
    request.set("elicitationId", &id);
    let Question { reply, withdrawal: _withdrawn_when_dropped } = client.ask(request);
    let reply = reply.await.ok()?.message;
    let params = Object::default().with("elicitationId", id).json();
    (reply.kind() == Kind::Result && is_accepted(reply.body()))
        .then(|| Message::notification(method::ELICITATION_COMPLETE, Some(&params)))
}
