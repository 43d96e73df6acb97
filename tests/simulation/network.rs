//! The HTTP port: delays, cuts into chunks, counts sockets, and injects faults.

use std::{cell::Cell, rc::Rc};

use futures_util::{StreamExt, stream};
use mcp_gangway::{
    error::{Code, Result},
    host::{Body, Http, Pending, Request, Response, Verb},
    net::Headers,
};
use serde_json::{Value, json};
use url::Url;

use crate::{
    outlet::{json_body, whole},
    stage::SECRET,
    world::{Gauge, World},
};

const ELSEWHERE: &str = "https://elsewhere.test/mcp";

pub struct Arrival {
    pub verb: Verb,
    pub url: Url,
    pub headers: Headers,
    pub body: String,
    /// `Null` without a body.
    pub message: Value,
}

impl Arrival {
    pub fn of(request: &Request) -> Self {
        let (verb, url, headers) = (request.verb, request.url.clone(), request.headers.clone());
        let message = if verb == Verb::Post { serde_json::from_str(request.body).unwrap() } else { Value::Null };
        Self { verb, url, headers, body: request.body.into(), message }
    }
}

pub type Handler = Rc<dyn Fn(&Arrival) -> Response>;

pub struct Network {
    pub world: Rc<World>,
    pub server: Handler,
    pub sockets: Gauge,
    pub faults: Cell<usize>,
}

impl Network {
    pub fn new(world: &Rc<World>, server: Handler) -> Rc<Self> {
        Rc::new(Self { world: world.clone(), server, sockets: Gauge::default(), faults: Cell::new(0) })
    }
}

impl Http for Network {
    fn send(&self, request: &Request) -> Pending<Response> {
        let arrival = Arrival::of(request);
        let (world, server, socket) = (self.world.clone(), self.server.clone(), self.sockets.token());
        let fault = world.is_faulty().then(|| world.below(11));
        self.faults.set(self.faults.get() + usize::from(fault.is_some()));
        Box::pin(async move {
            world.sleep(world.below(10)).await;
            let mut response = exchange(&arrival, &*server, fault)?;
            world.sleep(world.below(10)).await;
            let cut = fault.filter(|fault| *fault >= 8).map(|fault| (world.below(6) as usize, fault > 8));
            response.body = carry(world, response.body, cut, socket);
            Ok(response)
        })
    }
}

fn exchange(arrival: &Arrival, server: &dyn Fn(&Arrival) -> Response, fault: Option<u64>) -> Result<Response> {
    if arrival.url.as_str() == ELSEWHERE {
        let seen = arrival.headers.as_wire();
        assert!(!seen.contains(SECRET) && !seen.contains("mcp-session-id"), "promise 5: another origin saw {seen}");
        return Ok(whole(503, "text/plain", "Nobody is here"));
    }
    let with_header = |status, name, value| {
        let response = whole(status, "text/plain", "");
        Response { headers: response.headers.with(name, value), ..response }
    };
    let echo = || format!("<p>You sent:\n{}</p>", arrival.headers.as_wire());
    let error = || json!({ "jsonrpc": "2.0", "id": null, "error": { "code": -32000, "message": echo() } });
    match fault {
        Some(0) => Err(Code::ConnectionFailed.error("refused")),
        Some(1) => Err(Code::ConnectionLost.error("reset")),
        Some(2) => Ok(with_header(429, "retry-after", "1")),
        Some(3) => Ok(with_header(307, "location", ELSEWHERE)),
        Some(4) => Ok(json_body(503, error())),
        _ => match (server(arrival), fault) {
            (_, Some(5)) => Err(Code::ConnectionLost.error("reset")),
            (_, Some(6)) => Ok(whole(502, "text/html", echo())),
            (response, Some(7)) if response.status < 300 => Ok(whole(200, "text/html", echo())),
            (response, _) => Ok(response),
        },
    }
}

/// `cut` is after how many chunks the body ends early, and whether it does so with an error.
fn carry(world: Rc<World>, body: Body, cut: Option<(usize, bool)>, socket: Rc<()>) -> Body {
    let chunks = body.flat_map(move |bytes| {
        let _held = &socket;
        stream::iter(world.chunks(&bytes.unwrap())).map(Ok)
    });
    let (count, is_reset) = cut.unwrap_or((usize::MAX, false));
    Box::pin(chunks.take(count).chain(stream::iter(is_reset.then(|| Err(Code::ConnectionLost.error("reset"))))))
}
