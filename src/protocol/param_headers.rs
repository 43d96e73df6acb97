//! Tool arguments that a server asks to see in `Mcp-Param-*` headers, by `x-mcp-header`.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use super::{method, mirror};
use crate::{
    jsonrpc::{Id, Message, Object, elements, unquote},
    net::Headers,
};

const ANNOTATION: &str = "x-mcp-header";
const DEEPEST_SCHEMA: usize = 64;
/// Keywords whose value is data, in which the annotation's name means nothing.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords whose value maps names to schemas.
const MAP_KEYWORDS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

/// The annotations of the tools that a server has listed. It is plain data, so a Worker's requests can share it.
#[derive(Default)]
pub struct ParamHeaderCache(RefCell<BTreeMap<String, Rc<Property>>>);

/// The arguments, or a property within them that is annotated or leads to one that is.
#[derive(Default)]
struct Property {
    header: Option<String>,
    properties: BTreeMap<String, Property>,
}

type Invalid = &'static str;

impl ParamHeaderCache {
    /// Most lists hold no annotation, and need no closer look.
    pub fn may_change_with(&self, tools: &str) -> bool {
        !self.0.borrow().is_empty() || may_be_annotated(tools)
    }

    /// Takes in a tool's definition. Fails with its name and the reason if an annotation is invalid.
    pub fn learn(&self, definition: &str) -> Result<(), (String, Invalid)> {
        let tool = Object::or_empty(Some(definition));
        let name = tool.text("name").unwrap_or_default();
        self.0.borrow_mut().remove(&*name);
        let schema = tool.get("inputSchema").unwrap_or_default();
        match annotations(schema) {
            Ok(arguments) if arguments.properties.is_empty() => {}
            Ok(arguments) => drop(self.0.borrow_mut().insert(name.into(), Rc::new(arguments))),
            Err(reason) => return Err((name.into(), reason)),
        }
        Ok(())
    }

    /// Each header that a request's tool mirrors, with its value, or `None` where it must be left out.
    pub fn for_call(&self, request: &Message) -> Vec<(String, Option<String>)> {
        let mut headers = Vec::new();
        let name = request.text("name").filter(|_| request.method() == method::CALL_TOOL);
        if let Some(arguments) = name.and_then(|name| self.0.borrow().get(&*name).cloned()) {
            arguments.collect(request.get("arguments"), &mut headers);
        }
        headers
    }
}

impl Property {
    fn collect(&self, value: Option<&str>, headers: &mut Vec<(String, Option<String>)>) {
        if let Some(name) = &self.header {
            headers.push((name.clone(), value.and_then(header_value)));
        }
        let object = Object::or_empty(value.filter(|_| !self.properties.is_empty()));
        let mut given = BTreeMap::new();
        for (key, json) in object.members() {
            if let Some(key) = unquote(key).filter(|key| self.properties.contains_key(&**key)) {
                given.insert(key, json);
            }
        }
        for (name, property) in &self.properties {
            property.collect(given.get(name.as_str()).copied(), headers);
        }
    }
}

fn header_value(json: &str) -> Option<String> {
    let text = match json.as_bytes().first()? {
        b'"' => unquote(json)?,
        b't' | b'f' => Cow::Borrowed(json),
        _ => Cow::Owned(Id::from_json(json)?.json().to_owned()),
    };
    Some(mirror::encode(&text).into_owned())
}

fn may_be_annotated(json: &str) -> bool {
    let holds = |needle: &str| memchr::memmem::find(json.as_bytes(), needle.as_bytes()).is_some();
    holds(ANNOTATION) || ["\\u002d", "\\u002D", "\\u006", "\\u007"].into_iter().any(holds)
}

/// The annotations in an input schema, or why the tool is invalid.
fn annotations(schema: &str) -> Result<Property, Invalid> {
    let arguments = visit(schema, 0, &mut BTreeSet::new())?;
    require_none(arguments.header.is_some())?;
    Ok(arguments)
}

fn require_none(is_annotated: bool) -> Result<(), Invalid> {
    if is_annotated { Err("it is not on a property reached by \"properties\" alone") } else { Ok(()) }
}

/// `names` are those of the headers found so far, in lower case.
fn visit(json: &str, depth: usize, names: &mut BTreeSet<String>) -> Result<Property, Invalid> {
    let mut found = Property::default();
    if !may_be_annotated(json) {
        return Ok(found);
    }
    if depth > DEEPEST_SCHEMA {
        return Err("its schema is nested too deeply");
    }
    let is_annotated = |property: &Property| property.header.is_some() || !property.properties.is_empty();
    let Some(schema) = Object::parse(json) else {
        for element in elements(json) {
            require_none(is_annotated(&visit(element, depth + 1, names)?))?;
        }
        return Ok(found);
    };
    if schema.get(ANNOTATION).is_some() {
        found.header = Some(header_name(&schema, names)?);
    }
    for (keyword, value) in schema.members() {
        let keyword = unquote(keyword).unwrap_or_default();
        if MAP_KEYWORDS.contains(&&*keyword) {
            for (name, inner) in Object::or_empty(Some(value)).members() {
                let inner = visit(inner, depth + 1, names)?;
                match unquote(name).filter(|_| keyword == "properties" && is_annotated(&inner)) {
                    Some(name) => drop(found.properties.insert(name.into(), inner)),
                    None => require_none(is_annotated(&inner))?,
                }
            }
        } else if !DATA_KEYWORDS.contains(&&*keyword) {
            require_none(is_annotated(&visit(value, depth + 1, names)?))?;
        }
    }
    Ok(found)
}

fn header_name(schema: &Object, names: &mut BTreeSet<String>) -> Result<String, Invalid> {
    let name = schema.text(ANNOTATION).filter(|name| Headers::is_name(name)).ok_or("it is not a header name")?;
    let declared = schema.get("type").unwrap_or_default();
    let types = || elements(declared).chain([declared]).filter_map(unquote).filter(|each| each != "null");
    if types().next().is_none() || !types().all(|each| matches!(&*each, "string" | "integer" | "boolean")) {
        return Err("its property is not a string, an integer or a boolean");
    }
    if !names.insert(name.to_ascii_lowercase()) {
        return Err("its name is used twice");
    }
    Ok(format!("Mcp-Param-{name}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headers(schema: &str, arguments: &str) -> Vec<(String, Option<String>)> {
        let cache = ParamHeaderCache::default();
        cache.learn(&format!(r#"{{"name":"t","inputSchema":{schema}}}"#)).unwrap();
        let params = format!(r#"{{"name":"t","arguments":{arguments}}}"#);
        cache.for_call(&Message::request("1", method::CALL_TOOL, Some(&params)))
    }

    #[test]
    fn nested_values_are_found_and_null_is_left_out() {
        let schema = r#"{"properties":{"a":{"properties":{"b":{"type":"integer","x-mcp-header":"B"}}}}}"#;
        assert_eq!(headers(schema, r#"{"a":{"b":42.0}}"#), [("Mcp-Param-B".into(), Some("42".into()))]);
        for arguments in [r#"{"a":{"b":null}}"#, r#"{"a":7}"#] {
            assert_eq!(headers(schema, arguments), [("Mcp-Param-B".into(), None)]);
        }
    }

    #[test]
    fn an_annotation_counts_only_as_a_keyword_on_a_reachable_property() {
        assert!(annotations(r#"{"properties":{"a":{"items":{"type":"string","x-mcp-header":"A"}}}}"#).is_err());
        assert!(annotations(r#"{"anyOf":[{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}]}"#).is_err());
        assert!(headers(r#"{"properties":{"x-mcp-header":{"default":{"x-mcp-header":1}}}}"#, "{}").is_empty());
    }

    /// Comparing each with every other would take minutes.
    #[test]
    fn fifty_thousand_annotations_are_all_mirrored() {
        let each = |member: &dyn Fn(usize) -> String| (0..50_000).map(member).collect::<Vec<_>>().join(",");
        let properties = each(&|n| format!(r#""p{n}":{{"type":"integer","x-mcp-header":"H{n}"}}"#));
        let arguments = each(&|n| format!(r#""p{n}":{n}"#));
        let found = headers(&format!(r#"{{"properties":{{{properties}}}}}"#), &format!("{{{arguments}}}"));
        assert_eq!(found.len(), 50_000);
        assert!(found.iter().all(|(name, value)| name.strip_prefix("Mcp-Param-H") == value.as_deref()));
    }
}
