//! What a bridge or a command starts from.

use std::rc::Rc;

use wasm_bindgen::prelude::*;

use super::{
    operations::{Driver, Operations, ReadAhead},
    ports::ports,
    services::{JsServices, Services},
    values::Thrown,
};
use crate::{
    config::Config,
    error::{Code, Result},
    host::Host,
    several::Several,
    target::Target,
};

/// Passing it to a `Program` uses it up.
#[wasm_bindgen]
pub struct Launch {
    #[wasm_bindgen(skip)]
    pub operations: Rc<Operations>,
    #[wasm_bindgen(skip)]
    pub host: Rc<Host>,
    #[wasm_bindgen(skip)]
    pub target: Target,
}

#[wasm_bindgen]
impl Launch {
    /// Without `options` it is for several servers, which are then added one by one.
    #[wasm_bindgen(constructor)]
    pub fn new(driver: Driver, services: &JsServices, options: Option<String>) -> Result<Self, Thrown> {
        let operations = Operations::new(driver, ReadAhead::OnePiece);
        let host = Host::new(ports(&operations, Services::of(services)?));
        let target = match options {
            Some(options) => Config::from_json(&options).map(|config| Target::One(host.clone(), Rc::new(config))),
            None => Ok(Target::Several(Several::new(&host))),
        };
        Ok(Self { target: target.map_err(|error| Thrown::explained(error, &host))?, operations, host })
    }

    pub fn add(&mut self, name: &str, services: &JsServices, options: &str) -> Result<(), Thrown> {
        let services = Services::of(services)?;
        let (keeps_lists, names) = (services.store.is_some(), services.traits.option_names.clone());
        let ports = ports(&self.operations, services);
        self.several()?.add(name, ports, options, keeps_lists).map_err(|error| Thrown::worded(error, &names))
    }

    #[wasm_bindgen(js_name = addMistaken)]
    pub fn add_mistaken(&mut self, name: &str, mistake: String) -> Result<(), Thrown> {
        self.several()?.add_mistaken(name, Code::InvalidOption.error(mistake));
        Ok(())
    }
}

impl Launch {
    fn several(&mut self) -> Result<&mut Several> {
        match &mut self.target {
            Target::Several(several) => Ok(several),
            Target::One(..) => Err(Code::Internal.error("This launch is for one server.")),
        }
    }

    /// For the commands that take each of several servers in turn.
    pub fn config(&self) -> Result<Rc<Config>> {
        match &self.target {
            Target::One(_, config) => Ok(config.clone()),
            Target::Several(_) => Err(Code::Internal.error("This command is for one server.")),
        }
    }
}
