//! The side of a call that the server's messages arrive at, whether or not the client is waiting on it just now.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    task::{Context, Poll},
};

use futures_channel::oneshot;

use crate::{
    error::{Code, Error},
    host::Notifier,
    jsonrpc::{Message, Object, quote},
    limits,
    protocol::{self, capabilities, meta, method, tasks},
    server::{Client, Question, QuestionReply},
};

pub struct OpenCall {
    /// `None` for a request during which a modern client cannot be asked anything.
    capabilities: Option<String>,
    /// `None` while the call is parked.
    attendant: RefCell<Option<Attendant>>,
    questions: RefCell<Vec<OpenQuestion>>,
    question_count: Cell<usize>,
    changed: Notifier,
}

/// The client's request that is open for a call now.
struct Attendant {
    client: Rc<dyn Client>,
    progress_token: Option<String>,
    log_severity: Option<usize>,
}

pub struct OpenQuestion {
    key: String,
    request: Message,
    reply: oneshot::Sender<QuestionReply>,
}

impl OpenQuestion {
    pub fn refuse(self, error: &Error) {
        self.reply.send(QuestionReply { message: Message::failure(self.request.id_json(), error), held: None }).ok();
    }
}

impl OpenCall {
    pub fn new(request: &Message) -> Rc<Self> {
        let may_be_asked =
            [method::CALL_TOOL, method::GET_PROMPT, method::READ_RESOURCE, tasks::RESULT].contains(&request.method());
        let declared = || request.object("_meta").get(meta::CAPABILITIES).unwrap_or("{}").to_owned();
        Rc::new(Self {
            capabilities: may_be_asked.then(declared),
            attendant: RefCell::default(),
            questions: RefCell::default(),
            question_count: Cell::new(0),
            changed: Notifier::default(),
        })
    }

    pub fn capabilities(&self) -> Option<&str> {
        self.capabilities.as_deref()
    }

    pub fn changed(&self) -> &Notifier {
        &self.changed
    }

    /// From now on, what belongs to the call goes to this request. Its responses go to the server.
    pub fn attend(&self, request: &Message, client: &Rc<dyn Client>) {
        let about = request.object("_meta");
        self.attendant.replace(Some(Attendant {
            client: client.clone(),
            progress_token: about.get("progressToken").map(String::from),
            log_severity: about.text(meta::LOG_LEVEL).and_then(|level| protocol::log_severity(&level)),
        }));
        let responses = request.object("inputResponses");
        for question in self.questions.take() {
            match responses.get(&question.key) {
                Some(response) => {
                    question.reply.send(QuestionReply { message: question.request.reply(response), held: None }).ok();
                }
                None => self.questions.borrow_mut().push(question),
            }
        }
    }

    pub fn park(&self) {
        self.attendant.take();
    }

    pub fn is_parked(&self) -> bool {
        self.attendant.borrow().is_none()
    }

    /// The JSON text of `inputRequests`, if any question is open.
    pub fn input_requests(&self) -> Option<String> {
        let mut requests = Object::default();
        for OpenQuestion { key, request, .. } in self.questions.borrow().iter() {
            requests.push(quote(key), protocol::input_request(request.method(), request.body()));
        }
        (!requests.is_empty()).then(|| requests.json())
    }

    pub fn take_questions(&self) -> Vec<OpenQuestion> {
        self.questions.take()
    }

    pub fn ask(self: &Rc<Self>, mut request: Message) -> Question {
        let has_room = self.questions.borrow().len() < limits::QUESTIONS_PER_CALL;
        let allowed = match self.capabilities().filter(|_| has_room) {
            Some(declared) => capabilities::require(
                &Object::or_empty(Some(declared)),
                request.method(),
                &Object::or_empty(request.body()),
            ),
            None => Err(Code::Untranslatable.error("A modern client cannot be asked during this request.")),
        };
        if let Err(error) = allowed {
            return Question::refused(&request, &error);
        }
        self.question_count.set(self.question_count.get() + 1);
        let key = format!("question-{}", self.question_count.get());
        let (this, own_key) = (Rc::downgrade(self), key.clone());
        let (reply, question) = Question::new(move |_| {
            this.upgrade().inspect(|call| call.questions.borrow_mut().retain(|question| question.key != own_key));
        });
        request.remove("elicitationId");
        self.questions.borrow_mut().push(OpenQuestion { key, request, reply });
        self.changed.notify();
        question
    }

    /// Shows the client a notification that belongs to this call, if it asked for that kind.
    pub fn notify(&self, mut notification: Message) {
        let Some(attendant) = &*self.attendant.borrow() else { return };
        match (notification.method(), &attendant.progress_token) {
            (method::PROGRESS, Some(token)) => notification.set("progressToken", token),
            (method::PROGRESS, None) => return,
            (method::LOG, _) => {
                let severity = notification.text("level").and_then(|level| protocol::log_severity(&level));
                if attendant.log_severity.is_none() || severity < attendant.log_severity {
                    return;
                }
            }
            _ => {}
        }
        attendant.client.notify(notification);
    }

    pub fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.attendant.borrow().as_ref().map_or(Poll::Ready(()), |attendant| attendant.client.poll_ready(cx))
    }

    pub fn may_repeat_in_new_session(&self) -> bool {
        self.attendant.borrow().as_ref().is_some_and(|attendant| attendant.client.may_repeat_in_new_session())
    }
}
