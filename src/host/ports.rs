//! What the core asks of its host. Dropping a future or a body cancels the work behind it.

use std::{
    ops::Add,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::{future::LocalBoxFuture, stream::LocalBoxStream};
use serde::Serialize;
use url::Url;

use super::{Activity, Direction, GatewayEntry};
use crate::{advice::OptionNames, error::Result, net::Headers};

pub type Pending<T> = LocalBoxFuture<'static, Result<T>>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Get,
    Post,
    Delete,
}

impl Verb {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Get => "GET",
            Self::Post => "POST",
            Self::Delete => "DELETE",
        }
    }
}

pub struct Request<'a> {
    pub verb: Verb,
    pub url: &'a Url,
    pub headers: &'a Headers,
    pub body: &'a str,
}

/// A body that is not polled must stop being read from the network.
pub type Body = LocalBoxStream<'static, Result<Vec<u8>>>;

pub struct Response {
    /// 0 for a redirect that a browser hides.
    pub status: u16,
    pub headers: Headers,
    pub body: Body,
}

pub trait Http {
    /// Makes one exchange: no redirect is followed and nothing is retried.
    /// Only a request that cannot have reached the server may fail with `Code::ConnectionFailed`.
    fn send(&self, request: &Request) -> Pending<Response>;

    /// Whether response headers stay hidden unless the server exposes them by CORS.
    fn obeys_cors(&self) -> bool {
        false
    }
}

/// The stream that a client reads.
pub trait Output {
    /// Takes a line without its newline. It is always taken, however far behind the reader is.
    fn write(&self, line: Vec<u8>);
    /// Pending while the reader is behind by more than `bytes`, beyond what the host itself buffers.
    fn poll_behind_by_at_most(&self, bytes: usize, cx: &mut Context) -> Poll<()>;
}

/// A reading of a clock that never goes back, as the time since some fixed moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(pub Duration);

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration))
    }
}

pub trait Clock {
    /// Milliseconds since 1970, for dates that others set or read. It may jump either way.
    fn unix_ms(&self) -> u64;
    /// For every wait and retry.
    fn now(&self) -> Instant;
    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()>;
}

#[derive(Clone, Copy)]
pub enum Level {
    Debug,
    Info,
    Warn,
    /// A person must act on it.
    Prompt,
}

pub trait Reporter {
    fn log(&self, level: Level, text: &str);
    /// Whether anyone listens to events. If not, none is even built.
    fn is_observed(&self) -> bool;
    fn event(&self, activity: &Activity);
    /// A message as it passes, which is JSON.
    fn message(&self, direction: Direction, json: &str);
    fn gateway_entry(&self, _entry: &GatewayEntry) {}
    fn option_names(&self) -> &OptionNames;
}

/// Held until it is dropped.
pub type Guard = Box<dyn std::any::Any>;

pub trait Store {
    /// Fails if there is a record that cannot be read.
    fn get(&self, key: &str) -> Pending<Option<String>>;
    /// Resolves once the record would survive a crash.
    fn set(&self, key: &str, record: &str) -> Pending<()>;
    fn delete(&self, key: &str) -> Pending<()>;
    /// Moves a record out of the way without destroying it.
    fn set_aside(&self, key: &str) -> Pending<()>;
    /// Excludes everyone else who shares the store.
    fn lock(&self, key: &str) -> Pending<Guard>;
}

/// What the page that the browser returns to should show.
#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify), tsify(missing_as_null))]
#[serde(rename_all = "camelCase")]
pub struct Landing {
    pub ok: bool,
    pub message: String,
    #[cfg_attr(target_arch = "wasm32", tsify(type = "string | null"))]
    pub redirect: Option<Url>,
}

/// The way to a person and back.
pub trait Person {
    /// Starts listening for the browser's return, on the first free one of `ports` where ports apply.
    fn prepare(&self, ports: &[u16]) -> Pending<Box<dyn Visit>>;
    /// The URL that this page was returned to, if a redirect has replaced the page that began a sign-in.
    fn returned(&self) -> Pending<Option<String>>;
}

/// One trip to the authorization server. Dropping it stops the listening.
pub trait Visit {
    fn redirect_uri(&self) -> &str;
    /// Whether opening a URL ends this program, so that the sign-in must be finished by the next.
    fn leaves_page(&self) -> bool;
    fn open(&self, url: &Url) -> Pending<()>;
    /// The next URL that a browser came back with. Each is answered by one call of `land`.
    fn next_return(&self) -> Pending<String>;
    fn land(&self, landing: &Landing) -> Pending<()>;
}

/// Text that the user's own code, command or file provides afresh each time.
pub trait Source {
    fn read(&self) -> Pending<String>;

    /// Whether what was read last must be read again before it is used, however long it would last.
    fn is_outdated(&self) -> bool {
        false
    }
}

/// The host's own cryptography, which signs many times faster than wasm does.
pub trait Signer {
    /// The RSASSA-PKCS1-v1_5 signature with SHA-256. `key` is an RSA private key in PKCS #8.
    fn sign_rs256(&self, key: &[u8], message: &[u8]) -> Pending<Vec<u8>>;
    /// The ECDSA signature with SHA-256, as a JWS holds it. `key` is a P-256 private key in PKCS #8.
    fn sign_es256(&self, key: &[u8], message: &[u8]) -> Pending<Vec<u8>>;
}
