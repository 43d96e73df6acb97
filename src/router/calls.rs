//! Sending a request to the one server that it concerns.

use std::rc::Rc;

use futures_util::future::join_all;

use super::{Router, backend::Backend, listing::List, task_ids};
use crate::{
    error::{Code, Result},
    jsonrpc::{Array, Kind, Message, Object, quote},
    limits,
    protocol::{self, method},
    server::{Answer, Client, read_pages},
};

impl Router {
    pub(super) async fn route(&self, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let asked = request.method().to_owned();
        let backend = match asked.as_str() {
            method::CALL_TOOL => self.rename(List::Tools, request).await?,
            method::GET_PROMPT => self.rename(List::Prompts, request).await?,
            _ => Box::pin(self.find_server(request)).await?,
        };
        let index = self.index_of(&backend);
        let _open = self.owners.register_call(request, index);
        let _counted = backend.count_call()?;
        let sender = self.senders.get(index).ok_or_else(|| Code::Internal.error("A server has no place."))?;
        let calling = async {
            if !backend.is_ready() {
                Box::pin(backend.require_ready(request)).await?;
            }
            backend.server.clone().call(request, &sender.to(client)).await
        };
        let mut answer = calling.await.map_err(|error| backend.blame(&error))?;
        if answer.kind() == Kind::Result {
            self.links.note(&answer, &backend);
            task_ids::rename(&backend.name, &asked, &mut answer);
        }
        Ok(answer)
    }

    /// Gives a tool or prompt its server's own name again.
    async fn rename(&self, list: List, request: &mut Message) -> Result<Rc<Backend>> {
        let shown = required(request.text("name"), "name")?;
        let (backend, name) = match self.by_prefix(&shown) {
            Some((backend, name)) => (backend.clone(), name.to_owned()),
            None => Box::pin(self.by_name(list, &shown, request)).await?,
        };
        if name != shown {
            request.set("name", &quote(&name));
        }
        Ok(backend)
    }

    async fn find_server(&self, request: &mut Message) -> Result<Rc<Backend>> {
        match request.method() {
            method::READ_RESOURCE | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                self.by_uri(&required(request.text("uri"), "uri")?, request).await
            }
            method::COMPLETE => {
                let reference = request.object("ref");
                if let Some(uri) = reference.text("uri") {
                    return self.by_uri(&uri, request).await;
                }
                let (backend, name) =
                    self.by_name(List::Prompts, &required(reference.text("name"), "ref")?, request).await?;
                request.set("ref", &reference.with("name", quote(&name)).json());
                Ok(backend)
            }
            name if name.starts_with("tasks/") => {
                let shown = required(request.text("taskId"), "taskId")?;
                let found =
                    self.backends.iter().find_map(|it| Some((it.clone(), quote(task_ids::own_id(&it.name, &shown)?))));
                let (backend, id) =
                    found.ok_or_else(|| Code::InvalidParams.error("None of the servers has this task."))?;
                request.set("taskId", &id);
                Ok(backend)
            }
            name => {
                match self.backends.as_slice() {
                    [only] => Ok(only.clone()),
                    _ => Err(Code::MethodNotFound
                        .error(format!("Nothing in {name:.80} tells which of the servers it is for."))),
                }
            }
        }
    }

    pub(super) async fn list_tasks(&self, request: &Message) -> Message {
        let meta = protocol::meta_like(request);
        let list = async |backend: &Rc<Backend>| {
            let mut pages = Vec::new();
            let ask = |request| -> Answer { backend.ask(request) };
            let mut keep = |page: &Message| {
                let mut page = page.clone();
                task_ids::rename(&backend.name, method::LIST_TASKS, &mut page);
                pages.push(page);
                Ok(())
            };
            let reading = read_pages(&self.host, method::LIST_TASKS, meta.as_deref(), &ask, &mut keep);
            self.host.within(limits::SLOW_SERVER, reading).await;
            pages
        };
        let able = self.backends.iter().filter(|it| it.is_ready() && !it.is_unreliable() && it.may_offer("tasks"));
        let mut tasks = Array::default();
        for page in join_all(able.map(list)).await.iter().flatten() {
            page.elements("tasks").for_each(|json| tasks.push(json));
        }
        protocol::result_for(request, &Object::default().with("tasks", tasks.json()).json())
    }
}

fn required<T>(value: Option<T>, parameter: &str) -> Result<T> {
    value.ok_or_else(|| Code::InvalidParams.error(format!("The request lacks a valid \"{parameter}\".")))
}
