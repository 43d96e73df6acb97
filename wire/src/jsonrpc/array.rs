//! JSON arrays, read one element at a time so that their length costs no memory.

use super::cursor::Cursor;

/// The JSON text of each element, in JSON that is known to be valid. Anything but an array has none.
pub fn elements(json: &str) -> impl Iterator<Item = &str> {
    let mut cursor = Cursor::new(json.as_bytes(), 0);
    std::iter::from_fn(move || json.get(cursor.next_element()?))
}

/// What becomes of an element.
pub enum Edit {
    Keep,
    Remove,
    Replace(String),
}

/// The array after `edit` has seen each element, or `None` if that changed nothing.
pub fn edit_elements(json: &str, edit: &mut dyn FnMut(&str) -> Edit) -> Option<String> {
    let mut cursor = Cursor::new(json.as_bytes(), 0);
    let mut edited: Option<Array> = None;
    let mut end_of_last = 0;
    while let Some(span) = cursor.next_element() {
        let element = json.get(span.clone())?;
        let untouched = || Array(json.get(..end_of_last).unwrap_or_default().to_owned());
        match edit(element) {
            Edit::Keep => edited.iter_mut().for_each(|array| array.push(element)),
            Edit::Remove => _ = edited.get_or_insert_with(untouched),
            Edit::Replace(other) => edited.get_or_insert_with(untouched).push(&other),
        }
        end_of_last = span.end;
    }
    edited.map(Array::json)
}

/// An array that is being written.
#[derive(Clone, Default)]
pub struct Array(String);

impl Array {
    pub fn push(&mut self, json: &str) {
        self.0.extend([if self.0.is_empty() { "[" } else { "," }, json]);
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.0.len()
    }

    pub fn json(self) -> String {
        if self.0.is_empty() { "[]".to_owned() } else { self.0 + "]" }
    }
}
