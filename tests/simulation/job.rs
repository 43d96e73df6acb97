//! The numbered tool calls. Both ends work out from the number what its bytes must be.

use serde_json::Value;

pub const MODERN: &str = "2026-07-28";
pub const RESOURCE: &str = "test://note";
pub const META: &str = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{"elicitation":{}}"#;

/// JSON that would not survive being parsed and written again.
pub const FRAGILE: &str = r#"{"z": 12345678901234567890123, "a":[1.10,-0,1E2], "a":"\u0061\/é🙂"}"#;

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Echo,
    Progress,
    Ask,
    /// Runs for a minute, and is always cancelled.
    Hang,
}

#[derive(Clone, Copy)]
pub struct Job(pub usize);

impl Job {
    pub fn of(request: &Value) -> Self {
        Self(request["params"]["arguments"]["job"].as_u64().unwrap() as usize)
    }

    pub fn tool(self) -> Tool {
        match self.0 % 11 {
            1 | 6 => Tool::Progress,
            2 => Tool::Ask,
            3 => Tool::Hang,
            _ => Tool::Echo,
        }
    }

    pub fn id(self) -> String {
        [format!("{}", self.0), format!("-{}", self.0 + 1), format!(r#""\u00e9 {}""#, self.0)][self.0 % 3].clone()
    }

    /// `more` is further members of `params`, each followed by a comma.
    pub fn request(self, id: &str, is_modern: bool, more: &str) -> String {
        let (job, meta) = (self.0, if is_modern { format!(",{META}") } else { String::new() });
        let arguments = format!(r#""name":"work", "arguments":{{"job":{job},"raw":{FRAGILE}}}"#);
        let params = format!(r#"{{{more}{arguments},"_meta":{{"progressToken":{job}{meta}}}}}"#);
        format!(r#"{{ "method":"tools/call","params":{params},"id":{id},"jsonrpc":"2.0","x":1.0}}"#)
    }

    pub fn content(self) -> String {
        format!(r#""content":[ ],"structuredContent":{{"job":{},"raw":{FRAGILE}}}"#, self.0)
    }

    pub fn answer(self, id: &str, is_modern: bool) -> String {
        let kind = if is_modern { r#","resultType":"complete""# } else { "" };
        format!(r#"{{"result": {{{}{kind}}},"jsonrpc":"2.0", "id":{id}}}"#, self.content())
    }
}
