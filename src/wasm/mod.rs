//! The boundary with JavaScript. `modules/gangway` adds the subcommands to it, and `modules/gateway` the gateway.
//!
//! Each `Program` is one root future that its host polls. No queue is shared between programs, so a
//! Worker's requests never wake one another, and a trap surfaces as an exception from `poll`.
//!
//! What happens for every call (HTTP, timers, input and output) is a numbered operation, which costs no promise.
//! What is rare (the store, a sign-in, a credential) is a typed import that returns one.

mod helpers;
mod launch;
mod operations;
mod output;
mod ports;
mod program;
mod services;
mod signer;
mod terminal;
mod values;

pub use launch::Launch;
pub use operations::{Driver, Operation, Operations, ReadAhead};
pub use ports::ports;
pub use program::Program;
pub use services::{JsStore, Served, Services};
pub use signer::{ImportedKey, WebCrypto};
pub use terminal::JsTerminal;
pub use values::{Thrown, from_js};
use wasm_bindgen::prelude::*;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
}
