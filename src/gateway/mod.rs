//! The HTTP face that a Cloudflare Worker serves, in front of one upstream server.
//!
//! Waking a future from another Worker request hangs it, so a `Gateway` holds only plain data.
//! Whatever must wait across requests lives in a Durable Object.

mod access;
mod cache;
mod calls;
mod credential;
mod exchange;
mod front;
mod intake;
mod jwks;
mod load;
mod object;
mod options;
mod outlet;
mod params;
mod parking;
mod reply;
mod screening;
mod session;
mod socket;

use std::{cell::Cell, rc::Rc};

use access::Identity;
use cache::Cache;
pub use exchange::{Objects, Request, Responder};
pub use front::serve;
pub use object::Object;
use options::GatewayOptions;

use crate::{
    bridge::Relay,
    config::{Config, Options, Protocol},
    error::Result,
    host::{Host, Ports},
    transport::{Era, Knowledge, Sink},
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
    knowledge: Cache<Rc<Knowledge>>,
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
            knowledge: Cache::new(64),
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
pub struct Scene {
    pub gateway: Rc<Gateway>,
    pub host: Rc<Host>,
    pub objects: Rc<dyn Objects>,
}

impl Scene {
    /// A relay to the upstream that acts for `identity`.
    fn relay(
        &self,
        identity: &Rc<Identity>,
        config: &Rc<Config>,
        knowledge: &Rc<Knowledge>,
        unasked: Rc<dyn Sink>,
    ) -> Result<Rc<Relay>> {
        let (http, headers) = (Rc::new(intake::Intake(self.clone())), credential::source(self, identity));
        let host = self.host.with_ports(Ports { http, headers, ..self.host.ports.clone() });
        Relay::new(&host, config, knowledge, unasked)
    }
}
