//! A lenient server that answers some requests strangely. It checks promise 4.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    ops::Deref,
    rc::Rc,
};

use futures_util::{StreamExt, stream};
use mcp_gangway::{
    error::Code,
    host::{Http, Pending, Request, Response, Verb},
    net::Headers,
};
use serde_json::{Value, json};

use super::responses::{Dice, Drawn};
use crate::{
    job::{Job, MODERN},
    network::Arrival,
    outlet::{Outlet, json_body, whole},
    server::{Kind, accepted, error, result},
    world::{Gauge, World},
};

/// Every stream ends, so that the server has then said all that it will.
const STREAM_MS: u64 = 20_000;

#[derive(Clone)]
pub struct Strange(Rc<State>);

pub struct State {
    world: Rc<World>,
    kind: Kind,
    /// The chance of a strange response, in hundredths.
    pub strangeness: Cell<u64>,
    pub runs: RefCell<BTreeSet<usize>>,
    pub sockets: Gauge,
    /// Shown after a failure.
    pub transcript: RefCell<Vec<String>>,
    stream: RefCell<Option<Rc<Outlet>>>,
}

impl Deref for Strange {
    type Target = State;

    fn deref(&self) -> &State {
        &self.0
    }
}

impl Strange {
    pub fn new(world: &Rc<World>, kind: Kind) -> Self {
        let (strangeness, runs, sockets, transcript, stream) = Default::default();
        Self(Rc::new(State { world: world.clone(), kind, strangeness, runs, sockets, transcript, stream }))
    }

    fn note(&self, text: String) {
        self.transcript.borrow_mut().push(format!("{} ms: {text}", self.world.now()));
    }

    fn handle(&self, arrival: &Arrival) -> Response {
        let (world, request) = (&self.world, &arrival.message);
        self.note(format!("{} {} {}", arrival.verb.as_str(), arrival.url, arrival.body));
        let is_strange = world.below(100) < self.strangeness.get();
        // A later round is one that the server asked for.
        let is_call = request["method"] == "tools/call" && request["params"].get("requestState").is_none();
        if is_call {
            assert!(!self.runs.borrow().contains(&Job::of(request).0), "promise 4: a call that ran was sent again");
        }
        let refusal = self.refusal(arrival);
        let has_run = is_call && refusal.is_none() && !(is_strange && world.below(3) == 0);
        if has_run {
            self.runs.borrow_mut().insert(Job::of(request).0);
        }
        let sound = self.sound_result();
        if !is_strange {
            return refusal.unwrap_or_else(|| self.serve(arrival, sound));
        }
        let dice = Dice { world, request, result: &sound, has_run };
        if let Some(stream) = self.stream.borrow().as_ref().filter(|_| world.below(3) == 0) {
            let event = dice.event(&dice.message(200));
            self.note(format!("  on the stream: {event:?}"));
            stream.write(event);
        }
        let drawn = dice.response();
        self.note(format!("  has run: {has_run}, {drawn:?}"));
        let Drawn { status, headers, body, is_reset } = drawn;
        let chunks = world.chunks(body.as_bytes()).into_iter().map(Ok);
        let body = Box::pin(stream::iter(chunks.chain(is_reset.then(|| Err(Code::ConnectionLost.error("reset"))))));
        let headers = headers.into_iter().fold(Headers::default(), |all, (name, value)| all.with(name, value));
        Response { status, headers, body }
    }

    /// What a sound server of this kind turns away.
    fn refusal(&self, arrival: &Arrival) -> Option<Response> {
        let refuse = |status, code| Some(json_body(status, error(&arrival.message, code, "Not here")));
        match (self.kind, arrival.verb) {
            (Kind::Modern, Verb::Post) if arrival.headers.get("mcp-method").is_none() => refuse(400, -32020),
            (Kind::Modern, Verb::Post) if arrival.message["method"] == "subscriptions/listen" => refuse(404, -32601),
            (Kind::Sse, Verb::Post) if arrival.url.path() != "/messages" => Some(whole(405, "text/plain", "")),
            (Kind::Streamable, Verb::Post) if arrival.message["method"] == "server/discover" => refuse(200, -32601),
            (Kind::Modern, Verb::Get) | (_, Verb::Delete) => Some(whole(405, "text/plain", "")),
            // It keeps no events. An empty stream would invite the bridge to poll on, as for a call that still runs.
            (_, Verb::Get) if arrival.headers.get("last-event-id").is_some() => Some(whole(410, "text/plain", "")),
            _ => None,
        }
    }

    /// It will do for any method.
    fn sound_result(&self) -> Value {
        let capabilities = json!({ "tools": { "listChanged": true }, "resources": { "subscribe": true } });
        let mut result = json!({ "capabilities": capabilities, "tools": [{ "name": "work" }], "content": [] });
        if self.kind == Kind::Modern {
            (result["supportedVersions"], result["resultType"]) = (json!([MODERN]), json!("complete"));
        } else {
            result["protocolVersion"] = json!("2025-11-25");
        }
        result
    }

    fn serve(&self, arrival: &Arrival, sound: Value) -> Response {
        let request = &arrival.message;
        if arrival.verb == Verb::Get {
            let (stream, response) = Outlet::open(&self.world, None);
            if self.kind == Kind::Sse {
                stream.write("event: endpoint\ndata: /messages\n\n".into());
            }
            let (ending, expiry) = (stream.clone(), self.world.sleep(STREAM_MS));
            self.world.tasks.detach(async move {
                expiry.await;
                ending.close();
            });
            self.stream.replace(Some(stream));
            return response;
        }
        if request.get("id").is_none() || request.get("method").is_none() {
            return accepted();
        }
        if self.kind == Kind::Sse {
            self.stream.borrow().iter().for_each(|stream| stream.send(result(request, sound.clone())));
            return accepted();
        }
        let response = json_body(200, result(request, sound));
        Response { headers: response.headers.with("mcp-session-id", "one"), ..response }
    }
}

impl Http for Strange {
    fn send(&self, request: &Request) -> Pending<Response> {
        let (this, arrival, socket) = (self.clone(), Arrival::of(request), self.sockets.token());
        Box::pin(async move {
            this.world.sleep(this.world.below(10)).await;
            let response = this.handle(&arrival);
            let body = response.body.then(move |chunk| {
                let _held = &socket;
                let pause = this.world.sleep(if this.world.below(8) == 0 { this.world.below(3000) } else { 0 });
                async move {
                    pause.await;
                    chunk
                }
            });
            Ok(Response { body: Box::pin(body), ..response })
        })
    }
}
