//! Walking through a list ourselves.

use std::collections::BTreeSet;

use super::Answer;
use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Kind, Message, Object},
    limits,
};

/// Asks for one page after another, and shows each to `read`. `meta` is the `_meta` of a modern request.
pub async fn read_pages<'a>(
    host: &Host,
    method: &str,
    meta: Option<&str>,
    ask: &dyn Fn(Message) -> Answer<'a>,
    read: &mut dyn FnMut(&Message) -> Result<()>,
) -> Result<()> {
    let mut cursor: Option<String> = None;
    let mut seen = BTreeSet::new();
    for _ in 0..limits::LIST_PAGES {
        let params = Object::default().with_some("cursor", cursor).with_some("_meta", meta).json();
        let page = ask(Message::request(&host.next_id(), method, Some(&params))).await?;
        if page.kind() != Kind::Result {
            let reason = host.secrets.excerpt(page.body().unwrap_or_default());
            let error = Code::BadResponse.error(format!("The server refused {method}: {reason}"));
            return Err(error.with_status(page.http_status));
        }
        read(&page)?;
        // An empty cursor is a valid one, but from some servers it marks the end and leads back to the start.
        match page.get("nextCursor").filter(|json| json.starts_with('"')) {
            Some(next) if seen.insert(next.to_owned()) => cursor = Some(next.to_owned()),
            Some("\"\"") | None => return Ok(()),
            Some(_) => break,
        }
    }
    Err(Code::BadResponse.error(format!("The pages of {method} do not end.")))
}
