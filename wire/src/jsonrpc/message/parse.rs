//! From bytes to messages, or to the reason why they are none.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::{Kind, Message, Parts};
use crate::{
    error::{Code, Error},
    jsonrpc::{Id, cursor::Span, elements, envelope, is_json, unquote},
    limits::BATCH_MESSAGES,
};

/// Text that is not a message.
#[derive(Debug)]
pub struct Invalid {
    pub error: Error,
    /// The JSON text of its id, if it looks like a request.
    pub id: Option<String>,
    pub text: String,
}

impl Invalid {
    fn without_id(error: Error, text: String) -> Self {
        Self { error, id: None, text }
    }
}

pub enum Parsed {
    One(Result<Message, Invalid>),
    Batch(Vec<Result<Message, Invalid>>),
}

/// The text that some bytes are, without a byte order mark. If they are not UTF-8, they come back.
pub(super) fn into_text(mut bytes: Vec<u8>) -> Result<String, Vec<u8>> {
    if bytes.starts_with(b"\xEF\xBB\xBF") {
        bytes.drain(..3);
    }
    if simdutf8::basic::from_utf8(&bytes).is_err() {
        return Err(bytes);
    }
    // SAFETY: just validated. The standard library would do it again, several times more slowly.
    #[allow(unsafe_code)]
    Ok(unsafe { String::from_utf8_unchecked(bytes) })
}

impl Parsed {
    /// Reads what a client sent, strictly.
    pub fn new(bytes: Vec<u8>) -> Self {
        let text = match into_text(bytes) {
            Ok(text) => text,
            Err(bytes) => {
                let cause = str::from_utf8(&bytes).err().map(|cause| cause.to_string()).unwrap_or_default();
                let error = Code::ParseError.error(format!("Parse error: the message is not UTF-8 ({cause})"));
                return Self::One(Err(Invalid::without_id(error, String::from_utf8_lossy(&bytes).into_owned())));
            }
        };
        if !text.trim_ascii_start().starts_with('[') || !is_json(&text) {
            return Self::One(Message::parse(text));
        }
        match elements(&text).take(BATCH_MESSAGES + 1).count() {
            0 => Self::One(Message::parse(text)),
            1..=BATCH_MESSAGES => Self::Batch(elements(&text).map(|part| Message::parse(part.to_owned())).collect()),
            _ => {
                let error = Code::MessageTooLarge.error(format!("A batch may have {BATCH_MESSAGES} messages at most."));
                Self::One(Err(Invalid::without_id(error, text)))
            }
        }
    }

    pub fn into_messages(self) -> impl Iterator<Item = Result<Message, Invalid>> {
        let (one, batch) = match self {
            Self::One(message) => (Some(message), Vec::new()),
            Self::Batch(messages) => (None, messages),
        };
        one.into_iter().chain(batch)
    }
}

impl Message {
    pub fn parse(text: String) -> Result<Self, Invalid> {
        let Some(found) = envelope::scan(&text) else {
            let error = match serde_json::from_str::<IgnoredAny>(&text) {
                Ok(_) => Code::InvalidRequest.error("Invalid request: a message must be a JSON object"),
                Err(cause) => Code::ParseError.error(format!("Parse error: {cause}")),
            };
            return Err(Invalid::without_id(error, text));
        };
        let at = |span: &Option<Span>| text.get(span.clone()?);
        let id = at(&found.id).and_then(Id::from_json);
        let method = at(&found.method).and_then(unquote).map(Cow::into_owned);
        let has_outcome = found.result.is_some() || found.error.is_some();
        let (is_answer, is_mixed) = (has_outcome && found.method.is_none(), has_outcome && found.method.is_some());
        let request_id = at(&found.id).filter(|_| id.is_some() && !is_answer).map(str::to_owned);
        let shape = match (found.method.is_some(), found.result, found.error) {
            _ if at(&found.version).and_then(unquote).as_deref() != Some("2.0") => Err("\"jsonrpc\" must be \"2.0\""),
            (true, ..) if method.is_none() => Err("\"method\" must be a string"),
            (true, ..) if found.id.is_none() => Ok((Kind::Notification, found.params)),
            (true, ..) | (false, Some(_), None) if id.is_none() => Err("\"id\" must be a string or a number"),
            (true, ..) => Ok((Kind::Request, found.params)),
            (false, result @ Some(_), None) => Ok((Kind::Result, result)),
            (false, None, error @ Some(_)) => Ok((Kind::Error, error)),
            _ => Err("it needs exactly one of \"method\", \"result\" and \"error\""),
        };
        let invalid = |reason, text| Invalid {
            error: Code::InvalidRequest.error(format!("Invalid request: {reason}")),
            id: request_id,
            text,
        };
        let (kind, body) = match shape {
            Ok(shape) => shape,
            Err(reason) => return Err(invalid(reason, text)),
        };
        let (method, ambiguous) = (method.unwrap_or_default(), found.ambiguous);
        let message = Self(Box::new(Parts {
            text,
            kind,
            id,
            id_span: found.id,
            method,
            body,
            ambiguous,
            is_mixed,
            http_status: None,
        }));
        let has_text = || message.get("message").is_some_and(|json| json.starts_with('"'));
        if kind == Kind::Error && !(message.error_code().is_some() && has_text()) {
            return Err(invalid("\"error\" needs an integer code and a message", message.0.text));
        }
        Ok(message)
    }
}
