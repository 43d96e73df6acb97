//! The current record, kept in step with the store that other copies share.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use super::{
    Setup,
    record::{self, Record},
};
use crate::{
    error::Result,
    host::{Level, Store},
};

pub struct Keeper {
    setup: Rc<Setup>,
    current: RefCell<Option<Rc<Record>>>,
    /// The store could not take the current record, so what it holds is older.
    is_unsaved: Cell<bool>,
}

impl Keeper {
    pub fn new(setup: &Rc<Setup>) -> Self {
        Self { setup: setup.clone(), current: RefCell::default(), is_unsaved: Cell::new(false) }
    }

    /// A machine's token is replaced without anyone's help, so it is never written down.
    fn store(&self) -> Option<&dyn Store> {
        self.setup.options.grant.needs_person().then_some(&*self.setup.host.ports.store)
    }

    pub fn current(&self) -> Option<Rc<Record>> {
        self.current.borrow().clone()
    }

    /// Takes over whatever another copy, a login or a logout has left.
    pub async fn reload(&self) -> Result<Option<Rc<Record>>> {
        if let Some(store) = self.store().filter(|_| !self.is_unsaved.get()) {
            let before = self.current();
            let stored = record::load::<Record>(store, &self.setup.key).await?;
            // A record kept during the reading is newer than the one that was read.
            if self.current().as_ref().map(Rc::as_ptr) == before.as_ref().map(Rc::as_ptr) {
                self.current.replace(stored.inspect(|record| self.setup.note_secrets(record)).map(Rc::new));
            }
        }
        Ok(self.current())
    }

    /// Saves a record, and only then lets it be used. The caller holds the lock.
    async fn save(&self, record: Record) {
        if let Some(store) = self.store() {
            let saved = record::save(store, &self.setup.key, &record).await;
            self.is_unsaved.set(saved.is_err());
            if let Err(cause) = saved {
                let text = format!("The sign-in could not be saved, and lasts only while this process runs: {cause}");
                self.setup.host.log(Level::Warn, text);
            }
        }
        self.current.replace(Some(Rc::new(record)));
    }

    async fn lock(&self) -> Result<Option<crate::host::Guard>> {
        match self.store() {
            Some(store) => store.lock(&self.setup.key).await.map(Some),
            None => Ok(None),
        }
    }

    /// Keeps the result of a new sign-in.
    pub async fn keep(&self, record: Record) {
        let _lock = self.lock().await;
        self.save(record).await;
    }

    /// Gets a token newer than the one in `used`, without a person. Returns false if the grant is dead.
    pub async fn refresh(&self, used: Option<Rc<Record>>) -> Result<bool> {
        let _lock = self.lock().await?;
        let Some(latest) = self.reload().await? else { return Ok(false) };
        if latest.supersedes(used.as_deref()) && !latest.tokens.lifetime.is_over(self.setup.host.now()) {
            return Ok(true);
        }
        if !self.setup.options.grant.needs_person() {
            self.save(self.setup.machine_grant(&latest.terms).await?).await;
            return Ok(true);
        }
        let Some(token) = &latest.tokens.refresh else { return Ok(false) };
        match self.setup.refresh(&latest, token).await {
            Ok(record) => {
                self.save(record).await;
                self.setup.report("refreshed");
                Ok(true)
            }
            Err(refusal) if refusal.is_final => {
                self.setup.host.log(Level::Info, format!("The stored sign-in has ended. {}", refusal.error));
                let mut dead = Record::clone(&latest);
                dead.tokens.refresh = None;
                self.save(dead).await;
                Ok(false)
            }
            Err(refusal) => Err(refusal.error.during("The token could not be renewed for now; the sign-in is kept")),
        }
    }

    /// Removes the stored record and returns it. One that cannot be read is set aside instead.
    pub async fn remove(&self) -> Result<Option<Rc<Record>>> {
        let _lock = self.lock().await?;
        let record = self.reload_or_set_aside().await?;
        self.setup.host.ports.store.delete(&self.setup.key).await?;
        self.current.take();
        Ok(record)
    }

    pub async fn reload_or_set_aside(&self) -> Result<Option<Rc<Record>>> {
        if let Ok(record) = self.reload().await {
            return Ok(record);
        }
        self.setup.host.ports.store.set_aside(&self.setup.key).await?;
        self.setup.host.log(Level::Warn, format!("The unreadable sign-in {} was set aside.", self.setup.key));
        Ok(None)
    }
}
