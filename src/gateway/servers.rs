//! Putting together what stands between one caller and the gateway's servers.

use std::rc::Rc;

use super::{
    Gateway, Identity, RequestContext, access::digest, login::Personal, permissions::AllowedServers,
    permitted::Permitted, stand_in::StandIn,
};
use crate::{
    bridge::{Relay, Sink},
    config::Config,
    error::Result,
    layers::Layers,
    router::{Member, Router},
    server::{Client, Server},
};

impl Gateway {
    pub(super) fn has_several_servers(&self) -> bool {
        self.options.servers.is_some()
    }

    /// What a stored session must have been made for. Among several, each server checks its own part.
    pub(super) fn servers_digest(&self) -> String {
        // The URL itself may hold a secret.
        match self.upstreams.as_slice() {
            _ if self.has_several_servers() => digest(&["servers"]),
            [only] if only.is_personal() => digest(&["per-user", only.config.url.as_str()]),
            _ => digest(&[self.config.url.as_str()]),
        }
    }
}

impl RequestContext {
    pub(super) fn relay_to_one(
        &self,
        identity: &Rc<Identity>,
        config: &Rc<Config>,
        layers: &Layers,
        unasked: Rc<dyn Sink>,
    ) -> Result<Rc<Relay>> {
        let endpoint = self.endpoint(identity, config)?;
        Relay::new(endpoint.host(), config.options.max_calls, unasked, |unasked| {
            Permitted::over(self, identity, &layers.cache, unasked, |unasked, allowed| {
                let connect = |unasked: &Rc<dyn Client>| layers.over(&endpoint, unasked);
                let Some(upstream) = self.gateway.upstreams.iter().find(|upstream| upstream.is_personal()) else {
                    return Ok(connect(unasked));
                };
                let personal = Some(Personal::new(self, upstream, identity));
                Ok(StandIn::new(endpoint.host(), upstream, personal, allowed, unasked, connect))
            })
        })
    }

    pub(super) fn relay_to_several(
        &self,
        identity: &Rc<Identity>,
        layers: &Layers,
        unasked: Rc<dyn Sink>,
    ) -> Result<Rc<Relay>> {
        Relay::new(&self.host, self.gateway.options.max_calls, unasked, |unasked| {
            let connect = |unasked: &_, allowed: &_| self.router(identity, allowed, unasked);
            Permitted::over(self, identity, &layers.cache, unasked, connect)
        })
    }

    fn router(
        &self,
        identity: &Rc<Identity>,
        allowed: &Rc<AllowedServers>,
        unasked: &Rc<dyn Client>,
    ) -> Result<Rc<dyn Server>> {
        let mut members = Vec::new();
        for upstream in &self.gateway.upstreams {
            let endpoint = self.endpoint_of(upstream, identity, &upstream.config)?;
            let (host, own, allowed) = (endpoint.host().clone(), upstream.clone(), allowed.clone());
            let personal = upstream.is_personal().then(|| Personal::new(self, upstream, identity));
            let connect = move |unasked: &Rc<dyn Client>| -> Rc<dyn Server> {
                StandIn::new(endpoint.host(), &own, personal, &allowed, unasked, |unasked| {
                    Layers::default().over(&endpoint, unasked)
                })
            };
            let (name, prefix) = (upstream.name.clone(), upstream.config.options.prefix.clone());
            // Calls to one server that never answers must leave room for the others.
            let max_calls = self.gateway.options.max_calls.div_ceil(self.gateway.upstreams.len().min(2));
            members.push(Member { name, prefix, host, connect: Box::new(connect), store_key: None, max_calls });
        }
        Ok(Router::new(&self.host, members, unasked)?)
    }
}
