use std::{cell::RefCell, collections::HashMap};

/// Values that expire, of which a bounded number is kept.
pub struct Cache<T> {
    entries: RefCell<HashMap<String, (T, u64)>>,
    capacity: usize,
}

impl<T: Clone> Cache<T> {
    pub fn new(capacity: usize) -> Self {
        Self { entries: RefCell::default(), capacity }
    }

    pub fn get(&self, key: &str, now_ms: u64) -> Option<T> {
        self.entries.borrow().get(key).filter(|(_, until)| now_ms < *until).map(|(value, _)| value.clone())
    }

    pub fn insert(&self, key: &str, value: T, until_ms: u64) -> T {
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= self.capacity {
            entries.clear();
        }
        entries.insert(key.to_owned(), (value.clone(), until_ms));
        value
    }

    pub fn clear(&self) {
        self.entries.take();
    }
}
