//! JSON-RPC as text: messages are checked and edited in place, never rebuilt from a tree.

mod array;
mod cursor;
mod envelope;
mod id;
mod lines;
mod message;
mod object;
mod oversize;

pub use array::{Array, Edit, edit_elements, elements};
pub use id::Id;
pub use lines::Lines;
pub use message::{Invalid, Kind, Message, Parsed, ServerMessages, whole_values};
pub use object::{Object, edit_strings, is_json, members, quote, unquote};
pub use oversize::{Bounded, Frame, GROWTH, Stub, append};
