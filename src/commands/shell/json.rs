//! JSON for people and for comparing. It is never parsed into numbers, so large ones stay exact.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;

use crate::jsonrpc::{Id, Object, elements, quote, unquote};

/// What lies deeper is left as the text that it is.
const DEEPEST: usize = 64;

/// Why and where some text is not JSON, without quoting it.
pub fn fault_in(text: &str) -> Option<String> {
    serde_json::from_str::<IgnoredAny>(text).err().map(|error| format!("not valid JSON ({error})"))
}

/// An object's members in their own order.
pub fn members(object: &Object) -> Vec<(String, String)> {
    let name = |key| unquote(key).map_or_else(|| String::from(key), String::from);
    object.members().map(|(key, json)| (name(key), json.to_owned())).collect()
}

fn sorted_members(json: &str) -> BTreeMap<String, String> {
    let mut sorted = BTreeMap::new();
    sorted.extend(members(&Object::or_empty(Some(json))));
    sorted
}

/// A string's text, and the JSON of anything else.
pub fn as_text(json: &str) -> String {
    unquote(json).map_or_else(|| write(json, None, 0), String::from)
}

/// Indented, with keys in order and each string spelt in one way, so that equal values give equal text.
pub fn stable(json: &str) -> String {
    write(json, Some("  "), 0)
}

fn write(json: &str, indent: Option<&str>, depth: usize) -> String {
    let inner = |json: &str| write(json, indent, depth + 1);
    let (open, parts, close): (_, Vec<String>, _) = match json.as_bytes().first() {
        Some(b'{') if depth < DEEPEST => {
            let member = |(key, json): (String, String)| format!("{}: {}", quote(&key), inner(&json));
            ("{", sorted_members(json).into_iter().map(member).collect(), "}")
        }
        Some(b'[') if depth < DEEPEST => ("[", elements(json).map(inner).collect(), "]"),
        _ => return unquote(json).map_or_else(|| json.to_owned(), |text| quote(&text)),
    };
    match indent.filter(|_| !parts.is_empty()) {
        Some(step) => {
            let margin = step.repeat(depth);
            format!("{open}\n{margin}{step}{}\n{margin}{close}", parts.join(&format!(",\n{margin}{step}")))
        }
        None => format!("{open}{}{close}", parts.join(", ")),
    }
}

/// A line for each place at which two values differ.
pub fn differences(before: &str, after: &str) -> Vec<String> {
    let mut lines = Vec::new();
    compare(&mut Vec::new(), before, after, &mut lines);
    lines
}

fn compare(path: &mut Vec<String>, before: &str, after: &str, lines: &mut Vec<String>) {
    let brief = |json| write(json, None, 0);
    if !(before.starts_with('{') && after.starts_with('{') && path.len() < DEEPEST) {
        if !is_same(before, after, path.len()) {
            lines.push(format!("~ {}: {} -> {}", path.join("."), brief(before), brief(after)));
        }
        return;
    }
    let (before, mut after) = (sorted_members(before), sorted_members(after));
    for (key, old) in before {
        let new = after.remove(&key);
        path.push(key);
        match new {
            Some(new) => compare(path, &old, &new, lines),
            None => lines.push(format!("- {}: {}", path.join("."), write(&old, None, 0))),
        }
        path.pop();
    }
    for (key, new) in after {
        path.push(key);
        lines.push(format!("+ {}: {}", path.join("."), write(&new, None, 0)));
        path.pop();
    }
}

/// A formatter may have respelt a saved `1.0` as `1`.
fn is_same(one: &str, other: &str, depth: usize) -> bool {
    let inner = |one: &str, other: &str| is_same(one, other, depth + 1);
    match (one.as_bytes().first(), other.as_bytes().first()) {
        _ if one == other => true,
        _ if depth >= DEEPEST => false,
        (Some(b'['), Some(b'[')) => {
            elements(one).count() == elements(other).count()
                && elements(one).zip(elements(other)).all(|(one, other)| inner(one, other))
        }
        (Some(b'{'), Some(b'{')) => {
            let (one, other) = (sorted_members(one), sorted_members(other));
            one.keys().eq(other.keys()) && one.values().zip(other.values()).all(|(one, other)| inner(one, other))
        }
        _ => Id::from_json(one).is_some_and(|id| Some(id) == Id::from_json(other)),
    }
}
