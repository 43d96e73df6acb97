//! `gangway.wasm`, which every host but a Worker loads: the exports of `mcp_gangway::wasm`.
//!
//! It is a crate of its own because Cargo does no link-time optimization for one that is also a Rust library.

use mcp_gangway as _;
