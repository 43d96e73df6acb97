//! The client as a server sees it.

use std::{
    future::poll_fn,
    rc::Rc,
    task::{Context, Poll},
};

use futures_channel::oneshot;

use crate::{
    error::{Code, Error},
    host::Guard,
    jsonrpc::Message,
};

pub trait Client {
    fn notify(&self, notification: Message);

    /// Puts a request of the server's to the client, at once.
    fn ask(&self, request: Message) -> Question;

    /// Pending while the client is behind, which stops the server's stream from being read.
    fn poll_ready(&self, cx: &mut Context) -> Poll<()>;

    /// For a change that no notification tells the client of, such as a new session.
    fn tools_may_have_changed(&self) {}

    /// False for a call that was allowed on the strength of what one session said.
    fn may_repeat_in_new_session(&self) -> bool {
        true
    }
}

impl dyn Client + '_ {
    pub async fn ready(&self) {
        poll_fn(|cx| self.poll_ready(cx)).await;
    }
}

/// A request that the client has been asked. The reply can reach only whoever holds this.
pub struct Question {
    pub reply: oneshot::Receiver<QuestionReply>,
    pub withdrawal: Withdrawal,
}

pub struct QuestionReply {
    /// Its id is the one that the client saw.
    pub message: Message,
    /// Kept until the server has the reply.
    pub held: Option<Guard>,
}

type Withdraw = Box<dyn FnOnce(Option<Message>)>;

/// Withdraws its question when dropped, unless that has been answered.
pub struct Withdrawal(Option<Withdraw>);

impl Question {
    /// `withdraw` gets the server's own cancellation, if there is one. It is also called after a reply.
    pub fn new(withdraw: impl FnOnce(Option<Message>) + 'static) -> (oneshot::Sender<QuestionReply>, Self) {
        let (sender, reply) = oneshot::channel();
        (sender, Self { reply, withdrawal: Withdrawal(Some(Box::new(withdraw))) })
    }

    /// A question that we answer in the client's place.
    pub fn answered(message: Message) -> Self {
        let (sender, question) = Self::new(drop);
        sender.send(QuestionReply { message, held: None }).ok();
        question
    }

    pub fn refused(request: &Message, error: &Error) -> Self {
        Self::answered(Message::failure(request.id_json(), error))
    }
}

impl Withdrawal {
    pub fn with_cancellation(mut self, cancellation: Message) {
        if let Some(withdraw) = self.0.take() {
            withdraw(Some(cancellation));
        }
    }
}

impl Drop for Withdrawal {
    fn drop(&mut self) {
        if let Some(withdraw) = self.0.take() {
            withdraw(None);
        }
    }
}

/// For a caller that wants only answers.
pub struct Nobody;

impl Client for Nobody {
    fn notify(&self, _: Message) {}

    fn ask(&self, request: Message) -> Question {
        Question::refused(&request, &Code::MethodNotFound.error("This client answers no requests."))
    }

    fn poll_ready(&self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

/// A client that gets only the notifications that `filter` returns.
pub fn filter_notifications(
    client: &Rc<dyn Client>,
    filter: impl Fn(Message) -> Option<Message> + 'static,
) -> Rc<dyn Client> {
    Rc::new(Filtered { client: client.clone(), filter: Box::new(filter) })
}

struct Filtered {
    client: Rc<dyn Client>,
    filter: Box<dyn Fn(Message) -> Option<Message>>,
}

impl Client for Filtered {
    fn notify(&self, notification: Message) {
        if let Some(notification) = (self.filter)(notification) {
            self.client.notify(notification);
        }
    }

    fn ask(&self, request: Message) -> Question {
        self.client.ask(request)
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
