use http_auth::ChallengeParser;

use super::Headers;

/// What the Bearer and DPoP challenges of a response say. An unreadable header says nothing.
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
        let challenges = values.flat_map(|(_, value)| ChallengeParser::new(value).map_while(Result::ok));
        for challenge in challenges.filter(|it| ["bearer", "dpop"].contains(&it.scheme.to_ascii_lowercase().as_str())) {
            for (name, value) in &challenge.params {
                let field = match name.to_ascii_lowercase().as_str() {
                    "error" => &mut found.error,
                    "error_description" => &mut found.description,
                    "scope" => &mut found.scope,
                    "resource_metadata" => &mut found.resource_metadata,
                    _ => continue,
                };
                *field = field.take().or(Some(value.to_unescaped()).filter(|value| !value.is_empty()));
            }
        }
        found
    }

    pub fn is(&self, error: &str) -> bool {
        self.error.as_deref() == Some(error)
    }
}
