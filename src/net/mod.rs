//! The parts of HTTP that need no I/O.

pub mod address;
pub mod challenge;
pub mod cookies;
mod headers;

pub use headers::Headers;
