//! JSON objects whose values stay as the text they came in.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::{Map, Value};

use super::cursor::{Cursor, Span};

pub fn quote(text: &str) -> String {
    Value::from(text).to_string()
}

/// Unlike `collect`, this does not put a copy of the sort algorithm into the module for each caller.
pub fn members<K: Into<String>>(pairs: impl IntoIterator<Item = (K, Value)>) -> Map<String, Value> {
    let mut map = Map::new();
    map.extend(pairs.into_iter().map(|(key, value)| (key.into(), value)));
    map
}

fn has_escape(json: &str) -> bool {
    json.bytes().any(|byte| byte == b'\\')
}

/// The text of a JSON string. `None` for any other value, and for a lone surrogate.
pub fn unquote(json: &str) -> Option<Cow<'_, str>> {
    let inner = json.strip_prefix('"')?.strip_suffix('"')?;
    if has_escape(inner) { serde_json::from_str(json).ok().map(Cow::Owned) } else { Some(Cow::Borrowed(inner)) }
}

pub fn is_json(text: &str) -> bool {
    Cursor::over(text, Cursor::value).is_some()
}

/// Replaces those strings in some JSON, keys too, for which `edit` has other text.
pub fn edit_strings(json: &str, edit: impl Fn(&str) -> String) -> String {
    let (mut edited, mut rest) = (String::new(), json);
    while let Some(span) = rest.find('"').and_then(|start| Cursor::new(rest.as_bytes(), start).value()) {
        let (before, literal) = (rest.get(..span.start), rest.get(span.clone()).unwrap_or_default());
        let changed = unquote(literal).and_then(|text| Some(edit(&text)).filter(|changed| *changed != text));
        edited.push_str(before.unwrap_or_default());
        edited.push_str(changed.map(|text| quote(&text)).as_deref().unwrap_or(literal));
        rest = rest.get(span.end..).unwrap_or_default();
    }
    edited + rest
}

pub(super) fn is_key(json: &str, key: &str) -> bool {
    // Escapes make a key longer, so only a longer one needs decoding.
    match json.len().cmp(&(key.len() + 2)) {
        Ordering::Less => false,
        Ordering::Equal => json.as_bytes().get(1..=key.len()) == Some(key.as_bytes()),
        Ordering::Greater => has_escape(json) && unquote(json).is_some_and(|text| text == key),
    }
}

/// Whether some parser would take `found` for `key`. Go's ignores case, and folds `ſ` and `K` too.
pub(super) fn resembles(found: &str, key: &str) -> bool {
    // No other spelling of an ASCII key is shorter than the plain one.
    found.len() >= key.len() + 2
        && unquote(found).is_some_and(|text| match text.is_ascii() {
            true => text.eq_ignore_ascii_case(key),
            false => text.to_uppercase().to_lowercase() == key.to_lowercase(),
        })
}

/// How many members of an object have their places noted. The rest are searched, so that an object of
/// millions of tiny members costs no more memory than its text.
pub(super) const INDEXED_MEMBERS: usize = 1024;

/// An object's members in order, keys and values both as JSON text. Of equal keys, the last counts.
#[derive(Clone, Default)]
pub struct Object<'a> {
    indexed: Vec<(Cow<'a, str>, Cow<'a, str>)>,
    /// The members after those, each with a comma before it.
    rest: Cow<'a, str>,
}

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let (mut indexed, mut rest) = (Vec::new(), 0..0);
        let read = |cursor: &mut Cursor, key: Span| {
            let value = cursor.value()?;
            rest.end = value.end;
            if indexed.len() < INDEXED_MEMBERS {
                rest.start = value.end;
                indexed.push((json.get(key)?.into(), json.get(value)?.into()));
            }
            Some(())
        };
        Cursor::over(json, |cursor| cursor.object(read))?;
        Some(Self { indexed, rest: json.get(rest)?.into() })
    }

    /// Like `parse`, with anything but an object read as an empty one.
    pub fn or_empty(json: Option<&'a str>) -> Self {
        json.and_then(Self::parse).unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.members().filter(|(found, _)| is_key(found, key)).last().map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Option<Cow<'_, str>> {
        unquote(self.get(key)?)
    }

    pub fn object(&self, key: &str) -> Object<'_> {
        Object::or_empty(self.get(key))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.get(key) == Some("true")
    }

    /// Whether parsers could disagree about the value of `key`.
    pub fn is_ambiguous(&self, key: &str) -> bool {
        self.members().filter(|(found, _)| resembles(found, key)).count() > 1
    }

    pub fn is_empty(&self) -> bool {
        self.members().next().is_none()
    }

    /// Each key and value as JSON text.
    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.indexed.iter().map(|(key, value)| (key.as_ref(), value.as_ref())).chain(members_in(&self.rest))
    }

    /// Adds a member whose key is JSON text already.
    pub fn push(&mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Cow<'a, str>>) {
        self.add(key.into(), json.into());
    }

    fn add(&mut self, key: Cow<'a, str>, json: Cow<'a, str>) {
        if self.rest.is_empty() && self.indexed.len() < INDEXED_MEMBERS {
            self.indexed.push((key, json));
        } else {
            self.rest.to_mut().extend([",", &key, ":", &json]);
        }
    }

    pub fn with(self, key: &str, json: impl Into<Cow<'a, str>>) -> Self {
        let mut object = self.without(key);
        object.push(quote(key), json);
        object
    }

    pub fn with_some(self, key: &str, json: Option<impl Into<Cow<'a, str>>>) -> Self {
        match json {
            Some(json) => self.with(key, json),
            None => self,
        }
    }

    pub fn without(mut self, key: &str) -> Self {
        self.indexed.retain(|(found, _)| !is_key(found, key));
        if members_in(&self.rest).any(|(found, _)| is_key(found, key)) {
            let kept = members_in(&self.rest).filter(|(found, _)| !is_key(found, key));
            self.rest = kept.flat_map(|(key, value)| [",", key, ":", value]).collect::<String>().into();
        }
        self
    }

    pub fn json(&self) -> String {
        let mut json = String::with_capacity(self.members().map(|(k, v)| k.len() + v.len() + 2).sum::<usize>() + 2);
        json.push('{');
        for (index, (key, value)) in self.members().enumerate() {
            json.extend([if index == 0 { "" } else { "," }, key, ":", value]);
        }
        json.push('}');
        json
    }
}

fn members_in(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut cursor = Cursor::new(text.as_bytes(), 0);
    std::iter::from_fn(move || {
        let (key, value) = cursor.next_member()?;
        Some((text.get(key)?, text.get(value)?))
    })
}
