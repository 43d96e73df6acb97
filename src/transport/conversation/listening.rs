//! Keeps the stream of unasked messages open, in a session and in those that replace it.

use std::{future::pending, rc::Rc};

use super::{Conversation, recovery::Verdict};
use crate::{
    error::Error,
    host::{Backoff, Instant, Level, race},
    limits,
};

/// How often in a row a server may fail to resume the stream before it is asked for a new one.
const FAILED_RESUMPTIONS: usize = 3;
/// How often a stream that has never opened is refused before the session is doubted, and then ever more rarely.
const REFUSALS_BEFORE_DOUBT: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Listening {
    /// Not begun, or refused for good.
    #[default]
    Off,
    /// The session's first GET has had no response since this time.
    Due(Instant),
    Tried,
}

impl Conversation {
    /// Servers ask their questions on the listening stream, and drop them while it is not open.
    pub(super) async fn let_stream_open(&self) {
        let Listening::Due(since) = self.listening.get() else { return };
        let patience = limits::STREAM_HEAD_START.saturating_sub(self.host().since(since));
        let settled = self.changed.until(|| self.listening.get() != Listening::Due(since));
        if Box::pin(self.host().within(patience, settled)).await.is_none() {
            self.set_listening(Listening::Tried);
        }
    }

    pub(super) fn set_listening(&self, state: Listening) {
        self.listening.set(state);
        self.changed.notify();
    }

    pub(super) fn start_listening(self: &Rc<Self>) {
        if self.is_open() && self.listener.borrow().is_none() {
            self.set_listening(Listening::Due(self.host().now()));
            self.listener.replace(Some(self.host().tasks.start(self.clone().listen())));
        }
    }

    async fn listen(self: Rc<Self>) {
        let host = self.host();
        let mut backoff = Backoff::for_stream();
        // Until a stream has opened, a refusal may only mean that the server has no GET route.
        let mut has_opened = false;
        let (mut failures, mut refusals, mut doubt_at) = (0, 0, REFUSALS_BEFORE_DOUBT);
        loop {
            let started = host.now();
            let session = match self.live_session().await {
                Ok(session) => session,
                Err(error) => {
                    self.pause_after(&error, &mut backoff).await;
                    continue;
                }
            };
            let interrupted = async {
                session.lost().await;
                Ok(())
            };
            let opened = || {
                has_opened = true;
                self.set_listening(Listening::Tried);
            };
            let end = race(session.listen(&*self.unasked, opened), interrupted).await;
            self.set_listening(Listening::Tried);
            let status = end.as_ref().err().and_then(|error| error.status);
            // An event store that has forgotten the position may throw, and would do so for ever.
            failures = if matches!(status, Some(404 | 422 | 500 | 501)) { failures + 1 } else { 0 };
            if failures == FAILED_RESUMPTIONS {
                session.forget_listening_position();
            }
            if let Err(error) = &end {
                host.log(Level::Debug, format!("The listening stream has ended. {error}"));
            }
            // With no call to meet it, a lost session would otherwise silence the client's subscriptions.
            let is_refused = matches!(status, Some(400..=405 | 410 | 500));
            refusals = if is_refused { refusals + 1 } else { 0 };
            if is_refused && (has_opened || refusals >= doubt_at) {
                doubt_at = 2 * refusals.max(REFUSALS_BEFORE_DOUBT);
                if let Verdict::Dead(_) = self.examine(&session).await {
                    (has_opened, refusals, doubt_at) = (false, 0, REFUSALS_BEFORE_DOUBT);
                }
            }
            if status == Some(405) && !session.is_lost() {
                return self.set_listening(Listening::Off);
            }
            let delay = backoff.delay_after(host.since(started));
            let delay = session.listening_delay().map_or(delay, |asked| asked.max(delay / 8));
            let is_replaced = || !Rc::ptr_eq(&session, &self.current()) && !self.current().is_lost();
            race(host.sleep(delay), self.changed.until(is_replaced)).await;
        }
    }

    async fn pause_after(&self, failed_recovery: &Error, backoff: &mut Backoff) {
        let pause = async {
            if !failed_recovery.code.is_about_credentials() {
                self.host().sleep(backoff.delay()).await;
            } else if self.endpoint.oauth().is_some() {
                // Trying again would open tabs that nobody asked for; the next call will do it.
                pending().await
            } else {
                // A session that only listens has no next call.
                self.host().sleep(limits::SIGN_IN_COOL_DOWN).await;
            }
        };
        race(pause, self.changed.until(|| !self.current().is_lost())).await;
    }
}
