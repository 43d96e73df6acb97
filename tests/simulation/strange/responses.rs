//! Drawing a strange response.

use serde_json::{Value, json};

use crate::{job::MODERN, server::notification, world::World};

/// With these, HTTP says that a request was not acted on. So they never follow a tool's run.
const BEFORE_THE_TOOL: [u16; 8] = [307, 308, 401, 403, 405, 406, 415, 429];
const STATUSES: [u16; 16] = [201, 202, 202, 204, 206, 302, 304, 400, 400, 404, 404, 409, 410, 500, 502, 503];
/// Under a failing status, MCP says so with these. Under a success they may be a tool's own.
const UNREAD_CODES: [i64; 4] = [-32600, -32601, -32020, -32022];
const CODES: [i64; 6] = [-32000, -32001, -32002, -32602, -32603, 0];
const TYPES: [&str; 6] =
    ["application/json", "text/event-stream", "TEXT/Event-Stream; charset=utf-8", "text/html", "image/png", ""];

#[derive(Debug)]
pub struct Drawn {
    pub status: u16,
    pub headers: Vec<(&'static str, &'static str)>,
    pub body: String,
    pub is_reset: bool,
}

pub struct Dice<'a> {
    pub world: &'a World,
    pub request: &'a Value,
    /// What a sound server would have put in its result.
    pub result: &'a Value,
    pub has_run: bool,
}

impl Dice<'_> {
    fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.world.below(choices.len() as u64) as usize].clone()
    }

    fn one_in(&self, count: u64) -> bool {
        self.world.below(count) == 0
    }

    /// A tool's failure is worded unlike any other, or nobody could tell it from a request that was turned away.
    fn words(&self) -> &'static str {
        if self.has_run { "The tool lost its session" } else { "Unknown session" }
    }

    pub fn response(&self) -> Drawn {
        let status = match self.world.below(5) {
            0 | 1 => 200,
            2 if !self.has_run => self.pick(&BEFORE_THE_TOOL),
            _ => self.pick(&STATUSES),
        };
        let mut headers = vec![("content-type", self.pick(&TYPES))];
        let extras = [
            ("mcp-session-id", self.pick(&["one", "two", ""])),
            ("retry-after", self.pick(&["0", "2", "86400", "soon"])),
            ("location", self.pick(&["/mcp", "/mcp/", "http://[", ""])),
            ("www-authenticate", self.pick(&["Bearer error=\"invalid_token\"", "\"", "Basic"])),
        ];
        headers.extend(extras.into_iter().filter(|_| self.one_in(3)));
        let must_be_legible = self.has_run && status < 500;
        let mut body = self.body(status);
        if must_be_legible && status >= 300 {
            body = self.pick(&[self.words().to_owned(), self.error(status).to_string()]);
        } else if self.one_in(6) {
            body.truncate(body.floor_char_boundary(self.world.below(body.len() as u64 + 1) as usize));
        }
        Drawn { status, headers, body, is_reset: self.one_in(6) }
    }

    fn body(&self, status: u16) -> String {
        let messages: Vec<_> = (0..self.world.below(4)).map(|_| self.message(status)).collect();
        let text = match self.world.below(5) {
            0 => messages.join(self.pick(&["", "\n", "\r\n", ","])),
            1 => format!("[{}]", messages.join(",")),
            _ => messages.iter().map(|message| self.event(message)).collect(),
        };
        format!("{}{text}", self.pick(&["", "", "", "\u{feff}", " \n", "event: endpoint\ndata: /messages\n\n"]))
    }

    pub fn event(&self, message: &str) -> String {
        let field =
            self.pick(&["", "", "id: 1\n", "id: 2\nretry: 10\n", "id:\n", "event: error\n", "event: x\n", ":\n"]);
        let data: String = message.lines().map(|line| format!("data: {line}\n")).collect();
        format!("{field}{data}{}", self.pick(&["\n", "\n", "\n", ""])).replace('\n', self.pick(&["\n", "\r\n", "\r"]))
    }

    fn id(&self) -> Value {
        let own = self.request["id"].clone();
        let next = json!(own.as_u64().unwrap_or_default() + 1);
        let others =
            [json!(own.to_string()), json!(own.as_f64()), next, json!(null), json!([]), json!("mcp-gangway-1")];
        if self.one_in(2) { own } else { self.pick(&others) }
    }

    fn error(&self, status: u16) -> Value {
        let may_be_unread = !self.has_run || status < 300;
        let code = if may_be_unread && self.one_in(2) { self.pick(&UNREAD_CODES) } else { self.pick(&CODES) };
        let data =
            self.pick(&[json!(null), json!({ "supported": [MODERN] }), json!({ "supported": ["2024-11-05", 1] })]);
        json!({ "jsonrpc": "2.0", "id": self.id(), "error": { "code": code, "message": self.words(), "data": data } })
    }

    pub fn message(&self, status: u16) -> String {
        let questions = json!({ "q": self.pick(&[json!({ "method": "elicitation/create", "params": {} }), json!(7)]) });
        let results = [
            json!(null),
            json!([]),
            json!("é"),
            json!({ "protocolVersion": 1, "capabilities": [], "supportedVersions": 2, "tools": [0], "_meta": 3 }),
            json!({ "protocolVersion": "é\n", "resultType": 4, "nextCursor": "again" }),
            json!({ "resultType": "input_required", "requestState": "more", "inputRequests": questions }),
        ];
        let methods = ["elicitation/create", "ping", "notifications/progress", "notifications/cancelled", ""];
        let params = self.pick(&[json!({ "requestId": self.id(), "progressToken": self.id() }), json!([]), json!(1)]);
        let mut message = match self.world.below(9) {
            0 | 1 => json!({ "jsonrpc": "2.0", "id": self.id(), "result": self.result }),
            2 => json!({ "jsonrpc": "2.0", "id": self.id(), "result": self.pick(&results) }),
            3..=5 => self.error(status),
            6 => notification(self.pick(&methods), params),
            7 => json!({ "jsonrpc": "2.0", "id": self.id(), "method": self.pick(&methods), "params": params }),
            _ => return self.pick(&["", "0", "{}", "[[]]", "<html>", "{\"id\":", "\0", "[DONE]"]).to_owned(),
        };
        if self.one_in(5) {
            let key = self.pick(&["jsonrpc", "id", "method", "result", "error"]);
            message[key] = self.pick(&[json!(null), json!(1.5), json!({}), json!("1.0")]);
        }
        if self.one_in(4) { format!("{message:#}") } else { message.to_string() }
    }
}
