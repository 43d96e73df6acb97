//! The current record, kept in step with the store that other copies share.

use std::{cell::RefCell, rc::Rc};

use super::{
    Setup,
    record::{self, Record, Stored},
};
use crate::{
    error::{Error, Result},
    host::{Guard, Level, Store},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Renewal {
    Fresh,
    /// Another copy had stored a newer token, which may have ended since.
    Adopted,
    Dead,
}

pub struct Keeper {
    setup: Rc<Setup>,
    current: RefCell<Option<Rc<Record>>>,
    /// Why the store could not take the current record, so that what it holds is older.
    unsaved: RefCell<Option<Error>>,
}

impl Keeper {
    pub fn new(setup: &Rc<Setup>) -> Self {
        Self { setup: setup.clone(), current: RefCell::default(), unsaved: RefCell::default() }
    }

    /// A machine's token is replaced without anyone's help, so it is never written down.
    fn store(&self) -> Option<&dyn Store> {
        self.setup.options.grant.needs_person().then_some(&*self.setup.host.ports.store)
    }

    pub fn current(&self) -> Option<Rc<Record>> {
        self.current.borrow().clone()
    }

    pub fn unsaved(&self) -> Option<Error> {
        self.unsaved.borrow().clone()
    }

    /// Takes over whatever another copy, a login or a logout has left.
    pub async fn reload(&self) -> Result<Option<Rc<Record>>> {
        if let Some(store) = self.store().filter(|_| self.unsaved().is_none()) {
            let before = self.current();
            let stored = record::load::<Record>(store, &self.setup.key).await?;
            // A record kept during the reading is newer than the one that was read.
            if self.current().as_ref().map(Rc::as_ptr) == before.as_ref().map(Rc::as_ptr) {
                self.current.replace(stored.inspect(|record| self.setup.note_secrets(record)).map(Rc::new));
            }
        }
        Ok(self.current())
    }

    async fn write(&self, record: &Record) -> Result<()> {
        match self.store() {
            Some(store) => record::save(store, &self.setup.key, record).await,
            None => Ok(()),
        }
    }

    /// Lets a record be used, once writing it has been tried.
    fn adopt(&self, record: Record, written: Result<()>) {
        if let Err(cause) = &written {
            let text = format!("The sign-in could not be saved, and lasts only while this process runs: {cause}");
            self.setup.host.log(Level::Warn, text);
        }
        self.unsaved.replace(written.err());
        self.current.replace(Some(Rc::new(record)));
    }

    /// The caller holds the lock.
    async fn save(&self, record: Record) {
        let written = match self.unsaved() {
            // The store may by now hold a later sign-in, or one that cannot be read.
            Some(cause) if !self.is_vacant().await => Err(cause),
            _ => self.write(&record).await,
        };
        self.adopt(record, written);
    }

    async fn is_vacant(&self) -> bool {
        matches!(self.setup.host.ports.store.get(&self.setup.key).await, Ok(None))
    }

    async fn lock(&self) -> Result<Option<Guard>> {
        match self.store() {
            Some(store) => store.lock(&self.setup.key).await.map(Some),
            None => Ok(None),
        }
    }

    /// Keeps the result of a new sign-in.
    pub async fn keep(&self, record: Record) {
        let written = async {
            let _lock = self.lock().await?;
            self.read_or_set_aside().await?;
            self.write(&record).await
        };
        let written = written.await;
        self.adopt(record, written);
    }

    /// Gets a token newer than the one in `used`, without a person.
    pub async fn refresh(&self, used: Option<Rc<Record>>) -> Result<Renewal> {
        let lock = self.lock().await;
        let Some(latest) = self.reload().await? else { return Ok(Renewal::Dead) };
        if latest.supersedes(used.as_deref()) && !latest.tokens.lifetime.is_over(self.setup.host.unix_ms()) {
            return Ok(Renewal::Adopted);
        }
        if !self.setup.options.grant.needs_person() {
            self.save(self.setup.machine_grant(&latest.terms).await?).await;
            return Ok(Renewal::Fresh);
        }
        let Some(token) = &latest.tokens.refresh else { return Ok(Renewal::Dead) };
        // A stored token is not spent where its successor cannot be stored.
        if let (Err(cause), None) = (&lock, self.unsaved()) {
            return Err(cause.clone().during("The token is not renewed, as the store cannot be written"));
        }
        match self.setup.refresh(&latest, token).await {
            Ok(record) => {
                let has_rotated = record.tokens.refresh.as_ref() != Some(token);
                let was_saved = self.unsaved().is_none();
                self.save(record).await;
                if has_rotated && was_saved && self.unsaved().is_some() {
                    // A copy that replayed the spent token would end the grant for this one too.
                    self.setup.host.ports.store.delete(&self.setup.key).await.ok();
                }
                self.setup.report("refreshed");
                Ok(Renewal::Fresh)
            }
            Err(refusal) if refusal.is_final => {
                self.setup.host.log(Level::Info, format!("The stored sign-in has ended. {}", refusal.error));
                let mut dead = Record::clone(&latest);
                dead.tokens.refresh = None;
                self.save(dead).await;
                Ok(Renewal::Dead)
            }
            Err(refusal) => Err(refusal.error.during(
                "The token could not be renewed for now. The sign-in is kept, so try again; if this lasts, run \
                 \"mcp-gangway login\" with the same arguments. The cause",
            )),
        }
    }

    /// Removes the stored record and returns it. One that cannot be read is set aside instead.
    pub async fn remove(&self) -> Result<Option<Record>> {
        let _lock = self.lock().await?;
        let record = self.read_or_set_aside().await?;
        if let Some(store) = self.store() {
            store.delete(&self.setup.key).await?;
        }
        Ok(record.inspect(|record| self.setup.note_secrets(record)))
    }

    async fn read_or_set_aside(&self) -> Result<Option<Record>> {
        let (Some(store), key) = (self.store(), &self.setup.key) else { return Ok(None) };
        match record::inspect(store, key).await {
            Ok(Stored::Found(record)) => return Ok(Some(record)),
            Ok(Stored::Nothing) => return Ok(None),
            Ok(Stored::Damaged) | Err(_) => store.set_aside(key).await?,
        }
        self.setup.host.log(Level::Warn, format!("The unreadable sign-in {key} was set aside."));
        Ok(None)
    }
}
