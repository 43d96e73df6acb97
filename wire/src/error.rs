//! Failures, with codes that stay the same from release to release.

use std::fmt;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. `docs/limits-and-errors.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidOption,
    ParseError,
    InvalidRequest,
    InvalidParams,
    MethodNotFound,
    MessageTooLarge,
    TooManyCalls,
    ToolHidden,
    /// No connection was made, so the request did not run. Trying again soon may help.
    ConnectionFailed,
    DnsFailed,
    TlsFailed,
    Cors,
    /// The connection broke, and the request may have run.
    ConnectionLost,
    Timeout,
    HttpStatus,
    BadResponse,
    Redirect,
    UnsafeUrl,
    SessionLost,
    Untranslatable,
    Unauthorized,
    CredentialFailed,
    SignInPending,
    SignInFailed,
    StoreFailed,
    ServerExited,
    Closed,
    Internal,
}

/// A failure. The message says what failed, why, and what to do next; code never matches on it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub code: Code,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error { code: self, message: message.into(), status: None }
    }

    pub fn json_rpc(self) -> i64 {
        match self {
            Self::ParseError => -32700,
            Self::InvalidRequest => -32600,
            Self::MethodNotFound => -32601,
            Self::InvalidParams | Self::ToolHidden => -32602,
            _ => -32603,
        }
    }

    /// Whether the failure is about who the caller is, so that repeating the request cannot help.
    pub fn is_about_credentials(self) -> bool {
        use Code::{CredentialFailed, SignInFailed, SignInPending, StoreFailed, Unauthorized};
        matches!(self, Unauthorized | CredentialFailed | SignInPending | SignInFailed | StoreFailed)
    }
}

impl Error {
    pub fn with_status(self, status: u16) -> Self {
        Self { status: Some(status), ..self }
    }

    /// Puts what was being attempted before the cause.
    pub fn during(self, attempt: impl fmt::Display) -> Self {
        Self { message: format!("{attempt}: {}", self.message), ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
