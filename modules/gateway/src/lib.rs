//! `gateway.wasm`, which a Worker loads: all that `gangway.wasm` has, and the gateway.
#![cfg(target_arch = "wasm32")]

mod gateway;
mod operator;
mod responder;
