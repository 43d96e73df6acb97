//! Finding a metadata document among the places where it may be.

use std::time::Duration;

use futures_util::{StreamExt, stream::FuturesOrdered};
use url::Url;

use crate::{
    error::{Code, Result},
    host::Verb,
    http::{Document, Documents, describe},
    net::address::at_path,
};

/// How long a place where metadata may be is waited for while there are others to try.
pub const GLANCE: Duration = Duration::from_secs(5);

/// What a document that was served is worth.
pub enum Fit {
    Right,
    /// Of the right kind, and taken only if no place serves a right one.
    Doubtful,
    Wrong,
}

/// An issuer's metadata, by RFC 8414 or OpenID Connect Discovery.
pub async fn issuer_metadata(
    documents: &Documents,
    issuer: &Url,
    patience: Duration,
    judge: &dyn Fn(&Document) -> Fit,
) -> Result<Option<Document>> {
    let path = issuer.path().trim_end_matches('/');
    let specified = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    // No specification names these two, but servers use them.
    let customary =
        [format!("{path}/.well-known/oauth-authorization-server"), "/.well-known/oauth-authorization-server".into()];
    let urls = |paths: &[String]| paths.iter().map(|path| at_path(issuer, path)).collect();
    first_document(documents, &[urls(&specified), urls(&customary)], patience, judge).await
}

/// The first right document, in the order given. The places of one round are asked side by side.
///
/// An outage is no proof that there is none, so it is an error unless another place serves.
pub async fn first_document(
    documents: &Documents,
    rounds: &[Vec<Url>],
    patience: Duration,
    judge: &dyn Fn(&Document) -> Fit,
) -> Result<Option<Document>> {
    let (mut asked, mut doubtful, mut outage) = (Vec::new(), None, None);
    for round in rounds {
        let mut answers = FuturesOrdered::new();
        for url in round {
            if !asked.contains(&url) {
                asked.push(url);
                answers.push_back(look_at(documents, url, patience));
            }
        }
        while let Some(answer) = answers.next().await {
            match answer {
                Ok(Some(document)) => match judge(&document) {
                    Fit::Right => return Ok(Some(document)),
                    Fit::Doubtful => doubtful = doubtful.or(Some(document)),
                    Fit::Wrong => {}
                },
                Ok(None) => {}
                Err(error) => outage = outage.or(Some(error)),
            }
        }
    }
    match (doubtful, outage) {
        (None, Some(error)) => Err(error),
        (doubtful, _) => Ok(doubtful),
    }
}

/// `None` if the place has no document, and an error if that cannot be told.
async fn look_at(documents: &Documents, url: &Url, patience: Duration) -> Result<Option<Document>> {
    let Some(answer) = documents.host.within(patience, documents.get(url)).await else {
        return Err(Code::Timeout.error(format!("No answer to {}.", describe(Verb::Get, url))));
    };
    match answer {
        Ok(document) if document.is_success() => Ok(Some(document)),
        // Some servers answer every path that they do not know with 500 or 501.
        Ok(other) if other.is_outage() && !matches!(other.status, 500 | 501) => {
            Err(other.unexpected(&documents.host, "metadata"))
        }
        Ok(_) => Ok(None),
        // A browser hides a 404 that has no CORS headers.
        Err(error) if matches!(error.code, Code::Cors | Code::Redirect) => Ok(None),
        Err(error) => Err(error),
    }
}
