use super::Headers;

/// What the Bearer and DPoP challenges of a response say.
#[derive(Clone, Default)]
pub struct Challenge {
    pub error: Option<String>,
    pub description: Option<String>,
    pub scope: Option<String>,
    pub resource_metadata: Option<String>,
}

impl Challenge {
    pub fn of(headers: &Headers) -> Self {
        let mut found = Self::default();
        // Cloud gateways rename the header, as in `x-amzn-remapped-www-authenticate`.
        let values = headers.iter().filter(|(name, _)| name.to_ascii_lowercase().ends_with("www-authenticate"));
        for (name, value) in values.flat_map(|(_, header)| parameters(header)) {
            let field = match name.as_str() {
                "error" => &mut found.error,
                "error_description" => &mut found.description,
                "scope" => &mut found.scope,
                "resource_metadata" => &mut found.resource_metadata,
                _ => continue,
            };
            *field = field.take().or(Some(value).filter(|value| !value.is_empty()));
        }
        found
    }

    pub fn is(&self, error: &str) -> bool {
        self.error.as_deref() == Some(error)
    }
}

/// The parameters of a header's Bearer and DPoP challenges, with their names in lower case.
///
/// Servers write this header by hand, and the SDKs search it rather than parse it. A reader that held to
/// RFC 9110 would drop a whole challenge over a missing comma, an unquoted URL or an accent.
fn parameters(mut rest: &str) -> Vec<(String, String)> {
    let is_gap = |c| matches!(c, ' ' | '\t' | ',' | ';');
    let (mut found, mut is_ours, mut may_be_scheme) = (Vec::new(), true, true);
    while !rest.is_empty() {
        let (word, after) = rest.split_at(rest.find(|c| is_gap(c) || c == '=').unwrap_or(rest.len()));
        let word = word.to_ascii_lowercase();
        if let Some(text) = after.trim_ascii_start().strip_prefix('=').map(str::trim_ascii_start) {
            let (value, after) = quoted(text).unwrap_or_else(|| {
                let (value, after) = text.split_at(text.find(is_gap).unwrap_or(text.len()));
                (value.into(), after)
            });
            found.extend(is_ours.then_some((word, value)));
            rest = after;
        } else {
            is_ours = word == "bearer" || word == "dpop" || is_ours && !may_be_scheme;
            rest = after;
        }
        may_be_scheme = rest.trim_ascii_start().starts_with(',');
        rest = rest.trim_start_matches(is_gap);
    }
    found
}

/// The value in quotes that `text` starts with, and what follows it.
fn quoted(text: &str) -> Option<(String, &str)> {
    let (mut characters, mut value) = (text.chars(), String::new());
    let quote = characters.next().filter(|c| matches!(c, '"' | '\''))?;
    while let Some(c) = characters.next().filter(|c| *c != quote) {
        value.extend(if c == '\\' { characters.next() } else { Some(c) });
    }
    Some((value, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(header: &str) -> Challenge {
        Challenge::of(&Headers::default().with("WWW-Authenticate", header))
    }

    #[test]
    fn a_challenge_is_read_however_it_is_punctuated() {
        for header in [
            r#"Bearer scope=a:b, resource_metadata=https://a.example/m?v=1"#,
            r#"Bearer realm="x" scope="a:b" resource_metadata="https://a.example/m?v=1""#,
            r#"bearer, Scope = 'a:b'; resource_metadata='https://a.example/m?v=1',"#,
            r#"Negotiate YQ==, Basic realm="a, b", scope=c, DPoP scope="a:b",resource_metadata="https://a.example/m?v=1""#,
            r#"Bearer error_description="accès "à" tout", scope="a:b", resource_metadata="https://a.example/m?v=1""#,
        ] {
            let Challenge { scope, resource_metadata, .. } = read(header);
            assert_eq!([scope.unwrap(), resource_metadata.unwrap()], ["a:b", "https://a.example/m?v=1"], "{header}");
        }
    }

    #[test]
    fn quoted_text_and_other_schemes_name_no_parameter() {
        let challenge = read(r#"Bearer error_description="a \", scope=\"b", Basic scope="c""#);
        assert_eq!((challenge.description.unwrap().as_str(), challenge.scope), (r#"a ", scope="b"#, None));
    }
}
