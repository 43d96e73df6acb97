//! As much of a JSON Schema as it takes to show a parameter, and to read its value from a word.

use std::collections::VecDeque;

use super::json::{as_text, members};
use crate::jsonrpc::{Object, elements, is_json, quote, unquote};

/// References may lead in a circle.
const MOST_BRANCHES: usize = 256;
const CHOICES_SHOWN: usize = 8;

/// A schema with all that its references and combinations lead to.
pub struct Schema<'a> {
    root: &'a str,
    branches: Vec<String>,
}

pub struct Parameter<'a> {
    pub name: String,
    pub schema: Schema<'a>,
    pub is_required: bool,
}

impl<'a> Schema<'a> {
    pub fn new(root: &'a str) -> Self {
        Self::gather(root, vec![root.to_owned()])
    }

    fn gather(root: &'a str, schemas: Vec<String>) -> Self {
        let (mut unread, mut branches) = (VecDeque::from(schemas), Vec::new());
        while let Some(json) = unread.pop_front().filter(|_| branches.len() < MOST_BRANCHES) {
            if branches.contains(&json) {
                continue;
            }
            let schema = Object::or_empty(Some(&json));
            unread.extend(schema.text("$ref").and_then(|reference| resolve(root, &reference)));
            for keyword in ["allOf", "anyOf", "oneOf"] {
                unread.extend(elements(schema.get(keyword).unwrap_or_default()).map(String::from));
            }
            branches.push(json);
        }
        Self { root, branches }
    }

    /// The JSON text of a keyword, in each branch that has it.
    fn all(&self, keyword: &str) -> Vec<String> {
        self.branches.iter().filter_map(|json| Object::or_empty(Some(json)).get(keyword).map(String::from)).collect()
    }

    pub fn first(&self, keyword: &str) -> Option<String> {
        self.all(keyword).into_iter().next()
    }

    pub fn parameters(&self) -> Vec<Parameter<'a>> {
        // What only one alternative requires is not required.
        let is_choice = self.first("anyOf").or_else(|| self.first("oneOf")).is_some();
        let lists = match is_choice {
            true => Object::or_empty(self.branches.first().map(String::as_str))
                .get("required")
                .map(String::from)
                .into_iter()
                .collect(),
            false => self.all("required"),
        };
        let required: Vec<_> = lists.iter().flat_map(|list| elements(list)).filter_map(unquote).collect();
        let mut found: Vec<(String, Vec<String>)> = Vec::new();
        for (name, json) in self.all("properties").iter().flat_map(|json| members(&Object::or_empty(Some(json)))) {
            match found.iter_mut().find(|(known, _)| *known == name) {
                Some((_, schemas)) => schemas.push(json),
                None => found.push((name, vec![json])),
            }
        }
        let parameter = |(name, schemas): (String, _)| Parameter {
            is_required: required.iter().any(|each| *each == name),
            schema: Self::gather(self.root, schemas),
            name,
        };
        found.into_iter().map(parameter).collect()
    }

    /// The schema of a name that is no parameter, if such names are meant to be given.
    pub fn others(&self) -> Option<Self> {
        let others = self.first("additionalProperties");
        let is_open = match others.as_deref() {
            _ if self.first("patternProperties").is_some() => true,
            Some(schema) => schema != "false",
            None => self.parameters().is_empty(),
        };
        is_open.then(|| Self::gather(self.root, others.into_iter().collect()))
    }

    fn items(&self) -> Self {
        Self::gather(self.root, self.all("items"))
    }

    /// The JSON text of each value that is listed.
    fn choices(&self) -> Vec<String> {
        let lists = self.all("enum");
        lists.iter().flat_map(|list| elements(list)).map(String::from).chain(self.all("const")).collect()
    }

    /// Empty if anything goes.
    fn types(&self) -> Vec<String> {
        let (declared, mut types) = (self.all("type"), Vec::new());
        let named = declared.iter().flat_map(|json| elements(json).chain([json.as_str()])).filter_map(unquote);
        for name in named.map(String::from).chain(self.choices().iter().map(|json| type_of(json).to_owned())) {
            if !types.contains(&name) {
                types.push(name);
            }
        }
        types
    }

    /// Whether only the listed values are allowed.
    fn is_enumeration(&self) -> bool {
        let is_free = |json: &String| {
            let branch = Object::or_empty(Some(json));
            let narrows =
                ["enum", "const", "oneOf", "anyOf", "allOf", "$ref"].iter().any(|key| branch.get(key).is_some());
            !narrows && branch.get("type").is_some_and(|json| json != "\"null\"")
        };
        !self.choices().is_empty() && !self.branches.iter().any(is_free)
    }

    pub fn takes(&self, name: &str) -> bool {
        self.types().iter().any(|each| each == name)
    }

    /// The type as TypeScript would write it, with a long enumeration cut short.
    pub fn describe(&self) -> String {
        self.describe_within(CHOICES_SHOWN, true)
    }

    pub fn describe_fully(&self) -> String {
        self.describe_within(usize::MAX, true)
    }

    fn describe_within(&self, most_choices: usize, names_items: bool) -> String {
        let word = |name: String| match name == "array" && names_items {
            true => match self.items().describe_within(most_choices, false) {
                items if items.contains(" | ") => format!("({items})[]"),
                items => format!("{items}[]"),
            },
            false => name,
        };
        let mut words = self.choices();
        if !self.is_enumeration() {
            words = self.types().into_iter().map(word).collect();
        } else if words.len() > most_choices {
            words.truncate(most_choices);
            words.push("…".into());
        }
        if words.is_empty() { "any".into() } else { words.join(" | ") }
    }

    /// The JSON for the words that were given under one name. Several make an array.
    pub fn read_all(&self, words: &[&str]) -> Option<String> {
        if let [word] = words
            && let Some(json) = self.read(word)
        {
            return Some(json);
        }
        let is_broken_array = matches!(words, [word] if word.trim_start().starts_with('['));
        if is_broken_array || !(self.takes("array") || self.types().is_empty()) {
            return None;
        }
        let items = self.items();
        let all: Option<Vec<_>> = words.iter().map(|word| items.read(word)).collect();
        Some(format!("[{}]", all?.join(",")))
    }

    fn read(&self, word: &str) -> Option<String> {
        let choice = self.choices().into_iter().find(|json| as_text(json) == word);
        if choice.is_some() || self.is_enumeration() && !(word == "null" && self.takes("null")) {
            return choice;
        }
        let (is_untyped, takes_text, json) = (self.types().is_empty(), self.takes("string"), word.trim());
        let json = if takes_text || is_untyped { json.to_owned() } else { without_leading_zeros(json) };
        let fits = is_json(&json)
            && match type_of(&json) {
                "string" => false,
                // Text that may be left out is still text.
                "null" if takes_text => false,
                "integer" if self.takes("number") => true,
                found => is_untyped || self.takes(found),
            };
        if fits { Some(json) } else { (takes_text || is_untyped).then(|| quote(word)) }
    }
}

/// Follows a JSON Pointer within the schema. No other reference is followed.
fn resolve(root: &str, reference: &str) -> Option<String> {
    let pointer = percent_encoding::percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
    pointer.split('/').skip(1).try_fold(root.to_owned(), |json, token| match token.parse() {
        Ok(index) if json.starts_with('[') => elements(&json).nth(index).map(String::from),
        _ => Object::parse(&json)?.get(&token.replace("~1", "/").replace("~0", "~")).map(String::from),
    })
}

fn type_of(json: &str) -> &'static str {
    match json.as_bytes().first() {
        Some(b'"') => "string",
        Some(b'{') => "object",
        Some(b'[') => "array",
        Some(b't' | b'f') => "boolean",
        Some(b'n') => "null",
        _ if json.parse::<f64>().is_ok_and(|number| number.fract() > 0.0 || number.fract() < 0.0) => "number",
        _ => "integer",
    }
}

/// `date +%m` prints `07`, which JSON does not take for a number.
fn without_leading_zeros(word: &str) -> String {
    match word.trim_start_matches('0') {
        _ if word.is_empty() || !word.bytes().all(|byte| byte.is_ascii_digit()) => word.to_owned(),
        "" => "0".to_owned(),
        digits => digits.to_owned(),
    }
}
