//! One pass over a message that validates it and notes where its parts are.
//!
//! The pass goes one level into `params`, `result` or `error`, so that a large message is never
//! scanned again to find a tool's name or a result's type.

use super::{
    cursor::{Cursor, Span},
    object::{INDEXED_MEMBERS, resembles, unquote},
};

#[derive(Clone, Debug)]
pub struct Member {
    pub key: Span,
    pub value: Span,
}

/// The `params`, `result` or `error` of a message.
#[derive(Clone, Debug)]
pub struct Body {
    pub span: Span,
    /// The first `INDEXED_MEMBERS`, or `None` when the body is not an object.
    pub members: Option<Vec<Member>>,
}

impl Body {
    /// Indexes the JSON value that `span` marks in `text`.
    pub fn at(text: &str, span: Span) -> Self {
        let moved = |inner: Span| inner.start + span.start..inner.end + span.start;
        let members = text.get(span.clone()).and_then(|json| Cursor::over(json, Self::read)?.members);
        let members = members.map(|all| {
            all.into_iter().map(|Member { key, value }| Member { key: moved(key), value: moved(value) }).collect()
        });
        Self { span, members }
    }

    /// MCP bodies are objects, but JSON-RPC allows any value.
    fn read(cursor: &mut Cursor) -> Option<Self> {
        if cursor.peek()? != b'{' {
            return Some(Self { span: cursor.value()?, members: None });
        }
        let mut members = Vec::new();
        let span = cursor.object(|cursor, key| {
            let value = cursor.value()?;
            if members.len() < INDEXED_MEMBERS {
                members.push(Member { key, value });
            }
            Some(())
        })?;
        Some(Self { span, members: Some(members) })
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

/// `None` for anything but a JSON object.
pub fn scan(text: &str) -> Option<Envelope> {
    let mut found = Envelope::default();
    let read = |cursor: &mut Cursor, key| {
        let key = text.get(key)?;
        found.ambiguous |= match unquote(key).as_deref() {
            Some("jsonrpc") => found.version.replace(cursor.value()?).is_some(),
            Some("id") => found.id.replace(cursor.value()?).is_some(),
            Some("method") => found.method.replace(cursor.value()?).is_some(),
            Some("params") => found.params.replace(Body::read(cursor)?).is_some(),
            Some("result") => found.result.replace(Body::read(cursor)?).is_some(),
            Some("error") => found.error.replace(Body::read(cursor)?).is_some(),
            _ => {
                cursor.value()?;
                ["id", "method", "params"].iter().any(|name| resembles(key, name))
            }
        };
        Some(())
    };
    Cursor::over(text, |cursor| cursor.object(read))?;
    Some(found)
}
