//! The way to the upstream, whose responses are read only as fast as the isolate has room for them.

use std::time::Duration;

use futures_util::{StreamExt, stream};

use super::{
    RequestContext,
    load::{Lease, SMALL_BYTES, time_for},
    step_up, trace,
};
use crate::{
    error::{Code, Result},
    host::{Backoff, Body, Http, Pending, Request, Response},
    jsonrpc::GROWTH,
    sse,
};

/// Longer than `STALL`, so that an answer outwaits a client that has stopped reading.
const PATIENCE: Duration = Duration::from_secs(90);

/// The HTTP port of a relay.
pub struct BudgetedHttp(pub RequestContext);

impl Http for BudgetedHttp {
    fn send(&self, request: &Request) -> Pending<Response> {
        let (context, traced) = (self.0.clone(), trace::headers_for(request.body, request.headers));
        let request = &Request { headers: traced.as_ref().unwrap_or(request.headers), ..*request };
        match context.notes.remote_streams.get() {
            Some(streams) if streams.is_listening(request) => streams.open(request, &|| self.send_now(request)),
            _ => self.send_now(request),
        }
    }
}

impl BudgetedHttp {
    fn send_now(&self, request: &Request) -> Pending<Response> {
        let (context, sending) = (self.0.clone(), self.0.host.ports.http.send(request));
        Box::pin(async move {
            let Response { status, headers, mut body } = sending.await?;
            if status == 403 {
                step_up::note_refusal(&context, &headers);
            }
            let length = headers.get("content-length").and_then(|text| text.parse::<usize>().ok());
            if length.is_none_or(|bytes| bytes > SMALL_BYTES) || headers.get("content-encoding").is_some() {
                let (lease, has_events) = (Lease::new(&context), headers.has_content_type(sse::MEDIA_TYPE));
                let (unfinished, waited, has_finished_one, last) = Default::default();
                let meter = Meter { context, body, lease, has_events, unfinished, waited, has_finished_one, last };
                let step = async |mut meter: Meter| Some((meter.next().await?, meter));
                body = Box::pin(stream::unfold(meter, step).fuse());
            }
            Ok(Response { status, headers, body })
        })
    }
}

struct Meter {
    context: RequestContext,
    body: Body,
    lease: Lease,
    has_events: bool,
    /// The bytes of the message that is arriving.
    unfinished: usize,
    /// How long the server has taken over it since it became a large one.
    waited: Duration,
    has_finished_one: bool,
    last: u8,
}

impl Meter {
    async fn next(&mut self) -> Option<Result<Vec<u8>>> {
        // The reader asks for more once it has passed on what it had, and then a response queue counts that.
        if std::mem::take(&mut self.has_finished_one) {
            self.lease.hold_answers(0);
        }
        let chunk = match self.read().await? {
            Ok(chunk) => chunk,
            failure => return Some(failure),
        };
        self.unfinished = self.unfinished.saturating_add(chunk.len());
        if self.unfinished > SMALL_BYTES && !self.find_room().await {
            return Some(Err(Code::Timeout.error("other large answers left the gateway no room for this one")));
        }
        if let Some(end) = self.has_events.then(|| sse::end_of_last_event(self.last, &chunk)).flatten() {
            (self.unfinished, self.waited, self.has_finished_one) = (chunk.len() - end, Duration::ZERO, true);
        }
        self.last = chunk.last().copied().unwrap_or(self.last);
        Some(Ok(chunk))
    }

    /// A large message holds room that others need, so the server cannot take for ever over it.
    async fn read(&mut self) -> Option<Result<Vec<u8>>> {
        if self.unfinished <= SMALL_BYTES {
            return self.body.next().await;
        }
        let (host, started) = (&self.context.host, self.context.host.now());
        let chunk = host.within(time_for(self.unfinished).saturating_sub(self.waited), self.body.next()).await;
        self.waited += host.since(started);
        chunk.unwrap_or_else(|| Some(Err(Code::Timeout.error("the server sent a large message too slowly"))))
    }

    /// Looks again and again, because the request that makes room cannot wake this one.
    async fn find_room(&self) -> bool {
        let RequestContext { gateway, host, .. } = &self.context;
        let bytes = self.unfinished.saturating_mul(GROWTH).min(gateway.options.max_message_size);
        let (started, mut backoff) = (host.now(), Backoff::new(Duration::from_millis(5), Duration::from_millis(100)));
        while !self.lease.grow_answer(bytes) {
            if host.since(started) > PATIENCE {
                return false;
            }
            host.sleep(backoff.delay()).await;
        }
        true
    }
}
