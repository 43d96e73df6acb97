//! What reads every byte of a message. It is a crate apart so that it alone is compiled for speed.

pub mod advice;
pub mod error;
pub mod limits;

pub mod jsonrpc;

pub mod sse;
