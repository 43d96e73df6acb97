//! The module that a Worker loads: all that `gangway.wasm` has, and the gateway.
//!
//! It is a crate of its own so that browsers and the command load no gateway, and the core is still compiled once.
#![cfg(target_arch = "wasm32")]

mod gateway;
mod responder;
mod signer;
