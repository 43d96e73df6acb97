use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Kind, Message, Object},
    limits,
};

/// The requests with which we walk through a list ourselves.
pub struct Pages {
    method: &'static str,
    meta: Option<String>,
    /// The JSON text of the next cursor; `None` after the last page.
    cursor: Option<Option<String>>,
    count: usize,
    has_had_empty_cursor: bool,
}

impl Pages {
    pub fn new(method: &'static str, meta: Option<String>) -> Self {
        Self { method, meta, cursor: Some(None), count: 0, has_had_empty_cursor: false }
    }

    pub fn next_request(&mut self, host: &Host) -> Option<Message> {
        let params =
            Object::default().with_some("cursor", self.cursor.take()?).with_some("_meta", self.meta.as_deref());
        Some(Message::request(&host.next_id(), self.method, Some(&params.json())))
    }

    pub fn turn(&mut self, host: &Host, page: &Message) -> Result<()> {
        self.count += 1;
        if page.kind() != Kind::Result {
            let reason = host.secrets.excerpt(page.body().unwrap_or_default());
            return Err(Code::BadResponse.error(format!("The server refused {}: {reason}", self.method)));
        }
        if self.count > limits::LIST_PAGES {
            return Err(Code::BadResponse.error(format!("The pages of {} do not end.", self.method)));
        }
        // An empty cursor is a valid one, but from some servers it marks the end and leads back to the start.
        let leads_on = |json: &&str| json.len() > 2 || !std::mem::replace(&mut self.has_had_empty_cursor, true);
        let cursor = page.get("nextCursor").filter(|json| json.starts_with('"')).filter(leads_on);
        self.cursor = cursor.map(|json| Some(json.to_owned()));
        Ok(())
    }
}
