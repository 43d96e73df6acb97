//! Long-lived connections, held by the Worker so that an object can hibernate.
//!
//! An object is billed for as long as it holds a stream or a timer, and a Worker only while it computes. So the
//! Worker's request holds both the client's stream or WebSocket and the upstream's listening streams. It is linked to
//! the session's object by a WebSocket that the runtime keeps open while the object is out of memory. The object
//! still decides everything: a message from either side wakes it, and it finds its streams as it left them.

mod held_streams;
mod object_end;
mod remote_streams;
mod worker_end;

pub use object_end::ObjectEnd;
pub use remote_streams::RemoteStreams;
use serde::{Deserialize, Serialize};
pub use worker_end::{Connection, hold, observe};

use super::reply::Rejection;

/// A message on a link is a signal if it starts with this, which no JSON-RPC message does.
const MARK: u8 = 0;
/// How much the object sends ahead of what the client has taken.
const WINDOW_BYTES: usize = 128 << 10;

/// What an object tells the Worker, besides messages for the client.
#[derive(Serialize, Deserialize)]
enum ToWorker {
    Accepted,
    Refused(Rejection),
    /// Makes a request, unless one with this key is held already. The payload is its body.
    Open {
        id: u64,
        key: String,
        is_post: bool,
        url: String,
        headers: String,
    },
    /// The last events have been passed on.
    Next {
        id: u64,
    },
    Close {
        id: u64,
    },
    /// The object goes to rest with a stream that the Worker does not hold.
    WakeMe {
        at_once: bool,
    },
}

/// What the Worker tells an object, besides the client's messages.
#[derive(Serialize, Deserialize)]
enum ToObject {
    Head {
        id: u64,
        status: u16,
        headers: String,
    },
    /// The payload is whole events, or the whole of any other body.
    Events {
        id: u64,
    },
    End {
        id: u64,
    },
    /// A message larger than the window has arrived, and is counted here now.
    Arrived,
    /// The client has taken this much more.
    Taken {
        bytes: usize,
    },
    Wake,
}

enum Frame<S> {
    Message(Vec<u8>),
    Signal(S, Vec<u8>),
}

fn encode(signal: &impl Serialize, payload: &[u8]) -> Vec<u8> {
    [&[MARK], serde_json::to_string(signal).unwrap_or_default().as_bytes(), b"\n", payload].concat()
}

/// `None` for a signal that is not known, which the other end may send during a deployment.
fn decode<S: for<'a> Deserialize<'a>>(mut bytes: Vec<u8>) -> Option<Frame<S>> {
    if bytes.first() != Some(&MARK) {
        return Some(Frame::Message(bytes));
    }
    let end = memchr::memchr(b'\n', &bytes)?;
    let signal = serde_json::from_str(str::from_utf8(bytes.get(1..end)?).ok()?).ok()?;
    bytes.drain(..=end);
    Some(Frame::Signal(signal, bytes))
}
