//! How the gateway gets into the upstream: with a token that it mints, or by client credentials.

use std::{cell::RefCell, rc::Rc};

use serde_json::json;

use super::{
    Gateway, Identity, RequestContext,
    access::digest,
    cache::Cache,
    options::MintOptions,
    ticket::{Purpose, Ticket},
};
use crate::{
    auth::{Attempt, Credentials},
    error::{Code, Result},
    host::{Host, Pending, Response, Source, Verb},
    issuer::Issuer,
    jsonrpc::members,
    net::{Headers, address},
};

const DEFAULT_SUBJECT: &str = "mcp-gangway";
const TOKEN_OBJECT: &str = "client-credentials";
/// How long an isolate uses the shared token before asking its object again.
const SHARED_TOKEN_MS: u64 = 10_000;

/// Authorization headers ready for use. A signature costs more than a whole call.
pub struct Tokens {
    headers: Cache<String>,
}

impl Default for Tokens {
    fn default() -> Self {
        Self { headers: Cache::new(1024) }
    }
}

impl Gateway {
    pub(super) fn issuer(&self, mint: &MintOptions) -> Result<Rc<Issuer>> {
        mint.key_holder()
    }

    async fn mint(&self, host: &Host, mint: &MintOptions, identity: &Identity) -> Result<String> {
        let now_ms = host.unix_ms();
        let key = digest(&[&identity.key(self), &identity.origin]);
        if let Some(header) = self.tokens.headers.get(&key, now_ms) {
            return Ok(header);
        }
        let is_allowed = |scope: &&String| mint.scopes.as_ref().is_none_or(|ceiling| ceiling.contains(scope));
        let scopes = match identity.subject {
            Some(_) => identity.scopes.iter().filter(is_allowed).cloned().collect(),
            None => mint.scopes.clone().unwrap_or_default(),
        };
        let claims = [
            ("iss", json!(mint.issuer.as_ref().unwrap_or(&identity.origin))),
            ("aud", json!(mint.audience.clone().unwrap_or_else(|| address::without_query(&self.config.url)))),
            ("sub", json!(identity.subject.as_deref().or(mint.subject.as_deref()).unwrap_or(DEFAULT_SUBJECT))),
            ("scope", json!((!scopes.is_empty()).then(|| scopes.join(" ")))),
        ];
        let (issuer, lifetime) = (self.issuer(mint)?, mint.lifetime()?);
        let claims = issuer.claims(members(claims), lifetime, now_ms)?;
        let token = match &host.ports.signer {
            Some(signer) => issuer.sign_with(&**signer, &claims).await?,
            None => issuer.sign(&claims)?,
        };
        let halfway_ms = now_ms + lifetime.seconds() * 1000 / 2;
        Ok(self.tokens.headers.insert(&key, format!("Authorization: Bearer {token}"), halfway_ms))
    }
}

pub fn source(context: &RequestContext, identity: &Rc<Identity>) -> Option<Rc<dyn Source>> {
    if context.gateway.client_credentials.is_some() {
        return Some(Rc::new(Shared { context: context.clone(), last: Rc::default() }));
    }
    context.gateway.options.mint.as_ref().map(|_| Rc::new(Minted(context.clone(), identity.clone())) as _)
}

struct Minted(RequestContext, Rc<Identity>);

impl Source for Minted {
    fn read(&self) -> Pending<String> {
        let (gateway, host, identity) = (self.0.gateway.clone(), self.0.host.clone(), self.1.clone());
        Box::pin(async move {
            match &gateway.options.mint {
                Some(mint) => gateway.mint(&host, mint, &identity).await,
                None => Ok(String::new()),
            }
        })
    }
}

struct Shared {
    context: RequestContext,
    /// What this source gave last. It is read again only when that has been refused or is due.
    last: Rc<RefCell<Option<String>>>,
}

impl Source for Shared {
    fn read(&self) -> Pending<String> {
        let (RequestContext { gateway, host, objects }, last) = (self.context.clone(), self.last.clone());
        Box::pin(async move {
            let spent = last.take();
            let header = match gateway
                .tokens
                .headers
                .get(TOKEN_OBJECT, host.unix_ms())
                .filter(|it| Some(it) != spent.as_ref())
            {
                Some(header) => header,
                None => {
                    let ticket = Ticket { purpose: Purpose::Token, identity: Identity::default(), detail: spent };
                    let answer = objects.ask(TOKEN_OBJECT, &ticket.attach(Headers::default())).await?;
                    let outcome: Result<String> =
                        serde_json::from_str(&answer).unwrap_or_else(|_| Err(Code::Internal.error(answer)));
                    gateway.tokens.headers.insert(TOKEN_OBJECT, outcome?, host.unix_ms() + SHARED_TOKEN_MS)
                }
            };
            Ok(last.borrow_mut().insert(header).clone())
        })
    }
}

/// In the token's object: a header other than `spent`, with one request for it however many ask.
pub async fn shared_header(gateway: &Gateway, credentials: &Credentials, spent: Option<String>) -> Result<String> {
    let mut attempt = Attempt::new(false);
    let current = async |attempt: &mut Attempt| -> Result<_> {
        let mut headers = Headers::default();
        credentials.apply(Verb::Post, &gateway.config.url, &mut headers, attempt).await?;
        Ok(headers.get("authorization").map(|value| format!("Authorization: {value}")))
    };
    if let Some(header) = current(&mut attempt).await?.filter(|header| Some(header) != spent.as_ref()) {
        return Ok(header);
    }
    let rejection =
        Response { status: 401, headers: Headers::default(), body: Box::pin(futures_util::stream::empty()) };
    credentials.recover(&rejection, &mut attempt).await?;
    current(&mut attempt).await?.ok_or_else(|| Code::CredentialFailed.error("The client credentials gave no token."))
}
