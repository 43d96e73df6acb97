//! Keeps the stream of unasked messages open, in a session and in those that replace it.

use std::rc::Rc;

use super::Session;
use crate::{
    error::Code,
    host::{Backoff, Level, race},
};

/// How often in a row a server may fail to resume the stream before it is asked for a new one.
const FAILED_RESUMPTIONS: usize = 3;

impl Session {
    pub(super) fn start_listening(self: &Rc<Self>) {
        if self.is_open() && self.listener.borrow().is_none() {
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
                    race(pause, self.relinked.until(|| !self.current().is_lost())).await;
                    continue;
                }
            };
            let interrupted = async {
                link.lost().await;
                Ok(())
            };
            let end = race(link.listen(&*self.sink, || has_opened = true), interrupted).await;
            // An event store that has forgotten the position may throw, and would do so for ever.
            let has_failed = end.as_ref().is_err_and(|error| matches!(error.status, Some(404 | 422 | 500 | 501)));
            failures = if has_failed { failures + 1 } else { 0 };
            if failures == FAILED_RESUMPTIONS {
                link.position.take();
            }
            match end {
                Err(error) if error.status == Some(405) => return,
                Err(error) if error.code == Code::SessionLost && std::mem::take(&mut has_opened) => link.lose(),
                Err(error) => host.log(Level::Debug, format!("The listening stream will be opened again. {error}")),
                Ok(()) => {}
            }
            let delay = backoff.delay_after(host.since(started));
            let asked = link.position.borrow().delay();
            let is_replaced = || !Rc::ptr_eq(&link, &self.current()) && !self.current().is_lost();
            race(host.sleep(asked.map_or(delay, |asked| asked.max(delay / 8))), self.relinked.until(is_replaced)).await;
        }
    }
}
