//! How the gateway gets into the upstream: with a token that it mints, by client credentials, or as the person.

use std::{cell::RefCell, rc::Rc};

use serde_json::{Map, Value, json};

use super::{
    Gateway, Identity, RequestContext,
    access::digest,
    cache::Cache,
    login::Personal,
    options::MintOptions,
    renewal::header_other_than,
    ticket::{Purpose, Ticket},
    upstream::{Credential, Upstream},
};
use crate::{
    auth::Credentials,
    error::{Code, Result},
    host::{Host, Http, Pending, Source},
    issuer::Issuer,
    jsonrpc::members,
    net::Headers,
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

    async fn mint(&self, host: &Host, upstream: &Upstream, identity: &Identity) -> Result<String> {
        let (Some(mint), Credential::Minted(audience)) = (&self.options.mint, &upstream.credential) else {
            return Ok(String::new());
        };
        let now_ms = host.unix_ms();
        let mut claims: Map<String, Value> =
            members(mint.claims.iter().filter_map(|name| Some((name, identity.claims.get(name)?.clone()))));
        let key = digest(&[&upstream.name, &identity.key(self), &identity.origin, &json!(claims).to_string()]);
        if let Some(header) = self.tokens.headers.get(&key, now_ms) {
            return Ok(header);
        }
        let is_allowed = |scope: &&String| audience.scopes.as_ref().is_none_or(|ceiling| ceiling.contains(scope));
        let scopes = match identity.subject {
            Some(_) if identity.consent.is_none() => identity.scopes.iter().filter(is_allowed).cloned().collect(),
            _ => audience.scopes.clone().unwrap_or_default(),
        };
        claims.extend(members([
            ("iss", json!(mint.issuer.as_ref().unwrap_or(&identity.origin))),
            ("aud", json!(audience.of(upstream))),
            ("sub", json!(identity.subject.as_deref().or(mint.subject.as_deref()).unwrap_or(DEFAULT_SUBJECT))),
            ("scope", json!((!scopes.is_empty()).then(|| scopes.join(" ")))),
        ]));
        let (issuer, lifetime) = (self.issuer(mint)?, mint.lifetime()?);
        let claims = issuer.claims(claims, lifetime, now_ms)?;
        let token = match &host.ports.signer {
            Some(signer) => issuer.sign_with(&**signer, &claims).await?,
            None => issuer.sign(&claims)?,
        };
        let halfway_ms = now_ms + lifetime.seconds() * 1000 / 2;
        Ok(self.tokens.headers.insert(&key, format!("Authorization: Bearer {token}"), halfway_ms))
    }
}

pub fn source(context: &RequestContext, upstream: &Rc<Upstream>, identity: &Rc<Identity>) -> Option<Rc<dyn Source>> {
    let (context, upstream) = (context.clone(), upstream.clone());
    match upstream.credential {
        Credential::Fixed => None,
        Credential::Minted(_) => Some(Rc::new(Minted { context, upstream, identity: identity.clone().into() })),
        Credential::Shared(_) => Some(Rc::new(Shared { context, upstream, last: Rc::default() })),
        Credential::Personal(_) => Some(Rc::new(Personal::new(&context, &upstream, identity))),
    }
}

/// `http`, with whatever the credential must learn from the server's responses.
pub fn http(
    context: &RequestContext,
    upstream: &Rc<Upstream>,
    identity: &Identity,
    http: Rc<dyn Http>,
) -> Rc<dyn Http> {
    if upstream.is_personal() { Personal::new(context, upstream, identity).stepping_up(http) } else { http }
}

struct Minted {
    context: RequestContext,
    upstream: Rc<Upstream>,
    /// Whom the last token was minted for.
    identity: RefCell<Rc<Identity>>,
}

impl Source for Minted {
    fn read(&self) -> Pending<String> {
        let (context, upstream) = (self.context.clone(), self.upstream.clone());
        let identity = context.latest(&self.identity.borrow());
        self.identity.replace(identity.clone());
        Box::pin(async move { context.gateway.mint(&context.host, &upstream, &identity).await })
    }

    fn is_outdated(&self) -> bool {
        let identity = self.identity.borrow();
        self.context.latest(&identity).claims != identity.claims
    }
}

struct Shared {
    context: RequestContext,
    upstream: Rc<Upstream>,
    /// What this source gave last. It is read again only when that has been refused or is due.
    last: Rc<RefCell<Option<String>>>,
}

impl Source for Shared {
    fn read(&self) -> Pending<String> {
        let (context, upstream, last) = (self.context.clone(), self.upstream.clone(), self.last.clone());
        Box::pin(async move {
            let (headers, host, spent) = (&context.gateway.tokens.headers, &context.host, last.take());
            let object = format!("{TOKEN_OBJECT}:{}", upstream.name);
            let header = match headers.get(&object, host.unix_ms()).filter(|it| Some(it) != spent.as_ref()) {
                Some(header) => header,
                None => {
                    let detail = Some(json!([upstream.name, spent.map(|it| digest(&[&it]))]).to_string());
                    let ticket = Ticket { purpose: Purpose::Token, identity: Identity::default(), detail };
                    let answer = context.objects.ask(&object, &ticket.attach(Headers::default())).await?;
                    let outcome: Result<String> =
                        serde_json::from_str(&answer).unwrap_or_else(|_| Err(Code::Internal.error(answer)));
                    headers.insert(&object, outcome?, host.unix_ms() + SHARED_TOKEN_MS)
                }
            };
            Ok(last.borrow_mut().insert(header).clone())
        })
    }
}

/// In the object of a server's client credentials, which keeps them in `held`.
pub async fn shared_header(
    context: &RequestContext,
    held: &RefCell<Option<Rc<Credentials>>>,
    detail: &str,
) -> Result<String> {
    let (name, spent): (String, Option<String>) = serde_json::from_str(detail).unwrap_or_default();
    let Some(Credential::Shared(config)) = context.gateway.upstream(&name).map(|it| &it.credential) else {
        return Err(Code::CredentialFailed.error("The server has no client credentials."));
    };
    let credentials = held.take().map_or_else(|| Credentials::new(&context.host, config).map(Rc::new), Ok)?;
    held.replace(Some(credentials.clone()));
    header_other_than(&credentials, &config.url, spent.as_deref()).await
}
