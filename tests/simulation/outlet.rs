//! The server's end of an event stream.

use std::{cell::RefCell, rc::Rc};

use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::StreamExt;
use mcp_gangway::{
    host::{Body, Response},
    net::Headers,
};

use crate::world::World;

const NOISE: [&str; 4] =
    [": comment\n\n", "data: Welcome!\n\n", "event: other\ndata: {}\n\n", "data: {\"jsonrpc\":\"2.0\"}\r\r"];

pub struct Outlet {
    world: Rc<World>,
    /// Set if the stream can be resumed, by ids of the form `name-count`.
    name: Option<u64>,
    history: RefCell<Vec<String>>,
    sender: RefCell<Option<UnboundedSender<String>>>,
}

pub fn respond(status: u16, content_type: &str, body: Body) -> Response {
    Response { status, headers: Headers::default().with("content-type", content_type), body }
}

pub fn whole(status: u16, content_type: &str, text: impl Into<String>) -> Response {
    respond(status, content_type, Box::pin(futures_util::stream::iter([Ok(text.into().into_bytes())])))
}

pub fn json_body(status: u16, json: impl ToString) -> Response {
    whole(status, "application/json", json.to_string())
}

impl Outlet {
    pub fn open(world: &Rc<World>, name: Option<u64>) -> (Rc<Self>, Response) {
        let outlet =
            Rc::new(Self { world: world.clone(), name, history: RefCell::default(), sender: RefCell::default() });
        let response = outlet.resume(0);
        (outlet, response)
    }

    /// A new connection, which first gets the events that it has not seen.
    pub fn resume(&self, seen: usize) -> Response {
        let (sender, receiver) = unbounded();
        self.history.borrow()[seen..].iter().for_each(|event| sender.unbounded_send(event.clone()).unwrap());
        self.sender.replace(Some(sender));
        respond(200, "text/event-stream", Box::pin(receiver.map(|event| Ok(event.into_bytes()))))
    }

    pub fn write(&self, text: String) {
        self.sender.borrow().iter().for_each(|sender| drop(sender.unbounded_send(text.clone())));
    }

    pub fn send(&self, message: impl ToString) {
        if self.world.is_faulty() {
            self.write(NOISE[self.world.below(4) as usize].into());
        }
        let end = ["\n", "\r\n", "\r"][self.world.below(3) as usize];
        let id = self.name.map(|name| format!("id: {name}-{}{end}", self.history.borrow().len() + 1));
        let event = format!("{}data: {}{end}{end}", id.as_deref().unwrap_or_default(), message.to_string());
        self.history.borrow_mut().extend(id.map(|_| event.clone()));
        self.write(event);
    }

    pub fn close(&self) {
        self.sender.take();
    }

    pub fn is_closed(&self) -> bool {
        self.sender.borrow().as_ref().is_none_or(UnboundedSender::is_closed)
    }
}
