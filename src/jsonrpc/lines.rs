use super::{Bounded, Frame};

/// Splits a byte stream into lines of bounded size, leaving out blank ones.
pub struct Lines(Bounded);

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self(Bounded::new(limit))
    }

    /// Consumes `chunk` up to the end of the next line, or all of it if it ends none.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Option<Frame> {
        while let Some(end) = memchr::memchr(b'\n', chunk) {
            let (line, rest) = chunk.split_at(end);
            self.0.push(line.strip_suffix(b"\r").unwrap_or(line));
            *chunk = rest.get(1..).unwrap_or_default();
            if let Some(frame) = self.finish() {
                return Some(frame);
            }
        }
        self.0.push(std::mem::take(chunk));
        None
    }

    /// The line in progress, for input that ends without a newline.
    pub fn finish(&mut self) -> Option<Frame> {
        match self.0.take() {
            Frame::Whole(mut line) => {
                line.pop_if(|last| *last == b'\r');
                let is_blank = line.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&line).trim_ascii_start().is_empty();
                (!is_blank).then_some(Frame::Whole(line))
            }
            too_large => Some(too_large),
        }
    }
}
