//! A caller's message on its way in, and its answer on the way out: logged, and with nothing of the upstream's own.

use std::{cell::Cell, rc::Rc};

use super::{
    Identity, RequestContext, access,
    load::Lease,
    reply::Reply,
    response_queue::{Form, ResponseQueue},
    step_up, trace,
};
use crate::{
    bridge::{Answers, Relay, Sink},
    error::{Code, Error, Result},
    host::{CallOutcome, FailureCode, GatewayEntry, Guard, Host, Instant, Pending, race},
    jsonrpc::{Kind, Message},
    protocol::{self, method},
};

/// Sees an answer before its client can. The answer waits for the work that this returns, and fails if that does.
pub type BeforeAnswer = Box<dyn Fn(&mut Message) -> Option<Pending<()>>>;

/// Where the messages of one request or one WebSocket message came from, and where their answers go.
#[derive(Clone)]
pub struct Origin {
    pub context: RequestContext,
    pub identity: Rc<Identity>,
    pub queue: Rc<ResponseQueue>,
    /// It stays with each message, since a handshake-era call outlives a client that disconnects.
    pub lease: Rc<Lease>,
}

/// Hands a message to the relay.
pub fn submit(relay: &Rc<Relay>, message: Message, origin: &Origin, before_answer: BeforeAnswer) {
    let is_call = message.kind() == Kind::Request;
    let is_named = [method::CALL_TOOL, method::GET_PROMPT].contains(&message.method());
    let record = Record {
        host: relay.host().clone(),
        origin: origin.clone(),
        method: is_call.then(|| format!("{:.128}", message.method())).into(),
        name: message.text("name").filter(|_| is_named).map(|name| format!("{name:.128}")),
        trace_id: trace::id_of(&message),
        started: relay.host().now(),
        _owed: Box::new(origin.queue.owe()),
    };
    let answers = Rc::new(Answering { record: Rc::new(record), before_answer });
    relay.accept(Ok(message), &relay.caller(origin.queue.clone(), answers).holding(origin.lease.clone()));
}

struct Answering {
    record: Rc<Record>,
    before_answer: BeforeAnswer,
}

/// A call, for as long as it is owed an answer.
struct Record {
    host: Rc<Host>,
    origin: Origin,
    /// Taken when the call's line is written.
    method: Cell<Option<String>>,
    name: Option<String>,
    trace_id: Option<String>,
    started: Instant,
    _owed: Guard,
}

impl Record {
    fn log(&self, outcome: CallOutcome, failure: Option<&Error>, code: Option<i64>) {
        let Some(method) = self.method.take() else { return };
        let Origin { context, identity, .. } = &self.origin;
        // Any other message may quote the upstream, which may quote the arguments.
        let quotable = failure.filter(|error| error.status.is_none() || error.code.is_about_credentials());
        self.host.ports.reporter.gateway_entry(&GatewayEntry::Call {
            method,
            name: self.name.clone(),
            server: context.gateway.server_of(self.name.as_deref()),
            sub: identity.subject.clone(),
            session: context.notes.session_label.borrow().clone(),
            trace_id: self.trace_id.clone(),
            outcome,
            code: failure
                .map(|error| FailureCode::Ours(error.code))
                .or(code.map(|code| FailureCode::Servers(code as f64))),
            upstream_status: failure.and_then(|error| error.status),
            detail: quotable.map(|error| error.message.clone()),
            ms: self.host.since(self.started).as_millis() as u64,
        });
    }

    /// `failure` is what `answer` says, if that is ours.
    fn deliver(&self, answer: Message, failure: Option<&Error>) {
        match answer.kind() {
            Kind::Result if answer.get("isError") == Some("true") => self.log(CallOutcome::ToolError, None, None),
            Kind::Result => self.log(CallOutcome::Ok, None, None),
            _ => self.log(CallOutcome::Error, failure, answer.error_code()),
        }
        self.origin.queue.send(answer);
    }

    /// What the caller is told of a failure.
    fn explain(&self, failure: &Error) -> Error {
        let Origin { context, identity, queue, .. } = &self.origin;
        if failure.status == Some(403)
            && let Some(challenge) = step_up::challenge(context, identity)
        {
            queue.challenge_with(challenge.headers());
            return challenge.failure().with_status(403);
        }
        // Each of several servers has kept its cause for the log, and the router has said which one failed.
        if context.gateway.has_several_servers() { failure.clone() } else { for_caller(failure) }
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
        Code::StoreFailed => "The gateway could not store the session. Try again.",
        code if code.is_about_credentials() || error.status == Some(403) => {
            "The server refused the gateway's own credential. Tell whoever runs the gateway."
        }
        _ => "The gateway got no answer from the server. Its log has the cause.",
    };
    error.code.error(message).with_status(error.status)
}

impl Answers for Answering {
    fn answer(&self, id: &str, outcome: Result<Message>) {
        let record = &self.record;
        let (mut answer, failure) = match outcome.and_then(without_credential_refusal) {
            Ok(answer) if answer.kind() == Kind::Result => (answer, None),
            Ok(mut answer) => {
                protocol::redact_error(&record.host.secrets, &mut answer);
                (answer, None)
            }
            Err(failure) => (Message::failure(id, &record.explain(&failure)), Some(failure)),
        };
        let Some(work) = (self.before_answer)(&mut answer) else { return record.deliver(answer, failure.as_ref()) };
        let record = record.clone();
        self.record.host.tasks.detach(async move {
            match work.await {
                Ok(()) => record.deliver(answer, failure.as_ref()),
                Err(failure) => {
                    record.deliver(Message::failure(answer.id_json(), &for_caller(&failure)), Some(&failure))
                }
            }
        });
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.log(CallOutcome::Cancelled, None, None);
    }
}

impl Origin {
    /// For a request whose answers have nowhere else to go.
    pub fn new(context: &RequestContext, identity: &Rc<Identity>, lease: Lease) -> Self {
        let queue = ResponseQueue::new(context, None);
        Self { context: context.clone(), identity: identity.clone(), queue, lease: Rc::new(lease) }
    }
}

/// Serves one modern request. A client that goes away takes the upstream's work with it.
pub async fn serve_modern(
    relay: &Rc<Relay>,
    message: Message,
    origin: &Origin,
    reply: &Reply,
    before_answer: BeforeAnswer,
) {
    let (is_request, is_listening) = (message.kind() == Kind::Request, message.method() == method::LISTEN);
    submit(relay, message, origin, before_answer);
    if !is_request {
        reply.empty(202);
        return relay.idle().await;
    }
    let expiry = async {
        if is_listening {
            access::expiry(relay.host(), &origin.identity).await;
            relay.fail_all(&Code::Closed.error("The caller's token has expired. Listen again with a new one."));
        }
        std::future::pending().await
    };
    race(origin.queue.pour(reply, Form::Answer { is_modern: true }, &|| origin.lease.keep()), expiry).await;
    relay.fail_all(&Code::Closed.error("The client went away."));
}
