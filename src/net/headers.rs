use std::collections::BTreeMap;

use crate::error::{Code, Error, Result};

/// HTTP headers as one string, `name\nvalue\n` for each, so that they cross to JavaScript in one copy.
#[derive(Clone, Default)]
pub struct Headers(String);

impl Headers {
    /// Wraps lines that an HTTP parser has checked already.
    pub fn from_wire(lines: String) -> Self {
        Self(lines)
    }

    pub fn as_wire(&self) -> &str {
        &self.0
    }

    /// Checks headers that a user supplied, and leaves out the empty ones. Errors never show a value.
    pub fn checked(fields: &BTreeMap<String, String>) -> Result<Self> {
        let mut headers = Self::default();
        for (name, value) in fields {
            if !Self::is_name(name) {
                return Err(invalid("A header name holds a space or another character that HTTP forbids"));
            }
            if !Self::is_value(value) {
                return Err(invalid(format!("The header {name} holds a line break or a character outside Latin-1")));
            }
            if !value.trim_ascii().is_empty() {
                headers.set(name, value.trim_ascii());
            }
        }
        Ok(headers)
    }

    /// Reads `Name: value` lines, with blank lines and `#` comments, or a JSON object of strings.
    pub fn parse_fields(text: &str) -> Result<BTreeMap<String, String>> {
        if text.trim_start().starts_with('{') {
            return serde_json::from_str(text).map_err(|cause| {
                invalid(format!("Line {} is not part of a JSON object whose values are strings", cause.line()))
            });
        }
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let mut fields = BTreeMap::new();
        for (line, number) in lines {
            let field = line.split_once(':').filter(|(name, _)| Self::is_name(name.trim()));
            let (name, value) =
                field.ok_or_else(|| invalid(format!("Line {number} is not of the form \"Name: value\"")))?;
            fields.insert(name.trim().into(), value.trim().into());
        }
        Ok(fields)
    }

    pub fn is_name(name: &str) -> bool {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-.^_`|~".contains(&byte))
    }

    pub fn is_value(value: &str) -> bool {
        value.chars().all(|c| matches!(c, '\t' | ' '..='~' | '\u{80}'..='\u{ff}'))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let mut rest = self.0.as_str();
        // Lines are short, and a plain loop beats setting up a search for each.
        let mut line = move || {
            let (line, after) = rest.split_at_checked(rest.bytes().position(|byte| byte == b'\n')?)?;
            rest = after.get(1..)?;
            Some(line)
        };
        std::iter::from_fn(move || Some((line()?, line()?)))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.iter().find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    /// Adds a header that is not there yet. A value that HTTP cannot carry is left out.
    pub fn push(&mut self, name: &str, value: &str) {
        if Self::is_value(value) {
            self.0.extend([name, "\n", value, "\n"]);
        }
    }

    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.push(name, value);
        self
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.remove(name);
        self.push(name, value);
    }

    pub fn remove(&mut self, name: &str) {
        if self.get(name).is_some() {
            let kept = self.iter().filter(|(found, _)| !found.eq_ignore_ascii_case(name));
            self.0 = kept.flat_map(|(name, value)| [name, "\n", value, "\n"]).collect();
        }
    }

    /// Adds those of `others` that are not there yet.
    pub fn fill_from(&mut self, others: &Self) {
        for (name, value) in others.iter() {
            if self.get(name).is_none() {
                self.push(name, value);
            }
        }
    }

    /// A proxy may add the header again, and the two are then joined by a comma.
    pub fn has_content_type(&self, expected: &str) -> bool {
        let essence = self.get("content-type").and_then(|value| value.split([';', ',']).next());
        essence.is_some_and(|essence| essence.trim().eq_ignore_ascii_case(expected))
    }
}

fn invalid(message: impl Into<String>) -> Error {
    Code::InvalidOption.error(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_with_comments_crlf_and_stray_spaces_reads_like_a_clean_one() {
        let untidy = Headers::parse_fields("# keys\r\n\r\n  X-A : 1 \r\nX-B:a:b\t\r\n\r\n").unwrap();
        assert_eq!(untidy, Headers::parse_fields("X-A: 1\nX-B: a:b").unwrap());
        assert_eq!(untidy["X-B"], "a:b");
    }

    #[test]
    fn a_bad_line_is_named_by_number_and_not_shown() {
        let error = Headers::parse_fields("X-A: 1\nBearer hunter2").unwrap_err();
        assert_eq!(error.message, "Line 2 is not of the form \"Name: value\"");
    }

    #[test]
    fn a_value_cannot_add_a_header() {
        assert!(Headers::checked(&[("X-A".into(), "1\nX-B\n2".into())].into()).is_err());
        assert_eq!(Headers::default().with("x-a", "1\nx-b\n2").as_wire(), "");
    }
}
