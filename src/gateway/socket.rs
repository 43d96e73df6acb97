//! A WebSocket wired to a relay of its own, one JSON-RPC message per socket message.

use std::rc::Rc;

use futures_util::StreamExt;

use super::{
    Identity, Request, Scene, access, calls,
    outlet::{Form, Outlet},
    reply::Reply,
};
use crate::{
    bridge::Relay,
    error::{Code, Result},
    host::race,
    jsonrpc::{Bounded, Frame, Message, Parsed},
};

pub async fn serve(scene: &Scene, request: &mut Request, reply: &Reply, identity: &Rc<Identity>) -> Result<()> {
    let outlet = Rc::<Outlet>::default();
    let relay = scene.relay(identity, &scene.gateway.config, &Rc::default(), outlet.clone())?;
    reply.responder.open(101, &reply.headers);
    let read = async {
        while let Some(Ok(message)) = request.body.next().await {
            accept(&relay, message, scene.gateway.options.max_message_size, identity, &outlet);
            relay.room().await;
        }
    };
    race(outlet.pour(&scene.host, reply, Form::Socket, || {}), race(read, access::expiry(&scene.host, identity))).await;
    reply.responder.end();
    relay.fail_all(&Code::Closed.error("The WebSocket has closed."));
    relay.close().await;
    Ok(())
}

fn accept(relay: &Rc<Relay>, bytes: Vec<u8>, limit: usize, identity: &Rc<Identity>, outlet: &Rc<Outlet>) {
    let caller = relay.caller(outlet.clone(), outlet.clone());
    let mut frame = Bounded::new(limit);
    frame.push(&bytes);
    match frame.take() {
        Frame::Whole(bytes) => Parsed::new(bytes).into_messages().for_each(|parsed| match parsed {
            Ok(message) => calls::submit(relay, message, identity, outlet, |_| {}),
            invalid => relay.accept(invalid, &caller),
        }),
        Frame::TooLarge(stubs) => {
            let error = Code::MessageTooLarge.error(format!("A message may have {limit} bytes at most."));
            for stub in stubs {
                match stub.is_request {
                    true => relay.refuse(stub.id.json(), &error, &caller),
                    false => relay.respond(Message::failure(stub.id.json(), &error)),
                }
            }
        }
    }
}
