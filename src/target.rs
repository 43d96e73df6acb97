//! What a bridge or a command connects to: one server as it is, or several as one.

use std::rc::Rc;

use crate::{
    config::Config,
    error::Result,
    host::Host,
    layers::Layers,
    server::{Client, Server},
    several::Several,
    transport::Endpoint,
};

pub enum Target {
    One(Rc<Host>, Rc<Config>),
    Several(Several),
}

impl Target {
    pub fn max_calls(&self) -> usize {
        match self {
            Self::One(_, config) => config.options.max_calls,
            Self::Several(several) => several.max_calls(),
        }
    }

    pub fn max_message_size(&self) -> usize {
        match self {
            Self::One(_, config) => config.options.max_message_size,
            Self::Several(several) => several.max_message_size(),
        }
    }

    /// For a bridge, whose client would not wait for a sign-in. `unasked` is as in `Layers`.
    pub fn connect(&self, unasked: &Rc<dyn Client>) -> Result<Rc<dyn Server>> {
        match self {
            Self::One(host, config) => {
                Ok(Layers { stands_in: true, ..Layers::default() }.over(&Endpoint::new(host, config)?, unasked))
            }
            Self::Several(several) => Ok(several.connect(true, unasked)?),
        }
    }
}
