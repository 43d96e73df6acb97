//! What a client has asked the server to keep doing, which a new session must be asked again.

use std::{collections::BTreeSet, rc::Rc};

use futures_util::{StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{endpoint::OnUnauthorized, refusal::status_of, session::Session};
use crate::{
    host::{Backoff, Host, Level},
    jsonrpc::{Kind, Message},
    protocol::method,
    server::Client,
};

const RESTORED_AT_ONCE: usize = 8;
const ATTEMPTS: usize = 4;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SessionSettings {
    log_level: Option<String>,
    subscriptions: BTreeSet<String>,
}

impl SessionSettings {
    pub fn is_empty(&self) -> bool {
        self.log_level.is_none() && self.subscriptions.is_empty()
    }

    pub fn log_level(&self) -> Option<&str> {
        self.log_level.as_deref()
    }

    pub fn subscriptions(&self) -> &BTreeSet<String> {
        &self.subscriptions
    }

    /// Takes note of a request that the server has granted.
    pub fn note(&mut self, request: &Message) {
        match request.method() {
            method::SET_LEVEL => self.log_level = request.text("level").map(String::from),
            method::SUBSCRIBE => self.subscriptions.extend(request.text("uri").map(String::from)),
            method::UNSUBSCRIBE => self.unsubscribe(&request.text("uri").unwrap_or_default()),
            _ => {}
        }
    }

    pub fn unsubscribe(&mut self, uri: &str) {
        self.subscriptions.remove(uri);
    }

    pub(super) async fn restore(&self, host: &Host, session: &Session, client: &Rc<dyn Client>) {
        let level = self.log_level.iter().map(|level| (method::SET_LEVEL, json!({ "level": level })));
        let requests = level.chain(self.subscriptions.iter().map(|uri| (method::SUBSCRIBE, json!({ "uri": uri }))));
        let restore = async |(name, params): (&str, serde_json::Value)| {
            let mut backoff = Backoff::for_stream();
            // Asking twice does no harm, and the client would never learn that its setting was lost.
            for _ in 0..ATTEMPTS {
                let request = Message::request(&host.next_id(), name, Some(&params.to_string()));
                let outcome = session.call(&request, client, OnUnauthorized::SignIn).await;
                match &outcome {
                    Ok(answer) if answer.kind() == Kind::Result => return,
                    Err(error) if error.code.is_about_credentials() => break,
                    // If that was a lost session, the next call finds out, and its replacement is asked again.
                    _ if session.is_lost()
                        || status_of(&outcome).map_or(outcome.is_ok(), |it| (400..429).contains(&it)) =>
                    {
                        break;
                    }
                    _ => host.sleep(backoff.delay()).await,
                }
            }
            host.log(Level::Warn, format!("The new session did not accept {name} {params}."));
        };
        stream::iter(requests).for_each_concurrent(RESTORED_AT_ONCE, restore).await;
    }
}
