//! Merging the servers' lists, and finding the server behind a name.

use std::{collections::BTreeMap, rc::Rc};

use futures_util::future::join_all;

use super::{Router, backend::Backend, listing::List, names};
use crate::{
    error::{Code, Error, Result},
    host::Level,
    jsonrpc::{Array, Message, Object},
    protocol,
};

const CLASHES_REPORTED: usize = 20;

impl Router {
    /// Asks those of the servers again that may have such a list.
    pub(super) async fn refresh(&self, backends: &[Rc<Backend>], list: List, like: &Message) {
        if let Some(meta) = protocol::meta_like(like) {
            self.shared.meta.replace(Some(meta));
        }
        let changes = |backend| self.senders.get(self.index_of(backend)).map_or(0, |sender| sender.list_changes());
        join_all(backends.iter().map(|backend| backend.refresh(list, changes(backend)))).await;
    }

    /// Every page of every server, as one page: some clients read no further.
    pub(super) async fn list(&self, list: List, request: &Message) -> Result<Message> {
        if request.text("cursor").is_some_and(|cursor| !cursor.is_empty()) {
            return Err(Code::InvalidParams.error("This list has one page, so no cursor is valid."));
        }
        self.refresh(&self.backends, list, request).await;
        let listings: Vec<_> = self.backends.iter().filter_map(|it| Some((it, it.last_known(list)?))).collect();
        let mut owners: BTreeMap<&str, Vec<&Rc<Backend>>> = BTreeMap::new();
        for (backend, listing) in &listings {
            listing.keys().for_each(|key| owners.entry(key).or_default().push(backend));
        }
        owners.retain(|_, backends| backends.len() > 1);
        for (key, backends) in owners.iter().take(CLASHES_REPORTED) {
            if self.reported_clashes.borrow_mut().insert((*key).to_owned()) {
                let error = clash(list, key, backends.iter().copied()).advise("It is left out of the list.");
                self.host.log(Level::Warn, self.host.explain(&error).to_string());
            }
        }
        let mut items = Array::default();
        for item in listings.iter().flat_map(|(_, listing)| listing.items()) {
            if !owners.contains_key(item.key.as_str()) {
                items.push(&item.json);
            }
        }
        let member = protocol::list_member(list.method()).unwrap_or_default();
        Ok(protocol::result_for(request, &Object::default().with(member, items.json()).json()))
    }

    /// The server and its own name for a tool or prompt, where the prefix alone tells.
    pub(super) fn by_prefix<'a>(&self, shown: &'a str) -> Option<(&Rc<Backend>, &'a str)> {
        let mut candidates = self.backends.iter().filter(|backend| names::may_be_under(&backend.prefix, shown));
        let backend = candidates.next().filter(|_| candidates.next().is_none())?;
        Some((backend, names::unprefixed(&backend.prefix, shown)?))
    }

    pub(super) async fn by_name(&self, list: List, shown: &str, like: &Message) -> Result<(Rc<Backend>, String)> {
        if let Some((backend, name)) = self.by_prefix(shown) {
            return Ok((backend.clone(), name.to_owned()));
        }
        let candidates: Vec<_> =
            self.backends.iter().filter(|it| names::may_be_under(&it.prefix, shown)).cloned().collect();
        let owners = || -> Vec<_> {
            let own_name =
                |backend: &Rc<Backend>| Some((backend.clone(), backend.last_known(list)?.own_key(shown)?.to_owned()));
            candidates.iter().filter_map(own_name).collect()
        };
        // A server whose list is unknown might have the same name.
        if owners().is_empty() || candidates.iter().any(|backend| backend.last_known(list).is_none()) {
            self.refresh(&candidates, list, like).await;
        }
        match owners().as_slice() {
            [owner] => Ok(owner.clone()),
            [] => Err(match candidates.iter().find_map(|backend| Some(backend.blame(&backend.trouble()?))) {
                Some(trouble) => trouble,
                None => Code::InvalidParams.error(format!("None of the servers lists \"{shown:.128}\".")),
            }),
            several => Err(clash(list, shown, several.iter().map(|(backend, _)| backend))),
        }
    }
}

pub fn clash<'a>(list: List, key: &str, backends: impl Iterator<Item = &'a Rc<Backend>>) -> Error {
    let names: Vec<_> = backends.map(|backend| format!("\"{}\"", backend.name)).collect();
    let error = Code::InvalidParams.error(format!("\"{key:.200}\" is claimed by the servers {}.", names.join(" and ")));
    match list {
        List::Tools | List::Prompts => error.advise("Give them different prefixes."),
        List::Resources | List::Templates => error.advise("To reach both, give one of them a bridge of its own."),
    }
}
