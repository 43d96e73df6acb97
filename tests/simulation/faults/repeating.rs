//! A tool that runs and then fails, in words and codes that a lost session might have.

use std::{cell::Cell, rc::Rc};

use futures_util::stream;
use mcp_gangway::error::Code;
use serde_json::json;

use super::play;
use crate::{
    job::{Job, MODERN},
    outlet::{json_body, respond, whole},
    scene::pairs,
    script::script,
    server::{Kind, error},
};

const WORDS: &str = "The therapy session was not found";
/// A status, and the JSON-RPC code if the body is an error.
const FAILURES: [(u16, Option<i64>); 7] = [
    (400, Some(-32000)),
    (404, Some(-32001)),
    (200, Some(-32000)),
    (500, Some(-32603)),
    (400, None),
    (404, None),
    (410, None),
];

fn fail_after_running(ends_session: bool) {
    for (pair, (status, code)) in pairs().flat_map(|pair| FAILURES.map(|failure| (pair, failure))) {
        play(pair, async |scene, front| {
            let (runs, openings) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
            let (server, ran, opened) = (scene.server.clone(), runs.clone(), openings.clone());
            front.set(move |arrival| {
                opened.set(opened.get() + usize::from(arrival.message["method"] == "initialize"));
                if arrival.message["params"]["name"] != "book" {
                    return None;
                }
                ran.set(ran.get() + 1);
                if ends_session {
                    server.restart();
                }
                Some(match code {
                    Some(code) => json_body(status, error(&arrival.message, code, WORDS)),
                    None => whole(status, "text/plain", WORDS),
                })
            });
            let answer = scene.client.answer_to("tools/call", json!({ "name": "book" })).await;
            assert!(answer["error"]["message"].as_str().unwrap().contains(WORDS), "{answer}");
            scene.client.call(Job(0)).await;
            assert_eq!((runs.get(), scene.client.tally.borrow().errors), (1, 0), "after {status} {code:?}");
            assert_eq!(openings.get() > 0, ends_session && pair.server != Kind::Modern, "after {status} {code:?}");
        });
    }
}

#[test]
fn in_a_live_session_its_failure_is_the_answer_and_the_session_is_kept() {
    fail_after_running(false);
}

#[test]
fn in_a_session_that_died_with_it_only_the_session_is_replaced() {
    fail_after_running(true);
}

#[test]
fn a_call_that_met_a_dead_session_runs_once_in_the_next() {
    for pair in pairs() {
        play(pair, async |scene, _| {
            for job in [0, 4, 5, 7] {
                scene.server.restart();
                scene.client.call(Job(job)).await;
                assert_eq!((scene.server.runs.borrow()[job], scene.client.tally.borrow().errors), (1, 0));
            }
        });
    }
}

#[test]
fn a_refusal_whose_body_broke_off_proves_nothing() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        let broken = stream::iter([Err(Code::ConnectionLost.error("reset"))]);
        it.expect("tools/call").await.respond(respond(404, "text/plain", Box::pin(broken)));
        it.expect("ping").await.status(404);
        assert_eq!(it.failure().await, json!([1, "http_status"]));
        it.expect_silence().await;
    });
}

#[test]
fn a_tool_of_a_lenient_older_server_may_fail_with_the_protocols_own_codes() {
    for code in [-32600, -32601] {
        script(json!({}), async |it| {
            it.modern_request(1, "tools/call", json!({ "name": "book" }));
            it.expect("tools/call").await.refuse(200, json!({ "code": code, "message": WORDS }));
            it.expect("server/discover").await.refuse(200, json!({ "code": -32601, "message": "Method not found" }));
            assert_eq!(it.hear().await["error"]["message"], WORDS);
            it.expect_silence().await;
        });
    }
}

#[test]
fn a_modern_tool_may_pass_on_another_servers_refusal_of_a_version() {
    script(json!({}), async |it| {
        it.modern_request(1, "tools/call", json!({ "name": "book" }));
        let refusal = json!({ "code": -32022, "message": "", "data": { "supported": [MODERN] } });
        it.expect("tools/call").await.refuse(200, refusal);
        assert_eq!(it.hear().await["error"]["code"], -32022);
        it.expect_silence().await;
    });
}
