//! Tool arguments that a server asks to see in `Mcp-Param-*` headers, by `x-mcp-header`.

use std::borrow::Cow;

use super::mirror;
use crate::{
    jsonrpc::{Id, Object, elements, unquote},
    net::Headers,
};

const ANNOTATION: &str = "x-mcp-header";
const DEEPEST_SCHEMA: usize = 64;
/// Keywords whose value is data, in which the annotation's name means nothing.
const DATA_KEYWORDS: [&str; 4] = ["const", "default", "enum", "examples"];
/// Keywords whose value maps names to schemas.
const MAP_KEYWORDS: [&str; 5] = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

#[derive(Clone)]
pub struct ParamHeader {
    pub name: String,
    path: Vec<String>,
}

/// Whether some JSON could hold an annotation. Most lists hold none, and need no closer look.
pub fn may_be_annotated(json: &str) -> bool {
    let holds = |needle: &str| memchr::memmem::find(json.as_bytes(), needle.as_bytes()).is_some();
    holds(ANNOTATION) || ["\\u002d", "\\u002D", "\\u006", "\\u007"].into_iter().any(holds)
}

/// The annotations in an input schema, or why the tool is invalid.
pub fn annotations(schema: &str) -> Result<Vec<ParamHeader>, &'static str> {
    let mut found = Vec::new();
    visit(schema, Some(Vec::new()), 0, &mut found)?;
    Ok(found)
}

/// `path` is the chain of `properties` that leads here, if nothing else was passed on the way.
fn visit(
    json: &str,
    path: Option<Vec<String>>,
    depth: usize,
    found: &mut Vec<ParamHeader>,
) -> Result<(), &'static str> {
    if !may_be_annotated(json) {
        return Ok(());
    }
    if depth > DEEPEST_SCHEMA {
        return Err("its schema is nested too deeply");
    }
    let Some(schema) = Object::parse(json) else {
        return elements(json).into_iter().flatten().try_for_each(|each| visit(each, None, depth + 1, found));
    };
    if schema.get(ANNOTATION).is_some() {
        found.push(annotation(&schema, path.clone(), found)?);
    }
    for (keyword, value) in schema.members() {
        let keyword = unquote(keyword).unwrap_or_default();
        if MAP_KEYWORDS.contains(&&*keyword) {
            for (name, inner) in Object::or_empty(Some(value)).members() {
                let step = unquote(name).filter(|_| keyword == "properties");
                let path = path.as_ref().zip(step).map(|(path, step)| [path.as_slice(), &[step.into()]].concat());
                visit(inner, path, depth + 1, found)?;
            }
        } else if !DATA_KEYWORDS.contains(&&*keyword) {
            visit(value, None, depth + 1, found)?;
        }
    }
    Ok(())
}

fn annotation(schema: &Object, path: Option<Vec<String>>, others: &[ParamHeader]) -> Result<ParamHeader, &'static str> {
    let name = schema.text(ANNOTATION).filter(|name| Headers::is_name(name)).ok_or("it is not a header name")?;
    let name = format!("Mcp-Param-{name}");
    let path = path.filter(|path| !path.is_empty()).ok_or("it is not on a property reached by \"properties\" alone")?;
    let declared = schema.get("type").unwrap_or_default();
    let mut types = elements(declared).unwrap_or(vec![declared]).into_iter().map(unquote).collect::<Vec<_>>();
    types.retain(|each| each.as_deref() != Some("null"));
    if types.is_empty() || !types.iter().all(|each| matches!(each.as_deref(), Some("string" | "integer" | "boolean"))) {
        return Err("its property is not a string, an integer or a boolean");
    }
    if others.iter().any(|other| other.name.eq_ignore_ascii_case(&name)) {
        return Err("its name is used twice");
    }
    Ok(ParamHeader { name, path })
}

impl ParamHeader {
    /// The header's value for a call, or `None` where it must be left out.
    pub fn value(&self, arguments: &Object) -> Option<String> {
        fn follow(object: &Object, path: &[String]) -> Option<String> {
            let (step, rest) = path.split_first()?;
            let json = object.get(step)?;
            let text = match json.as_bytes().first()? {
                b'{' if !rest.is_empty() => return follow(&Object::parse(json)?, rest),
                _ if !rest.is_empty() => return None,
                b'"' => unquote(json)?,
                b't' | b'f' => Cow::Borrowed(json),
                _ => Cow::Owned(Id::from_json(json)?.json().to_owned()),
            };
            Some(mirror::encode(&text).into_owned())
        }
        follow(arguments, &self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nested_values_are_found_and_null_is_left_out() {
        let schema = r#"{"properties":{"a":{"properties":{"b":{"type":"integer","x-mcp-header":"B"}}}}}"#;
        let found = annotations(schema).unwrap();
        let value = |arguments| found[0].value(&Object::parse(arguments).unwrap());
        assert_eq!(found[0].name, "Mcp-Param-B");
        assert_eq!(value(r#"{"a":{"b":42.0}}"#).as_deref(), Some("42"));
        assert_eq!((value(r#"{"a":{"b":null}}"#), value(r#"{"a":7}"#)), (None, None));
    }

    #[test]
    fn an_annotation_counts_only_as_a_keyword_on_a_reachable_property() {
        assert!(annotations(r#"{"properties":{"a":{"items":{"type":"string","x-mcp-header":"A"}}}}"#).is_err());
        assert!(annotations(r#"{"anyOf":[{"properties":{"a":{"type":"string","x-mcp-header":"A"}}}]}"#).is_err());
        assert!(annotations(r#"{"properties":{"x-mcp-header":{"default":{"x-mcp-header":1}}}}"#).unwrap().is_empty());
    }
}
