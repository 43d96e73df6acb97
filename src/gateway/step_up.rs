//! Asking a caller for the scopes that the upstream finds missing.

use std::collections::BTreeSet;

use super::{Identity, RequestContext, access, reply::Rejection, scopes::name_after_resource};
use crate::net::{Headers, challenge::Challenge};

const MOST_LACKING: usize = 32;

/// Notes what the upstream's 403 asks for.
pub fn note_refusal(context: &RequestContext, headers: &Headers) {
    let (challenge, mut lacking) = (Challenge::of(headers), context.notes.lacking_scopes.borrow_mut());
    if !challenge.is("insufficient_scope") {
        *lacking = None;
        return;
    }
    let is_scope_token = |scope: &&str| scope.len() <= 256 && scope.bytes().all(|it| it.is_ascii_graphic());
    let lacking = lacking.get_or_insert_default();
    let room = MOST_LACKING.saturating_sub(lacking.len());
    lacking.extend(challenge.scope.unwrap_or_default().split(' ').filter(is_scope_token).take(room).map(String::from));
}

/// After the upstream's 403: the challenge for a caller who can mend it by signing in with more scopes.
///
/// That takes a token minted with the caller's own scopes. Any other credential is not the caller's to widen.
pub fn challenge(context: &RequestContext, identity: &Identity) -> Option<Rejection> {
    let options = &context.gateway.options;
    let (jwt, mint) = (options.jwt.as_ref().filter(|_| identity.subject.is_some())?, options.mint.as_ref()?);
    let lacking = context.notes.lacking_scopes.borrow().clone()?;
    let is_minted = |scope: &&String| mint.scopes.as_ref().is_none_or(|ceiling| ceiling.contains(scope));
    let mut missing = lacking.iter().filter(|scope| !scope.is_empty() && !identity.scopes.contains(scope)).peekable();
    missing.peek()?;
    if !missing.clone().all(|scope| is_minted(&scope)) {
        return None;
    }
    let resource = jwt.scopes.iter().find(|asked| !identity.scopes.contains(asked));
    let as_asked = |scope: &String| match resource.and_then(|asked| name_after_resource(asked)) {
        Some((resource, _)) => format!("{resource}/{scope}"),
        None => scope.clone(),
    };
    // What the caller has already is named too, or its next token might lack that.
    let all: BTreeSet<_> = identity.scopes.iter().chain(missing).map(as_asked).collect();
    let (scopes, reason) = (Vec::from_iter(all), "The server wants a scope that the token lacks.");
    Some(access::challenge_for(&context.gateway, &identity.origin, 403, Some("insufficient_scope"), reason, &scopes))
}
