//! Answering `initialize` and `server/discover` for all the servers together.

use futures_util::future::join_all;

use super::Router;
use crate::{
    jsonrpc::{Message, Object, quote, unquote},
    protocol::{self, CATALOGS, meta, method},
};

const DEEPEST_CAPABILITY: usize = 4;
const MERGED_CAPABILITIES: usize = 64;
/// What a server that has not answered yet may turn out to have. A client asks for nothing else later.
const USUAL_CAPABILITIES: &str =
    r#"{"tools":{},"prompts":{},"resources":{"subscribe":true},"logging":{},"completions":{}}"#;

impl Router {
    pub(super) async fn initialize(&self, request: &Message) -> Message {
        let mut forwarded = request.clone();
        // The client's own tasks would have ids that every server could ask about.
        if request.object("capabilities").get("tasks").is_some() {
            forwarded.set("capabilities", &request.object("capabilities").without("tasks").json());
        }
        self.shared.initialize.replace(Some(forwarded.clone()));
        self.shared.is_initialized.set(false);
        self.shared.log_level.take();
        self.shared.meta.take();
        self.backends.iter().for_each(|backend| backend.set_opened(None));
        let result = self.open_all(&forwarded).await;
        let version = quote(protocol::agreeable_version(request));
        request.reply(&result.with("protocolVersion", version).with("serverInfo", protocol::OWN_INFO).json())
    }

    pub(super) async fn discover(&self, request: &Message) -> Message {
        let about = Object::default().with(meta::SERVER_INFO, protocol::OWN_INFO).json();
        let result = self.open_all(request).await.with("supportedVersions", format!("[{}]", quote(protocol::MODERN)));
        let mut answer = request.reply(&result.with("_meta", about).json());
        protocol::complete_result(&mut answer, method::DISCOVER);
        answer
    }

    /// Opens the servers side by side, and returns their capabilities and instructions.
    async fn open_all(&self, request: &Message) -> Object<'static> {
        join_all(self.backends.iter().map(|backend| backend.in_time(backend.open(request)))).await;
        let (mut capabilities, mut instructions) = ("{}".to_owned(), Vec::new());
        for backend in &self.backends {
            let text = match backend.opened() {
                Some(opened) => {
                    capabilities = union(&capabilities, opened.get("capabilities").unwrap_or("{}"), 0);
                    opened.text("instructions").map(String::from)
                }
                None => {
                    capabilities = union(&capabilities, USUAL_CAPABILITIES, 0);
                    backend.trouble().map(|error| format!("This server was unavailable at the start. {error}"))
                }
            };
            if let Some(text) = text.filter(|text| !text.trim().is_empty()) {
                instructions.push(format!("# {}\n\n{}", backend.name, text.trim()));
            }
        }
        // Any list changes when a server comes or goes.
        for catalog in &CATALOGS {
            if Object::or_empty(Some(&capabilities)).get(catalog.name).is_some() {
                capabilities = union(&capabilities, &format!(r#"{{"{}":{{"listChanged":true}}}}"#, catalog.name), 0);
            }
        }
        let instructions = (!instructions.is_empty()).then(|| quote(&instructions.join("\n\n")));
        Object::default().with("capabilities", capabilities).with_some("instructions", instructions)
    }
}

/// Objects are merged and `true` wins. Of other values the first stays.
fn union(ours: &str, theirs: &str, depth: usize) -> String {
    let (Some(mut merged), Some(others)) = (Object::parse(ours), Object::parse(theirs)) else {
        return if theirs == "true" && depth > 0 { theirs } else { ours }.to_owned();
    };
    for (key, value) in others.members().take(MERGED_CAPABILITIES).filter(|_| depth < DEEPEST_CAPABILITY) {
        let Some(key) = unquote(key).filter(|_| value != "null") else { continue };
        let both = merged.get(&key).map_or(value.to_owned(), |known| union(known, value, depth + 1));
        merged = merged.with(&key, both);
    }
    merged.json()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_union_has_all_that_either_server_can_do() {
        let both = union(
            r#"{"resources":{"subscribe":false},"tools":{}}"#,
            r#"{"resources":{"subscribe":true},"logging":null}"#,
            0,
        );
        assert_eq!(both, r#"{"tools":{},"resources":{"subscribe":true}}"#);
    }
}
