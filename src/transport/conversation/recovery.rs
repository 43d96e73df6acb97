//! Finding out whether a session is lost, and replacing it.

use std::rc::{Rc, Weak};

use futures_util::future::join;

use super::{Conversation, listening::Listening, opening::Handshake};
use crate::{
    config::Transport,
    error::{Code, Result},
    host::{Flight, Level, SessionChange},
    jsonrpc::{Kind, Message},
    limits,
    protocol::{code, method},
    server::HttpTransport,
    transport::{
        endpoint::OnUnauthorized,
        refusal::{Refusal, is_refusal, status_of},
        session::Session,
    },
};

/// What is known of a session in which a request was refused.
#[derive(Clone, Copy)]
pub(super) enum Verdict {
    /// It lives, or nothing shows that it does not.
    Kept,
    /// With the way in which it refuses a `ping`, if it does.
    Dead(Option<Refusal>),
    /// A new session refuses a `ping` just as this one does.
    NeverWorks,
}

#[derive(Clone, Copy, PartialEq)]
enum Ping {
    Answered,
    Refused(Refusal),
    Unanswered,
}

impl Conversation {
    /// Asks the server about a session. All who ask meanwhile share the verdict.
    pub(super) async fn examine(self: &Rc<Self>, session: &Rc<Session>) -> Verdict {
        let examined = Rc::downgrade(session);
        let earlier = self.examination.take().filter(|(other, _)| Weak::ptr_eq(other, &examined));
        let flight: Rc<Flight<Verdict>> = earlier.map(|(_, flight)| flight).unwrap_or_default();
        self.examination.replace(Some((examined, flight.clone())));
        let (this, session) = (self.clone(), session.clone());
        let judging = async move { Ok(this.judge(&session).await) };
        flight.join(&self.host().tasks, || judging).await.unwrap_or(Verdict::Kept)
    }

    async fn judge(self: &Rc<Self>, session: &Rc<Session>) -> Verdict {
        let refusal = match self.ping(session).await {
            Ping::Refused(refusal) => refusal,
            _ if session.is_lost() => return Verdict::Dead(None),
            _ => return Verdict::Kept,
        };
        // This is how the specification says it.
        if refusal.status() == 404 || session.is_lost() {
            session.lose();
            return Verdict::Dead(Some(refusal));
        }
        if refusal.status() == 429 {
            return Verdict::Kept;
        }
        // Any other refusal may be about the server, the credential or `ping` itself. A new session tells.
        let fresh = match self.open_again(OnUnauthorized::Report).await {
            Ok(fresh) => fresh,
            Err(_) if !self.is_open() => return Verdict::Dead(Some(refusal)),
            Err(_) => return Verdict::Kept,
        };
        let verdict = match join(self.ping(session), self.ping(&fresh)).await {
            (Ping::Refused(old), Ping::Refused(new)) if old == new => Verdict::NeverWorks,
            (Ping::Refused(old), Ping::Answered) if old == refusal => Verdict::Dead(Some(refusal)),
            // Some servers refuse `ping` itself, in another way.
            (Ping::Refused(old), Ping::Refused(new)) if old == refusal && new.status() != 429 && new.status() < 502 => {
                Verdict::Dead(Some(refusal))
            }
            // A server without session ids wanted to be initialized again, and now has been.
            (Ping::Answered, _) if !session.is_named() => Verdict::Dead(Some(refusal)),
            _ => Verdict::Kept,
        };
        if matches!(verdict, Verdict::Dead(_)) && Rc::ptr_eq(session, &self.current()) && !self.recovery.is_under_way()
        {
            session.lose();
            self.spare.replace(Some(fresh));
            drop(self.recovery.join(&self.host().tasks, || self.clone().recover()));
        } else {
            self.host().tasks.detach(async move { fresh.close().await });
        }
        verdict
    }

    async fn ping(&self, session: &Session) -> Ping {
        let ping = Message::request(&self.host().next_id(), method::PING, None);
        let pinging = session.call(&ping, &self.unasked, OnUnauthorized::Report);
        let Some(outcome) = self.host().within(limits::SESSION_PING, Box::pin(pinging)).await else {
            return Ping::Unanswered;
        };
        let knows_methods = outcome.as_ref().is_ok_and(|answer| answer.error_code() == Some(code::METHOD_NOT_FOUND));
        match Refusal::of(outcome.as_ref()) {
            Some(refusal) if !knows_methods => Ping::Refused(refusal),
            _ if outcome.is_ok() => Ping::Answered,
            _ => Ping::Unanswered,
        }
    }

    /// The current session, or its replacement if it is lost.
    pub(super) async fn live_session(self: &Rc<Self>) -> Result<Rc<Session>> {
        let session = self.current();
        if !session.is_lost() && !self.recovery.is_under_way() {
            return Ok(session);
        }
        self.recovery.join(&self.host().tasks, || self.clone().recover()).await
    }

    async fn recover(self: Rc<Self>) -> Result<Rc<Session>> {
        let (host, lost) = (self.host(), self.current());
        lost.lose();
        self.unasked.tools_may_have_changed();
        let spare = self.spare.take();
        let session = match spare {
            Some(spare) => spare,
            None => {
                let opened = self.open_again(OnUnauthorized::SignIn).await;
                opened.map_err(|cause| cause.during("The session was lost and could not be replaced"))?
            }
        };
        if !Rc::ptr_eq(&lost, &self.current()) {
            session.close().await;
            return Err(Code::SessionLost.error("The session was lost, and the client has ended it meanwhile."));
        }
        self.transport.set(session.transport());
        self.session.replace(session.clone());
        self.restore_settings(&session).await;
        host.log(Level::Info, "The server had lost the session, so a new one was opened.");
        self.report(SessionChange::Replaced);
        if self.listening.get() == Listening::Tried {
            self.listening.set(Listening::Due(host.now()));
        }
        self.changed.notify();
        Ok(session)
    }

    pub(super) async fn restore_settings(&self, session: &Session) {
        let (host, settings) = (self.host(), self.settings());
        if host.within(limits::OWN_REQUEST, settings.restore(host, session, &self.unasked)).await.is_none() {
            host.log(Level::Warn, "The new session did not confirm its log level and subscriptions in time.");
        }
    }

    /// Opens another session like the first. If the server has changed its era, the conversation is over afterwards.
    async fn open_again(&self, on_unauthorized: OnUnauthorized<'_>) -> Result<Rc<Session>> {
        let host = self.host();
        let mut initialize =
            self.initialize.borrow().clone().ok_or_else(|| Code::SessionLost.error("it was closed"))?;
        initialize.set_id(&host.next_id());
        let opening = async {
            let handshake = self.shake_hands_again(&initialize, on_unauthorized).await?;
            if handshake.answer.kind() == Kind::Result {
                let initialized = Message::notification(method::INITIALIZED, None);
                match handshake.session.confirm(&initialized, on_unauthorized).await {
                    Err(error) if handshake.session.is_lost() => return Err(error),
                    _ => {}
                }
            }
            Ok(handshake)
        };
        let refusal = match host.own_request("the new initialize", opening).await {
            Ok(Handshake { session, answer }) if answer.kind() == Kind::Result => return Ok(session),
            refusal => refusal.map(|handshake| handshake.answer),
        };
        let is_garbled = refusal.as_ref().is_err_and(|error| error.code == Code::BadResponse);
        if is_refusal(&refusal) && !is_garbled && (self.has_changed_era)(&initialize).await {
            return Err(Code::SessionLost.error("the server has moved to another era of the protocol"));
        }
        Err(Code::SessionLost.error(host.secrets.excerpt(refusal?.body().unwrap_or_default())))
    }

    /// Over the transport that worked before, or the other one if the server has no route for that any more.
    async fn shake_hands_again(&self, initialize: &Message, on_unauthorized: OnUnauthorized<'_>) -> Result<Handshake> {
        let over =
            |transport, patience| self.shake_hands(transport, patience, initialize, &self.unasked, on_unauthorized);
        let first = over(self.transport.get(), limits::OWN_REQUEST).await;
        let outcome = first.as_ref().map(|handshake| handshake.answer.clone()).map_err(Clone::clone);
        let has_choice = matches!(self.endpoint.config().options.transport, Transport::HttpFirst | Transport::SseFirst);
        let other = match (self.transport.get(), status_of(&outcome)) {
            (HttpTransport::StreamableHttp, Some(404 | 405)) if has_choice => HttpTransport::Sse,
            (HttpTransport::Sse, Some(400 | 404..=406)) if has_choice => HttpTransport::StreamableHttp,
            _ => return first,
        };
        match over(other, limits::ENDPOINT_GLANCE).await {
            Ok(second) if second.answer.kind() == Kind::Result => Ok(second),
            _ => first,
        }
    }
}
