//! Asking a server where to sign in, before any request has been refused.

use std::rc::Rc;

use serde_json::json;

use crate::{
    config::Config, error::Result, host::Host, http::Documents, limits, net::challenge::Challenge, protocol::method,
};

/// The challenge and the status with which a server answers a stranger. A ping opens no session.
pub async fn draw_challenge(host: &Rc<Host>, config: &Rc<Config>) -> Result<(Challenge, u16)> {
    let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": method::PING });
    let documents = Documents { host: host.clone(), config: config.clone() };
    let mut response = documents.post_json(&config.url, &ping).await?;
    if matches!(response.status, 404 | 405) {
        // An HTTP+SSE server is reached by GET, and one that is open to all never ends its answer.
        response =
            host.within(limits::ERROR_BODY, documents.get(&config.url)).await.and_then(Result::ok).unwrap_or(response);
    }
    Ok((Challenge::of(&response.headers), response.status))
}
