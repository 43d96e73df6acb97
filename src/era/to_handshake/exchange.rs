//! One call to the server, which a modern client may need several requests to see through.

use std::{
    cell::{Cell, RefCell},
    rc::{Rc, Weak},
    task::{Context, Poll},
};

use futures_util::future::LocalBoxFuture;

use super::{ToHandshake, errors};
use crate::{
    era::capabilities,
    error::{Code, Result},
    host::{Notifier, race},
    jsonrpc::{Message, Object, quote},
    limits,
    protocol::{self, meta, method, mirror},
    transport::Sink,
};

pub enum Step {
    Answer(Message),
    /// The JSON text of `inputRequests`.
    Questions(String),
}

pub struct Exchange {
    call: Rc<Call>,
    /// The method, and the tool, prompt or resource.
    subject: (String, Option<String>),
    /// `None` once answered. While parked it is not polled, and the server's stream waits.
    answer: Option<LocalBoxFuture<'static, Result<Message>>>,
}

/// The side of an exchange that the server's messages arrive at.
pub struct Call {
    owner: Weak<ToHandshake>,
    /// Ours, because the client may reuse its id while the call is parked. Also the progress token.
    id: String,
    pub may_be_asked: bool,
    capabilities: String,
    client: RefCell<Option<Client>>,
    questions: RefCell<Vec<(String, Message)>>,
    count: Cell<usize>,
    asked: Notifier,
}

/// The client's request that is open for this call now.
struct Client {
    sink: Rc<dyn Sink>,
    progress_token: Option<String>,
    log_severity: Option<usize>,
}

impl Client {
    fn new(theirs: &Object, sink: &Rc<dyn Sink>) -> Self {
        let log_severity = theirs.text(meta::LOG_LEVEL).and_then(|level| protocol::log_severity(&level));
        Self { sink: sink.clone(), progress_token: theirs.get("progressToken").map(String::from), log_severity }
    }
}

fn subject(request: &Message) -> (String, Option<String>) {
    (request.method().to_owned(), mirror::name_of(request).map(String::from))
}

impl Exchange {
    pub fn start(owner: &Rc<ToHandshake>, mut request: Message, sink: &Rc<dyn Sink>) -> Self {
        let theirs = request.object("_meta");
        let call = Rc::new(Call {
            owner: Rc::downgrade(owner),
            id: owner.endpoint.host.next_id(),
            may_be_asked: [method::CALL_TOOL, method::GET_PROMPT, method::READ_RESOURCE].contains(&request.method()),
            capabilities: theirs.get(meta::CAPABILITIES).unwrap_or("{}").to_owned(),
            client: RefCell::new(Some(Client::new(&theirs, sink))),
            questions: RefCell::default(),
            count: Cell::new(1),
            asked: Notifier::default(),
        });
        let token = theirs.get("progressToken").is_some().then_some(call.id.as_str());
        let modern_keys = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES, meta::LOG_LEVEL];
        let rest = modern_keys.iter().fold(theirs, |rest, key| rest.without(key)).with_some("progressToken", token);
        if rest.is_empty() {
            request.remove("_meta")
        } else {
            request.set("_meta", &rest.json())
        }
        request.set_id(&call.id);
        owner.router.calls.borrow_mut().insert(call.id.clone(), call.clone());
        let (subject, session, sink): (_, _, Rc<dyn Sink>) = (subject(&request), owner.session.clone(), call.clone());
        Self { call, subject, answer: Some(Box::pin(async move { session.call(&request, &sink).await })) }
    }

    pub fn is_continued_by(&self, retry: &Message) -> bool {
        self.subject == subject(retry)
    }

    /// Gives the server the client's responses. Questions that they leave open are asked again.
    pub fn resume(self, retry: &Message, sink: &Rc<dyn Sink>) -> Self {
        let responses = retry.object("inputResponses");
        self.call.client.replace(Some(Client::new(&retry.object("_meta"), sink)));
        self.call.questions.borrow_mut().retain(|(key, question)| {
            responses.get(key).inspect(|response| self.call.tell(question.reply(response))).is_none()
        });
        self
    }

    pub async fn step(&mut self) -> Result<Step> {
        let answer = self.answer.as_mut().ok_or_else(|| Code::Internal.error("The call has been answered."))?;
        let questions = self.call.asked.until_some(|| self.call.input_requests().map(|json| Ok(Step::Questions(json))));
        let mut step = race(async { answer.await.map(Step::Answer) }, questions).await;
        if let Ok(Step::Answer(answer)) = &mut step {
            errors::modernise(answer, self.call.may_be_asked.then_some(&self.call.capabilities));
        }
        match step {
            Ok(Step::Questions(_)) => drop(self.call.client.take()),
            _ => self.answer = None,
        }
        step
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        if let Some(owner) = self.call.owner.upgrade() {
            owner.router.calls.borrow_mut().remove(&self.call.id);
        }
        if self.answer.is_some() {
            self.call.tell(protocol::cancellation(&self.call.id));
        }
        for (_, question) in self.call.questions.take() {
            self.call.tell(Message::failure(question.id_json(), &Code::Closed.error("The client did not answer.")));
        }
    }
}

impl Call {
    fn tell(&self, message: Message) {
        self.owner.upgrade().inspect(|owner| owner.tell(message));
    }

    fn input_requests(&self) -> Option<String> {
        let questions = self.questions.borrow();
        let mut requests = Object::default();
        for (key, question) in questions.iter() {
            let request =
                Object::default().with("method", quote(question.method())).with_some("params", question.body());
            requests.push(quote(key), request.json());
        }
        (!requests.is_empty()).then(|| requests.json())
    }

    pub fn ask(&self, mut question: Message) {
        let declared = Object::or_empty(Some(&self.capabilities));
        let allowed = capabilities::require(&declared, question.method(), &Object::or_empty(question.body()));
        let has_room = self.questions.borrow().len() < limits::PARKED_CALLS;
        match allowed {
            Ok(()) if self.may_be_asked && has_room => {
                question.remove("elicitationId");
                let key = format!("question-{}", self.count.replace(self.count.get() + 1));
                self.questions.borrow_mut().push((key, question));
                self.asked.notify();
            }
            refused => {
                let unsuited = Code::Untranslatable.error("A modern client cannot be asked during this request.");
                self.tell(Message::failure(question.id_json(), &refused.err().unwrap_or(unsuited)));
            }
        }
    }

    pub fn withdraw(&self, is_withdrawn: impl Fn(&Message) -> bool) {
        self.questions.borrow_mut().retain(|(_, question)| !is_withdrawn(question));
    }

    /// Shows the client a notification that belongs to this call, if it asked for that kind.
    pub fn notify(&self, mut notification: Message) {
        let Some(client) = &*self.client.borrow() else { return };
        match (notification.method(), &client.progress_token) {
            (method::PROGRESS, Some(token)) => notification.set("progressToken", token),
            (method::PROGRESS, None) => return,
            (method::LOG, _) => {
                let severity = notification.text("level").and_then(|level| protocol::log_severity(&level));
                if client.log_severity.is_none() || severity < client.log_severity {
                    return;
                }
            }
            _ => {}
        }
        client.sink.send(notification);
    }
}

impl Sink for Call {
    fn send(&self, message: Message) {
        self.owner.upgrade().inspect(|owner| owner.router.route(message, Some(self)));
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.client.borrow().as_ref().map_or(Poll::Ready(()), |client| client.sink.poll_ready(cx))
    }
}
