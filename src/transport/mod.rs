//! Carrying messages to a server and back: in a session, or one request at a time.

mod answer;
mod channel;
mod conversation;
mod endpoint;
mod http_sse;
mod incoming;
mod questions;
mod refusal;
mod session;
mod settings;
mod stateless;
mod waiting;

pub use conversation::{Conversation, EraCheck};
pub use endpoint::Endpoint;
pub use refusal::{Refusal, is_refusal, is_result, status_of};
pub use settings::SessionSettings;
pub use stateless::Stateless;
