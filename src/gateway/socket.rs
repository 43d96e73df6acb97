//! A WebSocket wired to a relay of its own, one JSON-RPC message per socket message.

use std::rc::Rc;

use futures_util::StreamExt;

use super::{
    Identity, Request, RequestContext, access, calls,
    load::{BUSY, Lease},
    reply::Reply,
    response_queue::{Form, ResponseQueue},
    screening,
};
use crate::{
    bridge::Relay,
    error::{Code, Result},
    host::race,
    jsonrpc::{Bounded, Frame, Kind, Parsed},
    layers::Layers,
};

pub async fn serve(
    context: &RequestContext,
    request: &mut Request,
    reply: &Reply,
    identity: &Rc<Identity>,
) -> Result<()> {
    let queue = ResponseQueue::new(context, None);
    let relay = context.relay(identity, &context.gateway.config, &Layers::default(), Some(queue.clone()))?;
    reply.responder.open(101, &reply.headers);
    let read = async {
        while let Some(Ok(message)) = request.body.next().await {
            accept(context, &relay, message, identity, &queue);
            relay.room().await;
        }
    };
    race(queue.pour(reply, Form::Socket, &|| {}), race(read, access::expiry(&context.host, identity))).await;
    reply.responder.end();
    relay.fail_all(&Code::Closed.error("The WebSocket has closed."));
    relay.close().await;
    Ok(())
}

fn accept(
    context: &RequestContext,
    relay: &Rc<Relay>,
    bytes: Vec<u8>,
    identity: &Rc<Identity>,
    queue: &Rc<ResponseQueue>,
) {
    let caller = relay.caller(queue.clone(), queue.clone());
    let limit = screening::limit_for(context, &bytes);
    let mut frame = Bounded::new(limit);
    frame.push(&bytes);
    drop(bytes);
    match frame.take() {
        Frame::Whole(bytes) => Parsed::new(bytes).into_messages().for_each(|parsed| match parsed {
            Ok(message) => {
                let (lease, is_request) = (Rc::new(Lease::new(context)), message.kind() == Kind::Request);
                if lease.hold_request(message.as_str().len()).and_then(|()| lease.admit(is_request.into())).is_ok() {
                    lease.keep();
                    calls::submit(relay, message, identity, queue, &lease, |_| {});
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
