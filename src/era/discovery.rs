//! What `server/discover`, and the refusal of other requests, show about a server's era.

use std::rc::Rc;

use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Message, Object},
    protocol::{self, code, meta, method},
    server::{Client, Nobody, Server},
    transport::{Refusal, is_refusal, is_result, status_of},
};

#[derive(Clone)]
pub enum Finding {
    /// With the answer that proves it.
    Modern(Message),
    /// With the way in which discovery was refused, if it was.
    Handshake(Option<Refusal>),
    Unclear,
}

impl Finding {
    /// From the outcome of `server/discover`.
    pub fn of(outcome: &Result<Message>) -> Self {
        match outcome {
            Ok(answer) if protocol::proves_modern(answer) => Self::Modern(answer.clone()),
            _ if is_refusal(outcome) || is_result(outcome) => Self::Handshake(Refusal::of(outcome.as_ref())),
            _ => Self::Unclear,
        }
    }
}

/// Asks `server/discover` for ourselves. Fails if the server cannot be reached or will not let us in.
pub async fn discover(host: Rc<Host>, server: Rc<dyn Server>, meta: String) -> Result<Finding> {
    let params = Object::default().with("_meta", meta).json();
    let mut request = Message::request(&host.next_id(), method::DISCOVER, Some(&params));
    let nobody: Rc<dyn Client> = Rc::new(Nobody);
    let outcome = host.own_request(method::DISCOVER, server.call(&mut request, &nobody)).await;
    match (Finding::of(&outcome), outcome) {
        // Some servers never answer a method that they do not know.
        (Finding::Unclear, Err(error))
            if !matches!(error.code, Code::Timeout | Code::HttpStatus | Code::ConnectionLost) =>
        {
            Err(error)
        }
        (finding, _) => Ok(finding),
    }
}

/// The `_meta` for discovery in the name of a modern request's client.
pub fn meta_like(request: &Message) -> String {
    let theirs = request.object("_meta");
    protocol::modern_meta(theirs.get(meta::CLIENT_INFO), theirs.get(meta::CAPABILITIES).unwrap_or("{}")).json()
}

/// How a server that was modern refused a request, if a handshake-era server might refuse so.
pub fn doubtful_refusal(outcome: &Result<Message>) -> Option<Refusal> {
    let code = outcome.as_ref().ok().and_then(Message::error_code);
    let is_plainly_modern = outcome.as_ref().is_ok_and(protocol::proves_modern) || code == Some(code::METHOD_NOT_FOUND);
    Refusal::of(outcome.as_ref()).filter(|_| is_refusal(outcome) && !is_plainly_modern)
}

/// Whether a handshake-era server turned a modern request away before it could run. `discovery` is how it refuses that.
pub fn has_not_run(request: &Message, outcome: &Result<Message>, discovery: Option<Refusal>) -> bool {
    let code = outcome.as_ref().ok().and_then(Message::error_code);
    // A tool that has run may fail with any code.
    let may_be_tools_own = request.method() == method::CALL_TOOL && !matches!(status_of(outcome), Some(400..500));
    let is_unread = !may_be_tools_own
        && matches!(code, Some(code::INVALID_REQUEST | code::METHOD_NOT_FOUND | code::UNSUPPORTED_VERSION));
    // HTTP's own ways of saying that the URL takes no such request.
    let has_no_route = matches!(status_of(outcome), Some(405 | 406 | 415));
    is_refusal(outcome) && protocol::only_reads(request.method())
        || is_unread
        || has_no_route
        || Refusal::of(outcome.as_ref()).is_some_and(|refusal| refusal.came_before_tool(discovery))
}
