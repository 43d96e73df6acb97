//! One call to the server, which a modern client may need several requests to see through.

use std::{cell::RefCell, mem, rc::Rc};

use futures_util::future::join;

use super::{dispatcher::Dispatcher, errors, open_call::OpenCall};
use crate::{
    error::{Code, Result},
    host::{Guard, Host, Task},
    jsonrpc::Message,
    protocol::{self, meta, mirror},
    server::{Client, Server},
};

pub enum Step {
    Answer(Message),
    /// The JSON text of `inputRequests`.
    Questions(String),
}

pub struct Exchange {
    host: Rc<Host>,
    server: Rc<dyn Server>,
    dispatcher: Rc<Dispatcher>,
    /// Ours, because the client may reuse its id while the call is parked. Also the progress token.
    id: String,
    call: Rc<OpenCall>,
    /// The method, and the tool, prompt or resource.
    subject: (String, Option<String>),
    ending: Rc<RefCell<Option<Ending>>>,
    /// It runs on while the call is parked, since the server may give up on its question and answer.
    _calling: Task,
}

struct Ending {
    outcome: Result<Message>,
    /// The request as the client sent it, if it failed before it was ever parked.
    original: Option<Message>,
    _room: Option<Guard>,
}

fn subject(request: &Message) -> (String, Option<String>) {
    (request.method().to_owned(), mirror::name_of(request).map(String::from))
}

impl Exchange {
    /// Takes the request's parameters with it, since the call may outlast the request.
    pub fn start(
        host: &Rc<Host>,
        server: Rc<dyn Server>,
        dispatcher: &Rc<Dispatcher>,
        original: &mut Message,
        client: &Rc<dyn Client>,
    ) -> Self {
        let (id, call, subject) = (host.next_id(), OpenCall::new(original), subject(original));
        call.attend(original, client);
        let mut request = mem::replace(original, Message::request(original.id_json(), original.method(), None));
        let (original_id, original_meta) = (original.id_json().to_owned(), request.get("_meta").map(String::from));
        translate(&mut request, &id);
        let (in_call, ending) = (dispatcher.open(&id, &call), Rc::<RefCell<_>>::default());
        let calling = {
            let (server, dispatcher, id, call, ending) =
                (server.clone(), dispatcher.clone(), id.clone(), call.clone(), ending.clone());
            async move {
                let outcome = server.call(&mut request, &in_call).await;
                dispatcher.forget(&id);
                let original = (outcome.is_err() && !call.is_parked()).then(|| {
                    request.set_id(&original_id);
                    request.set_or_remove("_meta", original_meta.as_deref());
                    request
                });
                ending.replace(Some(Ending { original, ..keep(outcome, &call, &dispatcher) }));
                call.changed().notify();
            }
        };
        let (host, dispatcher) = (host.clone(), dispatcher.clone());
        Self { _calling: host.tasks.start(calling), host, server, dispatcher, id, call, subject, ending }
    }

    pub fn is_continued_by(&self, retry: &Message) -> bool {
        self.subject == subject(retry)
    }

    /// Gives the server the client's responses. Questions that they leave open are asked again.
    pub fn resume(self, retry: &Message, client: &Rc<dyn Client>) -> Self {
        self.call.attend(retry, client);
        self
    }

    /// Gives the server the responses in a request that does not stay for what follows.
    pub fn respond(&self, request: &Message, client: &Rc<dyn Client>) {
        self.call.attend(request, client);
        self.call.park();
    }

    pub fn has_ended(&self) -> bool {
        self.ending.borrow().is_some()
    }

    /// Waits for the JSON text of `inputRequests`. `None` if the call ends first.
    pub async fn questions(&self) -> Option<String> {
        self.call.changed().until(|| self.has_ended() || self.call.input_requests().is_some()).await;
        self.call.input_requests()
    }

    /// Waits for the answer or a question. After a failure, `request` is again as the client sent it.
    pub async fn step(&self, request: &mut Message) -> Result<Step> {
        let questions = self.questions().await;
        let Some(Ending { outcome, original, .. }) = self.ending.take() else {
            self.call.park();
            return Ok(Step::Questions(questions.unwrap_or_default()));
        };
        if let Some(original) = original.filter(|_| request.body().is_none()) {
            *request = original;
        }
        let mut answer = outcome?;
        errors::modernise(&mut answer, self.call.capabilities());
        Ok(Step::Answer(answer))
    }
}

/// Takes off what only a modern server understands, and puts our id on.
fn translate(request: &mut Message, id: &str) {
    let theirs = request.object("_meta");
    let token = theirs.get("progressToken").is_some().then_some(id);
    let modern_keys = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES, meta::LOG_LEVEL];
    let rest = modern_keys.iter().fold(theirs, |rest, key| rest.without(key)).with_some("progressToken", token).json();
    protocol::set_meta(request, &rest);
    request.set_id(id);
}

fn keep(outcome: Result<Message>, call: &OpenCall, dispatcher: &Rc<Dispatcher>) -> Ending {
    if !call.is_parked() {
        return Ending { outcome, original: None, _room: None };
    }
    let room = dispatcher.reserve(outcome.as_ref().map_or(0, |answer| answer.as_str().len()));
    let too_large = || Code::MessageTooLarge.error("The call has ended, and its answer was too large to be kept.");
    Ending { outcome: if room.is_some() { outcome } else { Err(too_large()) }, original: None, _room: room }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let cancellation = self.dispatcher.forget(&self.id).then(|| protocol::cancellation(&self.id));
        let (server, questions) = (self.server.clone(), self.call.take_questions());
        if cancellation.is_none() && questions.is_empty() {
            return;
        }
        self.host.tasks.detach(async move {
            let cancel = async {
                if let Some(cancellation) = cancellation {
                    server.send(cancellation).await.ok();
                }
            };
            let refuse = async {
                let unanswered = Code::Closed.error("The client did not answer.");
                questions.into_iter().for_each(|question| question.refuse(&unanswered));
            };
            join(cancel, refuse).await;
        });
    }
}
