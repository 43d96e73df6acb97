//! Reads what a server sent, forgiving whatever leaves no doubt about the message that was meant.

use std::mem;

use super::{Invalid, Kind, Message, parse::into_text};
use crate::jsonrpc::{Object, cursor::Cursor};

/// After so many objects that are no message, the rest of the text is taken as one more.
const INVALID_OBJECTS: usize = 64;

/// The messages in one body or event: a single one, an array, or several in a row.
pub struct ServerMessages {
    text: String,
    at: usize,
    invalid_count: usize,
}

impl ServerMessages {
    /// A byte that is not UTF-8 becomes U+FFFD.
    pub fn new(bytes: Vec<u8>) -> Self {
        let mut text = into_text(bytes).unwrap_or_else(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        // Some servers send spaces while they work. They are no part of the message, whose line begins with its brace.
        text.drain(..text.len() - text.trim_ascii_start().len());
        Self { text, at: 0, invalid_count: 0 }
    }

    /// Whether some messages have been read and others may follow.
    pub fn is_halfway(&self) -> bool {
        self.at > 0
    }

    fn take_rest(&mut self) -> String {
        self.text.drain(..mem::take(&mut self.at));
        mem::take(&mut self.text)
    }
}

impl Iterator for ServerMessages {
    type Item = Result<Message, Invalid>;

    fn next(&mut self) -> Option<Self::Item> {
        // Nearly always the text is one sound message, which is then neither scanned twice nor copied.
        if self.at == 0 && self.text.starts_with('{') {
            match Message::parse(mem::take(&mut self.text)) {
                Ok(message) => return Some(Ok(unmixed(message))),
                Err(invalid) => self.text = invalid.text,
            }
        }
        let mut cursor = Cursor::new(self.text.as_bytes(), self.at);
        while let separator @ (b'[' | b',' | b']') = cursor.peek()? {
            cursor.token(separator);
        }
        let may_be_message = cursor.peek() == Some(b'{') && self.invalid_count < INVALID_OBJECTS;
        let Some(span) = may_be_message.then(|| cursor.value()).flatten() else {
            return Some(Message::parse(self.take_rest()).map(unmixed).or_else(answer_in_last_line));
        };
        self.at = span.end;
        let parsed = Message::parse(self.text.get(span)?.to_owned()).or_else(mend).map(unmixed);
        self.invalid_count += usize::from(parsed.is_err());
        Some(parsed)
    }
}

/// Some serializers write every field of the envelope, as `null` where it does not apply, or leave out the version.
fn mend(invalid: Invalid) -> Result<Message, Invalid> {
    let mut envelope = Object::or_empty(Some(&invalid.text));
    let unused: &[&str] = if is_set(&envelope, "method") {
        &["id", "params", "result", "error"]
    } else if is_set(&envelope, "error") {
        &["method", "params", "result"]
    } else {
        &["method", "params", "error"]
    };
    for key in unused {
        if !is_set(&envelope, key) {
            envelope = envelope.without(key);
        }
    }
    if !is_set(&envelope, "jsonrpc") && is_set(&envelope, "id") {
        envelope = envelope.with("jsonrpc", "\"2.0\"");
    }
    let mended = Message::parse(envelope.json());
    mended.map_err(|_| invalid)
}

/// Some servers make an answer by adding its outcome to the request. Any other message loses such an outcome.
fn unmixed(message: Message) -> Message {
    if !message.is_mixed {
        return message;
    }
    let envelope = Object::or_empty(Some(message.as_str()));
    if message.kind() == Kind::Request
        && (is_set(&envelope, "result") || is_set(&envelope, "error"))
        && let Ok(answer) = Message::parse(envelope.clone().without("method").without("params").json()).or_else(mend)
    {
        return answer;
    }
    Message::parse(envelope.without("result").without("error").json()).unwrap_or(message)
}

/// PHP and CGI programs print their warnings into the body, before the answer.
fn answer_in_last_line(invalid: Invalid) -> Result<Message, Invalid> {
    let last_line = invalid.text.trim_ascii_end().rsplit_once('\n').map(|(_, line)| line);
    match last_line.filter(|line| line.starts_with('{')).map(|line| Message::parse(line.to_owned())) {
        Some(Ok(message)) if message.is_answer() => Ok(message),
        _ => Err(invalid),
    }
}

fn is_set(envelope: &Object, key: &str) -> bool {
    envelope.get(key).is_some_and(|json| json != "null")
}

/// How many bytes at the start are whole JSON objects or arrays.
pub fn whole_values(bytes: &[u8]) -> usize {
    let mut length = 0;
    let mut cursor = Cursor::new(bytes, if bytes.starts_with(b"\xEF\xBB\xBF") { 3 } else { 0 });
    while matches!(cursor.peek(), Some(b'{' | b'[')) && cursor.value().is_some() {
        length = cursor.position();
    }
    length
}
