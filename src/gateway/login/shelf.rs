//! The store of one person's sign-in at one place, which the OAuth client fills.

use std::{cell::RefCell, collections::BTreeMap, future::ready, rc::Rc};

use crate::host::{Guard, Pending, Store};

pub type Entries = BTreeMap<String, String>;
type Save = Box<dyn Fn(Entries) -> Pending<()>>;

pub struct Shelf {
    entries: RefCell<Entries>,
    /// Without it the entries are in memory only.
    save: RefCell<Option<Save>>,
}

impl Shelf {
    pub fn new(entries: Entries, save: Option<Save>) -> Rc<Self> {
        Rc::new(Self { entries: entries.into(), save: save.into() })
    }

    pub fn entries(&self) -> Entries {
        self.entries.borrow().clone()
    }

    /// Keeps a refresh that is under way from overwriting the sign-in that has replaced this one.
    pub fn stop_saving(&self) {
        self.save.take();
    }

    fn changed(&self) -> Pending<()> {
        match &*self.save.borrow() {
            Some(save) => save(self.entries()),
            None => Box::pin(ready(Ok(()))),
        }
    }
}

impl Store for Shelf {
    fn get(&self, key: &str) -> Pending<Option<String>> {
        Box::pin(ready(Ok(self.entries.borrow().get(key).cloned())))
    }

    fn set(&self, key: &str, record: &str) -> Pending<()> {
        self.entries.borrow_mut().insert(key.to_owned(), record.to_owned());
        self.changed()
    }

    fn delete(&self, key: &str) -> Pending<()> {
        let removed = self.entries.borrow_mut().remove(key);
        if removed.is_some() { self.changed() } else { Box::pin(ready(Ok(()))) }
    }

    fn set_aside(&self, key: &str) -> Pending<()> {
        let removed = self.entries.borrow_mut().remove(key);
        self.set(&format!("{key}.aside"), &removed.unwrap_or_default())
    }

    /// A shelf has one OAuth client, which takes turns by itself.
    fn lock(&self, _: &str) -> Pending<Guard> {
        Box::pin(ready(Ok(Box::new(()) as Guard)))
    }
}
