//! Finding the server behind a URI. URIs are never rewritten: results, pages and apps all hold them.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use futures_util::future::join;
use wildmatch::WildMatchPattern;

use super::{Router, backend::Backend, listing::List, lists::clash};
use crate::{
    error::{Code, Result},
    jsonrpc::{Message, Object},
};

/// For each server, so that none pushes out another's.
const REMEMBERED_LINKS: usize = 4096;
const LONGEST_LINK: usize = 2048;

/// The URIs that results have pointed to. Servers need not list those.
#[derive(Default)]
pub struct Links {
    /// By the server's name, newest first.
    by_server: RefCell<BTreeMap<String, VecDeque<String>>>,
}

impl Links {
    fn add(&self, uri: &str, backend: &Backend) {
        if uri.len() <= LONGEST_LINK {
            let mut by_server = self.by_server.borrow_mut();
            let links = by_server.entry(backend.name.clone()).or_default();
            links.truncate(REMEMBERED_LINKS - 1);
            links.push_front(uri.to_owned());
        }
    }

    /// Notes the links and embedded resources in the result of a tool or a prompt.
    pub fn note(&self, result: &Message, backend: &Rc<Backend>) {
        for (member, is_wrapped) in [("content", false), ("messages", true)] {
            let Some(json) =
                result.get(member).filter(|json| memchr::memmem::find(json.as_bytes(), b"\"uri\"").is_some())
            else {
                continue;
            };
            for item in crate::jsonrpc::elements(json).take(REMEMBERED_LINKS) {
                let item = Object::or_empty(Some(item));
                let block = if is_wrapped { item.object("content") } else { item.clone() };
                let embedded = block.object("resource");
                block.text("uri").or(embedded.text("uri")).inspect(|uri| self.add(uri, backend));
            }
        }
    }

    fn has(&self, uri: &str, backend: &Backend) -> bool {
        self.by_server.borrow().get(&backend.name).is_some_and(|links| links.iter().any(|link| link == uri))
    }
}

/// How well a URI template fits: the length of its fixed text, if the URI has all of that in order.
fn fit(template: &str, uri: &str) -> Option<usize> {
    let mut pieces = template.split('{');
    let mut pattern = pieces.next()?.to_owned();
    pieces.for_each(|piece| pattern.extend(["*", piece.split_once('}').map_or("", |(_, fixed)| fixed)]));
    WildMatchPattern::<'*', '\0'>::new(&pattern).matches(uri).then(|| pattern.replace('*', "").len())
}

fn scheme(uri: &str) -> Option<&str> {
    uri.split_once(':').map(|(scheme, _)| scheme)
}

impl Router {
    pub(super) async fn by_uri(&self, uri: &str, like: &Message) -> Result<Rc<Backend>> {
        self.owner_among(&self.candidates_for(&[uri], like).await, uri)
    }

    /// The servers that may have resources. The lists that could tell whose these are get read again, once for all.
    pub(super) async fn candidates_for(&self, uris: &[impl AsRef<str>], like: &Message) -> Vec<Rc<Backend>> {
        let candidates: Vec<_> =
            self.backends.iter().filter(|backend| backend.may_offer("resources")).cloned().collect();
        if candidates.len() == 1 || uris.is_empty() {
            return candidates;
        }
        let is_known =
            |it: &Rc<Backend>| it.last_known(List::Resources).is_some() && it.last_known(List::Templates).is_some();
        let is_any_unclaimed = || uris.iter().any(|uri| self.claimants(&candidates, uri.as_ref()).is_empty());
        if !candidates.iter().all(is_known) || is_any_unclaimed() {
            join(self.refresh(&candidates, List::Resources, like), self.refresh(&candidates, List::Templates, like))
                .await;
        }
        if is_any_unclaimed() {
            self.refresh(&candidates, List::Tools, like).await;
        }
        candidates
    }

    pub(super) fn owner_among(&self, candidates: &[Rc<Backend>], uri: &str) -> Result<Rc<Backend>> {
        if let [only] = candidates {
            return Ok(only.clone());
        }
        let mut claimants = self.claimants(candidates, uri);
        if claimants.is_empty() {
            claimants = last_resort(candidates, uri);
        }
        match claimants.as_slice() {
            [owner] => Ok(owner.clone()),
            // Asking each in turn would show them all what one of them was asked.
            [] => Err(Code::InvalidParams.error(format!("None of the servers lists or has linked to \"{uri:.200}\"."))),
            several => Err(clash(List::Resources, uri, several.iter())),
        }
    }

    /// Those that list the URI, else whose template fits best, else that have linked to it. A link also breaks a tie.
    fn claimants(&self, candidates: &[Rc<Backend>], uri: &str) -> Vec<Rc<Backend>> {
        let claim = |backend: &Rc<Backend>| {
            let lists = |list| backend.last_known(list).is_some_and(|listing| listing.own_key(uri).is_some());
            if lists(List::Resources) || lists(List::Templates) {
                return Some(usize::MAX);
            }
            backend.last_known(List::Templates)?.keys().filter_map(|template| fit(template, uri)).max()
        };
        let claims: Vec<_> = candidates.iter().map(claim).collect();
        let best = claims.iter().copied().max().flatten();
        let claimants: Vec<_> = candidates
            .iter()
            .zip(claims)
            .filter(|(_, claim)| best.is_some() && *claim == best)
            .map(|(it, _)| it.clone())
            .collect();
        let eligible = if claimants.is_empty() { candidates } else { &claimants };
        let linkers: Vec<_> = eligible.iter().filter(|backend| self.links.has(uri, backend)).cloned().collect();
        if linkers.is_empty() { claimants } else { linkers }
    }
}

/// Those whose tools name the URI, as an app's do, else the only one that uses its scheme.
fn last_resort(candidates: &[Rc<Backend>], uri: &str) -> Vec<Rc<Backend>> {
    let quoted = crate::jsonrpc::quote(uri);
    let names_it = |backend: &&Rc<Backend>| {
        backend
            .last_known(List::Tools)
            .is_some_and(|tools| tools.items().iter().any(|tool| tool.json.contains(&quoted)))
    };
    let uses_scheme = |backend: &&Rc<Backend>| {
        let listings = [List::Resources, List::Templates].into_iter().filter_map(|list| backend.last_known(list));
        listings.into_iter().any(|listing| listing.keys().any(|key| scheme(key) == scheme(uri)))
    };
    let naming: Vec<_> = candidates.iter().filter(names_it).cloned().collect();
    let users: Vec<_> = candidates.iter().filter(uses_scheme).cloned().collect();
    if naming.is_empty() && users.len() == 1 { users } else { naming }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_template_with_more_fixed_text_fits_better() {
        let uri = "repo://acme/docs/a.md?rev=2";
        assert!(fit("repo://acme/{+path}{?rev}", uri) > fit("repo://{owner}/{+path}", uri));
        assert_eq!(fit("repo://other/{+path}", uri), None);
    }
}
