use std::mem;

use super::{Bounded, Frame};

/// Splits a byte stream into lines of bounded size, leaving out blank ones.
pub struct Lines {
    line: Bounded,
    /// A carriage return is held back until it is known not to end the line.
    has_return: bool,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { line: Bounded::new(limit), has_return: false }
    }

    /// Consumes `chunk` up to the end of the next line, or all of it if it ends none.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Option<Frame> {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let (line, rest) = chunk.split_at(end);
            self.push(line);
            *chunk = rest.get(1..).unwrap_or_default();
            if let Some(frame) = self.finish() {
                return Some(frame);
            }
        }
        self.push(mem::take(chunk));
        None
    }

    fn push(&mut self, bytes: &[u8]) {
        if !bytes.is_empty() {
            if mem::replace(&mut self.has_return, bytes.ends_with(b"\r")) {
                self.line.push(b"\r");
            }
            self.line.push(bytes.strip_suffix(b"\r").unwrap_or(bytes));
        }
    }

    /// The line in progress, for input that ends without a newline.
    pub fn finish(&mut self) -> Option<Frame> {
        self.has_return = false;
        match self.line.take() {
            Frame::Whole(line) => {
                let is_blank = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii_start().is_empty();
                (!is_blank).then_some(Frame::Whole(line))
            }
            too_large => Some(too_large),
        }
    }
}
