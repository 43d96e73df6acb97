//! Opening a session: over which transport, and in which revision.

use std::{rc::Rc, time::Duration};

use super::Conversation;
use crate::{
    config::Transport,
    error::{Code, Result},
    host::SessionChange,
    jsonrpc::{Kind, Message, quote},
    limits::{ENDPOINT_GLANCE, OWN_REQUEST},
    protocol::{self, method},
    server::{Client, HttpTransport, Server},
    transport::{
        endpoint::OnUnauthorized,
        refusal::{is_refusal, is_result, status_of},
        session::Session,
        settings::SessionSettings,
    },
};

/// What came of `initialize` before any fallback to HTTP+SSE.
pub struct Opening {
    pub outcome: Result<Message>,
    may_fall_back: bool,
}

impl Opening {
    /// Whether the URL has no route for a POST at all.
    pub fn suggests_sse(&self) -> bool {
        self.outcome.as_ref().is_err_and(|error| matches!(error.status, Some(404 | 405)))
    }
}

/// The answer to `initialize`, and the session in which it came.
pub(super) struct Handshake {
    pub session: Rc<Session>,
    pub answer: Message,
}

impl Conversation {
    /// Ends any session that came before, and tries the transports that the user puts first.
    pub async fn open(self: &Rc<Self>, initialize: &Message, client: &Rc<dyn Client>) -> Opening {
        self.abandon();
        let chosen = self.endpoint.config().options.transport;
        let mut may_fall_back = chosen == Transport::HttpFirst;
        if matches!(chosen, Transport::SseFirst | Transport::SseOnly) {
            // A Streamable HTTP server without sessions opens a stream for any GET, and names no endpoint on it.
            let patience = if chosen == Transport::SseOnly { OWN_REQUEST } else { ENDPOINT_GLANCE };
            let outcome = self.open_over(HttpTransport::Sse, patience, initialize, client).await;
            may_fall_back = outcome.as_ref().is_err_and(|error| error.code == Code::Timeout);
            if chosen == Transport::SseOnly || outcome.is_ok() || !(may_fall_back || is_refusal(&outcome)) {
                return Opening { outcome, may_fall_back: false };
            }
        }
        let outcome = self.open_over(HttpTransport::StreamableHttp, OWN_REQUEST, initialize, client).await;
        may_fall_back &= is_refusal(&outcome)
            && !outcome.as_ref().is_ok_and(protocol::proves_modern)
            && matches!(status_of(&outcome), Some(200..=299 | 400..=499 | 501));
        Opening { outcome, may_fall_back }
    }

    /// Tries HTTP+SSE if the refusal could be that of such a server. Unless it is one, the refusal stands.
    pub async fn fall_back(
        self: &Rc<Self>,
        first: Opening,
        initialize: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        if !first.may_fall_back {
            return first.outcome;
        }
        let is_likely = matches!(status_of(&first.outcome), Some(404 | 405));
        let patience = if is_likely { OWN_REQUEST } else { ENDPOINT_GLANCE };
        let session = match Session::over_sse(&self.endpoint, patience, OnUnauthorized::SignIn, &self.unasked).await {
            Ok(session) => session,
            Err(error) if error.code.is_about_credentials() || error.code == Code::UnsafeUrl => return Err(error),
            Err(error) if is_likely && error.code == Code::Timeout => return Err(error),
            Err(_) => return first.outcome,
        };
        Ok(self.adopt(self.shake_hands_in(session, initialize, client, OnUnauthorized::SignIn).await?, initialize))
    }

    /// Opens a session for a client that takes itself to be in one, and returns the server's answer.
    pub async fn open_for_client(
        self: &Rc<Self>,
        mut initialize: Message,
        settings: SessionSettings,
    ) -> Result<Message> {
        let opening = self.clone().call(&mut initialize, &self.unasked);
        let outcome = self.host().own_request(method::INITIALIZE, opening).await;
        if is_result(&outcome) {
            let (this, session) = (self.clone(), self.current());
            // If this matters to the server, the first call will say so or replace the session.
            self.host()
                .tasks
                .begin(async move { drop(this.notify(&Message::notification(method::INITIALIZED, None)).await) });
            if !settings.is_empty() {
                self.settings.replace(settings);
                session.confirmed().await;
                self.restore_settings(&session).await;
            }
        }
        outcome
    }

    async fn open_over(
        self: &Rc<Self>,
        transport: HttpTransport,
        patience: Duration,
        initialize: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        let handshake = self.shake_hands(transport, patience, initialize, client, OnUnauthorized::SignIn).await?;
        Ok(self.adopt(handshake, initialize))
    }

    /// Makes an accepted handshake's session the current one. Returns the server's answer.
    fn adopt(self: &Rc<Self>, Handshake { session, answer }: Handshake, initialize: &Message) -> Message {
        if answer.kind() == Kind::Result {
            self.begin(session, initialize.clone());
            self.report(SessionChange::Opened);
        }
        answer
    }

    /// Sends `initialize` in a new session, which replaces nothing yet.
    pub(super) async fn shake_hands(
        &self,
        transport: HttpTransport,
        patience: Duration,
        initialize: &Message,
        client: &Rc<dyn Client>,
        on_unauthorized: OnUnauthorized<'_>,
    ) -> Result<Handshake> {
        let session = match transport {
            HttpTransport::StreamableHttp => Session::streamable(&self.endpoint),
            HttpTransport::Sse => Session::over_sse(&self.endpoint, patience, on_unauthorized, &self.unasked).await?,
        };
        self.shake_hands_in(session, initialize, client, on_unauthorized).await
    }

    async fn shake_hands_in(
        &self,
        session: Rc<Session>,
        initialize: &Message,
        client: &Rc<dyn Client>,
        on_unauthorized: OnUnauthorized<'_>,
    ) -> Result<Handshake> {
        let mut outcome = session.call(initialize, client, on_unauthorized).await;
        let lacks_route = |outcome: &Result<Message>| matches!(status_of(outcome), Some(404 | 405));
        if lacks_route(&outcome) && session.post_under(&self.endpoint.config().url) {
            let second = session.call(initialize, client, on_unauthorized).await;
            if !lacks_route(&second) {
                outcome = second;
            }
        }
        let answer = outcome?;
        // A server should answer a revision that it lacks with one that it has, but many refuse and list theirs.
        if let Some(version) = protocol::version_to_propose_after(initialize, &answer) {
            let mut proposal = initialize.clone();
            proposal.set("protocolVersion", &quote(version));
            let second = session.call(&proposal, client, on_unauthorized).await;
            if is_result(&second) {
                return Ok(Handshake { session, answer: second? });
            }
        }
        Ok(Handshake { session, answer })
    }
}
