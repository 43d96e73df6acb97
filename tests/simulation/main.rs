//! The bridge between a simulated client and server, on virtual time, with faults drawn from a seed.
//!
//! The long run: `SIMULATION_CALLS=1000000 cargo test --release --test simulation endurance -- --nocapture`.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

mod client;
mod endurance;
mod faults;
mod gateway;
mod heap;
mod job;
mod limits;
mod network;
mod oauth;
mod outlet;
mod promises;
mod recovery;
mod scene;
mod script;
mod server;
mod several;
mod stage;
mod strange;
mod translation;
mod world;
