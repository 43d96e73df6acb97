//! What a failing HTTP status means: the server's own answer, a lost session, or an error of ours.

use serde::de::IgnoredAny;
use serde_json::Value;

use super::route::Route;
use crate::{
    error::{Code, Error, Result},
    host::Response,
    http,
    jsonrpc::{Kind, Message, Parsed, quote},
    protocol::{code, header},
};

/// The JSON-RPC codes with which the SDKs' transports turn a request away.
const TRANSPORT_CODES: [i64; 3] = [-32000, -32001, -32600];

impl Route {
    /// A server's own JSON-RPC error is the answer, under whatever id it came.
    pub(super) async fn read_refusal(&self, request: &Message, mut response: Response) -> Result<Message> {
        let status = response.status;
        let body = http::read_error_body(&self.endpoint.host, &mut response.body).await;
        let error = self.refusal(&self.what(), status, &body);
        let is_about_session = status == 404 && names_session(&body);
        let is_disowned = status == 404 && disowns_session(&body);
        let answer = Parsed::new(body).into_messages().flatten().find(|message| message.kind() == Kind::Error);
        // Such an error comes from behind the session check, so the session lives and the call may have run.
        let blames_request = |answer: &Message| match answer.error_code() {
            Some(code::METHOD_NOT_FOUND) => true,
            Some(code::INVALID_PARAMS) => request.is_answered_under(answer.id()) && !is_disowned,
            Some(code) if TRANSPORT_CODES.contains(&code) => false,
            _ => request.is_answered_under(answer.id()) && !is_about_session,
        };
        let mut answer =
            answer.filter(|answer| error.code == Code::HttpStatus || blames_request(answer)).ok_or(error)?;
        answer.http_status = Some(status);
        self.redact(&mut answer);
        Ok(answer)
    }

    /// Whatever turns a request away may quote its headers.
    fn redact(&self, refusal: &mut Message) {
        // That error's data names revisions, as a header of the user's may.
        let has_free_data = refusal.error_code() != Some(code::UNSUPPORTED_VERSION);
        for key in ["message", "data"].into_iter().take(1 + usize::from(has_free_data)) {
            let Some(json) = refusal.get(key) else { continue };
            // Decoded first, because a credential may hold a character that the server's JSON escapes.
            let plain = serde_json::from_str::<Value>(json).map_or_else(|_| json.to_owned(), |value| value.to_string());
            let redacted = self.endpoint.host.secrets.redact(&plain);
            if redacted != plain {
                let is_json = serde_json::from_str::<IgnoredAny>(&redacted).is_ok();
                refusal.set(key, &if is_json { redacted } else { quote(&redacted) });
            }
        }
    }

    pub(super) fn refusal(&self, what: &str, status: u16, body: &[u8]) -> Error {
        let error = http::status_error(&self.endpoint.host, what, status, body);
        let has_session = self.url.is_some() || self.header(header::SESSION).is_some();
        // The specification says 404. Servers modelled on the SDK's examples say 400, in words only.
        let is_lost = match status {
            404 => true,
            400 | 410 => names_session(body),
            401 | 403 => disowns_session(body),
            _ => false,
        };
        if has_session && is_lost {
            return Error { code: Code::SessionLost, ..error };
        }
        let follows_handshake = self.header(header::VERSION).is_some() && self.header(header::METHOD).is_none();
        if follows_handshake && status == 400 && self.endpoint.host.ports.http.obeys_cors() && names_session(body) {
            let advice = "CORS probably hides the session id: the server must list Mcp-Session-Id in Access-Control-Expose-Headers";
            return Error { code: Code::Cors, ..error.during(advice) };
        }
        error
    }
}

/// Stricter than `names_session`, for refusals in which a session may also be a person's or a tool's.
pub(super) fn disowns_session(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_ascii_lowercase();
    ["session not found", "valid session id", "mcp-session-id"].iter().any(|words| text.contains(words))
}

fn names_session(body: &[u8]) -> bool {
    let text = String::from_utf8_lossy(body).to_ascii_lowercase();
    text.contains("session") || text.contains("not initialized")
}
