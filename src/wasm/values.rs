//! Errors, events, reports and the results of services, which cross as JavaScript values.
//!
//! Messages never do: they stay the bytes that they were. Options cross as JSON text, because
//! serde-wasm-bindgen reads only the fields that it knows, and would pass over a misspelt one.

use serde::{Serialize, de::DeserializeOwned};
use serde_wasm_bindgen::Serializer;
use tsify::Tsify;
use wasm_bindgen::prelude::*;

use crate::{
    advice::OptionNames,
    error::{Code, Error, Result},
    host::Host,
};

pub fn to_js(value: &impl Serialize) -> JsValue {
    value.serialize(&Serializer::json_compatible()).unwrap_or(JsValue::NULL)
}

/// `failure` is the code for a value of the wrong type. The error does not quote it, as it may be a secret.
pub fn from_js<T: DeserializeOwned>(value: JsValue, failure: Code) -> Result<T> {
    serde_wasm_bindgen::from_value(value).map_err(|_| failure.error("The host gave a value of the wrong type."))
}

/// Reads what `toWire` in `pkg-template/core/errors.ts` makes.
pub fn error_from_js(error: JsValue) -> Error {
    from_js(error, Code::Internal).unwrap_or_else(|unreadable| unreadable)
}

/// An error on its way out, worded for its reader. The host turns it into its own error class.
#[derive(Serialize, Tsify)]
pub struct Thrown {
    code: Code,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    option: Option<String>,
}

impl Thrown {
    pub fn worded(error: Error, names: &OptionNames) -> Self {
        Self { code: error.code, message: error.worded(names), status: error.status, option: error.option.clone() }
    }

    /// In the host's names for options, and without its secrets.
    pub fn explained(error: Error, host: &Host) -> Self {
        Self { message: host.explain(&error).to_string(), ..error.into() }
    }
}

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self::worded(error, &OptionNames::default())
    }
}

impl From<Thrown> for JsValue {
    fn from(thrown: Thrown) -> Self {
        to_js(&thrown)
    }
}
