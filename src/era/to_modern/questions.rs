//! An `input_required` result, put to the client as the requests it knows.

use std::{cell::RefCell, collections::HashMap, time::Duration};

use futures_channel::oneshot;
use futures_util::future::try_join_all;

use crate::{
    era::capabilities,
    error::{Code, Result},
    host::{Finally, Host},
    jsonrpc::{Id, Kind, Message, Object},
    protocol::{self, meta, method},
    transport::Sink,
};

/// A result with no question asks only to be tried again, which should not be a tight loop.
const PAUSE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub struct Questions(RefCell<HashMap<Id, oneshot::Sender<Message>>>);

impl Questions {
    /// Asks all of a result's questions at once, and returns the `inputResponses` for the retry.
    pub async fn ask(
        &self,
        host: &Host,
        result: &Message,
        client_meta: &str,
        sink: &dyn Sink,
    ) -> Result<Option<String>> {
        let (requests, client) = (result.object("inputRequests"), Object::or_empty(Some(client_meta)));
        if requests.is_empty() {
            host.sleep(PAUSE).await;
            return Ok(None);
        }
        let declared = client.object(meta::CAPABILITIES);
        let questions =
            requests.members().map(|(_, json)| question(host, json, &declared)).collect::<Result<Vec<_>>>()?;
        let replies = try_join_all(questions.into_iter().map(|question| self.ask_one(host, question, sink))).await?;
        let mut responses = Object::default();
        for ((key, _), reply) in requests.members().zip(&replies) {
            responses.push(key, reply.body().unwrap_or("{}"));
        }
        Ok(Some(responses.json()))
    }

    async fn ask_one(&self, host: &Host, question: Message, sink: &dyn Sink) -> Result<Message> {
        let id = question.id().cloned().ok_or_else(|| Code::Internal.error("A question needs an id."))?;
        let asked = question.method().to_owned();
        let (sender, receiver) = oneshot::channel();
        self.0.borrow_mut().insert(id.clone(), sender);
        let _withdraw = Finally::new(|| {
            if self.0.borrow_mut().remove(&id).is_some() {
                sink.send(protocol::cancellation(id.json()));
            }
        });
        sink.send(question);
        let reply = receiver.await.map_err(|_| Code::Closed.error("The bridge has closed."))?;
        if reply.kind() == Kind::Result {
            return Ok(reply);
        }
        let reason = host.secrets.excerpt(&reply.text("message").unwrap_or_default());
        Err(Code::Untranslatable.error(format!("The server needed {asked}, which the client refused: {reason}")))
    }

    pub fn settle(&self, reply: Message) {
        if let Some(asker) = reply.id().and_then(|id| self.0.borrow_mut().remove(id)) {
            asker.send(reply).ok();
        }
    }
}

fn question(host: &Host, json: &str, declared: &Object) -> Result<Message> {
    let request = Object::or_empty(Some(json));
    let name = request.text("method").unwrap_or_default();
    capabilities::require(declared, &name, &request.object("params"))?;
    let id = host.next_id();
    let mut question = Message::request(&id, &name, request.get("params"));
    if name == method::ELICIT
        && question.text("mode").as_deref() == Some("url")
        && question.get("elicitationId").is_none()
    {
        question.set("elicitationId", &id);
    }
    Ok(question)
}
