//! Seeing a task through for a client that made a plain call.
//!
//! Each era's driver wraps that era's transport, below the translations, which so get tasks' questions and results
//! as they get any call's.

mod extension;
mod requests;
mod session;

pub use extension::ExtensionTasks;
pub use requests::Unfinished;
pub use session::SessionTasks;
