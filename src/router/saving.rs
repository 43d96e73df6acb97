//! A router as plain data. Its tables are left out, since the servers can be asked for those again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Router;
use crate::{
    error::Result,
    jsonrpc::{Message, Object},
    server::read_saved,
};

#[derive(Serialize, Deserialize)]
struct SavedRouter {
    initialize: Option<String>,
    log_level: Option<String>,
    /// Only those that have been opened.
    servers: BTreeMap<String, SavedBackend>,
}

#[derive(Serialize, Deserialize)]
struct SavedBackend {
    capabilities: String,
    state: String,
}

impl Router {
    pub(super) fn saved(&self) -> String {
        let text = |message: &Option<Message>| message.as_ref().map(|message| message.as_str().to_owned());
        let mut servers = BTreeMap::new();
        for backend in &self.backends {
            if let Some(opened) = backend.opened() {
                let capabilities = opened.get("capabilities").unwrap_or("{}").to_owned();
                servers.insert(backend.name.clone(), SavedBackend { capabilities, state: backend.server.save() });
            }
        }
        let (initialize, log_level) = (text(&self.shared.initialize.borrow()), text(&self.shared.log_level.borrow()));
        serde_json::to_string(&SavedRouter { initialize, log_level, servers }).unwrap_or_default()
    }

    /// A server that was not saved, or whose state is unreadable, is opened at its first use.
    pub(super) fn restore_from(&self, saved: &str) -> Result<()> {
        let saved: SavedRouter = read_saved(saved)?;
        let message = |text: Option<String>| Message::parse(text?).ok();
        self.host.skip_used_ids();
        self.shared.is_initialized.set(saved.initialize.is_some());
        self.shared.initialize.replace(message(saved.initialize));
        self.shared.log_level.replace(message(saved.log_level));
        for backend in &self.backends {
            let Some(SavedBackend { capabilities, state }) = saved.servers.get(&backend.name) else { continue };
            if backend.server.clone().restore(state).is_ok() {
                let result = Object::default().with("capabilities", capabilities.as_str()).json();
                backend.set_opened(Some(Message::result("0", &result)));
            }
        }
        Ok(())
    }
}
