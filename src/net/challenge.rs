use super::Headers;

/// What the Bearer and DPoP challenges of a response say.
#[derive(Clone, Default)]
pub struct Challenge {
    pub error: Option<String>,
    pub description: Option<String>,
    pub scope: Option<String>,
    /// From a challenge of any scheme, since access proxies have their own. Whoever fetches it must check it.
    pub resource_metadata: Option<String>,
    pub offers_bearer: bool,
    pub offers_dpop: bool,
}

impl Challenge {
    pub fn of(headers: &Headers) -> Self {
        let (mut found, mut foreign_metadata) = (Self::default(), None);
        // Cloud gateways rename the header, as in `x-amzn-remapped-www-authenticate`.
        let values = headers.iter().filter(|(name, _)| name.to_ascii_lowercase().ends_with("www-authenticate"));
        for part in values.flat_map(|(_, header)| parts(header)) {
            match part {
                HeaderPart::Bearer => found.offers_bearer = true,
                HeaderPart::Dpop => found.offers_dpop = true,
                HeaderPart::Parameter { name, value, is_ours } => {
                    let field = match (name.as_str(), is_ours) {
                        ("error", true) => &mut found.error,
                        ("error_description", true) => &mut found.description,
                        ("scope", true) => &mut found.scope,
                        ("resource_metadata", true) => &mut found.resource_metadata,
                        ("resource_metadata", false) => &mut foreign_metadata,
                        _ => continue,
                    };
                    if field.is_none() && !value.is_empty() {
                        *field = Some(value);
                    }
                }
            }
        }
        Self { resource_metadata: found.resource_metadata.or(foreign_metadata), ..found }
    }

    pub fn is(&self, error: &str) -> bool {
        self.error.as_deref() == Some(error)
    }
}

enum HeaderPart {
    Bearer,
    Dpop,
    /// `name` is in lower case. One that `is_ours` belongs to a Bearer or DPoP challenge, or to no scheme.
    Parameter {
        name: String,
        value: String,
        is_ours: bool,
    },
}

/// The schemes and parameters of a header.
///
/// Servers write this header by hand, and the SDKs search it rather than parse it. A reader that held to
/// RFC 9110 would drop a whole challenge over a missing comma, an unquoted URL or an accent.
fn parts(mut rest: &str) -> Vec<HeaderPart> {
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
            found.push(HeaderPart::Parameter { name: word, value, is_ours });
            rest = after;
        } else {
            let scheme = match word.as_str() {
                "bearer" => Some(HeaderPart::Bearer),
                "dpop" if may_be_scheme || !is_ours => Some(HeaderPart::Dpop),
                _ => None,
            };
            is_ours = scheme.is_some() || is_ours && !may_be_scheme;
            found.extend(scheme);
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
    fn another_scheme_names_the_metadata_unless_ours_does_and_nothing_else() {
        let foreign = read(r#"Gate resource_metadata="/gate", error="invalid_token", scope="all""#);
        assert_eq!((foreign.resource_metadata.as_deref(), foreign.error, foreign.scope), (Some("/gate"), None, None));
        let both = read(r#"Gate resource_metadata="/gate", Bearer resource_metadata="/ours""#);
        assert_eq!(
            (both.resource_metadata.as_deref(), both.offers_bearer, both.offers_dpop),
            (Some("/ours"), true, false)
        );
    }

    #[test]
    fn quoted_text_and_other_schemes_name_no_parameter() {
        let challenge = read(r#"Bearer error_description="a \", scope=\"b", Basic scope="c""#);
        assert_eq!((challenge.description.unwrap().as_str(), challenge.scope), (r#"a ", scope="b"#, None));
    }
}
