//! Carrying messages to a server and back: with a session, or one request at a time.

mod answer;
mod endpoint;
mod incoming;
mod knowledge;
mod legacy_sse;
mod link;
mod pages;
mod refusal;
mod route;
mod session;
mod stateless;
mod wishes;

use std::{
    future::poll_fn,
    task::{Context, Poll},
};

pub use endpoint::Endpoint;
pub use knowledge::{Era, Knowledge};
pub use link::Wire;
pub use pages::Pages;
pub use session::{SavedSession, Session};
pub use stateless::Stateless;
pub use wishes::Wishes;

use crate::jsonrpc::Message;

/// Where messages for the client go.
pub trait Sink {
    fn send(&self, message: Message);

    /// Pending while the client is behind, which stops the server's stream from being read.
    fn poll_ready(&self, _cx: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }

    /// The server has forgotten the session, and with it what it had asked and listed.
    fn session_lost(&self) {}
}

/// For a caller that wants only answers.
pub struct Nowhere;

impl Sink for Nowhere {
    fn send(&self, _: Message) {}
}

impl dyn Sink + '_ {
    pub async fn ready(&self) {
        poll_fn(|cx| self.poll_ready(cx)).await;
    }
}
