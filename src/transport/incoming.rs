//! The messages on an event stream.

use std::{collections::VecDeque, rc::Rc};

use futures_util::StreamExt;

use super::{Endpoint, Sink};
use crate::{
    error::{Code, Error, Result},
    host::{Body, Level, Response},
    jsonrpc::{Bounded, Frame, Invalid, Message, Parsed, Stub},
    sse::{Decoder, Event, Position},
};

pub const EVENT_STREAM: &str = "text/event-stream";

pub fn is_event_stream(response: &Response) -> bool {
    response.status == 200 && response.headers.has_content_type(EVENT_STREAM)
}

pub enum Item {
    Message(Message),
    /// A message that is too large or malformed, for which someone may be waiting.
    Unusable(Stub, Error),
    /// Where an HTTP+SSE server takes its POSTs.
    Endpoint(String),
}

pub struct Incoming {
    endpoint: Rc<Endpoint>,
    body: Body,
    decoder: Decoder,
    items: VecDeque<Item>,
    /// The start of the last event that was not JSON-RPC, which may say why no answer came.
    pub last_words: Option<String>,
}

impl Incoming {
    pub fn new(endpoint: &Rc<Endpoint>, body: Body, position: Position) -> Self {
        let decoder = Decoder::new(endpoint.config.options.max_message_size, position);
        Self { endpoint: endpoint.clone(), body, decoder, items: VecDeque::new(), last_words: None }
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
        match (event.name.as_slice(), event.data) {
            (b"", Frame::Whole(data)) if !data.is_empty() => {
                for parsed in Parsed::new(data).into_messages() {
                    match parsed {
                        Ok(message) => self.items.push_back(Item::Message(message)),
                        Err(invalid) => self.take_invalid(&invalid),
                    }
                }
            }
            (b"", Frame::TooLarge(stubs)) => {
                let error = Bounded::error(self.endpoint.config.options.max_message_size);
                let error = error.during("The server's message was discarded");
                self.endpoint.host.log(Level::Warn, self.endpoint.host.explain(&error).message);
                self.items.extend(stubs.into_iter().map(|stub| Item::Unusable(stub, error.clone())));
            }
            (b"error", Frame::Whole(data)) => {
                self.last_words = Some(self.endpoint.host.secrets.excerpt(&String::from_utf8_lossy(&data)));
            }
            (b"endpoint", Frame::Whole(url)) => {
                self.items.push_back(Item::Endpoint(String::from_utf8_lossy(&url).into()))
            }
            _ => {}
        }
    }

    fn take_invalid(&mut self, invalid: &Invalid) {
        let problem = format!("The server sent an event that is not JSON-RPC ({})", invalid.error);
        self.endpoint.host.log(Level::Debug, &problem);
        let excerpt = self.last_words.insert(self.endpoint.host.secrets.excerpt(&invalid.text));
        let error = Code::BadResponse.error(format!("{problem}: {excerpt}"));
        let has_outcome = ["\"result\"", "\"error\""].iter().any(|key| invalid.text.contains(key));
        let stubs = Stub::all_in(&invalid.text).into_iter().filter(|stub| stub.is_request || has_outcome);
        self.items.extend(stubs.map(|stub| Item::Unusable(stub, error.clone())));
    }
}
