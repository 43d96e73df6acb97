//! What stands in the place of a server whose options are wrong.

use std::rc::Rc;

use crate::{
    error::Error,
    host::Pending,
    jsonrpc::Message,
    server::{Answer, Client, Server, Status},
};

pub struct Mistaken(pub Error);

impl Server for Mistaken {
    fn call<'a>(self: Rc<Self>, _: &'a mut Message, _: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(async move { Err(self.0.clone()) })
    }

    fn send(self: Rc<Self>, _: Message) -> Pending<()> {
        Box::pin(async { Ok(()) })
    }

    fn status(&self) -> Status {
        Status::default()
    }
}
