//! The headers in which a modern request repeats parts of its body.

use std::borrow::Cow;

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{header, method};
use crate::{jsonrpc::Message, net::Headers};

/// The value that `Mcp-Name` must carry, for the methods that have one.
pub fn name_of(request: &Message) -> Option<Cow<'_, str>> {
    match request.method() {
        method::CALL_TOOL | method::GET_PROMPT => request.text("name"),
        method::READ_RESOURCE => request.text("uri"),
        other if other.starts_with("tasks/") => request.text("taskId"),
        _ => None,
    }
}

pub fn standard_headers(request: &Message, version: &str) -> Headers {
    let headers = Headers::default().with(header::VERSION, version).with(header::METHOD, &encode(request.method()));
    match name_of(request) {
        Some(name) => headers.with(header::NAME, &encode(&name)),
        None => headers,
    }
}

fn wrapped(value: &str) -> Option<&str> {
    value.strip_prefix("=?base64?")?.strip_suffix("?=")
}

pub fn encode(value: &str) -> Cow<'_, str> {
    let is_plain = value.bytes().all(|byte| matches!(byte, b' '..=b'~')) && value.trim_ascii() == value;
    if is_plain && wrapped(value).is_none() {
        return Cow::Borrowed(value);
    }
    Cow::Owned(format!("=?base64?{}?=", STANDARD.encode(value)))
}

/// `None` if the header is not a valid encoding.
pub fn decode(value: &str) -> Option<Cow<'_, str>> {
    match wrapped(value) {
        Some(encoded) => String::from_utf8(STANDARD.decode(encoded).ok()?).ok().map(Cow::Owned),
        None => value.is_ascii().then_some(Cow::Borrowed(value)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_wrapped_only_where_needed_and_come_back_whole() {
        for (value, is_wrapped) in
            [("eu west", false), ("天気", true), (" x", true), ("a\nb", true), ("=?base64?x?=", true)]
        {
            assert_eq!(encode(value) != value, is_wrapped, "{value}");
            assert_eq!(decode(&encode(value)).unwrap(), value);
        }
    }
}
