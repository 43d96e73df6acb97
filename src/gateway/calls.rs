//! A caller's message on its way in, and its answer on the way out: logged, and with nothing of the upstream's own.

use std::{cell::Cell, rc::Rc};

use super::{
    Identity, RequestContext, access,
    load::Lease,
    reply::Reply,
    response_queue::{Form, ResponseQueue},
};
use crate::{
    bridge::{Answers, Relay, Sink},
    error::{Code, Error, Result},
    host::{CallOutcome, FailureCode, GatewayEntry, Guard, Host, Instant, race},
    jsonrpc::{Kind, Message},
    protocol::{self, method},
};

/// Hands a message to the relay. `before_answer` runs before its answer can reach the client.
///
/// The lease stays with the message, since a handshake-era call outlives a client that disconnects.
pub fn submit(
    relay: &Rc<Relay>,
    message: Message,
    identity: &Rc<Identity>,
    queue: &Rc<ResponseQueue>,
    lease: &Rc<Lease>,
    before_answer: impl Fn(&Message) + 'static,
) {
    let is_delivery = message.kind() != Kind::Request;
    let is_named = [method::CALL_TOOL, method::GET_PROMPT].contains(&message.method());
    let record = Answering {
        host: relay.host().clone(),
        identity: identity.clone(),
        queue: queue.clone(),
        method: (!is_delivery).then(|| format!("{:.128}", message.method())).into(),
        name: message.text("name").filter(|_| is_named).map(|name| format!("{name:.128}")),
        started: relay.host().now(),
        before_answer: Box::new(before_answer),
        _owed: Box::new((queue.owe(), lease.clone())),
    };
    relay.accept(Ok(message), &relay.caller(queue.clone(), Rc::new(record)).holding(lease.clone()));
}

struct Answering {
    host: Rc<Host>,
    identity: Rc<Identity>,
    queue: Rc<ResponseQueue>,
    /// Taken when the call's line is written.
    method: Cell<Option<String>>,
    name: Option<String>,
    started: Instant,
    before_answer: Box<dyn Fn(&Message)>,
    _owed: Guard,
}

impl Answering {
    fn log(&self, outcome: CallOutcome, failure: Option<&Error>, code: Option<i64>) {
        let Some(method) = self.method.take() else { return };
        // Any other message may quote the upstream, which may quote the arguments.
        let quotable = failure.filter(|error| error.status.is_none() || error.code.is_about_credentials());
        self.host.ports.reporter.gateway_entry(&GatewayEntry::Call {
            method,
            name: self.name.clone(),
            sub: self.identity.subject.clone(),
            outcome,
            code: failure
                .map(|error| FailureCode::Ours(error.code))
                .or(code.map(|code| FailureCode::Servers(code as f64))),
            upstream_status: failure.and_then(|error| error.status),
            detail: quotable.map(|error| error.message.clone()),
            ms: self.host.since(self.started).as_millis() as u64,
        });
    }
}

/// The upstream's refusal of the gateway's own credential is not the caller's to deal with.
fn without_credential_refusal(answer: Message) -> Result<Message> {
    match answer.http_status {
        Some(status @ (401 | 403)) => {
            Err(Code::Unauthorized.error("The upstream refused the gateway's credential.").with_status(status))
        }
        _ => Ok(answer),
    }
}

/// The relay's messages name the upstream's address and quote its challenges, which are not for callers.
pub fn for_caller(error: &Error) -> Error {
    let message = match error.code {
        Code::InvalidRequest | Code::InvalidParams | Code::MethodNotFound | Code::ToolHidden | Code::TooManyCalls => {
            &error.message
        }
        Code::Untranslatable | Code::Closed => &error.message,
        Code::MessageTooLarge => "The server's message is too large for the gateway.",
        Code::ConnectionLost | Code::Timeout => {
            "The gateway lost its connection to the server. The request may have run."
        }
        code if code.is_about_credentials() => {
            "The server refused the gateway's own credential. Tell whoever runs the gateway."
        }
        _ => "The gateway got no answer from the server. Its log has the cause.",
    };
    Error { status: error.status, ..error.code.error(message) }
}

impl Answers for Answering {
    fn answer(&self, id: &str, outcome: Result<Message>) {
        let answer = match outcome.and_then(without_credential_refusal) {
            Ok(answer) if answer.kind() == Kind::Result => {
                self.log(
                    if answer.get("isError") == Some("true") { CallOutcome::ToolError } else { CallOutcome::Ok },
                    None,
                    None,
                );
                answer
            }
            Ok(mut answer) => {
                self.log(CallOutcome::Error, None, answer.error_code());
                protocol::redact_error(&self.host.secrets, &mut answer);
                answer
            }
            Err(failure) => {
                self.log(CallOutcome::Error, Some(&failure), None);
                Message::failure(id, &for_caller(&failure))
            }
        };
        (self.before_answer)(&answer);
        self.queue.send(answer);
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.log(CallOutcome::Cancelled, None, None);
    }
}

/// Serves one modern request. A client that goes away takes the upstream's work with it.
pub async fn serve_modern(
    context: &RequestContext,
    relay: &Rc<Relay>,
    message: Message,
    identity: &Rc<Identity>,
    reply: &Reply,
    lease: Lease,
    before_answer: Box<dyn Fn(&Message)>,
) {
    let (queue, lease) = (ResponseQueue::new(context, None), Rc::new(lease));
    let (is_request, is_listening) = (message.kind() == Kind::Request, message.method() == method::LISTEN);
    submit(relay, message, identity, &queue, &lease, before_answer);
    if !is_request {
        reply.empty(202);
        return relay.idle().await;
    }
    let expiry = async {
        if is_listening {
            access::expiry(relay.host(), identity).await;
            relay.fail_all(&Code::Closed.error("The caller's token has expired. Listen again with a new one."));
        }
        std::future::pending().await
    };
    race(queue.pour(reply, Form::Answer { is_modern: true }, &|| lease.keep()), expiry).await;
    relay.fail_all(&Code::Closed.error("The client went away."));
}
