//! The server's requests as the client sees them. No id is ever used for two, so a late reply finds no other question.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
    task::{Context, Poll},
};

use futures_channel::oneshot;

use super::caller::Sink;
use crate::{
    error::{Code, Error},
    host::{Host, OWN_ID_PREFIX},
    jsonrpc::{Id, Message},
    limits, protocol,
    server::{Client, Question, QuestionReply},
};

const REMEMBERED_TEXT_IDS: usize = 256;
const LONGEST_REMEMBERED_ID: usize = 64;

pub struct Questions {
    host: Rc<Host>,
    open: RefCell<BTreeMap<Id, oneshot::Sender<QuestionReply>>>,
    used: RefCell<UsedIds>,
    is_client_gone: Cell<bool>,
}

/// Enough about the ids that the client has seen to let most new ones pass unchanged.
enum UsedIds {
    Known {
        highest_number: Option<i64>,
        texts: BTreeSet<Id>,
    },
    /// Another process has asked questions before this one.
    Unknown,
}

impl UsedIds {
    /// Returns whether the id is certainly new, and notes it.
    fn claim(&mut self, id: &Id) -> bool {
        let Self::Known { highest_number, texts } = self else { return false };
        let json = id.json();
        // Some clients take 1 and "1" for the same id, and hold numbers as doubles.
        if let Ok(number) = json.trim_matches('"').parse::<i64>() {
            let is_new = *highest_number < Some(number) && number.unsigned_abs() < 1 << 53;
            if is_new {
                *highest_number = Some(number);
            }
            return is_new;
        }
        let can_remember = texts.len() < REMEMBERED_TEXT_IDS && json.len() <= LONGEST_REMEMBERED_ID;
        json.starts_with('"') && !json.starts_with(OWN_ID_PREFIX) && can_remember && texts.insert(id.clone())
    }
}

fn not_answering() -> Error {
    Code::Closed.error("The client is not answering requests.")
}

impl Questions {
    pub fn new(host: &Rc<Host>) -> Rc<Self> {
        let used = RefCell::new(UsedIds::Known { highest_number: None, texts: BTreeSet::new() });
        Rc::new(Self { host: host.clone(), open: RefCell::default(), used, is_client_gone: Cell::new(false) })
    }

    /// The client that `sink` leads to.
    pub fn client(self: &Rc<Self>, sink: Rc<dyn Sink>) -> Rc<dyn Client> {
        Rc::new(ClientAtSink { questions: self.clone(), sink })
    }

    pub fn forget_used_ids(&self) {
        self.host.skip_used_ids();
        self.used.replace(UsedIds::Unknown);
    }

    pub fn is_open(&self, id: &Id) -> bool {
        self.open.borrow().contains_key(id)
    }

    pub fn is_any_open(&self) -> bool {
        !self.open.borrow().is_empty()
    }

    /// Gives a reply to whoever asked. One to a question that is not open goes nowhere.
    pub fn settle(&self, reply: QuestionReply) {
        let asker = reply.message.id().and_then(|id| self.open.borrow_mut().remove(id));
        if let Some(asker) = asker {
            asker.send(reply).ok();
        }
    }

    /// Answers for a client that can no longer reply, so that the server can finish its calls.
    pub fn client_left(&self) {
        self.is_client_gone.set(true);
        for (id, asker) in self.open.take() {
            asker.send(QuestionReply { message: Message::failure(id.json(), &not_answering()), held: None }).ok();
        }
    }
}

struct ClientAtSink {
    questions: Rc<Questions>,
    sink: Rc<dyn Sink>,
}

impl Client for ClientAtSink {
    fn notify(&self, notification: Message) {
        self.sink.send(notification);
    }

    fn ask(&self, mut request: Message) -> Question {
        let questions = &self.questions;
        if questions.is_client_gone.get() || questions.open.borrow().len() >= limits::CALLS_IN_FLIGHT {
            return Question::refused(&request, &not_answering());
        }
        if !request.id().is_some_and(|id| questions.used.borrow_mut().claim(id)) {
            request.set_id(&questions.host.next_id());
        }
        let Some(id) = request.id().cloned() else { return Question::refused(&request, &not_answering()) };
        let (this, sink, own_id, id_json) =
            (questions.clone(), self.sink.clone(), id.clone(), request.id_json().to_owned());
        let (asker, question) = Question::new(move |cancellation| {
            let was_open = this.open.borrow_mut().remove(&own_id).is_some();
            if was_open {
                let mut cancellation = cancellation.unwrap_or_else(|| protocol::cancellation(&id_json));
                if cancellation.get("requestId") != Some(&id_json) {
                    cancellation.set("requestId", &id_json);
                }
                sink.send(cancellation);
            }
        });
        questions.open.borrow_mut().insert(id, asker);
        self.sink.send(request);
        question
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.sink.poll_ready(cx)
    }
}
