//! A tool's arguments, from the words of a command line. No error repeats a value, which may be a secret.

use super::{Console, json, schema::Schema, tools, usage};
use crate::{error::Result, jsonrpc::Object};

pub struct Arguments<'a> {
    /// What was given as one JSON object. It goes to the server unchecked.
    object: Option<Object<'a>>,
    /// Each name, with every value that it was given.
    named: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> Arguments<'a> {
    pub fn parse(object: Option<&'a str>, pairs: &'a [String]) -> Result<Self> {
        let invalid =
            |text| usage(format!("The arguments are {}.", json::fault_in(text).unwrap_or("not an object".into())));
        let object = object.map(|text| Object::parse(text.trim()).ok_or_else(|| invalid(text))).transpose()?;
        let mut named: Vec<(&str, Vec<&str>)> = Vec::new();
        for (index, pair) in pairs.iter().enumerate() {
            let Some((name, value)) = pair.split_once('=').filter(|(name, _)| !name.is_empty()) else {
                let place = index + 1;
                return Err(usage(format!("Argument {place} is not NAME=VALUE. Put a value with spaces in quotes.")));
            };
            match named.iter_mut().find(|(known, _)| *known == name) {
                Some((_, values)) => values.push(value),
                None => named.push((name, vec![value])),
            }
        }
        Ok(Self { object, named })
    }

    /// The JSON text of `arguments` for the tool that has this definition.
    pub fn for_tool(&self, definition: &str, console: &Console) -> Result<String> {
        let tool = Object::or_empty(Some(definition));
        let schema = Schema::new(tool.get("inputSchema").unwrap_or_default());
        let (parameters, others) = (schema.parameters(), schema.others());
        let wrong = |reason: String| usage(format!("{reason}\n  {}", tools::signature(definition)));
        let mut arguments = self.object.clone().unwrap_or_default();
        for (name, words) in &self.named {
            let declared = parameters.iter().find(|parameter| parameter.name == *name);
            let Some(schema) = declared.map(|parameter| &parameter.schema).or(others.as_ref()) else {
                let suggestion = console.suggest(name, parameters.iter().map(|parameter| parameter.name.clone()));
                return Err(wrong(format!("The tool has no parameter \"{name}\".{suggestion}")));
            };
            let json = schema.read_all(words).ok_or_else(|| match words.len() > 1 && !schema.takes("array") {
                true => wrong(format!("\"{name}\" is given more than once.")),
                false => wrong(format!("\"{name}\" must be {}.", schema.describe())),
            })?;
            arguments = arguments.with(name, json);
        }
        let is_missing = |name: &str| self.object.is_none() && arguments.get(name).is_none();
        let needed = parameters.iter().filter(|it| it.is_required && it.schema.first("default").is_none());
        let missing: Vec<_> = needed.map(|it| it.name.as_str()).filter(|name| is_missing(name)).collect();
        if !missing.is_empty() {
            return Err(wrong(format!("The tool needs a value for {}.", missing.join(" and "))));
        }
        Ok(arguments.json())
    }
}
