//! The one interface that every layer between the relay and the network implements, and its counterpart.

mod client;
mod pages;

use std::rc::Rc;

pub use client::{Client, Nobody, Question, QuestionReply, Withdrawal, filter_notifications};
use futures_util::future::LocalBoxFuture;
pub use pages::read_pages;
use serde::de::DeserializeOwned;

pub use crate::protocol::HttpTransport;
use crate::{
    error::{Code, Result},
    host::Pending,
    jsonrpc::Message,
};

pub type Answer<'a> = LocalBoxFuture<'a, Result<Message>>;

/// An MCP server as its client needs to see it. Dropping a future cancels the work behind it.
pub trait Server {
    /// Gets the answer to a request. What comes before it goes to `client`.
    ///
    /// The server's own error is an answer; only a failure of ours is `Err`. A layer may edit the request, which
    /// spares a copy, but leaves it as it was if it fails before the call has run.
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a>;

    /// Sends a notification. A reply to the server goes through its `Question` instead.
    fn send(self: Rc<Self>, notification: Message) -> Pending<()>;

    /// The client has sent its last message, so nothing should begin or wait for its sake.
    fn wind_down(&self) {}

    /// Ends the session, if there is one.
    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        Box::pin(async {})
    }

    fn status(&self) -> Status;

    /// All that `restore` needs to carry on in another process, as JSON.
    fn save(&self) -> String {
        "null".to_owned()
    }

    fn restore(self: Rc<Self>, _saved: &str) -> Result<()> {
        Ok(())
    }
}

/// Reads what `save` wrote.
pub fn read_saved<T: DeserializeOwned>(saved: &str) -> Result<T> {
    serde_json::from_str(saved).map_err(|_| Code::StoreFailed.error("The saved session is damaged."))
}

/// The two families of revisions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Era {
    Handshake,
    Modern,
}

/// What the layers below have found out, for those above.
#[derive(Clone, Copy, Default)]
pub struct Status {
    /// The server's era, once it is known.
    pub era: Option<Era>,
    pub transport: HttpTransport,
    /// Whether the `sign_in` tool is on offer in place of the server's own.
    pub offers_sign_in_tool: bool,
    /// Whether a call is kept for a modern client's next request, which `save` would lose.
    pub is_waiting_for_client: bool,
}
