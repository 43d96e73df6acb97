//! A WebSocket wired to a relay of its own, one JSON-RPC message per socket message.

use std::rc::Rc;

use futures_util::StreamExt;

use super::{
    Identity, Request, Scene, access, calls,
    load::{BUSY, Lease},
    outlet::{Form, Outlet},
    reply::Reply,
    screening,
};
use crate::{
    bridge::Relay,
    error::{Code, Result},
    host::race,
    jsonrpc::{Bounded, Frame, Kind, Parsed},
};

pub async fn serve(scene: &Scene, request: &mut Request, reply: &Reply, identity: &Rc<Identity>) -> Result<()> {
    let outlet = Outlet::new(scene, None);
    let relay = scene.relay(identity, &scene.gateway.config, &Rc::default(), outlet.clone())?;
    reply.responder.open(101, &reply.headers);
    let read = async {
        while let Some(Ok(message)) = request.body.next().await {
            accept(scene, &relay, message, identity, &outlet);
            relay.room().await;
        }
    };
    race(outlet.pour(reply, Form::Socket, &|| {}), race(read, access::expiry(&scene.host, identity))).await;
    reply.responder.end();
    relay.fail_all(&Code::Closed.error("The WebSocket has closed."));
    relay.close().await;
    Ok(())
}

fn accept(scene: &Scene, relay: &Rc<Relay>, bytes: Vec<u8>, identity: &Rc<Identity>, outlet: &Rc<Outlet>) {
    let caller = relay.caller(outlet.clone(), outlet.clone());
    let limit = screening::limit_for(scene, &bytes);
    let mut frame = Bounded::new(limit);
    frame.push(&bytes);
    drop(bytes);
    match frame.take() {
        Frame::Whole(bytes) => Parsed::new(bytes).into_messages().for_each(|parsed| match parsed {
            Ok(message) => {
                let (lease, is_request) = (Rc::new(Lease::new(scene)), message.kind() == Kind::Request);
                if lease.hold_request(message.as_str().len()).and_then(|()| lease.admit(is_request.into())).is_ok() {
                    lease.keep();
                    calls::submit(relay, message, identity, outlet, &lease, |_| {});
                } else if message.id().is_some() {
                    relay.turn_away(message.id_json(), is_request, &Code::TooManyCalls.error(BUSY), &caller);
                }
            }
            invalid => relay.accept(invalid, &caller),
        }),
        Frame::TooLarge(stubs) => {
            let error = screening::too_large(limit);
            stubs.iter().for_each(|stub| relay.turn_away(stub.id.json(), stub.is_request, &error, &caller));
        }
    }
}
