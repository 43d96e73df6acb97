use mcp_gangway::jsonrpc::{Bounded, Frame, Message, Stub};
use proptest::{collection::vec, prelude::*, sample::Index};

use crate::{
    inputs::{chunks, cuts, message, near_message},
    runner::check,
};

fn skim(text: &str, limit: Index, cuts: &[Index]) -> Vec<Stub> {
    let mut bounded = Bounded::new(limit.index(text.len()));
    chunks(text.as_bytes(), cuts).into_iter().for_each(|chunk| bounded.push(chunk));
    let Frame::TooLarge(stubs) = bounded.take() else { panic!("it is past the limit") };
    stubs
}

fn stub(text: &str) -> Option<Stub> {
    let message = Message::parse(text.into()).ok()?;
    Some(Stub { id: message.id()?.clone(), is_request: !message.is_answer() })
}

#[test]
fn skimming_finds_the_ids_that_parsing_does() {
    check((vec(message(), 1..4), any::<Index>(), cuts()), |(texts, limit, cuts)| {
        let text = if let [only] = texts.as_slice() { only.clone() } else { format!("[{}]", texts.join(",")) };
        prop_assert_eq!(skim(&text, limit, &cuts), texts.iter().filter_map(|text| stub(text)).collect::<Vec<_>>());
        Ok(())
    });
}

#[test]
fn an_id_skimmed_from_damaged_text_is_fit_for_an_answer() {
    check((near_message(), any::<Index>(), cuts()), |(text, limit, cuts)| {
        let stubs = skim(&text, limit, &cuts);
        prop_assert_eq!(&stubs, &Stub::all_in(&text));
        for Stub { id, .. } in stubs {
            let answer = Message::parse(Message::result(id.json(), "{}").as_str().into()).unwrap();
            prop_assert_eq!(answer.id(), Some(&id));
        }
        Ok(())
    });
}
