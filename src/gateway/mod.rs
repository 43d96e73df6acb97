//! The HTTP face that a Cloudflare Worker serves, in front of one upstream server or several.
//!
//! Waking a future from another Worker request hangs it, so a `Gateway` holds only plain data.
//! Whatever must wait across requests lives in a Durable Object.

mod access;
mod account;
mod cache;
mod call_ids;
mod calls;
mod credential;
mod durable_object;
mod exchange;
mod front;
mod jwks;
mod link;
mod load;
mod login;
mod login_options;
mod notes;
mod operator;
mod options;
mod params;
mod parking;
mod permissions;
mod permitted;
mod quota;
mod renewal;
mod reply;
mod response_queue;
mod scopes;
mod screening;
mod servers;
mod session;
mod session_store;
mod socket;
mod stand_in;
mod step_up;
mod ticket;
mod trace;
mod translation;
mod upstream;
mod upstream_budget;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use access::Identity;
use cache::Cache;
pub use durable_object::DurableObject;
pub use exchange::{Link, Objects, Request, Responder};
pub use front::serve;
pub use login::{AccessToken, AuthorizationServer, Bound, ConsentRequest};
pub use operator::Operator;
use options::GatewayOptions;
use upstream::Upstream;

use crate::{
    bridge::{Nowhere, Relay, Sink},
    config::{Config, Options, Protocol, invalid},
    error::Result,
    host::{Host, Ports},
    layers::{Layers, ServerCache},
    router,
    server::Era,
    transport::Endpoint,
};

/// How long the upstream's era is believed: it may be upgraded while an isolate lives on.
const ERA_MS: u64 = 60_000;

/// What the requests of one isolate share.
pub struct Gateway {
    options: GatewayOptions,
    upstreams: Vec<Rc<Upstream>>,
    /// The first server's, which is the only one's unless there are `servers`.
    config: Rc<Config>,
    /// For modern clients of a handshake-era upstream.
    translating_config: Rc<Config>,
    login: Option<login::Login>,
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
        let upstreams = Upstream::all(&options)?;
        let config = upstreams.first().ok_or_else(|| invalid("servers", "name at least one"))?.config.clone();
        let translating = Config::new(Options { protocol: Protocol::Auto, ..config.options.clone() })?;
        Ok(Rc::new(Self {
            login: options.login.clone().map(login::Login::new).transpose()?,
            options,
            upstreams,
            config,
            translating_config: Rc::new(translating),
            keys: jwks::Keys::default(),
            verified: Cache::new(4096),
            tokens: credential::Tokens::default(),
            server_caches: Cache::new(1024),
            era: Cell::default(),
            load: load::Load::default(),
        }))
    }

    fn upstream(&self, name: &str) -> Option<&Rc<Upstream>> {
        self.upstreams.iter().find(|upstream| upstream.name == name)
    }

    /// For the log: the server that a tool or prompt of this name belongs to.
    fn server_of(&self, name: Option<&str>) -> Option<String> {
        let is_its = |upstream: &&Rc<Upstream>| {
            let prefix =
                || upstream.config.options.prefix.clone().unwrap_or_else(|| router::prefix_for(&upstream.name));
            self.upstreams.len() == 1
                || name.and_then(|name| name.split_once('_')).is_some_and(|(it, _)| it == prefix())
        };
        self.upstreams.iter().find(is_its).map(|upstream| upstream.name.clone())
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
    pub operator: Rc<dyn Operator>,
    /// In an object: its caller as of the last request, whose token may have other claims than the first one's.
    pub latest_caller: Rc<RefCell<Option<Rc<Identity>>>>,
    notes: Rc<notes::Notes>,
}

impl RequestContext {
    pub fn new(gateway: &Rc<Gateway>, host: Rc<Host>, objects: Rc<dyn Objects>, operator: Rc<dyn Operator>) -> Self {
        Self { gateway: gateway.clone(), host, objects, operator, latest_caller: Rc::default(), notes: Rc::default() }
    }

    fn latest(&self, identity: &Rc<Identity>) -> Rc<Identity> {
        self.latest_caller.borrow().as_ref().unwrap_or(identity).clone()
    }

    /// The only server as it is reached for `identity`.
    fn endpoint(&self, identity: &Rc<Identity>, config: &Rc<Config>) -> Result<Rc<Endpoint>> {
        let upstream = self.gateway.upstreams.first().ok_or_else(|| invalid("upstream", "it is required"))?;
        self.endpoint_of(upstream, identity, config)
    }

    fn endpoint_of(
        &self,
        upstream: &Rc<Upstream>,
        identity: &Rc<Identity>,
        config: &Rc<Config>,
    ) -> Result<Rc<Endpoint>> {
        let (http, headers) =
            (Rc::new(upstream_budget::BudgetedHttp(self.clone())), credential::source(self, upstream, identity));
        let http = credential::http(self, upstream, identity, http);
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
        let unasked = unasked.unwrap_or_else(|| Rc::new(Nowhere));
        if self.gateway.has_several_servers() {
            return self.relay_to_several(identity, layers, unasked);
        }
        self.relay_to_one(identity, config, layers, unasked)
    }
}
