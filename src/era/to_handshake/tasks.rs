//! A client that has the tasks extension, and a server that has tasks as 2025-11-25 does.

use std::{rc::Rc, time::Duration};

use super::{ToHandshake, exchange::Exchange};
use crate::{
    error::{Code, Result},
    jsonrpc::{Kind, Message, Object},
    limits,
    protocol::{self, method, tasks},
    server::{Client, Server},
};

/// How long a poll waits for the questions of a task that says it has some.
const QUESTION_PATIENCE: Duration = Duration::from_secs(2);

impl ToHandshake {
    pub(super) fn is_about_tasks(&self, request: &Message) -> bool {
        self.tasks.are_offered()
            && [method::CALL_TOOL, tasks::GET, tasks::UPDATE, tasks::CANCEL].contains(&request.method())
            && tasks::is_declared(request)
    }

    pub(super) async fn answer_about_tasks(
        &self,
        request: &mut Message,
        opened: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        if request.method() == method::CALL_TOOL {
            return self.create_task(request, opened, client).await;
        }
        let id = request.get("taskId").ok_or_else(|| Code::InvalidParams.error("The request names no task."))?;
        match request.method() {
            tasks::GET => return self.get_task(id, request, client).await,
            tasks::UPDATE => _ = self.watched_tasks.get(id).inspect(|watch| watch.respond(request, client)),
            _ => {
                self.watched_tasks.take_if(id, |_| true);
                // The server refuses to cancel a task that has ended, which the extension acknowledges.
                if self.ask_about(id, tasks::CANCEL).await?.kind() != Kind::Result {
                    let state = self.ask_about(id, tasks::GET).await?;
                    if state.kind() != Kind::Result {
                        return Ok(state);
                    }
                }
            }
        }
        Ok(request.reply("{}"))
    }

    /// Only a tool that requires a task gets one: any other is answered sooner without.
    async fn create_task(&self, call: &mut Message, opened: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        if !self.tasks.is_required_for(call).await {
            return self.relay(call, opened, client).await;
        }
        let mut augmented = call.clone();
        augmented.set("task", "{}");
        let answer = self.relay(&mut augmented, opened, client).await?;
        if answer.get("task").is_none() {
            return Ok(answer);
        }
        Ok(answer.reply(&tasks::as_modern(&answer.object("task")).with("resultType", "\"task\"").json()))
    }

    async fn ask_about(&self, id: &str, method: &str) -> Result<Message> {
        let mut request =
            Message::request(&self.host.next_id(), method, Some(&Object::default().with("taskId", id).json()));
        let session: Rc<dyn Client> = self.dispatcher.clone();
        self.conversation.clone().call(&mut request, &session).await
    }

    async fn get_task(&self, id: &str, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let state = self.ask_about(id, tasks::GET).await?;
        if state.kind() != Kind::Result {
            return Ok(state);
        }
        let older = Object::or_empty(state.body());
        let (task, status) = (tasks::as_modern(&older), state.text("status").unwrap_or_default());
        if matches!(&*status, "completed" | "failed" | "cancelled") {
            self.watched_tasks.take_if(id, |_| true);
        }
        let task = match &*status {
            "input_required" => match self.questions_of(id, request, client).await? {
                Some(questions) => task.with("inputRequests", questions),
                None => task.with("status", "\"working\""),
            },
            "completed" | "failed" => {
                let mut ending = self.ask_about(id, tasks::RESULT).await?;
                // A refusal of this request is not how the task ended.
                if ending.http_status.is_some() {
                    return Ok(ending);
                }
                protocol::complete_result(&mut ending, method::CALL_TOOL);
                // In the extension only an error of the protocol is a failure.
                let (status, key) =
                    if ending.kind() == Kind::Result { ("\"completed\"", "result") } else { ("\"failed\"", "error") };
                task.with("status", status).with_some(key, ending.body().map(String::from))
            }
            _ => task,
        };
        Ok(request.reply(&task.json()))
    }

    /// The server puts a task's questions to whoever waits for its result, so one such wait is kept open.
    async fn questions_of(&self, id: &str, poll: &Message, client: &Rc<dyn Client>) -> Result<Option<String>> {
        let watch = match self.watched_tasks.get(id).filter(|watch| !watch.has_ended()) {
            Some(watch) => watch,
            None if self.watched_tasks.sum(|_| 1) >= limits::PARKED_CALLS => {
                return Err(Code::TooManyCalls.error("Too many tasks are waiting for the client's input already."));
            }
            None => {
                let params = Object::default().with("taskId", id).with_some("_meta", protocol::meta_like(poll));
                let mut waiting = Message::request(poll.id_json(), tasks::RESULT, Some(&params.json()));
                let watch =
                    Exchange::start(&self.host, self.conversation.clone(), &self.dispatcher, &mut waiting, client);
                watch.respond(poll, client);
                Rc::new(watch)
            }
        };
        self.watched_tasks.insert(&self.host, id.to_owned(), watch.clone(), limits::PARKED_CALL);
        Ok(self.host.within(QUESTION_PATIENCE, watch.questions()).await.flatten())
    }
}
