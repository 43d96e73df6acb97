//! The shared store. Any operation may fail, the disk may be full, and a killed holder's lock is free at once.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use mcp_gangway::{
    error::{Code, Result},
    host::{Finally, Guard, Notifier, Pending, Store},
};

use crate::world::World;

pub struct Disk {
    world: Rc<World>,
    files: RefCell<BTreeMap<String, String>>,
    locks: RefCell<BTreeSet<String>>,
    unlocked: Notifier,
    /// A file is written beside its place, so replacing one needs room for both.
    pub capacity: Cell<usize>,
    /// Until when every operation fails.
    pub broken_until: Cell<u64>,
    pub failed_writes: Cell<usize>,
}

impl Disk {
    pub fn new(world: &Rc<World>) -> Rc<Self> {
        Rc::new(Self {
            world: world.clone(),
            files: RefCell::default(),
            locks: RefCell::default(),
            unlocked: Notifier::default(),
            capacity: Cell::new(usize::MAX),
            broken_until: Cell::new(0),
            failed_writes: Cell::new(0),
        })
    }

    pub fn holds(&self, text: &str) -> bool {
        self.files.borrow().values().any(|file| file.contains(text))
    }

    pub fn used(&self) -> usize {
        self.files.borrow().values().map(String::len).sum()
    }

    pub fn is_locked(&self) -> bool {
        !self.locks.borrow().is_empty()
    }

    async fn access(&self) -> Result<()> {
        self.world.sleep(self.world.below(4)).await;
        if self.world.now() < self.broken_until.get() || self.world.is_faulty() {
            return Err(Code::StoreFailed.error("EIO"));
        }
        Ok(())
    }

    async fn write(&self, key: String, text: String) -> Result<()> {
        self.access().await?;
        if self.used() + text.len() > self.capacity.get() {
            return Err(Code::StoreFailed.error("ENOSPC"));
        }
        self.files.borrow_mut().insert(key, text);
        Ok(())
    }
}

pub struct Mount(pub Rc<Disk>);

impl Store for Mount {
    fn get(&self, key: &str) -> Pending<Option<String>> {
        let (disk, key) = (self.0.clone(), key.to_owned());
        Box::pin(async move { disk.access().await.map(|()| disk.files.borrow().get(&key).cloned()) })
    }

    fn set(&self, key: &str, record: &str) -> Pending<()> {
        let (disk, key, text) = (self.0.clone(), key.to_owned(), record.to_owned());
        Box::pin(
            async move { disk.write(key, text).await.inspect_err(|_| disk.failed_writes.update(|count| count + 1)) },
        )
    }

    fn delete(&self, key: &str) -> Pending<()> {
        let (disk, key) = (self.0.clone(), key.to_owned());
        Box::pin(async move { disk.access().await.map(|()| drop(disk.files.borrow_mut().remove(&key))) })
    }

    fn set_aside(&self, key: &str) -> Pending<()> {
        panic!("{key} was set aside, although no record here is ever damaged")
    }

    fn lock(&self, key: &str) -> Pending<Guard> {
        let (disk, key) = (self.0.clone(), key.to_owned());
        Box::pin(async move {
            disk.access().await?;
            disk.unlocked.until(|| disk.locks.borrow_mut().insert(key.clone())).await;
            Ok(Box::new(Finally::new(move || {
                disk.locks.borrow_mut().remove(&key);
                disk.unlocked.notify();
            })) as Guard)
        })
    }
}
