//! The messages in a response body, whether it is an event stream or JSON, and whatever it is labelled.

use std::{collections::VecDeque, mem, rc::Rc};

use futures_util::{FutureExt, StreamExt};

use crate::{
    error::{Code, Error, Result},
    host::{Body, Host, Level, Response},
    jsonrpc::{self, Bounded, Frame, Invalid, Message, ServerMessages, Stub, whole_values},
    limits,
    server::Client,
    sse::{self, Decoder, Event, Position},
};

/// Up to this size, JSON is looked at as soon as its body pauses, since it may be a notification before the answer.
const PROMPTLY_READ_BYTES: usize = 256 << 10;
const QUOTED_BYTES: usize = 4096;
const ENDPOINT: &[u8] = b"endpoint";
/// What a host undoes before the core sees a body. It passes any other on as it is.
const DECODED: [&str; 5] = ["gzip", "x-gzip", "deflate", "br", "zstd"];

pub enum Item {
    Message(Message),
    /// A message that is too large or malformed, for which someone may be waiting.
    Unusable(Stub, Error),
    /// Where an HTTP+SSE server takes its POSTs.
    Endpoint(String),
}

enum Framing {
    /// Too few bytes have come to tell.
    Unknown,
    Events,
    Json,
}

enum Piece {
    Item(Item),
    Messages(ServerMessages),
}

pub struct Incoming {
    host: Rc<Host>,
    limit: usize,
    body: Body,
    is_labelled_as_events: bool,
    content_encoding: Option<String>,
    framing: Framing,
    decoder: Decoder,
    /// JSON that is not known to be whole yet.
    buffer: Vec<u8>,
    /// How long the unfinished message was when it was last found not to be whole.
    tried_length: usize,
    pieces: VecDeque<Piece>,
    end: Option<Result<()>>,
    /// The start of the last thing that was not JSON-RPC, and why it was not. It may say why no answer came.
    last_words: Option<(String, Error)>,
}

impl Incoming {
    pub fn new(host: &Rc<Host>, limit: usize, response: Response, position: Position) -> Self {
        Self {
            host: host.clone(),
            limit,
            is_labelled_as_events: response.headers.has_content_type(sse::MEDIA_TYPE),
            content_encoding: response.headers.get("content-encoding").map(str::to_ascii_lowercase),
            body: response.body,
            framing: Framing::Unknown,
            decoder: Decoder::new(limit, position),
            buffer: Vec::new(),
            tried_length: 0,
            pieces: VecDeque::new(),
            end: None,
            last_words: None,
        }
    }

    pub fn position(&self) -> &Position {
        &self.decoder.position
    }

    pub fn is_event_stream(&self) -> bool {
        match self.framing {
            Framing::Unknown => self.is_labelled_as_events,
            Framing::Events => true,
            Framing::Json => false,
        }
    }

    fn codings(&self) -> impl Iterator<Item = &str> {
        let listed = self.content_encoding.as_deref().unwrap_or_default().split(',');
        listed.map(str::trim).filter(|coding| !matches!(*coding, "" | "identity"))
    }

    /// A content coding that the host has undone.
    pub fn decoded_coding(&self) -> Option<&str> {
        self.codings().find(|coding| DECODED.contains(coding))
    }

    /// A content coding that the body may still be in.
    pub fn unknown_coding(&self) -> Option<String> {
        self.codings().find(|coding| !DECODED.contains(coding)).map(|coding| self.host.secrets.excerpt(coding))
    }

    /// An excerpt of the last thing that was not JSON-RPC, and why it was not.
    pub fn last_words(&self) -> Option<(String, &Error)> {
        self.last_words.as_ref().map(|(text, cause)| (self.host.secrets.excerpt(text), cause))
    }

    /// The next item, or `None` at the end. Nothing is read while `client` is behind.
    pub async fn next(&mut self, client: &dyn Client) -> Result<Option<Item>> {
        loop {
            if matches!(self.pieces.front(), Some(Piece::Messages(messages)) if messages.is_halfway()) {
                client.ready().await;
            }
            match self.pieces.pop_front() {
                Some(Piece::Item(item)) => return Ok(Some(item)),
                Some(Piece::Messages(mut messages)) => {
                    let Some(parsed) = messages.next() else { continue };
                    if messages.is_halfway() {
                        self.pieces.push_front(Piece::Messages(messages));
                    }
                    match parsed {
                        Ok(message) => return Ok(Some(Item::Message(message))),
                        Err(invalid) => self.take_invalid(invalid),
                    }
                }
                None => match &self.end {
                    Some(end) => return end.clone().map(|()| None),
                    None => {
                        client.ready().await;
                        self.read().await;
                    }
                },
            }
        }
    }

    /// Reads a chunk, or takes a message that is whole although its frame has not ended.
    async fn read(&mut self) {
        let next = match self.body.next().now_or_never() {
            Some(next) => next,
            None if !self.may_be_whole() => self.body.next().await,
            None if self.is_worth_a_prompt_look() => return self.take_what_is_whole(),
            None => match self.host.within(limits::UNFINISHED_FRAME, self.body.next()).await {
                Some(next) => next,
                None => return self.take_what_is_whole(),
            },
        };
        match next {
            Some(Ok(chunk)) => self.take_chunk(chunk),
            Some(Err(cause)) => self.finish(Err(cause)),
            None => self.finish(Ok(())),
        }
    }

    fn may_be_whole(&self) -> bool {
        let unfinished = if self.buffer.is_empty() { self.decoder.unfinished_data() } else { &self.buffer };
        let ends_like_json = matches!(unfinished.trim_ascii_end().last(), Some(b'}' | b']'));
        unfinished.len() != self.tried_length && ends_like_json
            || self.is_worth_a_prompt_look()
            || self.decoder.lacks_only_blank_line(ENDPOINT)
    }

    /// Each look is at twice as much as the last, so that they add up to little.
    fn is_worth_a_prompt_look(&self) -> bool {
        matches!(self.framing, Framing::Json)
            && (2 * self.tried_length + 1..=PROMPTLY_READ_BYTES).contains(&self.buffer.len())
    }

    fn take_what_is_whole(&mut self) {
        if matches!(self.framing, Framing::Events) {
            let data = self.decoder.unfinished_data();
            self.tried_length = data.len();
            let is_whole_json = !data.is_empty() && whole_values(data) == data.trim_ascii_end().len();
            if is_whole_json || self.decoder.lacks_only_blank_line(ENDPOINT) {
                let event = self.decoder.finish();
                event.into_iter().for_each(|event| self.take_event(event));
            }
            return;
        }
        let length = whole_values(&self.buffer);
        if length > 0 {
            let rest = self.buffer.split_off(length);
            self.pieces.push_back(Piece::Messages(ServerMessages::new(mem::replace(&mut self.buffer, rest))));
        }
        self.tried_length = self.buffer.len();
    }

    fn take_chunk(&mut self, mut chunk: Vec<u8>) {
        if matches!(self.framing, Framing::Unknown) {
            if !self.buffer.is_empty() {
                chunk.splice(..0, mem::take(&mut self.buffer).trim_ascii_start().iter().copied());
            }
            let is_json = matches!(chunk.trim_ascii_start().first(), Some(b'{' | b'['));
            self.framing = match sse::is_event_stream(&chunk) {
                None => return self.buffer = chunk,
                Some(is_stream) if is_stream || self.is_labelled_as_events && !is_json => Framing::Events,
                Some(_) => Framing::Json,
            };
        }
        if matches!(self.framing, Framing::Events) {
            let mut rest = chunk.as_slice();
            while let Some(event) = self.decoder.next(&mut rest) {
                self.take_event(event);
            }
        } else if self.buffer.len() + chunk.len() > self.limit {
            self.buffer = Vec::new();
            self.end = Some(Err(Bounded::error(self.limit).during("The answer was discarded")));
        } else {
            jsonrpc::append(&mut self.buffer, &chunk, self.limit);
        }
    }

    /// What has come whole is delivered even if the body broke off after it, as one of the wrong length does.
    fn finish(&mut self, end: Result<()>) {
        if end.is_err() || self.is_event_stream() {
            self.take_what_is_whole();
        } else if !self.buffer.is_empty() {
            self.pieces.push_back(Piece::Messages(ServerMessages::new(mem::take(&mut self.buffer))));
        }
        self.end = Some(end);
    }

    fn take_event(&mut self, event: Event) {
        self.tried_length = 0;
        match (event.name.as_slice(), event.data) {
            (ENDPOINT, Frame::Whole(url)) => {
                self.pieces.push_back(Piece::Item(Item::Endpoint(String::from_utf8_lossy(&url).into())));
            }
            // An event of another type counts if it holds a message, or may say why none came.
            (name, Frame::Whole(data)) => {
                if matches!(name, b"" | b"error") || data.trim_ascii_start().starts_with(b"{") {
                    self.pieces.push_back(Piece::Messages(ServerMessages::new(data)));
                }
            }
            (_, Frame::TooLarge(stubs)) => {
                let error = Bounded::error(self.limit).during("The server's message was discarded");
                self.host.log(Level::Warn, self.host.explain(&error).to_string());
                self.pieces.extend(stubs.into_iter().map(|stub| Piece::Item(Item::Unusable(stub, error.clone()))));
            }
        }
    }

    fn take_invalid(&mut self, Invalid { error: cause, text, .. }: Invalid) {
        let start = text.get(..text.floor_char_boundary(QUOTED_BYTES)).unwrap_or_default().to_owned();
        if matches!(self.framing, Framing::Events) {
            let problem = format!("The server sent an event that is not JSON-RPC ({cause})");
            self.host.log(Level::Debug, &problem);
            let error = Code::BadResponse.error(format!("{problem}: {}", self.host.secrets.excerpt(&start)));
            // A heartbeat may have an `id` too. A result that is `undefined` leaves only the envelope.
            let is_meant_as_answer = ["\"jsonrpc\"", "\"result\"", "\"error\""].iter().any(|key| text.contains(key));
            for stub in Stub::all_in(&text).into_iter().rev().filter(|stub| stub.is_request || is_meant_as_answer) {
                self.pieces.push_front(Piece::Item(Item::Unusable(stub, error.clone())));
            }
        }
        self.last_words = Some((start, cause));
    }
}
