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
}

impl Pages {
    pub fn new(method: &'static str, meta: Option<String>) -> Self {
        Self { method, meta, cursor: Some(None), count: 0 }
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
        self.cursor = page
            .get("nextCursor")
            .filter(|json| json.starts_with('"') && json.len() > 2)
            .map(|json| Some(json.to_owned()));
        Ok(())
    }
}
