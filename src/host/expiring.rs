use std::{cell::RefCell, collections::BTreeMap, rc::Rc, time::Duration};

use super::{Host, Task};

/// Values that are each dropped when their time is up, unless they have been taken by then.
pub struct Expiring<T>(Rc<RefCell<BTreeMap<String, (T, Task)>>>);

impl<T> Default for Expiring<T> {
    fn default() -> Self {
        Self(Rc::default())
    }
}

impl<T: 'static> Expiring<T> {
    pub fn insert(&self, host: &Rc<Host>, key: String, value: T, lifetime: Duration) {
        let (entries, clock, own_key) = (self.0.clone(), host.clone(), key.clone());
        let expiry = host.tasks.start(async move {
            clock.sleep(lifetime).await;
            // Dropped after the borrow, since dropping a value may use this table.
            let _expired = entries.borrow_mut().remove(&own_key);
        });
        let _replaced = self.0.borrow_mut().insert(key, (value, expiry));
    }

    pub fn get(&self, key: &str) -> Option<T>
    where
        T: Clone,
    {
        self.0.borrow().get(key).map(|(value, _)| value.clone())
    }

    pub fn take_if(&self, key: &str, is_wanted: impl FnOnce(&T) -> bool) -> Option<T> {
        let mut entries = self.0.borrow_mut();
        entries.get(key).filter(|(value, _)| is_wanted(value))?;
        entries.remove(key).map(|(value, _)| value)
    }

    pub fn sum(&self, measure: impl Fn(&T) -> usize) -> usize {
        self.0.borrow().values().map(|(value, _)| measure(value)).sum()
    }

    pub fn clear(&self) {
        drop(self.0.take());
    }
}
