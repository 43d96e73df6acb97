//! Tasks of 2025-11-25, where a tool's definition says that it requires one, and `tasks/result` waits for it.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
};

use super::requests::{TaskRequests, Unfinished};
use crate::{
    error::Result,
    host::{Flight, Host, Pending},
    jsonrpc::{Kind, Message, Object},
    protocol::{self, code, method, tasks},
    server::{Answer, Client, Nobody, Server, Status, read_pages},
};

pub struct SessionTasks {
    requests: TaskRequests,
    /// Unless the server has said that it runs tools as tasks, nothing here is looked at.
    are_offered: Cell<bool>,
    /// The names of the tools that require a task.
    required: RefCell<BTreeSet<String>>,
    /// Whether a list has been seen to its end, or has been tried.
    is_listed: Cell<bool>,
    listing: Flight<()>,
}

impl SessionTasks {
    pub fn new(host: &Rc<Host>, server: Rc<dyn Server>, unfinished: &Rc<Unfinished>) -> Rc<Self> {
        let requests = TaskRequests { host: host.clone(), server, unfinished: unfinished.clone() };
        let (are_offered, required, is_listed, listing) = Default::default();
        Rc::new(Self { requests, are_offered, required, is_listed, listing })
    }

    pub fn are_offered(&self) -> bool {
        self.are_offered.get()
    }

    /// Forgets what an earlier session said.
    pub fn begin(&self, are_offered: bool) {
        self.are_offered.set(are_offered);
        self.required.take();
        self.is_listed.set(false);
    }

    pub fn note_initialize_result(&self, result: &Message) {
        self.begin(tasks::are_in_core(&result.object("capabilities")));
    }

    /// Lists the tools first if the client has not. The official SDK refuses a plain call with an ordinary failed
    /// result, which could not be told afterwards from that of a tool that has run.
    pub async fn is_required_for(self: &Rc<Self>, call: &Message) -> bool {
        if self.are_offered() && !self.is_listed.get() {
            self.listing.join(&self.requests.host.tasks, || self.clone().list_all()).await.ok();
            self.is_listed.set(true);
        }
        call.text("name").is_some_and(|name| self.required.borrow().contains(&*name))
    }

    async fn list_all(self: Rc<Self>) -> Result<()> {
        let (this, host, nobody) = (&self, &self.requests.host, &(Rc::new(Nobody) as Rc<dyn Client>));
        let ask = |mut request| -> Answer {
            Box::pin(async move { host.own_request(method::LIST_TOOLS, this.clone().list(&mut request, nobody)).await })
        };
        read_pages(host, method::LIST_TOOLS, None, &ask, &mut |_| Ok(())).await
    }

    async fn list(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let page = self.requests.server.clone().call(request, client).await?;
        if page.kind() == Kind::Result {
            let mut required = self.required.borrow_mut();
            for tool in page.elements("tools").filter_map(Object::parse) {
                let name = tool.text("name").unwrap_or_default();
                if tool.object("execution").text("taskSupport").as_deref() == Some("required") {
                    required.insert(name.into_owned());
                } else {
                    required.remove(&*name);
                }
            }
            self.is_listed.set(self.is_listed.get() || page.text("nextCursor").is_none_or(|cursor| cursor.is_empty()));
        }
        Ok(page)
    }

    async fn call_tool(self: Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if !self.is_required_for(call).await {
            let answer = self.requests.server.clone().call(call, client).await?;
            if answer.error_code() != Some(code::METHOD_NOT_FOUND) {
                return Ok(answer);
            }
            // This is how the specification refuses a plain call, so the tool may have changed since it was listed.
            self.is_listed.set(false);
            if !self.is_required_for(call).await {
                return Ok(answer);
            }
        }
        Box::pin(self.run_as_task(call, client)).await
    }

    async fn run_as_task(&self, call: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let mut augmented = call.clone();
        augmented.set("task", "{}");
        let task_id_in = |created: &Message| created.object("task").get("taskId").map(String::from);
        let (created, task) = self.requests.create(augmented, client, task_id_in).await?;
        let Some(task) = task else {
            self.is_listed.set(false);
            return Ok(created);
        };
        let mut waiting = self.requests.about(&task.id, tasks::RESULT, call);
        // The client's own cancellation then ends the server's wait too.
        waiting.set_id(call.id_json());
        let mut answer = self.requests.follow(&mut waiting, client).await?;
        task.let_go();
        answer.set_id(call.id_json());
        let about = answer.object("_meta").without(tasks::RELATED_TASK).json();
        protocol::set_meta(&mut answer, &about);
        Ok(answer)
    }
}

impl Server for SessionTasks {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        match request.method() {
            method::LIST_TOOLS if self.are_offered() => Box::pin(self.list(request, client)),
            method::CALL_TOOL if self.are_offered() && request.get("task").is_none() => {
                Box::pin(self.call_tool(request, client))
            }
            _ => self.requests.server.clone().call(request, client),
        }
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        self.requests.server.clone().send(notification)
    }

    fn status(&self) -> Status {
        self.requests.server.status()
    }
}
