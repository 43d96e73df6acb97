//! Collects a message up to a size limit. Past it, keeps only what is needed to answer it.

use std::mem;

use super::{Id, cursor::Cursor, unquote};
use crate::{
    error::{Code, Error},
    limits,
};

const LONGEST_TOKEN: usize = 4096;
/// Room for a newline, or for the members that a translation adds.
const SLACK: usize = 256;

pub enum Frame {
    Whole(Vec<u8>),
    /// One stub for each message with an id: several for a batch, none for a notification.
    TooLarge(Vec<Stub>),
}

#[derive(Debug, PartialEq)]
pub struct Stub {
    pub id: Id,
    pub is_request: bool,
}

impl Stub {
    /// Whatever ids can be made out in text that is not a valid message.
    pub fn all_in(text: &str) -> Vec<Self> {
        let mut skimmer = Skimmer::default();
        skimmer.read(text.as_bytes());
        skimmer.finish()
    }
}

/// The most by which `append` lets a buffer exceed its message.
pub const GROWTH: usize = 4;

/// Adds to a growing message. Each move of a large one touches fresh pages, which costs more than the
/// copying, so it grows in few steps; the room that it never fills costs nothing.
pub fn append(message: &mut Vec<u8>, bytes: &[u8], limit: usize) {
    let needed = message.len() + bytes.len();
    if needed > message.capacity() {
        let room = if message.is_empty() { needed } else { needed.saturating_mul(GROWTH).min(limit).max(needed) };
        message.reserve_exact(room + SLACK - message.len());
    }
    message.extend_from_slice(bytes);
}

pub struct Bounded {
    limit: usize,
    bytes: Vec<u8>,
    skimmer: Option<Box<Skimmer>>,
}

impl Bounded {
    pub fn new(limit: usize) -> Self {
        Self { limit, bytes: Vec::new(), skimmer: None }
    }

    pub fn error(limit: usize) -> Error {
        Code::MessageTooLarge
            .error(format!("The message is larger than {limit} bytes."))
            .advise("Raise {maxMessageSize} if messages this large are expected.")
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty() && self.skimmer.is_none()
    }

    /// What has been collected, unless that has passed the limit.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    pub fn push(&mut self, bytes: &[u8]) {
        if self.skimmer.is_none() && self.bytes.len() + bytes.len() > self.limit {
            self.skimmer.insert(Box::default()).read(&mem::take(&mut self.bytes));
        }
        match &mut self.skimmer {
            Some(skimmer) => skimmer.read(bytes),
            None => append(&mut self.bytes, bytes, self.limit),
        }
    }

    pub fn take(&mut self) -> Frame {
        match self.skimmer.take() {
            Some(skimmer) => Frame::TooLarge(skimmer.finish()),
            None => Frame::Whole(mem::take(&mut self.bytes)),
        }
    }
}

/// Follows the nesting of JSON as it streams by, to find each envelope's `id` and `method`.
#[derive(Default)]
struct Skimmer {
    depth: usize,
    in_batch: bool,
    in_string: bool,
    escaped: bool,
    /// The key or value being read at the envelope's level.
    token: Vec<u8>,
    key: Vec<u8>,
    id: Option<Id>,
    has_method: bool,
    stubs: Vec<Stub>,
}

impl Skimmer {
    fn read(&mut self, mut bytes: &[u8]) {
        while let Some((&byte, rest)) = bytes.split_first() {
            if self.in_string && !self.escaped && !matches!(byte, b'"' | b'\\') {
                let (plain, rest) = bytes.split_at(memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len()));
                self.keep(plain);
                bytes = rest;
            } else {
                self.step(byte);
                bytes = rest;
            }
        }
    }

    fn finish(mut self) -> Vec<Stub> {
        self.end_message();
        self.stubs
    }

    fn step(&mut self, byte: u8) {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return self.keep(&[byte]);
        }
        match byte {
            b'{' | b'[' => {
                self.in_batch |= self.depth == 0 && byte == b'[';
                self.depth += 1;
            }
            b'}' | b']' => {
                if self.in_envelope() {
                    self.end_message();
                }
                self.depth = self.depth.saturating_sub(1);
            }
            b':' if self.in_envelope() => self.key = mem::take(&mut self.token),
            b',' if self.in_envelope() => self.end_member(),
            _ if byte.is_ascii_whitespace() => {}
            _ => {
                self.in_string = byte == b'"';
                self.keep(&[byte]);
            }
        }
    }

    fn in_envelope(&self) -> bool {
        self.depth == 1 + usize::from(self.in_batch)
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.in_envelope() {
            self.token.extend(bytes.iter().take(LONGEST_TOKEN - self.token.len()));
        }
    }

    fn end_member(&mut self) {
        let (key, value) = (mem::take(&mut self.key), mem::take(&mut self.token));
        match unquote(&String::from_utf8_lossy(&key)).as_deref() {
            Some("method") => self.has_method = true,
            Some("id") => {
                let text = str::from_utf8(&value).ok();
                self.id = text.and_then(|text| Id::from_json(text.get(Cursor::over(text, Cursor::value)?)?));
            }
            _ => {}
        }
    }

    fn end_message(&mut self) {
        self.end_member();
        let is_request = mem::take(&mut self.has_method);
        if let Some(id) = self.id.take().filter(|_| self.stubs.len() < limits::CALLS_IN_FLIGHT) {
            self.stubs.push(Stub { id, is_request });
        }
    }
}
