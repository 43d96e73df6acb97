//! Scopes as callers ask for them, and as tokens carry them.

/// Entra is asked for `api://app/mcp.read`, and writes `mcp.read` into a token whose audience is that app.
pub fn is_granted(asked: &str, granted: &[String]) -> bool {
    let name = name_after_resource(asked).map(|(_, name)| name);
    granted.iter().any(|scope| scope == asked || Some(scope.as_str()) == name)
}

pub fn name_after_resource(scope: &str) -> Option<(&str, &str)> {
    scope.rsplit_once('/').filter(|(resource, _)| !resource.is_empty() && !resource.ends_with('/') && is_app(resource))
}

/// An application ID URI, or the application's own id.
fn is_app(resource: &str) -> bool {
    resource.contains("://") || resource.len() == 36 && resource.bytes().all(|it| it == b'-' || it.is_ascii_hexdigit())
}
