//! The parsers and splicers against independent readings of generated input.
//! For a long run: `PROPERTY_SECONDS=600 cargo test --release --test properties -- --nocapture`.

#![allow(clippy::expect_used, clippy::indexing_slicing, clippy::panic, clippy::string_slice, clippy::unwrap_used)]

mod envelope;
mod events;
mod inputs;
mod lines;
mod oversize;
mod runner;
mod splicing;
