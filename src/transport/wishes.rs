use std::{collections::BTreeSet, rc::Rc};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Sink, link::Link};
use crate::{
    error::Code,
    host::{Backoff, Host, Level},
    jsonrpc::{Kind, Message},
    protocol::method,
};

const RESTORED_AT_ONCE: usize = 8;
const ATTEMPTS: usize = 4;

/// What a client has asked the server to keep doing.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Wishes {
    pub log_level: Option<String>,
    pub subscriptions: BTreeSet<String>,
}

impl Wishes {
    pub fn note(&mut self, request: &Message) {
        let text = |key| request.text(key).map(String::from);
        match request.method() {
            method::SET_LEVEL => self.log_level = text("level"),
            method::SUBSCRIBE => self.subscriptions.extend(text("uri")),
            method::UNSUBSCRIBE => drop(text("uri").map(|uri| self.subscriptions.remove(&uri))),
            _ => {}
        }
    }

    /// Asks a new session for all of it again.
    pub(super) async fn restore(&self, host: &Host, link: &Link, sink: &Rc<dyn Sink>) {
        let level = self.log_level.iter().map(|level| (method::SET_LEVEL, json!({ "level": level })));
        let requests = level.chain(self.subscriptions.iter().map(|uri| (method::SUBSCRIBE, json!({ "uri": uri }))));
        let restore = async |(name, params): (&str, serde_json::Value)| {
            let mut backoff = Backoff::for_stream();
            // Asking twice does no harm, and the client would never learn that its wish was lost.
            for _ in 0..ATTEMPTS {
                match link.call(&Message::request(&host.next_id(), name, Some(&params.to_string())), sink).await {
                    Ok(answer) if answer.kind() == Kind::Result => return,
                    Ok(refusal) if refusal.http_status.is_none_or(|status| status < 429) => break,
                    Err(error) if error.code == Code::SessionLost => return link.lose(),
                    Err(error) if error.code.is_about_credentials() => break,
                    _ => host.sleep(backoff.delay()).await,
                }
            }
            host.log(Level::Warn, format!("The new session did not accept {name} {params}."));
        };
        stream::iter(requests).for_each_concurrent(RESTORED_AT_ONCE, restore).await;
    }
}
