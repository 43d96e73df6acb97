//! Failures, with codes that stay the same from release to release.

use std::{
    fmt,
    ops::{Deref, DerefMut},
};

use serde::{Deserialize, Serialize};

use crate::advice::{Advice, OptionNames};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong. `docs/limits-and-errors.md` describes each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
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

/// A failure of ours. A server's own JSON-RPC error is a `Message`, never one of these.
///
/// It is a pointer, because each `?` moves one: inline, that code makes the module much larger.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Details {
    pub code: Code,
    /// What failed and why. It names no option, and code never matches on it.
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// The option whose value is at fault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub option: Option<String>,
    /// What to do next.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advice: Vec<Advice>,
    /// A digest of the failing response's body, which tells whether two requests were refused alike.
    #[serde(skip)]
    pub body_digest: Option<u32>,
}

impl Code {
    pub fn error(self, message: impl Into<String>) -> Error {
        Error::new(self, message.into())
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

impl Deref for Error {
    type Target = Details;

    fn deref(&self) -> &Details {
        &self.0
    }
}

impl DerefMut for Error {
    fn deref_mut(&mut self) -> &mut Details {
        &mut self.0
    }
}

impl Error {
    fn new(code: Code, message: String) -> Self {
        Self(Box::new(Details { code, message, status: None, option: None, advice: Vec::new(), body_digest: None }))
    }

    /// `reason` continues "Invalid so-and-so:". It may be empty, where the advice says it all.
    pub fn invalid_option(option: &str, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string();
        let message = if reason.is_empty() { reason } else { reason + "." };
        Code::InvalidOption.error(message).with_option(option.to_owned())
    }

    /// Adds a sentence in the form of [`Advice`].
    pub fn advise(mut self, template: &'static str) -> Self {
        self.advice.push(Advice::new(template));
        self
    }

    /// The message and the advice, as a user of one host reads them.
    pub fn worded(&self, names: &OptionNames) -> String {
        let subject = self.option.iter().map(|option| format!("Invalid {}:", names.of(option)));
        let advice = self.advice.iter().filter_map(|advice| advice.worded(names));
        let sentences = subject.chain([self.message.clone()]).chain(advice).filter(|text| !text.is_empty());
        sentences.collect::<Vec<_>>().join(" ")
    }

    pub fn with_code(mut self, code: Code) -> Self {
        self.code = code;
        self
    }

    pub fn with_message(mut self, message: String) -> Self {
        self.message = message;
        self
    }

    pub fn with_status(mut self, status: impl Into<Option<u16>>) -> Self {
        self.status = status.into();
        self
    }

    pub fn with_option(mut self, option: String) -> Self {
        self.option = Some(option);
        self
    }

    /// Puts what was being attempted before the cause.
    pub fn during(self, attempt: impl fmt::Display) -> Self {
        let message = format!("{attempt}: {}", self.message);
        self.with_message(message)
    }
}

/// The cause alone, for quoting within another failure or a log line.
impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
