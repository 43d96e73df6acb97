//! JSON objects whose values stay as the text they came in.

use std::{borrow::Cow, cmp::Ordering};

use serde_json::{Map, Value};

use super::cursor::Cursor;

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

/// The JSON text of each element of an array.
pub fn elements(json: &str) -> Option<Vec<&str>> {
    let mut all = Vec::new();
    Cursor::over(json, |cursor| cursor.array(|cursor| json.get(cursor.value()?).map(|element| all.push(element))))?;
    Some(all)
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

/// An object's members in order, keys and values both as JSON text. Of equal keys, the last counts.
#[derive(Clone, Default)]
pub struct Object<'a>(pub(super) Vec<(Cow<'a, str>, Cow<'a, str>)>);

impl<'a> Object<'a> {
    pub fn parse(json: &'a str) -> Option<Self> {
        let mut object = Self::default();
        let read = |cursor: &mut Cursor, key| {
            object.push(json.get(key)?, json.get(cursor.value()?)?);
            Some(())
        };
        Cursor::over(json, |cursor| cursor.object(read))?;
        Some(object)
    }

    /// Like `parse`, with anything but an object read as an empty one.
    pub fn or_empty(json: Option<&'a str>) -> Self {
        json.and_then(Self::parse).unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().rfind(|(found, _)| is_key(found, key)).map(|(_, value)| value.as_ref())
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
        self.0.iter().filter(|(found, _)| resembles(found, key)).count() > 1
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each key and value as JSON text.
    pub fn members(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), value.as_ref()))
    }

    /// Adds a member whose key is JSON text already.
    pub fn push(&mut self, key: impl Into<Cow<'a, str>>, json: impl Into<Cow<'a, str>>) {
        self.0.push((key.into(), json.into()));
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
        self.0.retain(|(found, _)| !is_key(found, key));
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
