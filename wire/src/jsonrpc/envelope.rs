//! One pass over a message that validates it and notes where its parts are.
//!
//! The pass goes one level into `params`, `result` or `error`, so that a large message is never
//! scanned again to find a tool's name or a result's type.

use std::{fmt, ops::Range};

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::object::{Object, resembles, unquote};

pub type Span = Range<usize>;

#[derive(Clone, Debug)]
pub struct Member {
    pub key: Span,
    pub value: Span,
}

/// The `params`, `result` or `error` of a message.
#[derive(Clone, Debug)]
pub struct Body {
    pub span: Span,
    /// `None` when the body is not an object.
    pub members: Option<Vec<Member>>,
}

impl Body {
    /// Indexes the JSON value that `span` marks in `text`.
    pub fn at(text: &str, span: Span) -> Self {
        let object = text.get(span.clone()).and_then(Object::parse);
        Self { span, members: object.map(|object| Scan { text, deep: false }.members(&object)) }
    }
}

#[derive(Default)]
pub struct Envelope {
    pub version: Option<Span>,
    pub id: Option<Span>,
    pub method: Option<Span>,
    pub params: Option<Body>,
    pub result: Option<Body>,
    pub error: Option<Body>,
    /// A key appears twice, or in another letter case, so parsers could disagree about the message.
    pub ambiguous: bool,
}

pub fn scan(text: &str) -> serde_json::Result<Envelope> {
    let pass = |deep| {
        let mut parser = serde_json::Deserializer::from_str(text);
        let envelope = parser.deserialize_map(Scan { text, deep })?;
        parser.end().map(|()| envelope)
    };
    // MCP bodies are objects, but JSON-RPC allows any value.
    pass(true).or_else(|_| pass(false))
}

struct Scan<'a> {
    text: &'a str,
    deep: bool,
}

impl<'de> Scan<'de> {
    fn span(&self, part: &str) -> Span {
        let start = part.as_ptr() as usize - self.text.as_ptr() as usize;
        start..start + part.len()
    }

    fn find(&self, byte: u8, from: usize) -> usize {
        from + self.text.bytes().skip(from).take_while(|found| *found != byte).count()
    }

    fn value<A: MapAccess<'de>>(&self, map: &mut A) -> Result<Span, A::Error> {
        map.next_value::<&RawValue>().map(|value| self.span(value.get()))
    }

    fn members(&self, object: &Object) -> Vec<Member> {
        object.members().map(|(key, value)| Member { key: self.span(key), value: self.span(value) }).collect()
    }

    fn body<A: MapAccess<'de>>(&self, key: &str, map: &mut A) -> Result<Body, A::Error> {
        if !self.deep {
            return Ok(Body::at(self.text, self.value(map)?));
        }
        let members = self.members(&map.next_value()?);
        let start = self.find(b'{', self.span(key).end);
        let end = self.find(b'}', members.last().map_or(start, |last| last.value.end)) + 1;
        Ok(Body { span: start..end, members: Some(members) })
    }
}

impl<'de> Visitor<'de> for Scan<'de> {
    type Value = Envelope;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Envelope, A::Error> {
        let mut found = Envelope::default();
        while let Some(key) = map.next_key::<&RawValue>()?.map(RawValue::get) {
            found.ambiguous |= match unquote(key).as_deref() {
                Some("jsonrpc") => found.version.replace(self.value(&mut map)?).is_some(),
                Some("id") => found.id.replace(self.value(&mut map)?).is_some(),
                Some("method") => found.method.replace(self.value(&mut map)?).is_some(),
                Some("params") => found.params.replace(self.body(key, &mut map)?).is_some(),
                Some("result") => found.result.replace(self.body(key, &mut map)?).is_some(),
                Some("error") => found.error.replace(self.body(key, &mut map)?).is_some(),
                _ => {
                    self.value(&mut map)?;
                    ["id", "method", "params"].iter().any(|name| resembles(key, name))
                }
            };
        }
        Ok(found)
    }
}
