//! Whether a client's token still stands for a person who may enter.

use std::rc::Rc;

use serde_json::Value;
use url::Url;

use super::{
    BELIEVED_MS, Claims,
    orders::{Order, Standing},
};
use crate::{
    error::{Code, Result},
    gateway::{
        Identity, Request, RequestContext,
        access::{self, digest},
        reply::Rejection,
    },
    host::Level,
};

/// Ours are far shorter, and a part of each is a key in KV.
const LONGEST_TOKEN: usize = 256;
/// KV itself may be this late.
const TOKEN_BELIEVED_MS: u64 = 60_000;

enum Refusal {
    /// Signing in again may help.
    InvalidToken,
    NotAllowed,
}

/// Lets in a person's client, and whoever has the shared token.
pub async fn authenticate(context: &RequestContext, request: &Request) -> Result<Rc<Identity>, Rejection> {
    let token = match (access::authenticate(context, request).await, access::presented_token(request)) {
        (Err(_), Some(token)) => token,
        (outcome, _) => return outcome,
    };
    let outcome = identify(context, &request.url, &token).await.map_err(|cause| {
        context.host.log(Level::Warn, format!("A person's token could not be checked. {cause}"));
        Rejection::new(503, Code::CredentialFailed, "Tokens cannot be verified for now.").with("retry-after", "5")
    })?;
    outcome.map_err(|refusal| match refusal {
        Refusal::InvalidToken => {
            let (origin, reason) = (request.url.origin().ascii_serialization(), "The token has ended. Sign in again.");
            access::challenge_for(&context.gateway, &origin, 401, Some("invalid_token"), reason, &[])
        }
        Refusal::NotAllowed => Rejection::new(403, Code::Unauthorized, "This person may not enter."),
    })
}

async fn identify(context: &RequestContext, url: &Url, token: &str) -> Result<Result<Rc<Identity>, Refusal>> {
    let (login, server) = (context.gateway.required_login()?, context.operator.authorization_server());
    let (origin, now_ms) = (url.origin().ascii_serialization(), context.host.unix_ms());
    if token.len() > LONGEST_TOKEN {
        return Ok(Err(Refusal::InvalidToken));
    }
    let key = digest(&[&origin, token]);
    let access = match login.access_tokens.get(&key, now_ms) {
        Some(known) => known,
        None => {
            let Some(read) = server.read_token(url, token).await? else { return Ok(Err(Refusal::InvalidToken)) };
            let until = (read.expires_ms as u64).min(now_ms + TOKEN_BELIEVED_MS);
            login.access_tokens.insert(&key, read, until)
        }
    };
    let claims = match admit(context, &access.person, &access.consent).await? {
        Ok(claims) => claims,
        Err(Refusal::InvalidToken) => {
            // Otherwise the client would refresh its token, when it must have its person sign in.
            server.revoke(url, &access.person, &access.consent).await?;
            return Ok(Err(Refusal::InvalidToken));
        }
        Err(refusal) => return Ok(Err(refusal)),
    };
    let (consent, expires_ms) = (Some(access.consent), Some(access.expires_ms as u64));
    Ok(Ok(Rc::new(Identity { consent, expires_ms, origin, ..identity_of(context, &claims) })))
}

/// The caller with their newest claims. A WebSocket shows its token only once, and may outlast its person's rights.
pub async fn confirm(context: &RequestContext, identity: Rc<Identity>) -> Result<Rc<Identity>> {
    let (Some(login), Some(subject), Some(consent)) = (&context.gateway.login, &identity.subject, &identity.consent)
    else {
        return Ok(identity);
    };
    let Ok(claims) = admit(context, &login.person(subject), consent).await? else {
        return Err(Code::Closed.error("This client's access has ended. Sign in again."));
    };
    if !context.gateway.options.reads_claims() || *claims == identity.claims {
        return Ok(identity);
    }
    let newer = Rc::new(Identity { claims: Claims::clone(&claims), ..Identity::clone(&identity) });
    context.latest_caller.replace(Some(newer.clone()));
    Ok(newer)
}

pub(super) fn identity_of(context: &RequestContext, claims: &Claims) -> Identity {
    Identity {
        subject: claims.get("sub").and_then(Value::as_str).map(String::from),
        claims: if context.gateway.options.reads_claims() { claims.clone() } else { Claims::new() },
        ..Identity::default()
    }
}

async fn admit(context: &RequestContext, person: &str, consent: &str) -> Result<Result<Rc<Claims>, Refusal>> {
    let (login, now_ms) = (context.gateway.required_login()?, context.host.unix_ms());
    if let Some(claims) = login.admitted.get(consent, now_ms) {
        return Ok(Ok(claims));
    }
    let standing: Option<Standing> = Order::Standing.send(context, person).await?;
    let has_consented = |standing: &Standing| standing.clients.iter().any(|client| client.consent == consent);
    // After a change of issuer, the same `sub` is somebody else.
    let is_own =
        |it: &Standing| it.claims.get("sub").and_then(Value::as_str).is_some_and(|it| login.person(it) == person);
    let Some(Standing { claims, .. }) = standing.filter(has_consented).filter(is_own) else {
        return Ok(Err(Refusal::InvalidToken));
    };
    if !is_allowed(context, &claims).await? {
        return Ok(Err(Refusal::NotAllowed));
    }
    Ok(Ok(login.admitted.insert(consent, Rc::new(claims), now_ms + BELIEVED_MS)))
}

pub(super) async fn is_allowed(context: &RequestContext, claims: &Claims) -> Result<bool> {
    let (options, host) = (&context.gateway.required_login()?.options, &context.host);
    if !options.allow.is_function {
        return Ok(options.meets_rules(claims));
    }
    let caller = Identity { claims: claims.clone(), ..Identity::default() }.as_caller();
    Ok(host.own_request("login.allow", context.operator.allows(&caller)).await.unwrap_or_else(|cause| {
        host.log(Level::Warn, format!("login.allow failed, so the person is kept out. {cause}"));
        false
    }))
}
