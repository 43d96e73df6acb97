//! `gateway.wasm`, which a Worker loads: the exports of `mcp_gangway::wasm`, and the gateway.
#![cfg(target_arch = "wasm32")]

mod authorization_server;
mod gateway;
mod operator;
mod responder;
