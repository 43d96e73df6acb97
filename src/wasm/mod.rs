//! The boundary with JavaScript, and the only user of wasm-bindgen.
//!
//! Each `Program` is one root future that its host polls. No queue is shared between programs, so a
//! Worker's requests never wake one another, and a trap surfaces as an exception from `poll`.

mod gateway;
mod helpers;
mod operations;
mod output;
mod ports;
mod program;

use wasm_bindgen::prelude::*;

use crate::{advice::OptionNames, error::Error};

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}

/// Errors cross as JSON text, which the host turns into its own error class.
pub struct Thrown(Error);

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Thrown> for JsValue {
    fn from(Thrown(error): Thrown) -> Self {
        let message = error.worded(&OptionNames::default());
        serde_json::json!({ "code": error.code, "message": message, "status": error.status }).to_string().into()
    }
}
