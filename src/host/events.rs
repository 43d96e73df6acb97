//! What the core tells a host that watches it. The TypeScript types of these are generated from them.

use serde::Serialize;

use crate::{error::Code, protocol::HttpTransport, secret::Secrets};

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Direction {
    ToServer,
    ToClient,
}

/// What a bridge does, besides passing messages.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum Activity {
    #[serde(rename_all = "camelCase")]
    Http {
        method: String,
        url: String,
        status: Option<u16>,
        error: Option<String>,
        duration_ms: u64,
    },
    #[serde(rename_all = "camelCase")]
    Session {
        state: SessionChange,
        #[serde(skip_serializing_if = "Option::is_none")]
        transport: Option<HttpTransport>,
        protocol_version: Option<String>,
    },
    SignIn(SignInProgress),
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum SessionChange {
    Opened,
    Replaced,
    Translated,
    Closed,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(tag = "state", rename_all = "camelCase")]
pub enum SignInProgress {
    #[serde(rename_all = "camelCase")]
    Waiting {
        url: String,
        user_code: Option<String>,
    },
    SignedIn,
    Refreshed,
    Failed,
}

impl Activity {
    /// Takes credentials out of all that a server or a user wrote.
    pub(super) fn redact(&mut self, secrets: &Secrets) {
        let texts = match self {
            Self::Http { url, error, .. } => [Some(url), error.as_mut()],
            Self::Session { protocol_version, .. } => [protocol_version.as_mut(), None],
            // The page to open must work as it is.
            Self::SignIn(_) => [None, None],
        };
        for text in texts.into_iter().flatten() {
            *text = secrets.redact(text);
        }
    }
}

/// A line of the gateway's log.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum GatewayEntry {
    #[serde(rename_all = "camelCase")]
    Call {
        method: String,
        /// Of the tool or prompt.
        name: Option<String>,
        /// Its name among `servers`, or `upstream`.
        server: Option<String>,
        sub: Option<String>,
        /// A label that is not the session's id.
        session: Option<String>,
        trace_id: Option<String>,
        outcome: CallOutcome,
        code: Option<FailureCode>,
        upstream_status: Option<u16>,
        detail: Option<String>,
        ms: u64,
    },
    /// A caller was not let in, or is past a limit.
    Refused { status: u16, code: Code, reason: String, sub: Option<String>, session: Option<String> },
}

#[derive(Clone, Copy, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "snake_case")]
pub enum CallOutcome {
    Ok,
    ToolError,
    Error,
    Cancelled,
}

/// One of our codes, or the number in the server's own JSON-RPC error.
#[derive(Clone, Copy, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(untagged)]
pub enum FailureCode {
    Ours(Code),
    // As JavaScript holds it. An integer that it cannot hold would not cross at all.
    Servers(f64),
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_found_though_json_would_escape_it() {
        let (secrets, secret) = (Secrets::default(), r#"pass"wo\rd"#);
        secrets.add(secret);
        let error = Some(format!("It said {secret}"));
        let mut event =
            Activity::Http { method: "GET".into(), url: secret.into(), status: None, error, duration_ms: 0 };
        event.redact(&secrets);
        assert_eq!([&json!(event)["url"], &json!(event)["error"]], ["[redacted]", "It said [redacted]"]);
    }
}
