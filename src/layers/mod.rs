//! What stands between the relay and a server's transport, and the order in which it does.

mod changing_policy;
mod policy;
mod read_only;
mod stand_in;

use std::rc::Rc;

pub use changing_policy::ChangingPolicy;
use policy::Policy;
use read_only::ReadOnlyCache;
use stand_in::StandIn;
pub use stand_in::invitation;

use crate::{
    era::Translator,
    protocol::param_headers::ParamHeaderCache,
    server::{Client, Era, Server},
    transport::{Endpoint, Stateless},
};

/// What has been learnt of a server's tools. It is plain data, so a Worker can share it between requests.
#[derive(Default)]
pub struct ServerCache {
    param_headers: Rc<ParamHeaderCache>,
    read_only: Rc<ReadOnlyCache>,
}

impl ServerCache {
    pub fn param_headers(&self) -> &ParamHeaderCache {
        &self.param_headers
    }
}

/// How the layers differ from one use to another.
#[derive(Default)]
pub struct Layers {
    pub cache: Rc<ServerCache>,
    /// The server's era, if it is known already.
    pub era: Option<Era>,
    /// Leaves a refused revision for the client to choose again, as an intermediary must.
    pub relays_version_refusals: bool,
    /// Answers in the server's name while a person signs in, for a client that would not wait.
    pub stands_in: bool,
}

impl Layers {
    /// `unasked` takes what the server sends outside any call.
    pub fn over(&self, endpoint: &Rc<Endpoint>, unasked: &Rc<dyn Client>) -> Rc<dyn Server> {
        let options = &endpoint.config().options;
        Policy::over(endpoint.host(), options, &self.cache.read_only, true, unasked, |unasked| {
            let translator = self.translator(endpoint, unasked);
            match endpoint.oauth().filter(|_| self.stands_in) {
                Some(oauth) => StandIn::new(endpoint.host(), oauth, translator, unasked),
                None => translator,
            }
        })
    }

    pub fn translator(&self, endpoint: &Rc<Endpoint>, unasked: &Rc<dyn Client>) -> Rc<Translator> {
        let stateless = Stateless::new(endpoint, self.cache.param_headers.clone(), !self.relays_version_refusals);
        Translator::new(endpoint, stateless, self.era, unasked.clone())
    }
}
