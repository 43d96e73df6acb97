//! What the gateway asks of the Worker runtime.

use std::rc::Rc;

use futures_util::future::LocalBoxFuture;
use url::Url;

use crate::{
    host::{Body, Pending},
    net::Headers,
};

pub struct Request {
    pub method: String,
    pub url: Url,
    pub headers: Headers,
    /// After an upgrade to a WebSocket, each chunk is one message.
    pub body: Body,
}

/// The response to one request: `whole`, `forward`, or `open` and then the rest.
pub trait Responder {
    fn whole(&self, status: u16, headers: &Headers, body: &[u8]);
    /// Has the named Durable Object respond instead. Should it fail, the response is a 502 with `failure`.
    fn forward(&self, object: &str, headers: &Headers, body: &[u8], failure: (&Headers, &str));
    /// Starts a stream. With status 101 it is a WebSocket, and each write is one message.
    fn open(&self, status: u16, headers: &Headers);
    /// Resolves when the client can take more.
    fn write(&self, bytes: &[u8]) -> LocalBoxFuture<'_, ()>;
    fn end(&self);
    /// Resolves when the client has gone.
    fn gone(&self) -> LocalBoxFuture<'_, ()>;
    /// In the Worker: opens a WebSocket to the named Durable Object, for as long as this response lasts.
    fn link(&self, object: &str, headers: &Headers) -> Link;
}

/// The Worker's end of a WebSocket to an object. Nothing may be sent before something has arrived.
///
/// The object gets it as a request, and accepts it with status 101. The socket outlives the object's program: each
/// new one gets it again, as a request with the method `RESUME` and the headers that it was accepted with.
pub struct Link {
    /// Each chunk is one message. Dropping it closes the socket.
    pub incoming: Body,
    pub send: LinkSender,
}

/// Sends one message on a link.
pub type LinkSender = Rc<dyn Fn(&[u8])>;

pub trait Objects {
    /// Sends the named Durable Object a request, and returns the body of its response.
    fn ask(&self, object: &str, headers: &Headers) -> Pending<String>;
    /// Within an object: has it woken at this time. `None` erases all that it has stored.
    fn schedule(&self, at_ms: Option<u64>) -> Pending<()>;
}
