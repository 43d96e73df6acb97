//! The logic of mcp-gangway: relay, sessions, protocol translation, OAuth and token minting.
//!
//! A module imports only from the groups above its own. `docs/architecture.md` explains the whole.

pub use mcp_gangway_wire::{advice, error, jsonrpc, limits, sse};

pub mod keys;
pub mod secret;

pub mod net;

pub mod protocol;

pub mod config;
pub mod host;

pub mod http;
pub mod server;

pub mod auth;
pub mod issuer;

pub mod transport;

pub mod era;

pub mod layers;
pub mod router;

pub mod several;

pub mod target;

pub mod bridge;

pub mod commands;
pub mod gateway;

#[cfg(target_arch = "wasm32")]
pub mod wasm;
