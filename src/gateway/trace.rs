//! W3C Trace Context, which HTTP carries in headers and MCP in `_meta`.

use crate::{
    jsonrpc::{Kind, Message, Object, quote},
    net::Headers,
};

pub const PARENT: &str = "traceparent";
pub const STATE: &str = "tracestate";
const LONGEST_VALUE: usize = 512;

/// The trace's id, if this is a valid `traceparent`.
fn id_in(parent: &str) -> Option<&str> {
    let is_hex = |text: &str, length| text.len() == length && text.bytes().all(|it| b"0123456789abcdef".contains(&it));
    let is_id = |text: &str, length| is_hex(text, length) && text.bytes().any(|digit| digit != b'0');
    let mut fields = parent.split('-');
    let (version, trace, span, flags) = (fields.next()?, fields.next()?, fields.next()?, fields.next()?);
    // A later version may add fields.
    let has_right_end = version != "00" || fields.next().is_none();
    let is_known = is_hex(version, 2) && version != "ff" && has_right_end && fits_header(parent);
    (is_known && is_id(trace, 32) && is_id(span, 16) && is_hex(flags, 2)).then_some(trace)
}

fn fits_header(value: &str) -> bool {
    value.len() <= LONGEST_VALUE && value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

pub fn id_of(request: &Message) -> Option<String> {
    id_in(&request.object("_meta").text(PARENT)?).map(String::from)
}

/// Puts the trace that a request's headers name into its `_meta`, unless that names one itself.
pub fn adopt(headers: &Headers, request: &mut Message) {
    let Some(parent) = headers.get(PARENT).filter(|parent| id_in(parent).is_some()) else { return };
    let meta = request.object("_meta");
    let has_place =
        request.body().is_none_or(|params| params.starts_with('{')) && !request.is_member_ambiguous("_meta");
    if request.kind() == Kind::Request && has_place && meta.get(PARENT).is_none() {
        let state = headers.get(STATE).filter(|state| fits_header(state)).map(quote);
        let json = meta.with(PARENT, quote(parent)).with_some(STATE, state).json();
        request.set("_meta", &json);
    }
}

/// The headers for a message on its way upstream, if its `_meta` names a trace and they do not.
pub fn headers_for(body: &str, headers: &Headers) -> Option<Headers> {
    memchr::memmem::find(body.as_bytes(), PARENT.as_bytes()).filter(|_| headers.get(PARENT).is_none())?;
    let message = Object::parse(body)?;
    let params = message.object("params");
    let meta = params.object("_meta");
    let mut headers = headers.clone().with(PARENT, &meta.text(PARENT).filter(|parent| id_in(parent).is_some())?);
    if let Some(state) = meta.text(STATE).filter(|state| fits_header(state)) {
        headers.set(STATE, &state);
    }
    Some(headers)
}
