//! Input past each limit, and each deadline, to the millisecond.

use mcp_gangway::{error::Code, limits};
use serde_json::json;

use crate::{heap, outlet::json_body, script::script, server::result};

#[test]
fn a_call_past_the_cap_is_refused_at_once_and_a_cancellation_frees_a_slot() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        let mut held = Vec::new();
        for id in 1..=limits::CALLS_IN_FLIGHT {
            it.request(id, "tools/call", json!({}));
            held.push(it.expect("tools/call").await);
        }
        it.request(9000, "tools/call", json!({}));
        assert_eq!((it.failure().await, it.world.now()), (json!([9000, "too_many_calls"]), 0));
        it.say(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } }));
        let cancellation = it.expect("notifications/cancelled").await;
        assert!(!held[0].is_aborted(), "the cancellation goes first");
        cancellation.status(202);
        it.request(9001, "tools/call", json!({}));
        it.expect("tools/call").await.answer(json!({}));
        assert_eq!(it.hear().await["id"], 9001);
        assert!(held[0].is_aborted() && !held[1].is_aborted());
    });
}

#[test]
fn a_message_past_the_limit_is_answered_under_its_id_in_either_direction() {
    script(json!({ "maxMessageSize": 1000 }), async |it| {
        it.open_session().await.status(405);
        let large = "x".repeat(1000);
        it.stage.say(&format!(r#"{{"jsonrpc":"2.0","method":"tools/call","params":{{"id":"{large}"}},"id":1}}"#));
        assert_eq!(it.failure().await, json!([1, "message_too_large"]));

        it.request(2, "tools/call", json!({}));
        it.expect("tools/call").await.answer(json!({ "text": large }));
        assert_eq!(it.failure().await, json!([2, "message_too_large"]));

        it.request(3, "tools/call", json!({}));
        let stream = it.expect("tools/call").await.stream();
        stream.send(json!({ "jsonrpc": "2.0", "id": 3, "method": "sampling/createMessage", "params": { "a": large } }));
        assert_eq!(it.accept("response").await["error"]["data"]["code"], "message_too_large");
        stream.write(r#"data: {"jsonrpc":"2.0","result":{"text":""#.into());
        let before = heap::held();
        for _ in 0..2000 {
            stream.write(large.repeat(10));
            it.world.sleep(1).await;
        }
        assert!(heap::held() - before < 100_000, "20 MB are discarded as they stream by");
        stream.write("\"},\"id\":3}\n\n".into());
        assert_eq!(it.failure().await, json!([3, "message_too_large"]));

        it.request(4, "ping", json!({}));
        it.expect("ping").await.answer(json!({}));
        assert_eq!(it.hear().await["result"], json!({}));
    });
}

#[test]
fn a_call_waits_without_limit_until_the_input_closes_and_then_for_a_minute() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        it.request(2, "tools/call", json!({}));
        let (asking, _silent) = (it.expect("tools/call").await.stream(), it.expect("tools/call").await);
        asking.send(json!({ "jsonrpc": "2.0", "id": "q", "method": "roots/list" }));
        it.hear().await;
        it.expect_silence().await;
        let (closed, stage) = (it.world.now(), it.stage.clone());
        it.world.tasks.detach(async move { stage.close().await });
        assert_eq!((it.accept("response").await["id"].take(), it.world.now()), (json!("q"), closed));
        asking.send(result(&json!({ "id": 1 }), json!({})));
        assert_eq!(it.hear().await["result"], json!({}));
        assert_eq!((it.failure().await, it.world.now()), (json!([2, "closed"]), closed + 60_000));
        assert_eq!(it.expect("DELETE").await.headers.get("mcp-session-id"), Some("first"));
    });
}

#[test]
fn a_request_of_the_bridges_own_gets_thirty_seconds() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        it.lose_session_at("tools/call").await;
        let silent = it.expect("initialize").await;
        assert_eq!((it.failure().await, it.world.now()), (json!([1, "timeout"]), 30_000));
        assert!(silent.is_aborted());
    });
}

#[test]
fn the_listening_stream_backs_off_up_to_a_cap_and_resumes_where_it_was() {
    script(json!({}), async |it| {
        let stream = it.open_session().await.stream();
        stream.write("id: seven\ndata:\n\n".into());
        stream.close();
        let mut delays = Vec::new();
        for _ in 0..10 {
            let (before, again) = (it.world.now(), it.expect("GET").await);
            delays.push(it.world.now() - before);
            assert_eq!(again.headers.get("last-event-id"), Some("seven"));
            again.status(503);
        }
        assert_eq!(delays, [250, 500, 1000, 2000, 4000, 8000, 16_000, 30_000, 30_000, 30_000]);
    });
}

#[test]
fn only_a_short_retry_after_is_waited_out_and_only_twice() {
    let limited = |seconds| {
        let mut response = json_body(429, "");
        response.headers.push("retry-after", seconds);
        response
    };
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        for _ in 0..3 {
            it.expect("tools/call").await.respond(limited("2"));
        }
        assert_eq!((it.hear().await["error"]["data"]["status"].take(), it.world.now()), (json!(429), 4000));
        it.request(2, "tools/call", json!({}));
        it.expect("tools/call").await.respond(limited("4"));
        assert_eq!((it.failure().await, it.world.now()), (json!([2, "http_status"]), 4000));
    });
}

#[test]
fn every_request_to_a_server_that_is_down_is_told_so() {
    script(json!({}), async |it| {
        it.initialize(json!({}));
        it.say(json!({ "method": "notifications/initialized" }));
        it.request(1, "tools/list", json!({}));
        for method in ["initialize", "notifications/initialized", "tools/list"] {
            let held = it.expect(method).await;
            it.world.sleep(limits::SERVER_START.as_millis() as u64).await;
            held.fail(Code::ConnectionFailed);
        }
        assert_eq!([it.failure().await, it.failure().await], [0, 1].map(|id| json!([id, "connection_failed"])));
    });
}
