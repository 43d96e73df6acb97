use mcp_gangway::jsonrpc::{Frame, Lines};
use proptest::prelude::*;

use crate::{
    inputs::{chunks, cuts, pieces},
    runner::check,
};

/// `None` stands for a line past the limit.
fn split(chunks: &[&[u8]], limit: usize) -> Vec<Option<Vec<u8>>> {
    let (mut lines, mut frames) = (Lines::new(limit), Vec::new());
    for mut chunk in chunks.iter().copied() {
        frames.extend(std::iter::from_fn(|| lines.next(&mut chunk)));
    }
    frames.extend(lines.finish());
    frames.into_iter().map(|frame| if let Frame::Whole(line) = frame { Some(line) } else { None }).collect()
}

#[test]
fn lines_do_not_depend_on_chunks() {
    check(
        (pieces(&["\n", "\r\n", "\r", " ", "a", "{\"id\":1}", "é", "\u{feff}"], 30), cuts(), 1..24usize),
        |(text, cuts, limit)| {
            let is_blank = |line: &str| line.strip_prefix('\u{feff}').unwrap_or(line).trim_ascii().is_empty();
            let expected: Vec<_> = text
                .split('\n')
                .map(|line| line.strip_suffix('\r').unwrap_or(line))
                .filter(|line| line.len() > limit || !is_blank(line))
                .map(|line| (line.len() <= limit).then(|| line.as_bytes().to_vec()))
                .collect();
            prop_assert_eq!(split(&chunks(text.as_bytes(), &cuts), limit), expected);
            Ok(())
        },
    );
}

#[test]
fn a_line_of_exactly_the_limit_fits_when_its_crlf_is_cut_in_two() {
    assert_eq!(split(&[b"abc\r", b"\n"], 3), [Some(b"abc".to_vec())]);
}
