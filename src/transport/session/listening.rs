//! Keeps the stream of unasked messages open, in a session and in those that replace it.

use std::rc::Rc;

use super::Session;
use crate::{
    error::Code,
    host::{Backoff, Instant, Level, race},
    limits,
};

/// How often in a row a server may fail to resume the stream before it is asked for a new one.
const FAILED_RESUMPTIONS: usize = 3;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Listening {
    /// Not begun, or refused for good.
    #[default]
    Off,
    /// The session's first GET has had no response since this time.
    Due(Instant),
    Tried,
}

impl Session {
    /// Servers ask their questions on the listening stream, and drop them while it is not open.
    pub(super) async fn let_stream_open(&self, due_ms: Instant) {
        let host = &self.endpoint.host;
        let patience = limits::STREAM_HEAD_START.saturating_sub(host.since(due_ms));
        let is_settled = || self.listening.get() != Listening::Due(due_ms);
        if host.within(patience, self.changed.until(is_settled)).await.is_none() {
            self.set_listening(Listening::Tried);
        }
    }

    pub(super) fn set_listening(&self, state: Listening) {
        self.listening.set(state);
        self.changed.notify();
    }

    pub(super) fn start_listening(self: &Rc<Self>) {
        if self.is_open() && self.listener.borrow().is_none() {
            self.set_listening(Listening::Due(self.endpoint.host.now()));
            self.listener.replace(Some(self.endpoint.host.tasks.start(self.clone().listen())));
        }
    }

    async fn listen(self: Rc<Self>) {
        let host = &self.endpoint.host;
        let mut backoff = Backoff::for_stream();
        // Until a stream has opened, a 404 may only mean that the server has no GET route.
        let mut has_opened = false;
        let mut failures = 0;
        loop {
            let started = host.now();
            let link = match self.live_link().await {
                Ok(link) => link,
                Err(error) => {
                    // Trying again would open tabs that nobody asked for; the next call will do it.
                    let pause = async {
                        if error.code.is_about_credentials() {
                            std::future::pending().await
                        } else {
                            host.sleep(backoff.delay()).await
                        }
                    };
                    race(pause, self.changed.until(|| !self.current().is_lost())).await;
                    continue;
                }
            };
            let interrupted = async {
                link.lost().await;
                Ok(())
            };
            let opened = || {
                has_opened = true;
                self.set_listening(Listening::Tried);
            };
            let end = race(link.listen(&*self.sink, opened), interrupted).await;
            self.set_listening(Listening::Tried);
            // An event store that has forgotten the position may throw, and would do so for ever.
            let has_failed = end.as_ref().is_err_and(|error| matches!(error.status, Some(404 | 422 | 500 | 501)));
            failures = if has_failed { failures + 1 } else { 0 };
            if failures == FAILED_RESUMPTIONS {
                link.position.take();
            }
            match end {
                Err(error) if error.status == Some(405) => return self.set_listening(Listening::Off),
                Err(error) if error.code == Code::SessionLost && std::mem::take(&mut has_opened) => link.lose(),
                Err(error) => host.log(Level::Debug, format!("The listening stream will be opened again. {error}")),
                Ok(()) => {}
            }
            let delay = backoff.delay_after(host.since(started));
            let asked = link.position.borrow().delay();
            let is_replaced = || !Rc::ptr_eq(&link, &self.current()) && !self.current().is_lost();
            race(host.sleep(asked.map_or(delay, |asked| asked.max(delay / 8))), self.changed.until(is_replaced)).await;
        }
    }
}
