use std::borrow::Cow;

use serde::de::IgnoredAny;
use serde_json::json;

use super::{
    Id, Object, elements,
    envelope::{self, Body, Member, Span},
    object::{is_key, resembles},
    quote, unquote,
};
use crate::error::{Code, Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Result,
    Error,
}

/// A valid JSON-RPC message, kept as the text it came in. An edit changes only the bytes it must.
#[derive(Clone, Debug)]
pub struct Message {
    text: String,
    kind: Kind,
    id: Option<Id>,
    id_span: Option<Span>,
    method: String,
    body: Option<Body>,
    ambiguous: bool,
    /// The status of the HTTP response that carried this answer, if it was not a success.
    pub http_status: Option<u16>,
}

/// Text that is not a message.
#[derive(Debug)]
pub struct Invalid {
    pub error: Error,
    /// The JSON text of its id, if it looks like a request.
    pub id: Option<String>,
    pub text: String,
}

pub enum Parsed {
    One(Result<Message, Invalid>),
    Batch(Vec<Result<Message, Invalid>>),
}

impl Parsed {
    pub fn new(mut bytes: Vec<u8>) -> Self {
        if bytes.starts_with(b"\xEF\xBB\xBF") {
            bytes.drain(..3);
        }
        if let Err(cause) = simdutf8::compat::from_utf8(&bytes) {
            let error = Code::ParseError.error(format!("Parse error: the message is not UTF-8 ({cause})"));
            return Self::One(Err(Invalid { error, id: None, text: String::from_utf8_lossy(&bytes).into_owned() }));
        }
        // SAFETY: just validated. The standard library would do it again, several times more slowly.
        #[allow(unsafe_code)]
        let text = unsafe { String::from_utf8_unchecked(bytes) };
        match text.trim_ascii_start().starts_with('[').then(|| elements(&text)).flatten() {
            Some(parts) if !parts.is_empty() => {
                Self::Batch(parts.into_iter().map(|part| Message::parse(part.to_owned())).collect())
            }
            _ => Self::One(Message::parse(text)),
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
        let found = match envelope::scan(&text) {
            Ok(found) => found,
            Err(_) => {
                let error = match serde_json::from_str::<IgnoredAny>(&text) {
                    Ok(_) => Code::InvalidRequest.error("Invalid request: a message must be a JSON object"),
                    Err(cause) => Code::ParseError.error(format!("Parse error: {cause}")),
                };
                return Err(Invalid { error, id: None, text });
            }
        };
        let at = |span: &Option<Span>| text.get(span.clone()?);
        let id = at(&found.id).and_then(Id::from_json);
        let method = at(&found.method).and_then(unquote).map(Cow::into_owned);
        let is_answer = found.method.is_none() && (found.result.is_some() || found.error.is_some());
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
        let message = Self { text, kind, id, id_span: found.id, method, body, ambiguous, http_status: None };
        let has_text = || message.get("message").is_some_and(|json| json.starts_with('"'));
        if kind == Kind::Error && !(message.error_code().is_some() && has_text()) {
            return Err(invalid("\"error\" needs an integer code and a message", message.text));
        }
        Ok(message)
    }

    /// Assembles a message from parts that are valid JSON already.
    fn assemble(kind: Kind, id: Option<&str>, method: &str, body: Option<&str>) -> Self {
        let mut text = String::from(r#"{"jsonrpc":"2.0""#);
        let mut append = |key: &str, json: &str| {
            text.extend([",\"", key, "\":", json]);
            text.len() - json.len()..text.len()
        };
        let id_span = id.map(|id| append("id", id));
        let key = match kind {
            Kind::Result => "result",
            Kind::Error => "error",
            Kind::Request | Kind::Notification => {
                append("method", &quote(method));
                "params"
            }
        };
        let span = body.map(|body| append(key, body));
        text.push('}');
        let body = span.map(|span| Body::at(&text, span));
        let (id, method) = (id.and_then(Id::from_json), method.to_owned());
        Self { text, kind, id, id_span, method, body, ambiguous: false, http_status: None }
    }

    pub fn request(id: &str, method: &str, params: Option<&str>) -> Self {
        Self::assemble(Kind::Request, Some(id), method, params)
    }

    pub fn notification(method: &str, params: Option<&str>) -> Self {
        Self::assemble(Kind::Notification, None, method, params)
    }

    pub fn result(id: &str, result: &str) -> Self {
        Self::assemble(Kind::Result, Some(id), "", Some(result))
    }

    /// An error answer whose `error` member is given as JSON text.
    pub fn error(id: &str, error: &str) -> Self {
        Self::assemble(Kind::Error, Some(id), "", Some(error))
    }

    /// The one place where our errors become JSON-RPC.
    pub fn failure(id: &str, error: &Error) -> Self {
        let data = match error.status {
            Some(status) => json!({ "code": error.code, "status": status }),
            None => json!({ "code": error.code }),
        };
        Self::error(id, &json!({ "code": error.code.json_rpc(), "message": error.message, "data": data }).to_string())
    }

    /// A result for this request.
    pub fn reply(&self, result: &str) -> Self {
        Self::result(self.id_json(), result)
    }

    pub fn kind(&self) -> Kind {
        self.kind
    }

    pub fn is_answer(&self) -> bool {
        matches!(self.kind, Kind::Result | Kind::Error)
    }

    pub fn id(&self) -> Option<&Id> {
        self.id.as_ref()
    }

    /// The id as it was written, or `null`.
    pub fn id_json(&self) -> &str {
        self.id_span.as_ref().map_or("null", |span| self.at(span))
    }

    /// Empty for an answer.
    pub fn method(&self) -> &str {
        &self.method
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The message without the line breaks between its tokens.
    pub fn into_line(self) -> Vec<u8> {
        let mut line = self.text.into_bytes();
        line.truncate(line.trim_ascii_end().len());
        if memchr::memchr2(b'\n', b'\r', &line).is_some() {
            line.retain(|byte| !matches!(byte, b'\n' | b'\r'));
        }
        line
    }

    /// The JSON text of `params`, `result` or `error`.
    pub fn body(&self) -> Option<&str> {
        self.body.as_ref().map(|body| self.at(&body.span))
    }

    /// The JSON text of a member of the body.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.position(key).and_then(|index| self.members().get(index)).map(|member| self.at(&member.value))
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Object<'_> {
        Object::or_empty(self.get(key))
    }

    pub fn error_code(&self) -> Option<i64> {
        if self.kind == Kind::Error { self.get("code")?.parse().ok() } else { None }
    }

    /// Whether parsers could disagree about the id, the method or which body counts.
    pub fn is_ambiguous(&self) -> bool {
        self.ambiguous
    }

    pub fn is_member_ambiguous(&self, key: &str) -> bool {
        self.members().iter().filter(|member| resembles(self.at(&member.key), key)).count() > 1
    }

    pub fn set_id(&mut self, json: &str) {
        self.id = Id::from_json(json);
        let start = match self.id_span.take() {
            Some(span) => self.splice(span, json),
            None => self.insert_first("id", json),
        };
        self.id_span = Some(start..start + json.len());
    }

    /// Sets a member of the body. A missing body is created; one that is not an object is replaced.
    pub fn set(&mut self, key: &str, json: &str) {
        self.remove(key);
        let span = match self.body.take() {
            Some(Body { span, members: Some(members) }) => return self.append(span, members, key, json),
            Some(Body { span, members: None }) => self.splice(span, "{}"),
            None => self.insert_first("params", "{}"),
        };
        self.append(span..span + 2, Vec::new(), key, json);
    }

    pub fn remove(&mut self, key: &str) {
        while let Some(index) = self.position(key) {
            let Some(members) = self.body.as_mut().and_then(|body| body.members.as_mut()) else { return };
            let member = members.remove(index);
            let with_comma = match (members.get(index), members.last()) {
                (Some(next), _) => member.key.start..next.key.start,
                (None, Some(previous)) => previous.value.end..member.value.end,
                (None, None) => member.key.start..member.value.end,
            };
            self.splice(with_comma, "");
        }
    }

    /// New members go last, where they move the fewest bytes.
    fn append(&mut self, span: Span, mut members: Vec<Member>, key: &str, json: &str) {
        let (key, close) = (quote(key), span.end - 1);
        let addition = [if members.is_empty() { "" } else { "," }, &key, ":", json].concat();
        self.splice(close..close, &addition);
        let value = close + addition.len() - json.len()..close + addition.len();
        members.push(Member { key: value.start - 1 - key.len()..value.start - 1, value });
        self.body = Some(Body { span: span.start..span.end + addition.len(), members: Some(members) });
    }

    /// Adds a member to the envelope, and returns where its value starts.
    fn insert_first(&mut self, key: &str, json: &str) -> usize {
        let inside = self.text.find('{').map_or(0, |brace| brace + 1);
        self.splice(inside..inside, &format!("\"{key}\":{json},")) + key.len() + 3
    }

    /// Replaces some text and moves the spans behind it. Returns where the new text starts.
    fn splice(&mut self, range: Span, with: &str) -> usize {
        self.text.reserve_exact(with.len().saturating_sub(range.len()));
        self.text.replace_range(range.clone(), with);
        let moved = |offset: usize| if offset >= range.end { offset + with.len() - range.len() } else { offset };
        let shift = |span: &mut Span| *span = moved(span.start)..moved(span.end - 1) + 1;
        self.id_span.iter_mut().for_each(shift);
        if let Some(body) = &mut self.body {
            shift(&mut body.span);
            body.members.iter_mut().flatten().flat_map(|member| [&mut member.key, &mut member.value]).for_each(shift);
        }
        range.start
    }

    fn at(&self, span: &Span) -> &str {
        self.text.get(span.clone()).unwrap_or_default()
    }

    fn members(&self) -> &[Member] {
        self.body.as_ref().and_then(|body| body.members.as_deref()).unwrap_or_default()
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.members().iter().rposition(|member| is_key(self.at(&member.key), key))
    }
}
