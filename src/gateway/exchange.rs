//! What the gateway asks of the Worker runtime.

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
}

pub trait Objects {
    /// Sends the named Durable Object a request, and returns the body of its response.
    fn ask(&self, object: &str, headers: &Headers) -> Pending<String>;
    /// Within an object: has it woken at this time. `None` erases all that it has stored.
    fn schedule(&self, at_ms: Option<u64>) -> Pending<()>;
}
