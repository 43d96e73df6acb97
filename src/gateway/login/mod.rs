//! Each person as themselves: the gateway signs people in at their company's OpenID provider, is the authorization
//! server that their clients see, and keeps the tokens with which they have connected their own accounts.

mod admission;
mod authorization_server;
mod browser;
mod browser_session;
mod connections;
mod orders;
mod pages;
mod personal;
mod redirects;
mod sealing;
mod shelf;
mod trips;
mod vault;

use std::rc::Rc;

pub use admission::{authenticate, confirm};
pub use authorization_server::{AccessToken, AuthorizationServer, Bound, ConsentRequest};
pub use browser::serve;
pub use personal::{Personal, needs_connecting};
use sealing::Keys;
pub use vault::VaultObject;

use super::{
    Gateway,
    access::digest,
    cache::Cache,
    login_options::{Claims, LoginOptions},
};
use crate::{
    config::Config,
    error::{Code, Result},
};

/// How long an isolate goes by what a person's object has said, and so how late it may hear of a revocation.
const BELIEVED_MS: u64 = 5_000;

pub struct Login {
    options: LoginOptions,
    /// The gateway as a client of the provider.
    provider: Rc<Config>,
    keys: Keys,
    access_tokens: Cache<AccessToken>,
    /// The claims of admitted people, by consent.
    admitted: Cache<Rc<Claims>>,
    /// By person and server.
    headers: Cache<String>,
}

impl Login {
    pub fn new(options: LoginOptions) -> Result<Self> {
        Ok(Self {
            provider: Rc::new(options.provider()?),
            keys: Keys::new(&options.keys)?,
            options,
            access_tokens: Cache::new(4096),
            admitted: Cache::new(1024),
            headers: Cache::new(1024),
        })
    }

    /// What a person goes by in storage and in tokens. A `sub` means nothing at another issuer.
    fn person(&self, subject: &str) -> String {
        digest(&["person", self.options.issuer(), subject])
    }
}

impl Gateway {
    fn required_login(&self) -> Result<&Login> {
        self.login.as_ref().ok_or_else(|| Code::Internal.error("The gateway has no login."))
    }
}
