//! A caller's message on its way in, and its answer on the way out: logged, and with nothing of the upstream's own.

use std::{cell::Cell, rc::Rc};

use serde_json::json;

use super::{
    Identity, Scene, access,
    load::Lease,
    outlet::{Form, Outlet},
    reply::Reply,
};
use crate::{
    bridge::Relay,
    error::{Code, Error},
    host::{Guard, Host, Instant, race},
    jsonrpc::{Kind, Message},
    limits,
    protocol::method,
    transport::Sink,
};

/// Hands a message to the relay. `before_answer` runs before its answer can reach the client.
///
/// The lease stays with the message, since a handshake-era call outlives a client that disconnects.
pub fn submit(
    relay: &Rc<Relay>,
    message: Message,
    identity: &Rc<Identity>,
    outlet: &Rc<Outlet>,
    lease: &Rc<Lease>,
    before_answer: impl Fn(&Message) + 'static,
) {
    let is_delivery = message.kind() != Kind::Request;
    let is_named = [method::CALL_TOOL, method::GET_PROMPT].contains(&message.method());
    let record = Answering {
        host: relay.host.clone(),
        identity: identity.clone(),
        outlet: outlet.clone(),
        method: (!is_delivery).then(|| format!("{:.128}", message.method())).into(),
        name: message.text("name").filter(|_| is_named).map(|name| format!("{name:.128}")),
        started: relay.host.now(),
        before_answer: Box::new(before_answer),
        _owed: Box::new((outlet.owe(), lease.clone())),
    };
    relay.accept(Ok(message), &relay.caller(outlet.clone(), Rc::new(record)));
    if is_delivery && lease.holds_request() {
        // The relay does not say when one message has been delivered, only when all have.
        let (this, lease) = (relay.clone(), lease.clone());
        relay.host.tasks.detach(async move {
            this.host.within(limits::OWN_REQUEST, this.idle()).await;
            drop(lease);
        });
    }
}

struct Answering {
    host: Rc<Host>,
    identity: Rc<Identity>,
    outlet: Rc<Outlet>,
    /// Taken when the call's line is written.
    method: Cell<Option<String>>,
    name: Option<String>,
    started: Instant,
    before_answer: Box<dyn Fn(&Message)>,
    _owed: Guard,
}

impl Answering {
    fn log(&self, outcome: &str, failure: Option<&Error>, code: Option<i64>) {
        let Some(method) = self.method.take() else { return };
        let line = json!({
            "type": "call",
            "method": method,
            "name": self.name,
            "sub": self.identity.subject,
            "outcome": outcome,
            "code": failure.map_or(json!(code), |error| json!(error.code)),
            "upstreamStatus": failure.and_then(|error| error.status),
            // Any other message may quote the upstream, which may quote the arguments.
            "detail": failure.filter(|error| error.status.is_none() || error.code.is_about_credentials()).map(|it| &it.message),
            "ms": self.host.since(self.started).as_millis() as u64,
        });
        self.host.ports.reporter.event(&line.to_string());
    }
}

/// The failure behind an answer that the relay made, or that turned the gateway's own credential away.
fn failure_in(answer: &Message) -> Option<Error> {
    if let Some(status @ (401 | 403)) = answer.http_status {
        return Some(Code::Unauthorized.error("The upstream refused the gateway's credential.").with_status(status));
    }
    let data = answer.object("data");
    let code: Code = serde_json::from_str(data.get("code")?).ok()?;
    let status = data.get("status").and_then(|json| json.parse().ok());
    Some(Error { status, ..code.error(answer.text("message")?) })
        .filter(|_| answer.error_code() == Some(code.json_rpc()))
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

impl Sink for Answering {
    fn send(&self, mut answer: Message) {
        if answer.kind() == Kind::Result {
            self.log(if answer.get("isError") == Some("true") { "tool_error" } else { "ok" }, None, None);
        } else if let Some(failure) = failure_in(&answer) {
            self.log("error", Some(&failure), None);
            answer = Message::failure(answer.id_json(), &for_caller(&failure));
        } else {
            self.log("error", None, answer.error_code());
            for key in ["message", "data"] {
                let redacted = answer.get(key).map(|json| self.host.secrets.redact(json));
                if let Some(json) = redacted.filter(|json| Some(json.as_str()) != answer.get(key)) {
                    // A secret that stood outside a string would leave broken JSON.
                    let is_json = serde_json::from_str::<serde::de::IgnoredAny>(&json).is_ok();
                    answer.set(key, if is_json { &json } else { "\"[redacted]\"" });
                }
            }
        }
        (self.before_answer)(&answer);
        self.outlet.send(answer);
    }
}

impl Drop for Answering {
    fn drop(&mut self) {
        self.log("cancelled", None, None);
    }
}

/// Serves one modern request. A client that goes away takes the upstream's work with it.
pub async fn serve_modern(
    scene: &Scene,
    relay: &Rc<Relay>,
    message: Message,
    identity: &Rc<Identity>,
    reply: &Reply,
    lease: Lease,
    before_answer: Box<dyn Fn(&Message)>,
) {
    let (outlet, lease) = (Outlet::new(scene, None), Rc::new(lease));
    let (is_request, is_listening) = (message.kind() == Kind::Request, message.method() == method::LISTEN);
    submit(relay, message, identity, &outlet, &lease, before_answer);
    if !is_request {
        reply.empty(202);
        return relay.idle().await;
    }
    let expiry = async {
        if is_listening {
            access::expiry(&relay.host, identity).await;
            relay.fail_all(&Code::Closed.error("The caller's token has expired. Listen again with a new one."));
        }
        std::future::pending().await
    };
    race(outlet.pour(reply, Form::Answer { is_modern: true }, &|| lease.keep()), expiry).await;
    relay.fail_all(&Code::Closed.error("The client went away."));
}
