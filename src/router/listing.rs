//! One server's list of one kind, as the client is shown it.

use std::collections::BTreeMap;

use super::names;
use crate::{
    error::{Code, Result},
    jsonrpc::{Array, Object, quote},
    limits,
    protocol::{CATALOGS, method},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum List {
    Tools,
    Prompts,
    Resources,
    Templates,
}

impl List {
    pub const ALL: [Self; 4] = [Self::Tools, Self::Prompts, Self::Resources, Self::Templates];

    pub fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|list| list.method() == method)
    }

    pub fn method(self) -> &'static str {
        if self == Self::Templates { method::LIST_TEMPLATES } else { self.catalog().list }
    }

    pub fn catalog(self) -> &'static crate::protocol::Catalog {
        let [tools, prompts, resources] = &CATALOGS;
        match self {
            Self::Tools => tools,
            Self::Prompts => prompts,
            Self::Resources | Self::Templates => resources,
        }
    }

    /// The member that tells its items apart.
    fn key(self) -> &'static str {
        match self {
            Self::Tools | Self::Prompts => "name",
            Self::Resources => "uri",
            Self::Templates => "uriTemplate",
        }
    }
}

#[derive(Default, PartialEq)]
pub struct Listing {
    items: Vec<Item>,
    /// The server's own key for each that the client sees.
    own_keys: BTreeMap<String, String>,
    bytes: usize,
}

#[derive(PartialEq)]
pub struct Item {
    /// Its name or URI, as the client sees it.
    pub key: String,
    pub json: String,
}

impl Listing {
    /// Takes an item as the server lists it. One without a name or URI could never be used, and is left out.
    pub fn add(&mut self, list: List, prefix: &str, json: &str) -> Result<()> {
        self.bytes += json.len();
        if self.items.len() == limits::LISTED_ITEMS || self.bytes > limits::LISTED_BYTES {
            let (items, mebibytes) = (limits::LISTED_ITEMS, limits::LISTED_BYTES >> 20);
            let message = format!("Its answer to {} has more than {items} items or {mebibytes} MiB.", list.method());
            return Err(Code::MessageTooLarge.error(message));
        }
        let item = Object::or_empty(Some(json));
        let Some(own_key) = item.text(list.key()).map(String::from) else { return Ok(()) };
        let key = match list {
            List::Tools => names::shown_for_tool(prefix, &own_key).into_owned(),
            List::Prompts => names::shown(prefix, &own_key).into_owned(),
            List::Resources | List::Templates => own_key.clone(),
        };
        let json = if key == own_key { json.to_owned() } else { item.with("name", quote(&key)).json() };
        self.own_keys.insert(key.clone(), own_key);
        self.items.push(Item { key, json });
        Ok(())
    }

    pub fn items(&self) -> &[Item] {
        &self.items
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.own_keys.keys().map(String::as_str)
    }

    pub fn own_key(&self, shown: &str) -> Option<&str> {
        self.own_keys.get(shown).map(String::as_str)
    }

    /// The items as the server listed them, for `add` to read again.
    pub fn as_listed(&self) -> String {
        let mut array = Array::default();
        for Item { key, json } in &self.items {
            match self.own_key(key).filter(|own_key| own_key != key) {
                Some(own_key) => array.push(&Object::or_empty(Some(json)).with("name", quote(own_key)).json()),
                None => array.push(json),
            }
        }
        array.json()
    }
}
