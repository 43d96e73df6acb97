//! Lines on their way to the host, which gets them in as few pieces as it can take.

use std::{
    cell::{Cell, RefCell},
    collections::VecDeque,
    task::{Context, Poll},
};

use super::operations::Driver;
use crate::host::{Notifier, Output};

/// Small lines are joined up to this size. Large ones are handed over in pieces of it, so that the
/// host never holds a second copy of a whole message. So a piece that holds a line feed ends with one.
const PIECE: usize = 256 << 10;

/// Ends on a character, for readers that decode each piece by itself.
fn first_piece(text: &[u8]) -> &[u8] {
    let is_inside_character = |index: &usize| text.get(*index).is_some_and(|byte| byte & 0xc0 == 0x80);
    let end = (PIECE - 3..=PIECE).rfind(|index| !is_inside_character(index)).unwrap_or(PIECE);
    text.get(..end).unwrap_or(text)
}

#[derive(Default)]
pub struct Outbox {
    buffers: RefCell<VecDeque<Vec<u8>>>,
    /// How much of the first buffer the host has had.
    offset: Cell<usize>,
    unsent: Cell<usize>,
    is_host_full: Cell<bool>,
    eased: Notifier,
}

impl Outbox {
    pub fn is_empty(&self) -> bool {
        self.unsent.get() == 0
    }

    pub fn host_drained(&self) {
        self.is_host_full.set(false);
        self.eased.notify_in_turn();
    }

    pub fn flush(&self, driver: &Driver) {
        while !self.is_host_full.get() {
            let Some(buffer) = self.buffers.borrow_mut().pop_front() else { break };
            let rest = buffer.get(self.offset.get()..).unwrap_or_default();
            let piece = first_piece(rest);
            self.unsent.set(self.unsent.get() - piece.len());
            self.is_host_full.set(true);
            if driver.write(piece) {
                self.host_drained();
            }
            if piece.len() < rest.len() {
                self.offset.set(self.offset.get() + piece.len());
                self.buffers.borrow_mut().push_front(buffer);
            } else {
                self.offset.set(0);
            }
        }
    }

    fn append(&self, bytes: Vec<u8>) {
        self.unsent.set(self.unsent.get() + bytes.len());
        let mut buffers = self.buffers.borrow_mut();
        match buffers.back_mut() {
            Some(last) if last.len() + bytes.len() <= PIECE => last.extend_from_slice(&bytes),
            _ => buffers.push_back(bytes),
        }
    }
}

impl Output for Outbox {
    fn write(&self, mut line: Vec<u8>) {
        line.reserve_exact(1);
        line.push(b'\n');
        self.append(line);
    }

    fn poll_behind_by_at_most(&self, bytes: usize, cx: &mut Context) -> Poll<()> {
        if self.unsent.get() <= bytes + PIECE {
            return Poll::Ready(());
        }
        self.eased.register(cx.waker());
        Poll::Pending
    }
}
