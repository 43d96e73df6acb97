//! What both eras do alike: creating a task, asking after it, and cancelling it when its caller leaves.

use std::{cell::Cell, rc::Rc};

use futures_channel::oneshot;
use futures_util::future::{Either, select};

use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Finally, Guard, Host, Notifier},
    jsonrpc::{Kind, Message, Object},
    limits,
    protocol::{self, tasks},
    server::{Client, Nobody, Server},
};

/// How many times in a row asking after a task may fail.
const ATTEMPTS: usize = 6;

/// Counts the tasks that may yet have to be cancelled, which a bridge waits for before it ends.
#[derive(Default)]
pub struct Unfinished {
    count: Cell<usize>,
    lowered: Notifier,
}

impl Unfinished {
    fn add(self: &Rc<Self>) -> Guard {
        self.count.set(self.count.get() + 1);
        let this = self.clone();
        Box::new(Finally::new(move || {
            this.count.set(this.count.get() - 1);
            this.lowered.notify();
        }))
    }

    pub async fn ended(&self, host: &Host) {
        host.within(limits::FAREWELL, self.lowered.until(|| self.count.get() == 0)).await;
    }
}

#[derive(Clone)]
pub struct TaskRequests {
    pub host: Rc<Host>,
    pub server: Rc<dyn Server>,
    pub unfinished: Rc<Unfinished>,
}

/// Cancels its task when dropped, unless it has been let go.
pub struct HeldTask {
    /// The JSON text of the task's id.
    pub id: String,
    cancellation: Option<(TaskRequests, Message, Guard)>,
}

impl HeldTask {
    pub fn let_go(mut self) {
        self.cancellation = None;
    }
}

impl Drop for HeldTask {
    fn drop(&mut self) {
        let Some((requests, mut cancellation, counted)) = self.cancellation.take() else { return };
        requests.host.tasks.clone().detach(async move {
            let nobody: Rc<dyn Client> = Rc::new(Nobody);
            requests.host.own_request(tasks::CANCEL, requests.server.call(&mut cancellation, &nobody)).await.ok();
            drop(counted);
        });
    }
}

impl TaskRequests {
    /// A request of our own about a task, in the era and the name of the client's `call`.
    pub fn about(&self, task_id: &str, method: &str, call: &Message) -> Message {
        let params = Object::default().with("taskId", task_id).with_some("_meta", protocol::meta_like(call));
        Message::request(&self.host.next_id(), method, Some(&params.json()))
    }

    pub fn hold(&self, task_id: &str, call: &Message) -> HeldTask {
        let mut cancellation = self.about(task_id, tasks::CANCEL, call);
        if protocol::declared_version(call).is_some() {
            tasks::declare(&mut cancellation);
        }
        HeldTask { id: task_id.to_owned(), cancellation: Some((self.clone(), cancellation, self.unfinished.add())) }
    }

    /// Sends a call that may create a task, whose id `task_id_in` finds in the result.
    ///
    /// It goes under an id of ours and briefly outlasts its caller, since only its answer tells what to cancel.
    pub async fn create(
        &self,
        mut call: Message,
        client: &Rc<dyn Client>,
        task_id_in: fn(&Message) -> Option<String>,
    ) -> Result<(Message, Option<HeldTask>)> {
        let (mut sender, outcome) = oneshot::channel();
        let (this, client, counted, id) =
            (self.clone(), client.clone(), self.unfinished.add(), call.id_json().to_owned());
        call.set_id(&self.host.next_id());
        self.host.tasks.detach(async move {
            let creating = Box::pin(async {
                let mut answer = this.server.clone().call(&mut call, &client).await?;
                answer.set_id(&id);
                let task_id = task_id_in(&answer).filter(|_| answer.kind() == Kind::Result);
                Ok((answer, task_id.map(|task_id| this.hold(&task_id, &call))))
            });
            match select(creating, sender.cancellation()).await {
                Either::Left((created, _)) => drop(sender.send(created)),
                Either::Right((_, creating)) => drop(this.host.within(limits::FAREWELL, creating).await),
            }
            drop(counted);
        });
        outcome.await.unwrap_or_else(|_| Err(Code::Closed.error("The bridge has closed.")))
    }

    /// Gets the answer to a request about a task that exists. Such a request is safe to repeat.
    ///
    /// Nothing that comes of it may look like a refusal, which a layer above would take as leave to call again.
    pub async fn follow(&self, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let (host, mut backoff, mut failures) = (&self.host, Backoff::for_stream(), 0);
        loop {
            let started = host.now();
            let error = match self.server.clone().call(request, client).await {
                Ok(answer) if answer.http_status.is_none() => return Ok(answer),
                Ok(answer) => {
                    let said = host.secrets.excerpt(answer.body().unwrap_or_default());
                    Code::HttpStatus.error(said).with_status(answer.http_status)
                }
                Err(error) => error,
            };
            let lasted = host.since(started);
            // A proxy may cut every long wait, and that is no sign of trouble.
            failures = if lasted > limits::SESSION_PING { 1 } else { failures + 1 };
            if failures == ATTEMPTS || !may_pass(&error) {
                let message = format!("The tool was started as a task, which could not be followed: {error}");
                return Err(Code::ConnectionLost.error(message));
            }
            host.sleep(backoff.delay_after(lasted)).await;
            request.set_id(&host.next_id());
        }
    }
}

fn may_pass(error: &Error) -> bool {
    matches!(error.code, Code::ConnectionFailed | Code::ConnectionLost | Code::Timeout | Code::SignInPending)
        || matches!(error.status, Some(429 | 502..=504 | 524))
}
