//! The `sign_in` tool of a server that a person has not connected, and the link that it gives.

use std::{rc::Rc, time::Duration};

use super::StandIn;
use crate::{
    auth::oauth::Prompt,
    error::Result,
    gateway::login::{Personal, needs_connecting},
    host::race,
    jsonrpc::{Message, Object},
    layers::invitation::{self, SIGN_IN_TOOL},
    protocol::{self, meta, method},
    server::Client,
};

/// How long a call waits for a person who has agreed to open the link, and how often it looks.
const PATIENCE: Duration = Duration::from_secs(300);
const LOOK_AGAIN: Duration = Duration::from_secs(2);

impl StandIn {
    /// Asks the client to open the link if it can, and then goes on with the call. Other clients get the link as text.
    pub(super) async fn call_personal_tool(
        self: &Rc<Self>,
        personal: &Personal,
        call: &mut Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        let has_agreed = invitation::take_reply(call);
        let outcome = self.call_once(call, client).await;
        if !outcome.as_ref().is_err_and(needs_connecting) {
            return outcome;
        }
        let prompt = Prompt { url: personal.link()?, user_code: None };
        // A call in a later round would lose its place by being asked something else.
        let is_first_round = has_agreed.is_none() && call.get("requestState").or(call.get("inputResponses")).is_none();
        if is_first_round && call.object("_meta").get(meta::CAPABILITIES).is_some_and(invitation::can_open_urls) {
            return Ok(invitation::input_required(call, &prompt));
        }
        let has_connected = match has_agreed {
            Some(has_agreed) => has_agreed && self.connection(personal).await,
            None => self.can_open_urls.get() && Box::pin(self.invite(personal, client, &prompt)).await,
        };
        if has_connected {
            match self.call_once(call, client).await {
                Err(error) if needs_connecting(&error) => {}
                outcome => return outcome,
            }
        }
        let text = format!(
            "The user must connect their account first. Show them this link, and call again once they have used it: {}",
            prompt.url
        );
        let mut answer = invitation::text_result(call, &text);
        if !is_sign_in(call) {
            answer.set("isError", "true");
        }
        Ok(answer)
    }

    async fn call_once(self: &Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if !is_sign_in(call) {
            return self.relay(call, client).await;
        }
        // A list shows whether the server lets the person in.
        let params = Object::default().with_some("_meta", protocol::meta_like(call)).json();
        let mut list = Message::request(&self.host.next_id(), method::LIST_TOOLS, Some(&params));
        Box::pin(self.relay(&mut list, client)).await?;
        let text = "The account is connected. If the server's tools are not listed yet, reconnect to the gateway.";
        Ok(invitation::text_result(call, text))
    }

    /// Returns whether the person has connected. They may do so without ever answering the question.
    async fn invite(&self, personal: &Personal, client: &Rc<dyn Client>, prompt: &Prompt) -> bool {
        let mut completion = None;
        let declined = async {
            completion = invitation::ask(&self.host, client, prompt).await;
            if completion.is_some() { std::future::pending().await } else { false }
        };
        let has_connected = race(declined, self.connection(personal)).await;
        completion.into_iter().for_each(|completion| client.notify(completion));
        has_connected
    }

    /// Returns whether the person gets a new token in time.
    async fn connection(&self, personal: &Personal) -> bool {
        let looking = async {
            let before = personal.header(None).await.ok();
            loop {
                self.host.sleep(LOOK_AGAIN).await;
                if personal.header(None).await.is_ok_and(|header| Some(header) != before) {
                    return;
                }
            }
        };
        self.host.within(PATIENCE, Box::pin(looking)).await.is_some()
    }
}

/// The name is ours even while the server is connected, so a policy can always allow it.
fn is_sign_in(call: &Message) -> bool {
    call.text("name").as_deref() == Some(SIGN_IN_TOOL)
}
