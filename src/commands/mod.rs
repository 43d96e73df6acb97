//! The subcommands that talk to a server and end with a report.

pub mod account;
pub mod check;
mod doors;
pub mod forgeries;
pub mod shell;
mod visitor;
