//! Steps over JSON, checking it and noting where its parts are.
//!
//! It accepts exactly what serde_json's `IgnoredAny` does, which property tests hold it to. That takes
//! five times as long over text full of escapes, as most tool results are.

use std::ops::Range;

use wide::u8x16;

pub type Span = Range<usize>;

const BLOCK: usize = 16;

/// Each method returns `None` at anything that is not JSON.
pub struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], at: usize) -> Self {
        Self { bytes, at }
    }

    pub fn position(&self) -> usize {
        self.at
    }

    /// Reads a text that must hold nothing but what `read` takes.
    pub fn over<T>(text: &'a str, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut cursor = Self::new(text.as_bytes(), 0);
        read(&mut cursor).filter(|_| cursor.peek().is_none())
    }

    /// The next byte that is not white space.
    pub fn peek(&mut self) -> Option<u8> {
        loop {
            match *self.bytes.get(self.at)? {
                b' ' | b'\n' | b'\r' | b'\t' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    /// Steps over an object. `read` gets each key, and must step over its value.
    pub fn object(&mut self, mut read: impl FnMut(&mut Self, Span) -> Option<()>) -> Option<Span> {
        self.token(b'{')?;
        let start = self.at - 1;
        let mut has_more = self.peek()? != b'}';
        while has_more {
            let key = self.key()?;
            read(self, key)?;
            has_more = self.token(b',').is_some();
        }
        self.token(b'}').map(|()| start..self.at)
    }

    /// From the start of an array or the end of an element, steps over the next element.
    pub fn next_element(&mut self) -> Option<Span> {
        self.token(b'[').or_else(|| self.token(b','))?;
        self.value()
    }

    /// From the start of an object or the end of a member, steps over the next key and value.
    pub fn next_member(&mut self) -> Option<(Span, Span)> {
        self.token(b'{').or_else(|| self.token(b','))?;
        Some((self.key()?, self.value()?))
    }

    /// Steps over any value. It does not recurse, so no depth overflows the stack.
    pub fn value(&mut self) -> Option<Span> {
        self.peek()?;
        let (start, mut closers) = (self.at, Vec::new());
        loop {
            match self.peek()? {
                b'"' => self.string()?,
                open @ (b'{' | b'[') => {
                    let close = if open == b'{' { b'}' } else { b']' };
                    self.at += 1;
                    if self.token(close).is_none() {
                        closers.push(close);
                        self.begin_item(close)?;
                        continue;
                    }
                }
                b't' => self.word(b"true")?,
                b'f' => self.word(b"false")?,
                b'n' => self.word(b"null")?,
                _ => self.number()?,
            }
            loop {
                let Some(&close) = closers.last() else { return Some(start..self.at) };
                if self.token(b',').is_some() {
                    break self.begin_item(close)?;
                }
                self.token(close)?;
                closers.pop();
            }
        }
    }

    fn begin_item(&mut self, close: u8) -> Option<()> {
        if close == b'}' { self.key().map(drop) } else { Some(()) }
    }

    /// Steps over a key and its colon.
    fn key(&mut self) -> Option<Span> {
        self.peek().filter(|byte| *byte == b'"')?;
        let start = self.at;
        self.string()?;
        let span = start..self.at;
        self.token(b':').map(|()| span)
    }

    pub fn token(&mut self, byte: u8) -> Option<()> {
        (self.peek()? == byte).then(|| self.at += 1)
    }

    fn word<const LENGTH: usize>(&mut self, word: &[u8; LENGTH]) -> Option<()> {
        (self.bytes.get(self.at..)?.first_chunk()? == word).then(|| self.at += LENGTH)
    }

    fn number(&mut self) -> Option<()> {
        self.word(b"-");
        self.word(b"0").or_else(|| self.digits())?;
        if self.word(b".").is_some() {
            self.digits()?;
        }
        if self.word(b"e").or_else(|| self.word(b"E")).is_some() {
            self.word(b"+").or_else(|| self.word(b"-"));
            self.digits()?;
        }
        Some(())
    }

    fn digits(&mut self) -> Option<()> {
        let count = self.bytes.get(self.at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
        (count > 0).then(|| self.at += count)
    }

    /// Starts at the opening quote.
    fn string(&mut self) -> Option<()> {
        let mut start = self.at + 1;
        loop {
            let rest = self.bytes.get(start..)?;
            let (mut marks, mut length) = (marks_in(rest), BLOCK);
            while marks != 0 {
                let offset = marks.trailing_zeros() as usize;
                let end = match rest.get(offset..)? {
                    [b'"', ..] => {
                        self.at = start + offset + 1;
                        return Some(());
                    }
                    [b'\\', b'u', hex @ ..] if hex.first_chunk::<4>()?.iter().all(u8::is_ascii_hexdigit) => offset + 6,
                    [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => offset + 2,
                    _ => return None,
                };
                // An escape hides the marks within it, and may reach into the next block.
                marks &= u32::MAX << end;
                length = length.max(end);
            }
            start += length;
        }
    }
}

/// A bit for each quote, backslash and control character in the first block. Its missing bytes count as the last.
fn marks_in(bytes: &[u8]) -> u32 {
    let block = u8x16::from_array(bytes.first_chunk().copied().unwrap_or_else(|| padded(bytes)));
    let is = |byte| block.simd_eq(u8x16::splat(byte));
    (is(b'"') | is(b'\\') | block.min(u8x16::splat(0x1f)).simd_eq(block)).to_bitmask()
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; BLOCK] {
    std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0))
}
