//! The current record, kept in step with the store that other copies share.
//!
//! A store may fail at any moment. So a stored refresh token is spent only once there is room for its successor, and a
//! record that could not be written is written again for as long as this copy runs.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::lock::{Mutex, MutexGuard};
use serde_json::json;

use super::{
    OAuthClient, notes,
    record::{self, Record, StoreEntry},
    refresh::Refresh,
};
use crate::{
    error::{Code, Error, Result},
    host::{Backoff, Guard, Level, SignInProgress, Store},
};

/// Longer than it takes to evict a holder that has died on another machine.
const LOCK_PATIENCE: Duration = Duration::from_secs(90);
const FIRST_SAVE_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_SAVE_PAUSE: Duration = Duration::from_secs(10);
/// How long a copy that is about to end tries to save what it holds.
const LAST_CHANCE: Duration = Duration::from_secs(2);
const LAST_TRIES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Renewal {
    Fresh,
    /// Another copy had stored a newer token, which may have ended since.
    Adopted,
    /// Only a new sign-in can help.
    Impossible,
}

/// What a record may take the place of in the store.
#[derive(Clone, PartialEq)]
pub enum Replaces {
    /// Even a record that cannot be read, which is set aside.
    Anything,
    AnyReadable,
    /// The grant with this id. Any other was stored later, and is taken over.
    Grant(Option<String>),
    /// A record whose refresh token we have spent. A copy that replayed it would end the grant, so the lock is kept.
    Spent,
}

/// The current record is newer than what the store holds.
#[derive(Clone)]
struct Unsaved {
    replaces: Replaces,
    cause: Option<Error>,
}

pub struct TokenCache {
    client: Rc<OAuthClient>,
    current: RefCell<Option<Rc<Record>>>,
    unsaved: RefCell<Option<Unsaved>>,
    is_retrying: Cell<bool>,
    /// A refresh token that stays stored, but is not tried while a new sign-in is.
    stuck: RefCell<Option<String>>,
    /// Lets one change run at a time in this copy, and holds the lock that excludes the other copies.
    store_lock: Mutex<Option<Guard>>,
}

/// The right to change the record.
struct Turn<'a> {
    cache: &'a TokenCache,
    store_lock: MutexGuard<'a, Option<Guard>>,
}

impl Turn<'_> {
    async fn lock_store(&mut self) -> Result<()> {
        if self.store_lock.is_none() {
            let client = &self.cache.client;
            let Some(lock) = client.host.within(LOCK_PATIENCE, self.cache.store().lock(&client.key)).await else {
                return Err(Code::StoreFailed.error("another copy of the bridge keeps it locked"));
            };
            *self.store_lock = Some(lock?);
        }
        Ok(())
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        if self.cache.replaces() != Some(Replaces::Spent) {
            *self.store_lock = None;
        }
    }
}

impl TokenCache {
    pub fn new(client: &Rc<OAuthClient>) -> Rc<Self> {
        Rc::new(Self {
            client: client.clone(),
            current: RefCell::default(),
            unsaved: RefCell::default(),
            is_retrying: Cell::new(false),
            stuck: RefCell::default(),
            store_lock: Mutex::new(None),
        })
    }

    fn store(&self) -> &dyn Store {
        &*self.client.host.ports.store
    }

    /// A machine's token is replaced without anyone's help, so it is never written down.
    fn uses_store(&self) -> bool {
        self.client.options.grant.needs_person()
    }

    async fn turn(&self) -> Turn<'_> {
        Turn { cache: self, store_lock: self.store_lock.lock().await }
    }

    pub fn current(&self) -> Option<Rc<Record>> {
        self.current.borrow().clone()
    }

    fn set_current(&self, record: Option<Record>) {
        self.current.replace(record.inspect(|record| self.client.note_secrets(record)).map(Rc::new));
    }

    /// `None` if the current record is saved.
    fn replaces(&self) -> Option<Replaces> {
        self.unsaved.borrow().as_ref().map(|unsaved| unsaved.replaces.clone())
    }

    pub fn is_renewable(&self, record: &Record) -> bool {
        !self.uses_store() || record.tokens.refresh.is_some() && record.tokens.refresh != *self.stuck.borrow()
    }

    /// Gives a refresh token that was stuck another chance.
    pub fn sign_in_ended(&self) {
        self.stuck.take();
    }

    /// Takes over whatever another copy, a login or a logout has left.
    pub async fn reload(&self) -> Result<Option<Rc<Record>>> {
        if self.uses_store() && self.replaces().is_none() {
            let before = self.current();
            let stored = record::load(self.store(), &self.client.key).await?;
            // A record kept during the reading is newer than the one that was read.
            if self.current().as_ref().map(Rc::as_ptr) == before.as_ref().map(Rc::as_ptr) {
                self.set_current(stored);
            }
        }
        Ok(self.current())
    }

    /// Keeps the result of a new sign-in.
    pub async fn keep(self: &Rc<Self>, record: Record, replaces: Replaces) {
        if !self.uses_store() {
            return self.set_current(Some(record));
        }
        let mut turn = self.turn().await;
        // By the time of a later try, another copy may have signed in.
        let later = match self.replaces() {
            Some(unchanged) => unchanged,
            None if replaces == Replaces::Anything => Replaces::Anything,
            None => Replaces::Grant(self.current().map(|earlier| earlier.grant.id.clone())),
        };
        self.set_current(Some(record));
        self.mark_unsaved(later);
        self.save(&mut turn, replaces).await;
    }

    /// Gets a token newer than the one in `used`, without a person.
    pub async fn refresh(self: &Rc<Self>, used: Option<Rc<Record>>) -> Result<Renewal> {
        let is_newer = |latest: &Record| {
            latest.supersedes(used.as_deref()) && !latest.tokens.lifetime.is_over(self.client.host.unix_ms())
        };
        if !self.uses_store() {
            return match self.current() {
                None => Ok(Renewal::Impossible),
                Some(latest) if is_newer(&latest) => Ok(Renewal::Adopted),
                Some(latest) => {
                    self.set_current(Some(self.client.machine_grant(latest.grant.clone()).await?));
                    Ok(Renewal::Fresh)
                }
            };
        }
        let mut turn = self.turn().await;
        self.save_again(&mut turn).await;
        let is_stored = self.replaces().is_none();
        let locked = if is_stored { turn.lock_store().await } else { Ok(()) };
        let Some(latest) = self.reload().await? else { return Ok(Renewal::Impossible) };
        if is_newer(&latest) {
            return Ok(Renewal::Adopted);
        }
        let Some(token) = latest.tokens.refresh.as_ref().filter(|_| self.is_renewable(&latest)) else {
            return Ok(Renewal::Impossible);
        };
        if !is_stored {
            return self.spend(&latest, token).await;
        }
        let no_room = |cause: Error| {
            let problem = format!("The token is not renewed, as the next could not be stored ({cause}).");
            Code::StoreFailed
                .error(problem)
                .advise("The sign-in is kept, and works again once the store can be written.")
        };
        locked.map_err(no_room)?;
        self.reserve_room(&latest).await.map_err(no_room)?;
        let renewal = self.spend(&latest, token).await;
        self.client.forget(notes::RESERVE).await;
        renewal
    }

    async fn spend(self: &Rc<Self>, latest: &Record, token: &str) -> Result<Renewal> {
        let (host, is_stored) = (&self.client.host, self.replaces().is_none());
        let refresh = self.client.refresh(latest, token).await;
        if let Err(cause) | Ok(Refresh::Ended(cause) | Refresh::Stuck(cause)) = &refresh {
            self.client.note_setback(&cause.clone().during("A refresh failed")).await;
        }
        let refresh = refresh.map_err(|cause| {
            let cause = cause.during("The token could not be renewed for now");
            cause.advise("The sign-in is kept, so try again.").advise("If this lasts, run {command.login}.")
        })?;
        match refresh {
            Refresh::Done(record) => {
                if is_stored && let Err(cause) = self.write(&record).await {
                    self.mark_unsaved(Replaces::Spent);
                    self.note_failure(cause);
                }
                self.set_current(Some(*record));
                self.client.report(SignInProgress::Refreshed);
                return Ok(Renewal::Fresh);
            }
            Refresh::Ended(reason) => {
                host.log(Level::Info, format!("The stored sign-in has ended. {reason}"));
                let mut ended = latest.clone();
                ended.tokens.refresh = None;
                if is_stored {
                    self.write(&ended).await.ok();
                }
                self.set_current(Some(ended));
            }
            Refresh::Stuck(reason) => {
                host.log(Level::Info, format!("The stored sign-in is no longer accepted. {reason}"));
                self.stuck.replace(Some(token.into()));
            }
        }
        Ok(Renewal::Impossible)
    }

    /// Shows that the store takes a record like this one, and holds the room for it. Tokens may grow.
    async fn reserve_room(&self, record: &Record) -> Result<()> {
        self.client.write_note(notes::RESERVE, ".".repeat(2 * json!(record).to_string().len())).await
    }

    /// The caller holds the store's lock.
    async fn write(&self, record: &Record) -> Result<()> {
        if record::save(self.store(), &self.client.key, record).await.is_ok() {
            return Ok(());
        }
        self.client.forget(notes::RESERVE).await;
        record::save(self.store(), &self.client.key, record).await
    }

    fn mark_unsaved(self: &Rc<Self>, replaces: Replaces) {
        self.unsaved.replace(Some(Unsaved { replaces, cause: None }));
        if self.is_retrying.replace(true) {
            return;
        }
        let this = self.clone();
        self.client.host.tasks.detach(async move {
            let mut backoff = Backoff::new(FIRST_SAVE_PAUSE, LONGEST_SAVE_PAUSE);
            while this.replaces().is_some() {
                this.client.host.sleep(backoff.delay()).await;
                this.save_again(&mut this.turn().await).await;
            }
            this.is_retrying.set(false);
        });
    }

    fn note_failure(&self, cause: Error) {
        let warning = format!("The sign-in could not be saved. Until it can, it lasts only while this runs: {cause}");
        let is_first = self.unsaved.borrow_mut().as_mut().is_some_and(|unsaved| unsaved.cause.replace(cause).is_none());
        if is_first {
            self.client.host.log(Level::Warn, warning);
        }
    }

    async fn save_again(&self, turn: &mut Turn<'_>) {
        if let Some(replaces) = self.replaces() {
            self.save(turn, replaces).await;
        }
    }

    async fn save(&self, turn: &mut Turn<'_>, replaces: Replaces) {
        match self.try_to_save(turn, replaces).await {
            Ok(()) => drop(self.unsaved.take()),
            Err(cause) => self.note_failure(cause),
        }
    }

    async fn try_to_save(&self, turn: &mut Turn<'_>, replaces: Replaces) -> Result<()> {
        let Some(record) = self.current() else { return Ok(()) };
        let locked = turn.lock_store().await;
        if replaces == Replaces::Spent {
            return self.write(&record).await;
        }
        let is_in_the_way = match record::inspect::<Record>(self.store(), &self.client.key).await {
            Ok(StoreEntry::Found(stored)) => match &replaces {
                Replaces::Grant(earlier) if earlier.as_ref() != Some(&stored.grant.id) => {
                    self.set_current(Some(stored));
                    return Ok(());
                }
                _ => false,
            },
            Ok(StoreEntry::Nothing) => false,
            Ok(StoreEntry::Damaged) => true,
            Err(_) if replaces == Replaces::Anything => true,
            Err(cause) => return Err(cause),
        };
        locked?;
        if is_in_the_way {
            self.reserve_room(&record).await?;
            self.client.forget(notes::RESERVE).await;
            self.set_aside().await?;
        }
        self.write(&record).await
    }

    /// Tries a last few times to save the current record. Fails with the reason why it is not saved.
    pub async fn flush(&self) -> Result<()> {
        let host = &self.client.host;
        let tries = async {
            for _ in 0..LAST_TRIES {
                if self.replaces().is_none() {
                    break;
                }
                host.sleep(FIRST_SAVE_PAUSE).await;
                self.save_again(&mut self.turn().await).await;
            }
        };
        host.within(LAST_CHANCE, tries).await;
        match self.unsaved.borrow().clone() {
            Some(unsaved) => Err(unsaved.cause.unwrap_or_else(|| Code::StoreFailed.error("The store is too slow."))),
            None => Ok(()),
        }
    }

    /// Removes the stored record and returns it. One that cannot be read is set aside instead.
    pub async fn remove(&self) -> Result<Option<Record>> {
        if !self.uses_store() {
            return Ok(None);
        }
        let mut turn = self.turn().await;
        turn.lock_store().await?;
        let record = match record::inspect(self.store(), &self.client.key).await {
            Ok(StoreEntry::Found(record)) => Some(record),
            Ok(StoreEntry::Nothing) => None,
            Ok(StoreEntry::Damaged) | Err(_) => self.set_aside().await.map(|()| None)?,
        };
        self.store().delete(&self.client.key).await?;
        Ok(record.inspect(|record| self.client.note_secrets(record)))
    }

    async fn set_aside(&self) -> Result<()> {
        let key = &self.client.key;
        self.store().set_aside(key).await?;
        self.client.host.log(Level::Warn, format!("The unreadable sign-in {key} was set aside."));
        Ok(())
    }
}
