//! What the arguments of a bridge determine: where its sign-in is kept, and its callback port.

use md5::{Digest, Md5};
use serde_json::json;

use crate::{
    config::{Config, OAuthOptions},
    secret::hex_digest,
};

const PORTS_TRIED: u16 = 8;

/// The text that mcp-remote hashes. Registered redirect URIs hold the port that follows from it.
fn fingerprint(config: &Config, options: &OAuthOptions) -> String {
    let as_json = |map: &std::collections::BTreeMap<_, _>| (!map.is_empty()).then(|| json!(map).to_string());
    let parts = [
        Some(config.options.url.clone()),
        options.resource.clone().filter(|resource| !resource.is_empty()),
        as_json(&options.authorize_params),
        as_json(&config.options.headers),
        options.client_metadata_url.clone(),
        options.token_endpoint.as_ref().map(ToString::to_string),
        options.authorization_server.as_ref().map(|server| format!("authorization-server={server}")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("|")
}

pub fn callback_ports(config: &Config, options: &OAuthOptions) -> Vec<u16> {
    let [high, low, ..]: [u8; 16] = Md5::digest(fingerprint(config, options)).into();
    let first = options.callback_port.unwrap_or(3335 + u16::from_be_bytes([high, low]) % 45816);
    let is_pinned =
        options.callback_port.is_some() || options.client.is_some() || options.client_metadata_url.is_some();
    if is_pinned { vec![first] } else { (first..first + PORTS_TRIED).collect() }
}

/// Differs wherever a token obtained under one set of arguments would be wrong under the other.
pub fn store_key(config: &Config, options: &OAuthOptions) -> String {
    let client_id = options.client.as_ref().map(|client| &client.client_id);
    let sends_resource = options.resource.as_deref() != Some("");
    let rest = json!([client_id, options.chosen_scope(), sends_resource, options.use_id_token, options.dpop]);
    hex_digest(&format!("{}|{rest}", fingerprint(config, options)), 16)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn derive<T>(options: serde_json::Value, what: fn(&Config, &OAuthOptions) -> T) -> T {
        let config = Config::from_json(&options.to_string()).unwrap();
        what(&config, config.options.oauth.as_ref().unwrap())
    }

    #[test]
    fn the_callback_port_is_the_one_mcp_remote_derives() {
        assert_eq!(
            derive(json!({ "url": "http://127.0.0.1:33639/mcp" }), callback_ports),
            Vec::from_iter(19371..19379)
        );
        let url = "http://127.0.0.1:46253/mcp";
        let oauth = json!({
            "resource": url,
            "authorizeParams": { "z": "1", "a": "2" },
            "authorizationServer": "http://127.0.0.1:39365",
            "client": { "client_id": "pinned" },
        });
        let options = json!({ "url": url, "headers": { "X-B": "v", "X-A": "1" }, "oauth": oauth });
        assert_eq!(derive(options, callback_ports), [10459]);
    }

    /// Stored sign-ins are found by this value, so a change to it signs everyone out.
    #[test]
    fn the_store_key_stays_the_same_and_keeps_accounts_apart() {
        let key = |headers, oauth| {
            derive(json!({ "url": "https://mcp.example/", "headers": headers, "oauth": oauth }), store_key)
        };
        let plain = key(json!({}), json!({}));
        assert_eq!(plain, "aa34627bde1eb1ee3f319f0383014ba0");
        assert_eq!(plain, key(json!({}), json!({ "grant": "device-code", "callbackPort": 9 })));
        assert_ne!(plain, key(json!({ "X-Tenant": "b" }), json!({})));
        assert_ne!(plain, key(json!({}), json!({ "resource": "https://b.example" })));
        assert_ne!(plain, key(json!({}), json!({ "authorizeParams": { "login_hint": "b" } })));
    }
}
