//! The client's side: admitting its messages, and seeing that each request gets exactly one answer.

mod batch;
mod calls;
mod deferral;
mod gate;
mod policy;
mod relay;
mod stream;
mod watch;

pub use relay::{Caller, Relay};
pub use stream::run;
