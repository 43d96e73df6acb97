//! Looks at what the server sends the client: its open questions, and changes to its tools.

use std::{
    cell::{Cell, OnceCell, RefCell},
    collections::HashSet,
    rc::{Rc, Weak},
    task::{Context, Poll},
};

use crate::{
    era::Upstream,
    error::Code,
    jsonrpc::{Id, Kind, Message},
    limits,
    protocol::{self, method},
    transport::Sink,
};

#[derive(Default)]
pub struct Watch {
    pub upstream: OnceCell<Weak<Upstream>>,
    questions: RefCell<HashSet<Id>>,
    /// The questions that were open when their session was lost.
    void: RefCell<HashSet<Id>>,
    is_client_gone: Cell<bool>,
}

impl Watch {
    pub fn over(self: &Rc<Self>, client: Rc<dyn Sink>) -> Rc<dyn Sink> {
        Rc::new(Watched { watch: self.clone(), client })
    }

    pub fn is_asking(&self, id: &Id) -> bool {
        self.questions.borrow().contains(id)
    }

    /// Closes a question, and returns whether the server may still want the reply.
    pub fn answered(&self, id: Option<&Id>) -> bool {
        id.is_none_or(|id| self.questions.borrow_mut().remove(id) | !self.void.borrow_mut().remove(id))
    }

    /// Answers for a client that can no longer reply, so that the server can finish its calls.
    pub fn client_left(&self) {
        self.is_client_gone.set(true);
        self.questions.take().iter().for_each(|id| self.refuse(id.json()));
    }

    fn upstream(&self) -> Option<Rc<Upstream>> {
        self.upstream.get()?.upgrade()
    }

    fn refuse(&self, id: &str) {
        let refusal = Message::failure(id, &Code::Closed.error("The client is not answering requests."));
        if let Some(upstream) = self.upstream() {
            upstream.endpoint.host.tasks.clone().detach(async move { drop(upstream.send(refusal).await) });
        }
    }
}

struct Watched {
    watch: Rc<Watch>,
    client: Rc<dyn Sink>,
}

impl Sink for Watched {
    fn send(&self, message: Message) {
        let watch = &self.watch;
        match (message.kind(), message.method()) {
            (Kind::Request, _)
                if watch.is_client_gone.get() || watch.questions.borrow().len() >= limits::CALLS_IN_FLIGHT =>
            {
                return watch.refuse(message.id_json());
            }
            (Kind::Request, _) => watch.questions.borrow_mut().extend(message.id().cloned()),
            (_, method::CANCELLED) => _ = watch.answered(message.get("requestId").and_then(Id::from_json).as_ref()),
            (_, method::TOOLS_CHANGED) => drop(watch.upstream().inspect(|upstream| upstream.knowledge.tools_changed())),
            _ => {}
        }
        self.client.send(message);
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.client.poll_ready(cx)
    }

    /// The next session may use the same ids, and must not get the replies to this one's questions.
    fn session_lost(&self) {
        self.watch.upstream().inspect(|upstream| upstream.knowledge.tools_changed());
        let void = self.watch.questions.take();
        void.iter().for_each(|id| self.client.send(protocol::cancellation(id.json())));
        self.watch.void.replace(void);
    }
}
