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

    /// When it is full, the value that expires first makes room.
    pub fn insert(&self, key: &str, value: T, until_ms: u64) -> T {
        let mut entries = self.entries.borrow_mut();
        if entries.len() >= self.capacity && !entries.contains_key(key) {
            let first = entries.iter().min_by_key(|(_, (_, until))| *until).map(|(key, _)| key.clone());
            entries.remove(&first.unwrap_or_default());
        }
        entries.insert(key.to_owned(), (value.clone(), until_ms));
        value
    }

    pub fn clear(&self) {
        self.entries.take();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_cache_gives_up_only_the_value_that_expires_first() {
        let cache = Cache::new(3);
        for (key, until) in [("a", 20), ("b", 10), ("c", 30), ("c", 35), ("d", 40)] {
            cache.insert(key, until, until);
        }
        assert_eq!(["a", "b", "c", "d"].map(|key| cache.get(key, 0)), [Some(20), None, Some(35), Some(40)]);
    }
}
