//! The messages on an event stream.

use std::{collections::VecDeque, rc::Rc};

use futures_util::StreamExt;

use super::{Endpoint, Sink};
use crate::{
    error::Result,
    host::{Body, Level, Response},
    jsonrpc::{Frame, Message, Parsed, Stub},
    net::sse::{Decoder, Event, Position},
};

pub const EVENT_STREAM: &str = "text/event-stream";

pub fn is_event_stream(response: &Response) -> bool {
    response.status == 200 && response.headers.has_content_type(EVENT_STREAM)
}

pub enum Item {
    Message(Message),
    TooLarge(Stub),
    /// Where an HTTP+SSE server takes its POSTs.
    Endpoint(String),
}

pub struct Incoming {
    endpoint: Rc<Endpoint>,
    body: Body,
    decoder: Decoder,
    items: VecDeque<Item>,
}

impl Incoming {
    pub fn new(endpoint: &Rc<Endpoint>, body: Body, position: Position) -> Self {
        let decoder = Decoder::new(endpoint.config.options.max_message_size, position);
        Self { endpoint: endpoint.clone(), body, decoder, items: VecDeque::new() }
    }

    pub fn position(&self) -> &Position {
        &self.decoder.position
    }

    /// The next item, or `None` at the end. Nothing is read while `sink` is behind.
    pub async fn next(&mut self, sink: &dyn Sink) -> Result<Option<Item>> {
        while self.items.is_empty() {
            sink.ready().await;
            let Some(chunk) = self.body.next().await.transpose()? else { break };
            let mut rest = chunk.as_slice();
            while let Some(event) = self.decoder.next(&mut rest) {
                self.take(event);
            }
        }
        Ok(self.items.pop_front())
    }

    fn take(&mut self, event: Event) {
        let host = &self.endpoint.host;
        match (event.name.as_slice(), event.data) {
            (b"", Frame::Whole(data)) if !data.is_empty() => {
                for parsed in Parsed::new(data).into_messages() {
                    match parsed {
                        Ok(message) => self.items.push_back(Item::Message(message)),
                        Err(invalid) => host.log(Level::Debug, format!("Skipped an event. {}", invalid.error)),
                    }
                }
            }
            (b"", Frame::TooLarge(stubs)) => {
                host.log(Level::Warn, "Discarded a message from the server that is past --max-message-size.");
                self.items.extend(stubs.into_iter().map(Item::TooLarge));
            }
            (b"endpoint", Frame::Whole(url)) => {
                self.items.push_back(Item::Endpoint(String::from_utf8_lossy(&url).into()))
            }
            _ => {}
        }
    }
}
