//! JSON-RPC as text: messages are checked and edited in place, never rebuilt from a tree.

mod cursor;
mod envelope;
mod id;
mod lines;
mod message;
mod object;
mod oversize;

pub use id::Id;
pub use lines::Lines;
pub use message::{Invalid, Kind, Message, Parsed};
pub use object::{Object, elements, members, quote, unquote};
pub use oversize::{Bounded, Frame, GROWTH, Stub, append};
