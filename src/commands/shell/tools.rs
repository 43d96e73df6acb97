//! `tools`: a server's tools for people, for a file, or against such a file.

use std::collections::BTreeMap;

use super::{Console, Exit, json, schema::Schema, terminal::one_line, usage};
use crate::{
    error::Result,
    jsonrpc::{Object, elements},
};

const SUMMARY_CHARACTERS: usize = 200;

pub fn name_of(definition: &str) -> String {
    Object::or_empty(Some(definition)).text("name").unwrap_or_default().into_owned()
}

/// Such as `add(a: number, b?: number = 1)`.
pub fn signature(definition: &str) -> String {
    let tool = Object::or_empty(Some(definition));
    let mut parameters = Vec::new();
    for parameter in Schema::new(tool.get("inputSchema").unwrap_or_default()).parameters() {
        let default = parameter.schema.first("default").map(|json| format!(" = {json}")).unwrap_or_default();
        let mark = if parameter.is_required { "" } else { "?" };
        parameters.push(format!("{}{mark}: {}{default}", parameter.name, parameter.schema.describe()));
    }
    one_line(&format!("{}({})", name_of(definition), parameters.join(", ")))
}

fn entry(definition: &str) -> String {
    let tool = Object::or_empty(Some(definition));
    let hints = [("readOnlyHint", "  [read-only]"), ("destructiveHint", "  [destructive]")];
    let hint = hints.into_iter().find(|(hint, _)| tool.object("annotations").is_true(hint)).map_or("", |(_, it)| it);
    let about = tool.text("description").or(tool.text("title")).unwrap_or_default();
    let paragraph: Vec<_> = about.trim().lines().take_while(|line| !line.trim().is_empty()).collect();
    let mut summary = one_line(&paragraph.join(" "));
    if let Some((end, _)) = summary.char_indices().nth(SUMMARY_CHARACTERS) {
        summary.replace_range(end.., "…");
    }
    format!("{}{hint}\n    {summary}", signature(definition)).trim_end().to_owned()
}

/// Definitions by name. A server may list a name twice.
#[derive(Default)]
pub struct ToolList(BTreeMap<String, Vec<String>>);

impl ToolList {
    pub fn new<'a>(definitions: impl Iterator<Item = &'a str>) -> Self {
        let mut list = Self::default();
        for definition in definitions {
            list.0.entry(name_of(definition)).or_default().push(definition.to_owned());
        }
        list
    }

    /// Reads what `print_json` wrote, or a result of `tools/list`.
    pub fn from_saved(text: &str) -> Result<Self> {
        let wrapper = Object::or_empty(Some(text.trim()));
        let list = wrapper.get("tools").unwrap_or(text.trim());
        let fault = match json::fault_in(text) {
            Some(fault) => format!("it is {fault}"),
            None if !list.starts_with('[') => "it is not an array of tools".into(),
            None if elements(list).any(|tool| name_of(tool).is_empty()) => "a tool in it has no name".into(),
            None => return Ok(Self::new(elements(list))),
        };
        Err(usage(format!("The file of expected tools cannot be read: {fault}.")))
    }

    fn definitions(&self) -> impl Iterator<Item = &str> {
        self.0.values().flatten().map(String::as_str)
    }

    pub fn print(&self, console: &Console) {
        self.definitions().for_each(|definition| console.print(&entry(definition)));
    }

    pub fn print_json(&self, console: &Console) {
        console.print(&json::stable(&format!("[{}]", self.definitions().collect::<Vec<_>>().join(","))));
    }

    /// What has become of `expected`, for people.
    pub fn compare(&self, expected: &Self) -> (String, Exit) {
        let mut lines = Vec::new();
        for (name, before) in &expected.0 {
            let after = self.0.get(name).map(Vec::as_slice).unwrap_or_default();
            for (before, after) in before.iter().zip(after) {
                let differences = json::differences(before, after);
                lines.extend((!differences.is_empty()).then(|| format!("changed  {}", one_line(name))));
                lines.extend(differences.iter().map(|line| format!("    {line}")));
            }
            lines.extend(before.iter().skip(after.len()).map(|tool| format!("removed  {}", signature(tool))));
        }
        for (name, after) in &self.0 {
            let known = expected.0.get(name).map_or(0, Vec::len);
            lines.extend(after.iter().skip(known).map(|tool| format!("added    {}", signature(tool))));
        }
        match lines.is_empty() {
            true => (format!("The tools are as expected ({}).", self.definitions().count()), Exit::Success),
            false => (lines.join("\n"), Exit::Failure),
        }
    }
}
