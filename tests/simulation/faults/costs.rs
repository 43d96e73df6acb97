//! Memory and traffic grow in step with the input.

use std::{cell::Cell, rc::Rc};

use serde_json::json;

use super::play;
use crate::{
    heap,
    outlet::whole,
    scene::Pair,
    script::{Script, script},
    server::Kind,
};

const SIZE: usize = 1 << 20;
/// With the copies that the test itself makes on the way in.
const MOST_COPIES: usize = 6;

/// Texts of many small parts, none of which is a message.
fn crumbs() -> Vec<String> {
    let array = |part: &str| format!("[{}{part}]", format!("{part},").repeat(SIZE / (part.len() + 1)));
    let mut texts = ["1", "{}", "[]", r#""""#, r#"{"id":7}"#, r#"{"id":7,"result":NaN}"#].map(array).to_vec();
    texts.extend(["[".repeat(SIZE), "{}".repeat(SIZE / 2), format!("{{{}\"a\":0}}", "\"a\":0,".repeat(SIZE / 6))]);
    texts
}

async fn assert_fails_cheaply(it: &Script, text: &str, send: impl FnOnce()) {
    heap::take_peak();
    let before = heap::held();
    send();
    assert!(it.hear().await["error"].is_object());
    let copies = (heap::take_peak() - before) as f64 / SIZE as f64;
    assert!(copies <= MOST_COPIES as f64, "{text:.30} took {copies:.1} times its size");
}

#[test]
fn a_servers_body_of_crumbs_costs_a_small_multiple_of_its_size() {
    for (text, (status, is_event)) in
        crumbs().iter().flat_map(|it| [(200, false), (200, true), (500, false)].map(|way| (it, way)))
    {
        script(json!({}), async |it| {
            it.open_to_modern(json!({}), json!({})).await;
            it.request(1, "tools/call", json!({ "name": "a" }));
            let call = it.expect("tools/call").await;
            // An error's body is not read past a mebibyte.
            let body =
                if is_event { format!("data: {text}\n\n") } else { text[..text.len().min(SIZE * 200 / status)].into() };
            assert_fails_cheaply(it, text, || call.respond(whole(status as u16, "text/plain", body))).await;
        });
    }
}

#[test]
fn a_clients_line_of_crumbs_costs_a_small_multiple_of_its_size() {
    for text in crumbs() {
        script(json!({}), async |it| assert_fails_cheaply(it, &text, || it.stage.say(&text)).await);
    }
}

fn bytes_sent_for(subscriptions: usize) -> usize {
    let bytes = Rc::new(Cell::new(0));
    play(Pair { is_client_modern: false, server: Kind::Modern }, async |scene, front| {
        let sent = bytes.clone();
        front.set(move |arrival| {
            sent.set(sent.get() + arrival.body.len());
            None
        });
        for method in ["resources/subscribe", "resources/unsubscribe"] {
            for number in 0..subscriptions {
                assert!(scene.client.ask(method, json!({ "uri": format!("test://notes/{number:040}") })).await);
            }
            assert!(scene.network.sockets.count() <= 10, "{} streams", scene.network.sockets.count());
        }
    });
    bytes.get()
}

#[test]
fn translated_subscriptions_cost_traffic_in_step_with_their_number() {
    let (few, many) = (bytes_sent_for(100), bytes_sent_for(800));
    assert!(many < 12 * few, "eight times the subscriptions sent {many} bytes, up from {few}");
}
