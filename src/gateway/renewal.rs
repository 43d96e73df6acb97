//! Getting a token out of an OAuth client that a Durable Object holds for others.

use url::Url;

use super::access::digest;
use crate::{
    auth::{Attempt, Credentials},
    error::{Code, Result},
    host::{Response, Verb},
    net::Headers,
};

/// A header other than the one whose digest is `spent`, with one request for it however many ask.
pub async fn header_other_than(credentials: &Credentials, url: &Url, spent: Option<&str>) -> Result<String> {
    let mut attempt = Attempt::new(false);
    let current = async |attempt: &mut Attempt| -> Result<_> {
        let mut headers = Headers::default();
        credentials.apply(Verb::Post, url, &mut headers, attempt).await?;
        Ok(headers.get("authorization").map(|value| format!("Authorization: {value}")))
    };
    if let Some(header) = current(&mut attempt).await?.filter(|header| Some(digest(&[header]).as_str()) != spent) {
        return Ok(header);
    }
    let rejection =
        Response { status: 401, headers: Headers::default(), body: Box::pin(futures_util::stream::empty()) };
    credentials.recover(&rejection, &mut attempt).await?;
    current(&mut attempt).await?.ok_or_else(|| Code::CredentialFailed.error("The grant gave no token."))
}
