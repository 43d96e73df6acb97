mod lenient;
mod parse;
mod splice;

use std::{
    borrow::Cow,
    ops::{Deref, DerefMut},
};

pub use lenient::{ServerMessages, whole_values};
pub use parse::{Invalid, Parsed};
use serde_json::json;

use super::{
    Id, Object,
    cursor::{Cursor, Span},
    envelope::{Body, Member},
    object::{INDEXED_MEMBERS, is_key, resembles},
    quote, unquote,
};
use crate::{advice::OptionNames, error::Error};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Notification,
    Result,
    Error,
}

/// A valid JSON-RPC message, kept as the text it came in. An edit changes only the bytes it must.
///
/// Like `Error` it is a pointer, which keeps small every future that holds one.
#[derive(Clone, Debug)]
pub struct Message(Box<Parts>);

#[derive(Clone, Debug)]
pub struct Parts {
    text: String,
    kind: Kind,
    id: Option<Id>,
    id_span: Option<Span>,
    method: String,
    body: Option<Body>,
    ambiguous: bool,
    /// Whether it has a `result` or an `error` beside its `method`.
    is_mixed: bool,
    /// The status of the HTTP response that carried this answer, if it was not a success.
    pub http_status: Option<u16>,
}

impl Deref for Message {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

impl DerefMut for Message {
    fn deref_mut(&mut self) -> &mut Parts {
        &mut self.0
    }
}

impl Message {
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
        Self(Box::new(Parts {
            text,
            kind,
            id,
            id_span,
            method,
            body,
            ambiguous: false,
            is_mixed: false,
            http_status: None,
        }))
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
        let message = error.worded(&OptionNames::default());
        Self::error(id, &json!({ "code": error.code.json_rpc(), "message": message, "data": data }).to_string())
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

    /// Whether an answer with this id is for this request.
    pub fn is_answered_under(&self, id: Option<&Id>) -> bool {
        self.id().zip(id).is_some_and(|(asked, answered)| answered.may_be(asked))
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
        let mut line = self.0.text.into_bytes();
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
        self.members().filter(|member| is_key(self.at(&member.key), key)).last().map(|member| self.at(&member.value))
    }

    /// The elements of a member of the body that is an array.
    pub fn elements(&self, key: &str) -> impl Iterator<Item = &str> + use<'_> {
        super::elements(self.get(key).unwrap_or_default())
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Object<'_> {
        Object::or_empty(self.get(key))
    }

    /// A server that keeps numbers as doubles may write `-32601.0`.
    pub fn error_code(&self) -> Option<i64> {
        let number: f64 = (self.kind == Kind::Error).then(|| self.get("code"))??.parse().ok()?;
        (number.fract() == 0.0).then_some(number as i64)
    }

    /// Whether parsers could disagree about the id, the method or which body counts.
    pub fn is_ambiguous(&self) -> bool {
        self.ambiguous
    }

    pub fn is_member_ambiguous(&self, key: &str) -> bool {
        self.members().filter(|member| resembles(self.at(&member.key), key)).count() > 1
    }

    fn at(&self, span: &Span) -> &str {
        self.text.get(span.clone()).unwrap_or_default()
    }

    fn indexed_members(&self) -> &[Member] {
        self.body.as_ref().and_then(|body| body.members.as_deref()).unwrap_or_default()
    }

    fn members(&self) -> impl Iterator<Item = Member> {
        let last_indexed = self.indexed_members().get(INDEXED_MEMBERS - 1);
        let mut cursor = last_indexed.map(|member| Cursor::new(self.text.as_bytes(), member.value.end));
        let rest = std::iter::from_fn(move || cursor.as_mut()?.next_member().map(|(key, value)| Member { key, value }));
        self.indexed_members().iter().cloned().chain(rest)
    }
}
