//! What an authorization server's errors mean (RFC 6749, 4.1.2.1 and 5.2).

use super::{OAuthClient, extras::Objection, failed};
use crate::{
    error::{Error, Result},
    http::Document,
};

/// Errors that say nothing about the grant.
const PASSING: [&str; 4] = ["server_error", "temporarily_unavailable", "slow_down", "use_dpop_nonce"];
/// Errors that end a grant even under a status that OAuth does not use.
const FINAL: [&str; 5] = ["access_denied", "expired_token", "invalid_client", "invalid_request", "unauthorized_client"];
/// Errors of an authorization request that no other wording of it would change.
const NOT_ABOUT_PARAMETERS: [&str; 5] =
    ["access_denied", "temporarily_unavailable", "invalid_client", "unauthorized_client", "unsupported_response_type"];

pub struct ErrorResponse {
    /// The OAuth error code, where the server gave one.
    pub code: Option<String>,
    /// Whether sending the same request again is pointless.
    pub is_final: bool,
    /// Set if the request might work in other words.
    pub objection: Option<Objection>,
    pub error: Error,
}

impl ErrorResponse {
    pub fn is(&self, code: &str) -> bool {
        self.code.as_deref() == Some(code)
    }
}

impl From<Error> for ErrorResponse {
    fn from(error: Error) -> Self {
        Self { code: None, is_final: false, objection: None, error }
    }
}

impl From<ErrorResponse> for Error {
    fn from(response: ErrorResponse) -> Self {
        response.error
    }
}

fn objection_in(code: &str) -> Option<Objection> {
    match code {
        "invalid_scope" => Some(Objection::Scope),
        "invalid_target" | "invalid_resource" => Some(Objection::Resource),
        "invalid_request" => Some(Objection::Unnamed),
        _ => None,
    }
}

impl OAuthClient {
    /// A field of a successful reply. Some providers send errors with status 200.
    pub(super) fn expect(&self, reply: &Document, field: &str) -> Result<String, ErrorResponse> {
        match reply.text(field) {
            Some(value) if reply.is_success() => Ok(value),
            _ => Err(self.error_response(reply, field)),
        }
    }

    pub(super) fn error_response(&self, reply: &Document, lacking: &str) -> ErrorResponse {
        let code = reply.text("error");
        let error = match &code {
            Some(code) => self.describe_error(code, reply.text("error_description").as_deref()),
            // The usual advice for a status is about the user's URL and credential, which are not at fault here.
            None => failed(reply.unexpected(&self.host, lacking).to_string()),
        };
        let is_final = match &code {
            // Some servers report a dead grant with status 500.
            Some(code) if code == "invalid_grant" => true,
            // A gateway's or a firewall's JSON may have an `error` too.
            Some(code) if matches!(reply.status, 403 | 404) => FINAL.contains(&code.as_str()),
            Some(code) => !reply.is_outage() && !PASSING.contains(&code.as_str()),
            None => matches!(reply.status, 400 | 401),
        };
        let objection = match &code {
            Some(code) => objection_in(code),
            None => (reply.status == 400).then_some(Objection::Unnamed),
        };
        ErrorResponse { code, is_final, objection, error: error.with_status(reply.status) }
    }

    /// An error that came back by way of the browser. Providers refuse a parameter there under many codes.
    pub(super) fn authorization_error(&self, code: &str, description: Option<&str>) -> ErrorResponse {
        let objection = objection_in(code).or((!NOT_ABOUT_PARAMETERS.contains(&code)).then_some(Objection::Unnamed));
        let error = self.describe_error(code, description);
        ErrorResponse { code: Some(code.into()), is_final: true, objection, error }
    }

    fn describe_error(&self, code: &str, description: Option<&str>) -> Error {
        let said = match description {
            Some(description) => format!("{code}: {description}"),
            None => code.into(),
        };
        let error = failed(format!("The authorization server refused ({}).", self.host.secrets.excerpt(&said)));
        match code {
            "access_denied" if self.options.grant.needs_person() => {
                error.advise("Approve the request, with an account that may use this server.")
            }
            "invalid_client" | "unauthorized_client" if self.options.client.is_some() => {
                error.advise("Check the client's id, secret and allowed grants.")
            }
            "invalid_scope" => error.advise("Choose the scopes with {oauth.scope}."),
            "invalid_target" | "invalid_resource" => error.advise(
                "Choose the resource with {oauth.resource}. If you trust the server with a token that is not limited \
                 to it, use {oauth.resource=}.",
            ),
            "invalid_redirect_uri" => error
                .advise("Change the redirect URI with {command.host}, {command.callbackPath} or {oauth.callbackPort}."),
            "server_error" | "temporarily_unavailable" | "expired_token" => error.advise("Try again."),
            _ => error,
        }
    }
}
