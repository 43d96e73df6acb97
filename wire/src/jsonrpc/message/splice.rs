//! Edits to a message's text, which keep the places of its parts up to date.

use super::Message;
use crate::jsonrpc::{
    Edit, Id, Object,
    cursor::Span,
    edit_elements,
    envelope::{Body, Member},
    object::{INDEXED_MEMBERS, is_key},
    quote,
};

impl Message {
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

    /// Sets a member of the body, or removes it.
    pub fn set_or_remove(&mut self, key: &str, json: Option<&str>) {
        match json {
            Some(json) => self.set(key, json),
            None => self.remove(key),
        }
    }

    pub fn remove(&mut self, key: &str) {
        let (index, is_repeated) = {
            let mut places = self.members().enumerate().filter(|(_, member)| is_key(self.at(&member.key), key));
            let Some((index, _)) = places.next() else { return };
            (index, places.next().is_some())
        };
        // One splice for each of many equal keys would move the whole text each time.
        if is_repeated || self.indexed_members().len() == INDEXED_MEMBERS {
            return self.replace_body(&Object::or_empty(self.body()).without(key).json());
        }
        let Some(members) = self.body.as_mut().and_then(|body| body.members.as_mut()) else { return };
        let member = members.remove(index);
        let with_comma = match (members.get(index), members.last()) {
            (Some(next), _) => member.key.start..next.key.start,
            (None, Some(previous)) => previous.value.end..member.value.end,
            (None, None) => member.key.start..member.value.end,
        };
        self.splice(with_comma, "");
    }

    /// Edits the elements of a member of the body that is an array.
    pub fn edit_elements(&mut self, key: &str, edit: &mut dyn FnMut(&str) -> Edit) {
        if let Some(edited) = self.get(key).and_then(|json| edit_elements(json, edit)) {
            self.set(key, &edited);
        }
    }

    fn replace_body(&mut self, json: &str) {
        if let Some(old) = self.body.take() {
            let start = self.splice(old.span, json);
            self.body = Some(Body::at(&self.text, start..start + json.len()));
        }
    }

    /// New members go last, where they move the fewest bytes.
    fn append(&mut self, span: Span, mut members: Vec<Member>, key: &str, json: &str) {
        let (key, close) = (quote(key), span.end - 1);
        let addition = [if members.is_empty() { "" } else { "," }, &key, ":", json].concat();
        self.splice(close..close, &addition);
        let value = close + addition.len() - json.len()..close + addition.len();
        if members.len() < INDEXED_MEMBERS {
            members.push(Member { key: value.start - 1 - key.len()..value.start - 1, value });
        }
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
}
