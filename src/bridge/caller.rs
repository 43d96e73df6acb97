//! Where a relay's output goes.

use std::{
    any::Any,
    rc::Rc,
    task::{Context, Poll},
};

use crate::{error::Result, jsonrpc::Message, server::Client};

/// Takes the notifications and requests for a client.
pub trait Sink {
    fn send(&self, message: Message);

    /// Pending while the client is behind.
    fn poll_ready(&self, cx: &mut Context) -> Poll<()>;
}

pub struct Nowhere;

impl Sink for Nowhere {
    fn send(&self, _: Message) {}

    fn poll_ready(&self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

/// Takes the ends of calls. It is held for exactly as long as one is owed.
pub trait Answers {
    /// `id` is as the client wrote it. An error is worded and redacted already.
    fn answer(&self, id: &str, outcome: Result<Message>);
}

/// Only here, at the edge, does a failure of ours become JSON-RPC.
pub fn as_message(id: &str, outcome: Result<Message>) -> Message {
    outcome.unwrap_or_else(|error| Message::failure(id, &error))
}

/// Whoever sent a message.
#[derive(Clone)]
pub struct Caller {
    pub(super) client: Rc<dyn Client>,
    pub(super) answers: Rc<dyn Answers>,
    pub(super) held: Option<Rc<dyn Any>>,
}

impl Caller {
    /// Keeps `held` until a notification or a reply has been delivered.
    pub fn holding(self, held: Rc<dyn Any>) -> Self {
        Self { held: Some(held), ..self }
    }

    pub(super) fn answering_to(&self, answers: Rc<dyn Answers>) -> Self {
        Self { answers, ..self.clone() }
    }
}
