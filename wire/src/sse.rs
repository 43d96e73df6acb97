//! The event stream format of the HTML standard.
//!
//! Decoders from crates.io drop an oversized event whole, and its id with it, so the call that it
//! answers would wait forever. This one is tested against `sse-core` on everything else.

use std::{mem, time::Duration};

use crate::jsonrpc::{Bounded, Frame};

pub const MEDIA_TYPE: &str = "text/event-stream";
/// What goes before and after a line of data to make it an event.
pub const EVENT_START: &[u8] = b"data: ";
pub const EVENT_END: &[u8] = b"\n\n";
pub const COMMENT: &[u8] = b":\n\n";

const BOM: &[u8] = b"\xEF\xBB\xBF";
const LONGEST_NAME: usize = 16;
/// An id this long could not go back in a header, so the stream cannot be resumed from it.
const LONGEST_VALUE: usize = 8192;
/// A JavaScript timer that is set too far ahead fires at once.
const LONGEST_RETRY: Duration = Duration::from_secs(3600);

pub struct Event {
    /// Empty for the default type, `message`.
    pub name: Vec<u8>,
    pub data: Frame,
}

/// Where a stream has got to, which outlives its connection.
#[derive(Clone, Default)]
pub struct Position {
    pub last_id: Vec<u8>,
    pub retry: Option<Duration>,
}

impl Position {
    /// How long the server has asked us to wait before reconnecting, unless that is no time at all.
    pub fn delay(&self) -> Option<Duration> {
        self.retry.filter(|delay| !delay.is_zero()).map(|delay| delay.min(LONGEST_RETRY))
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Name,
    /// After the colon, where one space is dropped.
    ValueStart,
    Value,
}

pub struct Decoder {
    pub position: Position,
    part: Part,
    is_first_line: bool,
    after_return: bool,
    field: Vec<u8>,
    value: Vec<u8>,
    name: Vec<u8>,
    id: Option<Vec<u8>>,
    has_data: bool,
    data: Bounded,
}

impl Decoder {
    pub fn new(limit: usize, position: Position) -> Self {
        Self {
            position,
            part: Part::Name,
            is_first_line: true,
            after_return: false,
            field: Vec::new(),
            value: Vec::new(),
            name: Vec::new(),
            id: None,
            has_data: false,
            data: Bounded::new(limit),
        }
    }

    /// Consumes `chunk` up to the end of the next event, or all of it if it ends none.
    pub fn next(&mut self, chunk: &mut &[u8]) -> Option<Event> {
        while !chunk.is_empty() {
            if mem::take(&mut self.after_return) {
                *chunk = chunk.strip_prefix(b"\n").unwrap_or(chunk);
            }
            let (text, rest) = chunk.split_at(memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len()));
            self.read(text);
            *chunk = rest.get(1..).unwrap_or_default();
            self.after_return = *rest.first()? == b'\r';
            if let Some(event) = self.end_line() {
                return Some(event);
            }
        }
        None
    }

    /// The data of the event whose blank line has not come yet.
    pub fn unfinished_data(&self) -> &[u8] {
        self.data.bytes()
    }

    /// Whether that event has this name and a line of data that has ended.
    pub fn lacks_only_blank_line(&self, name: &[u8]) -> bool {
        self.name == name && self.has_data && self.field.is_empty()
    }

    /// Ends that event as its blank line would.
    pub fn finish(&mut self) -> Option<Event> {
        self.dispatch()
    }

    fn read(&mut self, mut text: &[u8]) {
        if self.part == Part::Name {
            let (field, rest) = text.split_at(text.iter().position(|byte| *byte == b':').unwrap_or(text.len()));
            self.field.extend(field.iter().take(LONGEST_NAME - self.field.len()));
            let Some(value) = rest.get(1..) else { return };
            self.end_name();
            text = value;
        }
        if self.part == Part::ValueStart && !text.is_empty() {
            text = text.strip_prefix(b" ").unwrap_or(text);
            self.part = Part::Value;
        }
        match self.field.as_slice() {
            b"data" if self.has_data => self.data.push(text),
            _ => self.value.extend(text.iter().take(LONGEST_VALUE - self.value.len())),
        }
    }

    fn end_name(&mut self) {
        self.part = Part::ValueStart;
        if mem::take(&mut self.is_first_line) && self.field.starts_with(BOM) {
            self.field.drain(..BOM.len());
        }
        if self.field == b"data" && mem::replace(&mut self.has_data, true) {
            self.data.push(b"\n");
        }
    }

    fn end_line(&mut self) -> Option<Event> {
        let has_colon = self.part != Part::Name;
        if !has_colon {
            self.end_name();
        }
        self.part = Part::Name;
        let value = mem::take(&mut self.value);
        match self.field.as_slice() {
            b"" if !has_colon => return self.dispatch(),
            b"event" if value == b"message" => self.name.clear(),
            b"event" => self.name = value,
            b"id" if value.len() == LONGEST_VALUE => self.id = Some(Vec::new()),
            b"id" if !value.contains(&0) => self.id = Some(value),
            b"retry" if value.iter().all(u8::is_ascii_digit) => {
                let delay = String::from_utf8_lossy(&value).parse::<u32>().ok();
                self.position.retry = delay.map(|ms| Duration::from_millis(ms.into())).or(self.position.retry);
            }
            _ => {}
        }
        self.field.clear();
        None
    }

    fn dispatch(&mut self) -> Option<Event> {
        if let Some(id) = self.id.take() {
            self.position.last_id = id;
        }
        let name = mem::take(&mut self.name);
        mem::take(&mut self.has_data).then(|| Event { name, data: self.data.take() })
    }
}

/// Whether a body that starts with these bytes is an event stream. `None` until there are enough to tell.
pub fn is_event_stream(start: &[u8]) -> Option<bool> {
    if BOM.starts_with(start) {
        return None;
    }
    let start = start.strip_prefix(BOM).unwrap_or(start).trim_ascii_start();
    let fields: [&[u8]; 5] = [b":", b"data:", b"event:", b"id:", b"retry:"];
    if fields.iter().any(|field| start.starts_with(field)) {
        return Some(true);
    }
    if fields.iter().any(|field| field.starts_with(start)) { None } else { Some(false) }
}

/// Where the last blank line in `chunk` is. `before` is the byte that came before the chunk.
pub fn end_of_last_event(before: u8, chunk: &[u8]) -> Option<usize> {
    let is_blank_line = |index: &usize| {
        let previous = index.checked_sub(1).and_then(|index| chunk.get(index)).unwrap_or(&before);
        matches!((previous, chunk.get(*index)), (b'\n', _) | (b'\r', Some(b'\r')))
    };
    memchr::memchr2_iter(b'\n', b'\r', chunk).filter(is_blank_line).max()
}
