//! Responses that say no: reading one, and telling whether two are alike.

use std::hash::{DefaultHasher, Hash, Hasher};

use crate::{
    error::{Code, Error, Result},
    host::{Host, Response},
    http,
    jsonrpc::{Frame, Kind, Message, ServerMessages},
    protocol,
    sse::{self, Decoder, Position},
};

/// The JSON-RPC codes with which the SDKs' transports turn a request away.
const TRANSPORT_CODES: [i64; 3] = [-32000, -32001, -32600];
const DIGESTED_BYTES: usize = 4096;
/// In place of the digest of a body that broke off, whose rest might have told it from any other.
const BROKEN_OFF: u32 = 0;

/// What a refusal looked like.
///
/// Whatever stands before a server's methods refuses every request in the same way. So a call that was refused
/// just like a harmless request was turned away there, and has not run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refusal {
    status: u16,
    body_digest: u32,
}

impl Refusal {
    /// `None` for a result, for a method's own error under a success, and for a failure to get any response.
    pub fn of(outcome: Result<&Message, &Error>) -> Option<Self> {
        match outcome {
            Ok(answer) => {
                let code = answer.error_code()?;
                let status = answer.http_status.or(TRANSPORT_CODES.contains(&code).then_some(200))?;
                let words = answer.get("message").unwrap_or_default();
                Some(Self { status, body_digest: digest(code, words.as_bytes()) })
            }
            Err(error) if error.code == Code::HttpStatus => {
                Some(Self { status: error.status?, body_digest: error.body_digest? })
            }
            Err(_) => None,
        }
    }

    pub fn status(self) -> u16 {
        self.status
    }

    /// Whether `probe`, the refusal of a harmless request, shows that this one came before any tool.
    ///
    /// A server error never does: the tool may be what broke the server.
    pub fn came_before_tool(self, probe: Option<Self>) -> bool {
        self.status < 500 && self.body_digest != BROKEN_OFF && probe == Some(self)
    }
}

/// Numbers are left out, in hexadecimal too: times and trace ids differ between refusals that are alike.
fn digest(code: i64, body: &[u8]) -> u32 {
    let mut hasher = DefaultHasher::new();
    code.hash(&mut hasher);
    for word in body.get(..DIGESTED_BYTES).unwrap_or(body).split(|byte| !byte.is_ascii_alphanumeric()) {
        if !word.iter().any(u8::is_ascii_digit) && !word.iter().all(u8::is_ascii_hexdigit) {
            word.hash(&mut hasher);
        }
    }
    hasher.finish() as u32
}

/// The answer in a response with a failing status. A JSON-RPC error counts under whatever id it came.
pub async fn read(host: &Host, what: &str, request: Option<&Message>, mut response: Response) -> Result<Message> {
    let (body, is_whole) = http::read_error_body(host, &mut response.body).await;
    let body_digest = if is_whole || body.len() >= DIGESTED_BYTES { digest(0, &body) } else { BROKEN_OFF };
    let mut error = http::status_error(host, what, response.status, &body);
    error.body_digest = Some(body_digest);
    let Some(request) = request else { return Err(error) };
    let is_answer = |message: &Message| match message.kind() {
        Kind::Result => request.is_answered_under(message.id()),
        kind => kind == Kind::Error,
    };
    let mut answer = ServerMessages::new(without_event_framing(body)).flatten().find(is_answer).ok_or(error)?;
    if answer.kind() == Kind::Error {
        answer.http_status = Some(response.status);
        // Whatever turns a request away may quote its headers.
        protocol::redact_error(&host.secrets, &mut answer);
    }
    Ok(answer)
}

/// The data of the events in a body, one after the other. Any other body is left as it is.
fn without_event_framing(body: Vec<u8>) -> Vec<u8> {
    if sse::is_event_stream(&body) != Some(true) {
        return body;
    }
    let (mut decoder, mut rest) = (Decoder::new(body.len(), Position::default()), body.as_slice());
    let mut data = Vec::new();
    while let Some(event) = decoder.next(&mut rest).or_else(|| decoder.finish()) {
        match event.data {
            Frame::Whole(json) if json.trim_ascii_start().starts_with(b"{") => data.extend(json),
            _ => {}
        }
    }
    data
}

pub fn status_of(outcome: &Result<Message>) -> Option<u16> {
    match outcome {
        Ok(answer) => answer.http_status,
        Err(error) => error.status,
    }
}

pub fn is_result(outcome: &Result<Message>) -> bool {
    outcome.as_ref().is_ok_and(|answer| answer.kind() == Kind::Result)
}

/// Whether the server said no to the request itself, rather than to the caller or for the moment.
pub fn is_refusal(outcome: &Result<Message>) -> bool {
    if matches!(status_of(outcome), Some(401 | 403 | 407 | 408 | 429 | 502..=504)) {
        return false;
    }
    match outcome {
        Ok(answer) => answer.kind() == Kind::Error,
        Err(error) => matches!(error.code, Code::HttpStatus | Code::BadResponse),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn refusals_are_alike_whatever_their_times_and_trace_ids() {
        let of = |text: &str| digest(0, text.as_bytes());
        assert_eq!(of("Gone at 12:00:01Z, trace 4bf9-beef-77"), of("Gone at 12:00:02Z, trace face-0a1c-03"));
        assert_ne!(of("No such session"), of("No such contact"));
    }
}
