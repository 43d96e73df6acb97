//! The client's side: admitting its messages, and seeing that each request gets exactly one answer.

mod batch;
mod caller;
mod calls;
mod gate;
mod questions;
mod relay;
mod stream;

pub use caller::{Answers, Caller, Nowhere, Sink, as_message};
pub use relay::Relay;
pub use stream::run;
