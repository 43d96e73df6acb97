//! A batch is sent as single messages, which every server takes, and answered as one array.

use std::cell::RefCell;

use crate::{jsonrpc::Message, transport::Sink};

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

impl<F: FnMut(Vec<u8>)> Sink for Batch<F> {
    fn send(&self, answer: Message) {
        let mut array = self.array.borrow_mut();
        let separator = if array.is_empty() { b'[' } else { b',' };
        array.push(separator);
        array.extend(answer.into_line());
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
