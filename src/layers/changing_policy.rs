//! One server under a tool policy that may differ from call to call.

use std::rc::Rc;

use super::{
    ServerCache,
    policy::{Policy, watch},
    read_only::ReadOnlyCache,
};
use crate::{
    config::Options,
    error::Result,
    host::Host,
    server::{Client, Server},
};

pub struct ChangingPolicy {
    host: Rc<Host>,
    server: Rc<dyn Server>,
    unasked: Rc<dyn Client>,
    cache: Rc<ReadOnlyCache>,
}

impl ChangingPolicy {
    pub fn new(
        host: &Rc<Host>,
        cache: &ServerCache,
        unasked: &Rc<dyn Client>,
        connect: impl FnOnce(&Rc<dyn Client>) -> Result<Rc<dyn Server>>,
    ) -> Result<Self> {
        // Any later policy may depend on annotations, so the cache hears of changes from the start.
        let server = connect(&watch(Some(&cache.read_only), unasked, true))?;
        Ok(Self { host: host.clone(), server, unasked: unasked.clone(), cache: cache.read_only.clone() })
    }

    /// The server under no policy.
    pub fn server(&self) -> &Rc<dyn Server> {
        &self.server
    }

    /// A pattern that matches nothing is no mistake here, since a server may be absent for this caller.
    pub fn under(&self, options: &Options) -> Rc<dyn Server> {
        Policy::over(&self.host, options, &self.cache, false, &self.unasked, |_| self.server.clone())
    }
}
