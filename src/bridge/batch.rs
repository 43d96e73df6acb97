//! A batch is sent as single messages, which every server takes, and answered as one array.

use std::cell::RefCell;

use super::caller::{Answers, as_message};
use crate::{error::Result, jsonrpc::Message};

/// Collects answers, and hands them over when the last call that holds it has ended.
pub struct Batch<F: FnMut(Vec<u8>)> {
    array: RefCell<Vec<u8>>,
    deliver: F,
}

impl<F: FnMut(Vec<u8>)> Batch<F> {
    pub fn new(deliver: F) -> Self {
        Self { array: RefCell::default(), deliver }
    }
}

impl<F: FnMut(Vec<u8>)> Answers for Batch<F> {
    fn answer(&self, id: &str, outcome: Result<Message>) {
        let mut array = self.array.borrow_mut();
        let separator = if array.is_empty() { b'[' } else { b',' };
        array.push(separator);
        array.extend(as_message(id, outcome).into_line());
    }
}

impl<F: FnMut(Vec<u8>)> Drop for Batch<F> {
    fn drop(&mut self) {
        let mut array = self.array.take();
        if !array.is_empty() {
            array.push(b']');
            (self.deliver)(array);
        }
    }
}
