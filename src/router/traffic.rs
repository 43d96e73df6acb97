//! What a server sends the client on the way to an answer, kept from touching another server's calls.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
    task::{Context, Poll},
};

use futures_channel::oneshot;

use super::task_ids;
use crate::{
    error::Code,
    host::{Finally, Host},
    jsonrpc::{Id, Message},
    protocol::{CATALOGS, method},
    server::{Client, Question, QuestionReply},
};

/// Of one server, which must leave room for the others' questions.
const OPEN_QUESTIONS: usize = 512;

/// Which server each id and progress token belongs to, by its place among the servers.
#[derive(Default)]
pub struct Owners {
    calls: RefCell<BTreeMap<Id, Vec<usize>>>,
    progress_tokens: RefCell<BTreeMap<Id, Vec<usize>>>,
    /// The tokens that we gave the servers' questions, with the server's own for each. Newest first.
    question_tokens: RefCell<BTreeMap<usize, VecDeque<(String, String)>>>,
}

/// A list, since a cancelled call may still be closing when the client uses its id again.
fn register<'a>(table: &'a RefCell<BTreeMap<Id, Vec<usize>>>, id: Option<Id>, owner: usize) -> impl Sized + use<'a> {
    id.map(|id| {
        table.borrow_mut().entry(id.clone()).or_default().push(owner);
        Finally::new(move || {
            let mut table = table.borrow_mut();
            let Some(owners) = table.get_mut(&id) else { return };
            if let Some(index) = owners.iter().position(|each| *each == owner) {
                owners.remove(index);
            }
            if owners.is_empty() {
                table.remove(&id);
            }
        })
    })
}

impl Owners {
    /// Lasts until the guard is dropped.
    pub fn register_call<'a>(&'a self, request: &Message, owner: usize) -> impl Sized + use<'a> {
        let token = request.object("_meta").get("progressToken").and_then(Id::from_json);
        (register(&self.calls, request.id().cloned(), owner), register(&self.progress_tokens, token, owner))
    }

    /// The latest under its id, since any earlier one has been cancelled already.
    pub fn of_cancelled_call(&self, cancellation: &Message) -> Option<usize> {
        self.calls.borrow().get(&Id::from_json(cancellation.get("requestId")?)?)?.last().copied()
    }

    /// Gives the client's progress on a question the server's own token, and returns that server.
    pub fn of_question_progress(&self, progress: &mut Message) -> Option<usize> {
        let tokens = self.question_tokens.borrow();
        let shown = progress.get("progressToken")?;
        let (owner, (_, own_token)) = tokens
            .iter()
            .find_map(|(owner, tokens)| Some((owner, tokens.iter().find(|(token, _)| token == shown)?)))?;
        progress.set("progressToken", own_token);
        Some(*owner)
    }

    fn is_anothers_progress(&self, progress: &Message, sender: usize) -> bool {
        let token = progress.get("progressToken").and_then(Id::from_json);
        token.is_some_and(|token| self.progress_tokens.borrow().get(&token).is_some_and(|it| !it.contains(&sender)))
    }
}

/// One server's way to the client.
pub struct Sender {
    host: Rc<Host>,
    owners: Rc<Owners>,
    index: usize,
    name: String,
    /// Each counts until the server has taken its reply: the relay has only so much room for replies on their way.
    open_questions: Cell<usize>,
    list_changes: Cell<u64>,
}

impl Sender {
    pub fn new(host: &Rc<Host>, owners: &Rc<Owners>, index: usize, name: &str) -> Rc<Self> {
        let (open_questions, list_changes) = Default::default();
        Rc::new(Self {
            host: host.clone(),
            owners: owners.clone(),
            index,
            name: name.into(),
            open_questions,
            list_changes,
        })
    }

    /// How often the server has said that a list has changed.
    pub fn list_changes(&self) -> u64 {
        self.list_changes.get()
    }

    pub fn to(self: &Rc<Self>, client: &Rc<dyn Client>) -> Rc<dyn Client> {
        Rc::new(FromServer { sender: self.clone(), client: client.clone() })
    }
}

struct FromServer {
    sender: Rc<Sender>,
    client: Rc<dyn Client>,
}

impl Client for FromServer {
    fn notify(&self, mut notification: Message) {
        let Sender { owners, index, name, list_changes, .. } = &*self.sender;
        let asked = notification.method().to_owned();
        // A question is withdrawn through its own handle, so this could only name another server's.
        if asked == method::CANCELLED || asked == method::PROGRESS && owners.is_anothers_progress(&notification, *index)
        {
            return;
        }
        if CATALOGS.iter().any(|catalog| catalog.changed == asked) {
            list_changes.set(list_changes.get() + 1);
        }
        task_ids::rename(name, &asked, &mut notification);
        self.client.notify(notification);
    }

    fn ask(&self, mut request: Message) -> Question {
        let Sender { host, owners, index, name, open_questions, .. } = &*self.sender;
        if open_questions.get() >= OPEN_QUESTIONS {
            return Question::refused(&request, &Code::TooManyCalls.error("Too many questions await the client."));
        }
        task_ids::rename(name, "", &mut request);
        let about = request.object("_meta");
        if let Some(own_token) = about.get("progressToken").map(String::from) {
            let (token, mut tokens) = (host.next_id(), owners.question_tokens.borrow_mut());
            request.set("_meta", &about.with("progressToken", token.clone()).json());
            let tokens = tokens.entry(*index).or_default();
            tokens.truncate(OPEN_QUESTIONS - 1);
            tokens.push_front((token, own_token));
        }
        open_questions.set(open_questions.get() + 1);
        let sender = self.sender.clone();
        let counted = Finally::new(move || sender.open_questions.set(sender.open_questions.get() - 1));
        let (Question { reply, withdrawal }, (onward, counted_reply)) = (self.client.ask(request), oneshot::channel());
        host.tasks.begin(async move {
            if let Ok(QuestionReply { message, held }) = reply.await {
                onward.send(QuestionReply { message, held: Some(Box::new((held, counted))) }).ok();
            }
        });
        Question { reply: counted_reply, withdrawal }
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.client.poll_ready(cx)
    }

    fn tools_may_have_changed(&self) {
        self.client.tools_may_have_changed();
    }

    fn may_repeat_in_new_session(&self) -> bool {
        self.client.may_repeat_in_new_session()
    }
}
