//! An `input_required` result, put to the client as the requests it knows.

use std::time::Duration;

use futures_util::future::try_join_all;

use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Kind, Message, Object},
    limits,
    protocol::{capabilities, meta, method},
    server::{Client, Question},
};

/// A result with no question asks only to be tried again, which should not be a tight loop.
const PAUSE: Duration = Duration::from_millis(250);

/// Asks all of a result's questions at once, and returns the `inputResponses` for the retry.
pub async fn ask(host: &Host, result: &Message, client_meta: &str, client: &dyn Client) -> Result<Option<String>> {
    let (requests, about) = (result.object("inputRequests"), Object::or_empty(Some(client_meta)));
    if requests.is_empty() {
        host.sleep(PAUSE).await;
        return Ok(None);
    }
    if requests.members().nth(limits::QUESTIONS_PER_CALL).is_some() {
        let most = limits::QUESTIONS_PER_CALL;
        return Err(Code::Untranslatable.error(format!("The server asked more than {most} questions at once.")));
    }
    let declared = about.object(meta::CAPABILITIES);
    let questions =
        requests.members().map(|(_, json)| as_request(host, json, &declared)).collect::<Result<Vec<_>>>()?;
    let replies = try_join_all(questions.into_iter().map(|question| ask_one(host, question, client))).await?;
    let mut responses = Object::default();
    for ((key, _), reply) in requests.members().zip(&replies) {
        responses.push(key, reply.body().unwrap_or("{}"));
    }
    Ok(Some(responses.json()))
}

async fn ask_one(host: &Host, request: Message, client: &dyn Client) -> Result<Message> {
    let asked = request.method().to_owned();
    let Question { reply, withdrawal: _withdrawn_when_dropped } = client.ask(request);
    let reply = reply.await.map_err(|_| Code::Closed.error("The bridge has closed."))?.message;
    if reply.kind() == Kind::Result {
        return Ok(reply);
    }
    let reason = host.secrets.excerpt(&reply.text("message").unwrap_or_default());
    Err(Code::Untranslatable.error(format!("The server needed {asked}, which the client refused: {reason}")))
}

fn as_request(host: &Host, json: &str, declared: &Object) -> Result<Message> {
    let question = Object::or_empty(Some(json));
    let name = question.text("method").unwrap_or_default();
    capabilities::require(declared, &name, &question.object("params"))?;
    let id = host.next_id();
    let mut request = Message::request(&id, &name, question.get("params"));
    let is_url_mode = name == method::ELICIT && request.text("mode").as_deref() == Some("url");
    if is_url_mode && request.get("elicitationId").is_none() {
        request.set("elicitationId", &id);
    }
    Ok(request)
}
