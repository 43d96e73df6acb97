//! Sending the client's messages in the current session, and once more in its successor where that is safe.

use std::{cell::Cell, future::pending, rc::Rc, time::Duration};

use futures_util::future::LocalBoxFuture;

use super::{Conversation, recovery::Verdict};
use crate::{
    error::{Code, Error, Result},
    host::{Notifier, race},
    jsonrpc::{Kind, Message},
    protocol::{self, code, method},
    server::{Client, HttpTransport},
    transport::{answer::under_id_of, endpoint::OnUnauthorized, refusal::Refusal, session::Session},
};

/// How long a list lets `notifications/initialized` travel ahead. A server nearby has acknowledged it by then.
const HEAD_START: Duration = Duration::from_millis(10);
/// How long after that acknowledgement a list that went early is asked for again, in case it was passed over.
const EARLY_LIST_PATIENCE: Duration = Duration::from_secs(3);

fn unsent() -> Error {
    Code::SessionLost.error("The server lost its session before the call could run.").advise("Try again.")
}

impl Conversation {
    pub(super) async fn request(self: &Rc<Self>, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let session = self.current();
        if session.is_confirming() {
            let may_go_early =
                protocol::only_reads(request.method()) && session.transport() == HttpTransport::StreamableHttp;
            if may_go_early && Box::pin(self.host().within(HEAD_START, session.confirmed())).await.is_none() {
                return Box::pin(self.list_early(&session, request, client)).await;
            }
            session.confirmed().await;
        }
        let answer = self.in_session(request, client).await?.ok_or_else(unsent)?;
        if answer.kind() == Kind::Result {
            self.settings.borrow_mut().note(request);
        }
        Ok(answer)
    }

    /// A list only reads, so it need not wait for the handshake's last round trip. If the server objects, it does.
    async fn list_early(
        self: &Rc<Self>,
        session: &Session,
        request: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        let (has_objected, objection) = (Cell::new(false), Notifier::default());
        let early = async {
            match session.call(request, client, OnUnauthorized::Report).await {
                Ok(answer) if matches!(answer.error_code(), None | Some(code::METHOD_NOT_FOUND)) => return Ok(answer),
                _ => has_objected.set(true),
            }
            objection.notify();
            pending().await
        };
        let again = async {
            session.confirmed().await;
            self.host().within(EARLY_LIST_PATIENCE, objection.until(|| has_objected.get())).await;
            let mut copy = request.clone();
            copy.set_id(&self.host().next_id());
            Ok(under_id_of(request, self.in_session(&copy, client).await?.ok_or_else(unsent)?))
        };
        race(early, again).await
    }

    pub(super) async fn notify(self: &Rc<Self>, notification: &Message) -> Result<()> {
        let session = self.current();
        match notification.method() {
            method::INITIALIZED if self.is_open() => {
                let sent = session.confirm(notification, OnUnauthorized::SignIn).await;
                self.start_listening();
                sent
            }
            // The call went with its session, and a cancellation means nothing in the next.
            method::CANCELLED if self.recovery.is_under_way() || session.is_lost() => Ok(()),
            method::CANCELLED => session.delivered(session.deliver(notification, OnUnauthorized::Renew).await),
            _ => {
                session.confirmed().await;
                session.delivered(self.in_session(notification, &self.unasked).await)
            }
        }
    }

    /// Sends a request or a notification. Returns the answer, which a notification has only if it is refused.
    async fn in_session(self: &Rc<Self>, message: &Message, client: &Rc<dyn Client>) -> Result<Option<Message>> {
        let (first, was_open) = (self.current(), self.is_open());
        let only_reads = protocol::only_reads(message.method());
        for _ in 0..2 {
            let session = self.live_session().await?;
            let is_replaced = !Rc::ptr_eq(&session, &first);
            if was_open && !self.is_open() || is_replaced && !client.may_repeat_in_new_session() {
                break;
            }
            if message.kind() == Kind::Request && !only_reads {
                self.let_stream_open().await;
            }
            let outcome = self.send_once(&session, message, client).await;
            let refusal = outcome.as_ref().map(Option::as_ref).transpose().and_then(Refusal::of);
            let Some(refusal) = refusal.filter(|refusal| was_open && may_be_about_session(*refusal, &outcome)) else {
                return outcome;
            };
            match Box::pin(self.examine(&session)).await {
                Verdict::Dead(ping) if only_reads || refusal.status() == 401 || refusal.came_before_tool(ping) => {}
                Verdict::NeverWorks if refusal.status() == 400 && self.may_lack_session_id(&session) => {
                    return Err(hidden_session_id());
                }
                _ => return outcome.map_err(without_doubt_of_url),
            }
        }
        Err(unsent())
    }

    async fn send_once(
        self: &Rc<Self>,
        session: &Rc<Session>,
        message: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Option<Message>> {
        let is_lost = || -> LocalBoxFuture<'static, bool> {
            let (this, session) = (self.clone(), session.clone());
            Box::pin(async move { session.is_named() && matches!(this.examine(&session).await, Verdict::Dead(_)) })
        };
        let on_unauthorized = OnUnauthorized::SignInUnlessSessionIsLost(&is_lost);
        match message.kind() {
            Kind::Request => session.call(message, client, on_unauthorized).await.map(Some),
            _ => Box::pin(session.deliver(message, on_unauthorized)).await,
        }
    }

    fn may_lack_session_id(&self, session: &Session) -> bool {
        self.host().ports.http.obeys_cors() && !session.is_named()
    }
}

/// A rate limit is no time for more requests, and only what is behind the session check knows the methods.
fn may_be_about_session(refusal: Refusal, outcome: &Result<Option<Message>>) -> bool {
    let code = outcome.as_ref().ok().and_then(|answer| answer.as_ref()?.error_code());
    refusal.status() != 429 && code != Some(code::METHOD_NOT_FOUND)
}

/// A session was opened at this URL, so the usual advice on a missing route would mislead.
fn without_doubt_of_url(mut error: Error) -> Error {
    if matches!(error.status, Some(404 | 405)) {
        error.advice.clear();
    }
    error
}

fn hidden_session_id() -> Error {
    let message = "The server accepts initialize and refuses all that follows with HTTP 400, so CORS probably hides the session id.";
    Code::Cors.error(message).with_status(400).advise("It must list Mcp-Session-Id in Access-Control-Expose-Headers.")
}
