//! All that a handshake client and a modern server have agreed, as plain data.

use serde::{Deserialize, Serialize};

use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Message, Object, quote},
    protocol::{self, capabilities, meta},
    transport::SessionSettings,
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Agreement {
    /// The `_meta` that every request carries.
    pub(super) meta: String,
    pub(super) client_version: String,
    pub(super) server_capabilities: String,
    #[serde(rename = "wishes")]
    pub(super) settings: SessionSettings,
}

impl Agreement {
    pub fn new(host: &Host, initialize: &Message, discovery: &Message) -> Result<Self> {
        if !protocol::offers(discovery, protocol::MODERN) {
            let offered = host.secrets.excerpt(&protocol::supported_versions(discovery).unwrap_or_default().join(", "));
            return Err(Code::Untranslatable.error(format!("The server speaks only {offered}. Upgrade mcp-gangway.")));
        }
        let client_version = protocol::agreeable_version(initialize);
        Ok(Self {
            meta: capabilities::meta_for(initialize).json(),
            client_version: client_version.into(),
            server_capabilities: capabilities::for_handshake_client(discovery.get("capabilities"), client_version),
            settings: SessionSettings::default(),
        })
    }

    /// For a client that has been in a session until now.
    pub fn continuing(self, version: Option<String>, settings: SessionSettings) -> Self {
        Self { client_version: version.unwrap_or(self.client_version), settings, ..self }
    }

    pub fn initialize_result(&self, discovery: &Message) -> String {
        let about = discovery.object("_meta");
        let server = about.get(meta::SERVER_INFO).or(discovery.get("serverInfo")).unwrap_or(protocol::OWN_INFO);
        Object::default()
            .with("protocolVersion", quote(&self.client_version))
            .with("capabilities", self.server_capabilities.as_str())
            .with("serverInfo", server)
            .with_some("instructions", discovery.get("instructions"))
            .json()
    }

    /// The `_meta` for a request that has this one of its own.
    pub(super) fn meta_with(&self, own: Option<&str>) -> String {
        let level = self.settings.log_level().map(quote);
        if own.is_none() && level.is_none() {
            return self.meta.clone();
        }
        let ours = Object::or_empty(Some(&self.meta));
        let keys = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES];
        let merged = keys.iter().fold(Object::or_empty(own), |all, key| all.with_some(key, ours.get(key)));
        merged.with_some(meta::LOG_LEVEL, level).json()
    }
}
