use std::{cell::Cell, future::poll_fn, pin::pin, rc::Rc, task::Poll};

use super::{
    batch::Batch,
    calls::{Call, Calls},
    deferral::Deferral,
    gate::Gate,
    policy::Policy,
    watch::Watch,
};
use crate::{
    config::Config,
    era::Upstream,
    error::{Code, Error, Result},
    host::{Finally, Host, Level, Notifier},
    jsonrpc::{Id, Invalid, Kind, Message, Stub},
    limits,
    protocol::{self, method},
    transport::{Endpoint, Knowledge, Sink},
};

/// Where what comes back for a message goes.
#[derive(Clone)]
pub struct Caller {
    events: Rc<dyn Sink>,
    /// Held for exactly as long as an answer is owed.
    answers: Rc<dyn Sink>,
}

impl Caller {
    /// The caller for the members of a batch, whose answers are delivered together.
    pub fn for_batch(&self, deliver: impl FnMut(Vec<u8>) + 'static) -> Self {
        Self { events: self.events.clone(), answers: Rc::new(Batch::new(deliver)) }
    }
}

/// One client's conversation with the server.
pub struct Relay {
    pub host: Rc<Host>,
    pub upstream: Rc<Upstream>,
    watch: Rc<Watch>,
    policy: Option<Rc<Policy>>,
    deferral: Option<Rc<Deferral>>,
    gate: Rc<Gate>,
    calls: Calls,
    /// Notifications and responses on their way to the server.
    deliveries: Cell<usize>,
    lightened: Notifier,
}

impl Relay {
    /// `unasked` takes what the server sends outside any call.
    pub fn new(
        host: &Rc<Host>,
        config: &Rc<Config>,
        knowledge: &Rc<Knowledge>,
        unasked: Rc<dyn Sink>,
    ) -> Result<Rc<Self>> {
        let watch = Rc::<Watch>::default();
        let unasked = watch.over(unasked);
        let upstream = Upstream::new(&Endpoint::new(host, config)?, knowledge, unasked.clone());
        watch.upstream.get_or_init(|| Rc::downgrade(&upstream));
        let (policy, deferral) = (Policy::new(&upstream, &unasked), Deferral::new(&upstream, &unasked));
        Ok(Self::assemble(upstream, watch, policy, deferral))
    }

    /// A relay to the same server for another modern client, whose ids may equal this one's.
    pub fn sibling(&self) -> Rc<Self> {
        Self::assemble(self.upstream.clone(), self.watch.clone(), self.policy.clone(), None)
    }

    fn assemble(
        upstream: Rc<Upstream>,
        watch: Rc<Watch>,
        policy: Option<Rc<Policy>>,
        deferral: Option<Rc<Deferral>>,
    ) -> Rc<Self> {
        let (host, gate, calls) = (upstream.endpoint.host.clone(), Rc::default(), Calls::default());
        Rc::new(Self {
            host,
            upstream,
            watch,
            policy,
            deferral,
            gate,
            calls,
            deliveries: Cell::new(0),
            lightened: Notifier::default(),
        })
    }

    pub fn caller(&self, events: Rc<dyn Sink>, answers: Rc<dyn Sink>) -> Caller {
        Caller { events: self.watch.over(events), answers }
    }

    fn max_calls(&self) -> usize {
        self.upstream.endpoint.config.options.max_calls
    }

    pub fn accept(self: &Rc<Self>, parsed: Result<Message, Invalid>, caller: &Caller) {
        let message = match parsed {
            Ok(message) => message,
            Err(invalid) => {
                // The server would wait for ever for a reply that is malformed.
                let replies = Stub::all_in(&invalid.text).into_iter().filter(|stub| !stub.is_request);
                for stub in replies.filter(|stub| self.watch.is_asking(&stub.id)) {
                    self.respond(Message::failure(stub.id.json(), &invalid.error));
                }
                return self.refuse(invalid.id.as_deref().unwrap_or("null"), &invalid.error, caller);
            }
        };
        match (message.kind(), self.policy.as_ref().map_or(Ok(()), |_| Policy::screen(&message))) {
            (Kind::Request, Err(error)) => self.refuse(message.id_json(), &error, caller),
            (_, Err(error)) => self.host.log(Level::Warn, format!("A message was dropped. {error}")),
            (Kind::Request, _) => self.start_call(message, caller),
            (Kind::Notification, _) if message.method() == method::CANCELLED => self.cancel(message),
            (Kind::Notification, _) => self.notify(message),
            (Kind::Result | Kind::Error, _) => self.respond(message),
        }
    }

    pub fn refuse(&self, id: &str, error: &Error, caller: &Caller) {
        caller.answers.send(self.failure(id, error));
    }

    /// Fails a message that cannot be taken, toward whoever waits: the client for a request, else the server.
    pub fn turn_away(self: &Rc<Self>, id: &str, is_request: bool, error: &Error, caller: &Caller) {
        match is_request {
            true => self.refuse(id, error, caller),
            false => self.respond(Message::failure(id, error)),
        }
    }

    fn failure(&self, id: &str, error: &Error) -> Message {
        let level = if error.code == Code::SignInPending { Level::Debug } else { Level::Info };
        let explained = self.host.explain(error);
        self.host.log(level, &explained.message);
        Message::failure(id, &explained)
    }

    fn start_call(self: &Rc<Self>, request: Message, caller: &Caller) {
        let Some(key) = request.id().cloned() else { return };
        let id = request.id_json().to_owned();
        if self.calls.contains(&key) {
            return self.refuse(
                &id,
                &Code::InvalidRequest.error("A request with this id is in flight already."),
                caller,
            );
        }
        if self.calls.count() >= self.max_calls() {
            let message = format!("{} calls are in flight already. Try again when some have ended.", self.max_calls());
            return self.refuse(&id, &Code::TooManyCalls.error(message), caller);
        }
        let (serial, is_listen) = (self.calls.next_serial(), request.method() == method::LISTEN);
        let (this, own_key, events, turn) =
            (self.clone(), key.clone(), caller.events.clone(), self.gate.enter(request.method()));
        let task = self.host.tasks.start(async move {
            let _hold = turn.await;
            this.calls.mark_started(&own_key);
            let mut answering = pin!(this.answer(request, &events));
            // While its cancellation is delivered a call keeps its socket, but must not go on to be sent.
            let is_cancelled = || this.deliveries.get() > 0 && !this.calls.is_open(&own_key, serial);
            let outcome = poll_fn(|cx| if is_cancelled() { Poll::Pending } else { answering.as_mut().poll(cx) }).await;
            if let Some(call) = this.calls.take(&own_key, Some(serial)) {
                call.sink.send(outcome.unwrap_or_else(|error| this.failure(&call.id, &error)));
                this.lightened.notify();
            }
        });
        self.calls.insert(key, Call { serial, id, sink: caller.answers.clone(), is_listen, has_started: false, task });
    }

    async fn answer(&self, request: Message, events: &Rc<dyn Sink>) -> Result<Message> {
        if let Some(deferral) = &self.deferral {
            if [method::INITIALIZE, method::DISCOVER].contains(&request.method()) {
                return Box::pin(deferral.open(request, events)).await;
            }
            if deferral.is_standing_in()
                && let Some(answer) = Box::pin(deferral.answer(&request, events)).await?
            {
                return Ok(answer);
            }
            if protocol::list_member(request.method()).is_some() {
                let outcome = Box::pin(self.ask_server(request.clone(), events)).await;
                return outcome.or_else(|error| deferral.postpone_list(&request, error));
            }
        }
        self.ask_server(request, events).await
    }

    /// Gets a request's answer from the server, under the tool policy.
    pub async fn ask_server(&self, request: Message, events: &Rc<dyn Sink>) -> Result<Message> {
        match (&self.policy, request.method()) {
            (Some(policy), method::LIST_TOOLS) => return Box::pin(policy.list(request, events)).await,
            (Some(policy), method::CALL_TOOL) => {
                policy.admit(&request).await?;
                if policy.read_only {
                    return Box::pin(policy.call_read_only(request, events)).await;
                }
            }
            _ => {}
        }
        self.upstream.call(request, events).await
    }

    /// Runs work that has no answer, and counts it as in flight.
    fn deliver(self: &Rc<Self>, work: impl AsyncFnOnce(&Self) -> Result<()> + 'static) {
        let this = self.clone();
        self.deliveries.set(self.deliveries.get() + 1);
        self.host.tasks.detach(async move {
            let _done = Finally::new(|| {
                this.deliveries.set(this.deliveries.get() - 1);
                this.lightened.notify();
            });
            if let Err(error) = work(&this).await {
                this.host.log(Level::Warn, format!("A notification or response did not reach the server. {error}"));
            }
        });
    }

    pub fn is_standing_in(&self) -> bool {
        self.deferral.as_ref().is_some_and(|deferral| deferral.is_standing_in())
    }

    fn notify(self: &Rc<Self>, notification: Message) {
        let turn = self.gate.enter(notification.method());
        self.deliver(async move |this| {
            let _hold = turn.await;
            if this.is_standing_in() { Ok(()) } else { this.upstream.send(notification).await }
        });
    }

    /// Passes every gate: the call that waits for it may be the one that holds the gate.
    fn respond(self: &Rc<Self>, response: Message) {
        if !self.watch.answered(response.id()) {
            return;
        }
        self.deliver(async move |this| {
            let id = response.id_json().to_owned();
            match this.upstream.send(response).await {
                // The server would otherwise wait for this response, and the client for the server.
                Err(error) if error.code != Code::SessionLost && !error.code.is_about_credentials() => {
                    let undelivered = error.code.error("The client's response did not get through.");
                    this.upstream.send(Message::failure(&id, &undelivered)).await.and(Err(error))
                }
                outcome => outcome,
            }
        });
    }

    fn cancel(self: &Rc<Self>, cancellation: Message) {
        let call = cancellation.get("requestId").and_then(Id::from_json).and_then(|id| self.calls.take(&id, None));
        self.lightened.notify();
        if call.as_ref().is_some_and(|call| !call.has_started) || self.is_standing_in() {
            return;
        }
        let task = call.map(|call| call.task);
        self.deliver(async move |this| {
            // The socket is closed after the cancellation has arrived, or the server would see only a broken stream.
            let mut sending = pin!(this.upstream.send(cancellation));
            let early = this.host.within(limits::FAREWELL, &mut sending).await;
            drop(task);
            match early {
                Some(outcome) => outcome,
                None => sending.await,
            }
        });
    }

    /// Waits while so many notifications are under way that no more input should be read.
    pub async fn room(&self) {
        self.lightened.until(|| self.deliveries.get() < limits::CALLS_IN_FLIGHT).await;
    }

    pub async fn idle(&self) {
        self.lightened.until(|| self.calls.count() + self.deliveries.get() == 0).await;
    }

    /// Ends what waits on a client that has sent its last message, and gives the rest time to finish.
    pub async fn drain(&self) {
        self.watch.client_left();
        if let Some(oauth) = &self.upstream.endpoint.credentials.oauth {
            oauth.client_left();
        }
        for call in self.calls.take_all(|call| call.is_listen) {
            call.sink.send(protocol::listen_result(&call.id));
        }
        self.host.within(limits::DRAIN, self.idle()).await;
    }

    /// Answers every call in flight with an error.
    pub fn fail_all(&self, error: &Error) {
        for call in self.calls.take_all(|_| true) {
            call.sink.send(self.failure(&call.id, error));
        }
        self.lightened.notify();
    }

    pub async fn close(&self) {
        if let Some(oauth) = &self.upstream.endpoint.credentials.oauth {
            oauth.settle().await;
        }
        self.upstream.close().await;
    }
}
