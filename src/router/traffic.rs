//! What a server sends the client on the way to an answer, kept from touching another server's calls.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, VecDeque},
    rc::Rc,
    task::{Context, Poll},
};

use super::task_ids;
use crate::{
    error::Code,
    host::{Finally, Host},
    jsonrpc::{Id, Message},
    protocol::method,
    server::{Client, Question},
};

const REMEMBERED_TOKENS: usize = 256;
/// Of one server, which must leave room for the others' questions.
const OPEN_QUESTIONS: usize = 512;

/// Which server each id and progress token belongs to, by its place among the servers.
#[derive(Default)]
pub struct Owners {
    calls: RefCell<BTreeMap<Id, Vec<usize>>>,
    progress_tokens: RefCell<BTreeMap<Id, Vec<usize>>>,
    /// The tokens that we gave the servers' questions, with the server's own for each.
    question_tokens: RefCell<VecDeque<(String, usize, String)>>,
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

    pub fn of_cancelled_call(&self, cancellation: &Message) -> Option<usize> {
        self.calls.borrow().get(&Id::from_json(cancellation.get("requestId")?)?)?.first().copied()
    }

    /// Gives the client's progress on a question the server's own token, and returns that server.
    pub fn of_question_progress(&self, progress: &mut Message) -> Option<usize> {
        let tokens = self.question_tokens.borrow();
        let (_, owner, own_token) = tokens.iter().find(|(token, ..)| progress.get("progressToken") == Some(token))?;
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
    open_questions: Cell<usize>,
}

impl Sender {
    pub fn new(host: &Rc<Host>, owners: &Rc<Owners>, index: usize, name: &str) -> Rc<Self> {
        Rc::new(Self { host: host.clone(), owners: owners.clone(), index, name: name.into(), open_questions: 0.into() })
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
        let Sender { owners, index, name, .. } = &*self.sender;
        let asked = notification.method().to_owned();
        // A question is withdrawn through its own handle, so this could only name another server's.
        if asked == method::CANCELLED || asked == method::PROGRESS && owners.is_anothers_progress(&notification, *index)
        {
            return;
        }
        task_ids::rename(name, &asked, &mut notification);
        self.client.notify(notification);
    }

    fn ask(&self, mut request: Message) -> Question {
        let Sender { host, owners, index, name, open_questions } = &*self.sender;
        if open_questions.get() >= OPEN_QUESTIONS {
            return Question::refused(&request, &Code::TooManyCalls.error("Too many questions await the client."));
        }
        task_ids::rename(name, "", &mut request);
        let about = request.object("_meta");
        if let Some(own_token) = about.get("progressToken").map(String::from) {
            let (token, mut tokens) = (host.next_id(), owners.question_tokens.borrow_mut());
            request.set("_meta", &about.with("progressToken", token.clone()).json());
            tokens.truncate(REMEMBERED_TOKENS - 1);
            tokens.push_front((token, *index, own_token));
        }
        open_questions.set(open_questions.get() + 1);
        let sender = self.sender.clone();
        self.client.ask(request).when_over(move || sender.open_questions.set(sender.open_questions.get() - 1))
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.client.poll_ready(cx)
    }
}
