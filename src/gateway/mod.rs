//! The HTTP face that a Cloudflare Worker serves, in front of one upstream server.
//!
//! Waking a future from another Worker request hangs it, so a `Gateway` holds only plain data.
//! Whatever must wait across requests lives in a Durable Object.

mod access;
mod cache;
mod calls;
mod credential;
mod durable_object;
mod exchange;
mod front;
mod jwks;
mod load;
mod options;
mod params;
mod parking;
mod reply;
mod response_queue;
mod screening;
mod session;
mod socket;
mod ticket;
mod upstream_budget;

use std::{cell::Cell, rc::Rc};

use access::Identity;
use cache::Cache;
pub use durable_object::DurableObject;
pub use exchange::{Objects, Request, Responder};
pub use front::serve;
use options::GatewayOptions;

use crate::{
    bridge::{Nowhere, Relay, Sink},
    config::{Config, Options, Protocol},
    error::Result,
    host::{Host, Ports},
    layers::{Layers, ServerCache},
    server::Era,
    transport::Endpoint,
};

/// How long the upstream's era is believed: it may be upgraded while an isolate lives on.
const ERA_MS: u64 = 60_000;

/// What the requests of one isolate share.
pub struct Gateway {
    options: GatewayOptions,
    config: Rc<Config>,
    /// For modern clients of a handshake-era upstream.
    translating_config: Rc<Config>,
    client_credentials: Option<Rc<Config>>,
    keys: jwks::Keys,
    verified: Cache<Rc<Identity>>,
    tokens: credential::Tokens,
    /// By caller, since a server may show each of them other tools.
    server_caches: Cache<Rc<ServerCache>>,
    era: Cell<Option<(Era, u64)>>,
    load: load::Load,
}

impl Gateway {
    pub fn new(json: &str) -> Result<Rc<Self>> {
        let options = GatewayOptions::from_json(json)?;
        let (config, client_credentials) = options.configs()?;
        let translating = Config::new(Options { protocol: Protocol::Auto, ..config.options.clone() })?;
        Ok(Rc::new(Self {
            options,
            config: Rc::new(config),
            translating_config: Rc::new(translating),
            client_credentials: client_credentials.map(Rc::new),
            keys: jwks::Keys::default(),
            verified: Cache::new(4096),
            tokens: credential::Tokens::default(),
            server_caches: Cache::new(64),
            era: Cell::default(),
            load: load::Load::default(),
        }))
    }

    fn known_era(&self, now_ms: u64) -> Option<Era> {
        self.era.get().filter(|(_, until)| now_ms < *until).map(|(era, _)| era)
    }

    fn learn_era(&self, era: Era, now_ms: u64) {
        self.era.set(Some((era, now_ms + ERA_MS)));
    }
}

/// One request's or one object's view of the world.
#[derive(Clone)]
pub struct RequestContext {
    pub gateway: Rc<Gateway>,
    pub host: Rc<Host>,
    pub objects: Rc<dyn Objects>,
}

impl RequestContext {
    /// The upstream as it is reached for `identity`.
    fn endpoint(&self, identity: &Rc<Identity>, config: &Rc<Config>) -> Result<Rc<Endpoint>> {
        let (http, headers) =
            (Rc::new(upstream_budget::BudgetedHttp(self.clone())), credential::source(self, identity));
        Endpoint::new(&self.host.with_ports(Ports { http, headers, ..self.host.ports.clone() }), config)
    }

    /// `unasked` takes what the upstream sends outside any call. A modern client has no place for that.
    fn relay(
        &self,
        identity: &Rc<Identity>,
        config: &Rc<Config>,
        layers: &Layers,
        unasked: Option<Rc<dyn Sink>>,
    ) -> Result<Rc<Relay>> {
        let (endpoint, unasked) = (self.endpoint(identity, config)?, unasked.unwrap_or_else(|| Rc::new(Nowhere)));
        Relay::new(endpoint.host(), config.options.max_calls, unasked, |unasked| Ok(layers.over(&endpoint, unasked)))
    }
}
