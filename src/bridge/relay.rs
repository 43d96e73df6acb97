use std::{cell::Cell, future::poll_fn, pin::pin, rc::Rc, task::Poll};

use super::{
    caller::{Answers, Caller, Sink},
    calls::{Call, Calls},
    gate::Gate,
    questions::Questions,
};
use crate::{
    error::{Code, Error, Result},
    host::{Finally, Guard, Host, Level, Notifier},
    jsonrpc::{Id, Invalid, Kind, Message, Stub},
    limits,
    protocol::{self, method},
    server::{Client, QuestionReply, Server, Status},
};

/// One client's conversation with a server. It owns the ids in both directions.
pub struct Relay {
    host: Rc<Host>,
    server: Rc<dyn Server>,
    max_calls: usize,
    questions: Rc<Questions>,
    gate: Rc<Gate>,
    calls: Calls,
    /// Notifications and replies on their way to the server.
    deliveries: Cell<usize>,
    lightened: Notifier,
}

impl Relay {
    /// `unasked` takes what the server sends outside any call, and `connect` makes the server that sends it.
    pub fn new(
        host: &Rc<Host>,
        max_calls: usize,
        unasked: Rc<dyn Sink>,
        connect: impl FnOnce(&Rc<dyn Client>) -> Result<Rc<dyn Server>>,
    ) -> Result<Rc<Self>> {
        let questions = Questions::new(host);
        let server = connect(&questions.client(unasked))?;
        Ok(Self::assemble(host, server, max_calls, questions))
    }

    /// A relay to the same server for another modern client, whose ids may equal this one's.
    pub fn sibling(&self) -> Rc<Self> {
        Self::assemble(&self.host, self.server.clone(), self.max_calls, self.questions.clone())
    }

    fn assemble(host: &Rc<Host>, server: Rc<dyn Server>, max_calls: usize, questions: Rc<Questions>) -> Rc<Self> {
        let (gate, calls, deliveries, lightened) = Default::default();
        Rc::new(Self { host: host.clone(), server, max_calls, questions, gate, calls, deliveries, lightened })
    }

    /// It knows the credentials that this relay has used.
    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    pub fn status(&self) -> Status {
        self.server.status()
    }

    pub fn save(&self) -> String {
        self.server.save()
    }

    pub fn restore(&self, saved: &str) -> Result<()> {
        self.questions.forget_used_ids();
        self.server.clone().restore(saved)
    }

    pub fn caller(&self, sink: Rc<dyn Sink>, answers: Rc<dyn Answers>) -> Caller {
        Caller { client: self.questions.client(sink), answers, held: None }
    }

    pub fn accept(self: &Rc<Self>, parsed: Result<Message, Invalid>, caller: &Caller) {
        let message = match parsed {
            Ok(message) => message,
            Err(invalid) => return self.refuse_invalid(&invalid, caller),
        };
        match message.kind() {
            Kind::Request => self.start_call(message, caller),
            Kind::Notification if message.method() == method::CANCELLED => self.cancel(message, caller),
            Kind::Notification => self.notify(message, caller),
            // The server's parser might take it for a request, which no policy would have seen.
            Kind::Result | Kind::Error if message.is_ambiguous() => {
                let error = Code::InvalidRequest.error("The client's response has a duplicated key.");
                self.reply(Message::failure(message.id_json(), &error), caller);
            }
            Kind::Result | Kind::Error => self.reply(message, caller),
        }
    }

    fn refuse_invalid(self: &Rc<Self>, invalid: &Invalid, caller: &Caller) {
        // The server would wait for ever for a reply that is malformed.
        if self.questions.is_any_open() {
            let replies = Stub::all_in(&invalid.text).into_iter().filter(|stub| !stub.is_request);
            for stub in replies.filter(|stub| self.questions.is_open(&stub.id)) {
                self.reply(Message::failure(stub.id.json(), &invalid.error), caller);
            }
        }
        self.refuse(invalid.id.as_deref().unwrap_or("null"), &invalid.error, caller);
    }

    pub fn refuse(&self, id: &str, error: &Error, caller: &Caller) {
        caller.answers.answer(id, Err(self.report(error)));
    }

    /// Fails a message that cannot be taken, toward whoever waits: the client for a request, else the server.
    pub fn turn_away(self: &Rc<Self>, id: &str, is_request: bool, error: &Error, caller: &Caller) {
        if is_request {
            self.refuse(id, error, caller);
        } else {
            self.reply(Message::failure(id, &self.host.explain(error)), caller);
        }
    }

    /// Logs a call's failure, and returns it as the client may read it.
    fn report(&self, error: &Error) -> Error {
        let explained = self.host.explain(error);
        self.host.log(if error.code == Code::SignInPending { Level::Debug } else { Level::Info }, &explained.message);
        explained
    }

    fn start_call(self: &Rc<Self>, mut request: Message, caller: &Caller) {
        let Some(key) = request.id().cloned() else { return };
        let id = request.id_json().to_owned();
        if self.calls.contains(&key) {
            let error = Code::InvalidRequest.error("A request with this id is in flight already.");
            return self.refuse(&id, &error, caller);
        }
        if self.calls.count() >= self.max_calls {
            let message = format!("{} calls are in flight already. Try again when some have ended.", self.max_calls);
            return self.refuse(&id, &Code::TooManyCalls.error(message), caller);
        }
        let (serial, is_listen) = (self.calls.next_serial(), request.method() == method::LISTEN);
        let (this, own_key, client) = (self.clone(), key.clone(), caller.client.clone());
        let turn = self.gate.enter(request.method());
        let task = self.host.tasks.start(async move {
            let _hold = turn.await;
            this.calls.mark_started(&own_key);
            let mut answering = this.server.clone().call(&mut request, &client);
            // While its cancellation is delivered a call keeps its socket, but must not go on to be sent.
            let is_cancelled = || this.deliveries.get() > 0 && !this.calls.is_open(&own_key, serial);
            let outcome = poll_fn(|cx| if is_cancelled() { Poll::Pending } else { answering.as_mut().poll(cx) }).await;
            if let Some(call) = this.calls.take(&own_key, Some(serial)) {
                call.answers.answer(&call.id, outcome.map_err(|error| this.report(&error)));
                this.lightened.notify();
            }
        });
        self.calls
            .insert(key, Call { serial, id, answers: caller.answers.clone(), is_listen, has_started: false, task });
    }

    /// Counts a notification or a reply as in flight until the guard is dropped.
    fn begin_delivery(self: &Rc<Self>, caller: &Caller) -> Guard {
        let (this, held) = (self.clone(), caller.held.clone());
        self.deliveries.set(self.deliveries.get() + 1);
        Box::new(Finally::new(move || {
            drop(held);
            this.deliveries.set(this.deliveries.get() - 1);
            this.lightened.notify();
        }))
    }

    async fn send(&self, notification: Message) {
        if let Err(error) = self.server.clone().send(notification).await {
            self.host.log(Level::Warn, format!("A notification did not reach the server. {error}"));
        }
    }

    fn notify(self: &Rc<Self>, notification: Message, caller: &Caller) {
        let (this, turn, delivery) =
            (self.clone(), self.gate.enter(notification.method()), self.begin_delivery(caller));
        self.host.tasks.detach(async move {
            turn.await;
            this.send(notification).await;
            drop(delivery);
        });
    }

    /// Passes the gate: the call that waits for it may be the one that holds the gate.
    fn reply(self: &Rc<Self>, message: Message, caller: &Caller) {
        self.questions.settle(QuestionReply { message, held: Some(self.begin_delivery(caller)) });
    }

    fn cancel(self: &Rc<Self>, cancellation: Message, caller: &Caller) {
        let call = cancellation.get("requestId").and_then(Id::from_json).and_then(|id| self.calls.take(&id, None));
        self.lightened.notify();
        if call.as_ref().is_some_and(|call| !call.has_started) {
            return;
        }
        let (this, task, delivery) = (self.clone(), call.map(|call| call.task), self.begin_delivery(caller));
        self.host.tasks.detach(async move {
            // The socket is closed after the cancellation has arrived, or the server would see only a broken stream.
            let mut sending = pin!(this.send(cancellation));
            let is_sent = this.host.within(limits::FAREWELL, &mut sending).await.is_some();
            drop(task);
            if !is_sent {
                sending.await;
            }
            drop(delivery);
        });
    }

    /// Waits while so many notifications are under way that no more input should be read.
    pub async fn room(&self) {
        self.lightened.until(|| self.deliveries.get() < limits::CALLS_IN_FLIGHT).await;
    }

    fn is_idle(&self) -> bool {
        self.calls.count() + self.deliveries.get() == 0
    }

    pub async fn idle(&self) {
        self.lightened.until(|| self.is_idle()).await;
    }

    /// Whether anything is under way that `save` would lose.
    pub fn is_working(&self) -> bool {
        !self.is_idle() || self.questions.is_any_open() || self.status().is_waiting_for_client
    }

    /// Ends what waits on a client that has sent its last message, and gives the rest time to finish.
    pub async fn drain(&self) {
        self.questions.client_left();
        self.server.wind_down();
        for call in self.calls.take_all(|call| call.is_listen) {
            call.answers.answer(&call.id, Ok(protocol::listen_result(&call.id)));
        }
        self.host.within(limits::DRAIN, self.idle()).await;
    }

    /// Answers every call in flight with an error.
    pub fn fail_all(&self, error: &Error) {
        for call in self.calls.take_all(|_| true) {
            call.answers.answer(&call.id, Err(self.report(error)));
        }
        self.lightened.notify();
    }

    pub async fn close(&self) {
        self.server.clone().close().await;
    }
}
