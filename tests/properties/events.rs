use mcp_gangway::{
    jsonrpc::Frame,
    sse::{Decoder, Position},
};
use proptest::prelude::*;
use sse_core::{SseDecoder, SseEvent};

use crate::{
    inputs::{chunks, cuts, pieces},
    runner::check,
};

/// Each event's type, data and last id, and then the stream's last id and retry delay.
type Reading = (Vec<[String; 3]>, String, Option<u128>);

fn ours(chunks: &[&[u8]]) -> Reading {
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    let (mut decoder, mut events) = (Decoder::new(usize::MAX, Position::default()), Vec::new());
    for mut chunk in chunks.iter().copied() {
        while let Some(event) = decoder.next(&mut chunk) {
            let Frame::Whole(data) = event.data else { panic!("there is no limit") };
            let name = if event.name.is_empty() { "message".into() } else { text(&event.name) };
            events.push([name, text(&data), text(&decoder.position.last_id)]);
        }
    }
    (events, text(&decoder.position.last_id), decoder.position.retry.map(|delay| delay.as_millis()))
}

fn theirs(mut stream: &[u8]) -> Reading {
    let (mut decoder, mut events, mut retry) = (SseDecoder::new(), Vec::new(), None);
    while let Some(event) = decoder.next(&mut stream) {
        match event.unwrap() {
            SseEvent::Message(it) => {
                events.push([it.event.into(), it.data, it.last_event_id.as_deref().unwrap_or_default().into()]);
            }
            SseEvent::Retry(ms) => retry = Some(ms.into()),
        }
    }
    (events, decoder.last_event_id().map(|id| id.to_string()).unwrap_or_default(), retry)
}

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n\n",
    "\r",
    "\r\n",
    "\ndata:",
    "\ndata: ",
    "\nid:",
    "\nevent: ",
    "\nretry:",
    "data",
    "id",
    "message",
    ":",
    " ",
    "7",
    "é",
    "\0",
    "\u{feff}",
    "a-name-longer-than-any-field",
];

#[test]
fn events_agree_with_sse_core_however_they_are_cut() {
    check((pieces(PIECES, 40), cuts()), |(text, cuts)| {
        prop_assert_eq!(ours(&chunks(text.as_bytes(), &cuts)), theirs(text.as_bytes()));
        Ok(())
    });
}

#[test]
fn arbitrary_bytes_read_the_same_however_they_are_cut() {
    check((any::<Vec<u8>>(), cuts()), |(bytes, cuts)| {
        let stream = [b"data:", bytes.as_slice(), b"\n\n"].concat();
        prop_assert_eq!(ours(&chunks(&stream, &cuts)), theirs(&stream));
        Ok(())
    });
}
