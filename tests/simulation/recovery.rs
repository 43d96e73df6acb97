//! Servers that fail or stray: what is sent again, and what is not.

use mcp_gangway::{error::Code, host::Response};
use serde_json::json;

use crate::{
    job::MODERN,
    outlet::{Outlet, respond, whole},
    script::script,
    server::{notification, result},
};

#[test]
fn a_new_session_gets_the_log_level_and_subscriptions_before_the_call_even_through_faults() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        let wishes = [
            ("logging/setLevel", json!({ "level": "error" })),
            ("resources/subscribe", json!({ "uri": "a:kept" })),
            ("resources/subscribe", json!({ "uri": "a:gone" })),
            ("resources/unsubscribe", json!({ "uri": "a:gone" })),
        ];
        for (method, params) in &wishes {
            it.request(1, method, params.clone());
            it.expect(method).await.answer(json!({}));
            it.hear().await;
        }
        it.request(2, "tools/call", json!({}));
        it.lose_session_at("tools/call").await;
        it.grant_session("second").await;
        it.accept("notifications/initialized").await;
        it.expect("logging/setLevel").await.fail(Code::ConnectionLost);
        it.expect("resources/subscribe").await.status(502);
        for (method, params) in &wishes[..2] {
            let held = it.expect(method).await;
            assert_eq!(&held.message["params"], params);
            held.answer(json!({}));
        }
        let call = it.expect("tools/call").await;
        assert_eq!(call.headers.get("mcp-session-id"), Some("second"));
        call.answer(json!({}));
        assert_eq!(it.hear().await["id"], 2);
        it.expect_silence().await;
    });
}

#[test]
fn a_404_that_blames_the_request_keeps_the_session() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        for code in [-32601, -32602, -32002] {
            it.request(1, "resources/read", json!({}));
            it.expect("resources/read").await.refuse(404, json!({ "code": code, "message": "Not found" }));
            if code != -32601 {
                it.expect("ping").await.answer(json!({}));
            }
            assert_eq!(it.hear().await["error"]["code"], code);
        }
        it.expect_silence().await;
    });
}

#[test]
fn a_call_cancelled_while_the_session_is_replaced_is_never_sent_again() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        it.lose_session_at("tools/call").await;
        it.grant_session("second").await;
        let confirmation = it.expect("notifications/initialized").await;
        it.say(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } }));
        it.world.sleep(1).await;
        confirmation.status(202);
        it.expect_silence().await;
    });
}

#[test]
fn a_call_whose_cancellation_is_on_its_way_is_not_retried() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        let call = it.expect("tools/call").await;
        it.say(json!({ "method": "notifications/cancelled", "params": { "requestId": 1 } }));
        let _slow = it.expect("notifications/cancelled").await;
        call.fail(Code::ConnectionFailed);
        it.expect_silence().await;
    });
}

#[test]
fn a_lost_sessions_question_is_withdrawn_and_its_reply_kept_from_the_next() {
    script(json!({}), async |it| {
        let stream = it.open_session().await.stream();
        stream.send(json!({ "jsonrpc": "2.0", "id": 0, "method": "roots/list" }));
        it.hear().await;
        stream.close();
        it.lose_session_at("GET").await;
        it.grant_session("second").await;
        assert_eq!(it.hear().await["params"], json!({ "requestId": 0 }));
        it.say(json!({ "id": 0, "result": { "roots": [] } }));
        it.accept("notifications/initialized").await;
        it.expect("GET").await.status(405);
        it.expect_silence().await;
    });
}

#[test]
fn a_resumption_that_finds_the_session_gone_does_not_repeat_the_call() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        let stream = it.expect("tools/call").await.stream();
        stream.write("retry: 4000000000\nid: 1\ndata:\n\n".into());
        stream.close();
        it.world.sleep(1000).await;
        it.expect("GET").await.status(404);
        assert_eq!((it.failure().await, it.world.now()), (json!([1, "connection_lost"]), 3_600_000));
        it.expect_silence().await;
    });
}

#[test]
fn a_garbled_answer_fails_its_call_although_the_stream_stays_open() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        for garbled in [r#"{"jsonrpc":"2.0","id":1,"result":{"a":NaN}}"#, r#"{"id":1,"error":"no"}"#] {
            it.request(1, "tools/call", json!({}));
            let stream = it.expect("tools/call").await.stream();
            stream.send(garbled);
            assert_eq!(it.failure().await, json!([1, "bad_response"]));
        }
    });
}

#[test]
fn a_modern_request_is_mended_once_after_a_refused_version_or_header() {
    script(json!({}), async |it| {
        let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2099-01-01" });
        it.request(1, "server/discover", json!({ "_meta": meta }));
        let unsupported = json!({ "code": -32022, "message": "", "data": { "supported": [MODERN] } });
        it.expect("server/discover").await.refuse(400, unsupported);
        let again = it.expect("server/discover").await;
        assert_eq!(again.headers.get("mcp-protocol-version"), Some(MODERN));
        again.answer(json!({ "supportedVersions": [MODERN] }));
        it.hear().await;

        let mismatch = json!({ "code": -32020, "message": "" });
        it.modern_request(2, "tools/call", json!({ "name": "天気", "arguments": { "at": " é" } }));
        it.expect("tools/call").await.refuse(400, mismatch.clone());
        let schema = json!({ "properties": { "at": { "type": "string", "x-mcp-header": "At" } } });
        it.expect("tools/list").await.answer(json!({ "tools": [], "nextCursor": "2" }));
        it.expect("tools/list").await.answer(json!({ "tools": [{ "name": "天気", "inputSchema": schema }] }));
        let again = it.expect("tools/call").await;
        assert_eq!(again.headers.get("mcp-name"), Some("=?base64?5aSp5rCX?="));
        assert_eq!(again.headers.get("mcp-param-at"), Some("=?base64?IMOp?="));
        again.refuse(400, mismatch);
        assert_eq!(it.hear().await["error"]["code"], -32020);
        it.expect_silence().await;
    });
}

#[test]
fn lists_are_announced_as_changed_after_a_gap_in_a_modern_servers_stream() {
    script(json!({}), async |it| {
        it.open_to_modern(json!({}), json!({ "tools": { "listChanged": true } })).await;
        let agreed = json!({ "notifications": { "toolsListChanged": true } });
        let acknowledged = notification("notifications/subscriptions/acknowledged", agreed);
        let first = it.expect("subscriptions/listen").await;
        let (end, stream) = (result(&first.message, json!({ "resultType": "complete" })), first.stream());
        stream.send(&acknowledged);
        it.expect_silence().await;
        stream.send(end);
        let stream = it.expect("subscriptions/listen").await.stream();
        stream.send(&acknowledged);
        assert_eq!(it.hear().await["method"], "notifications/tools/list_changed");
    });
}

#[test]
fn notifications_streamed_as_lines_of_a_json_body_arrive_before_it_ends() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        let (body, response) = Outlet::open(&it.world, None);
        it.expect("tools/call").await.respond(respond(200, "application/json", response.body));
        let progress = notification("notifications/progress", json!({ "progress": 1 }));
        for chunk in it.world.chunks(format!("{progress}\r\n\n{progress}\n").repeat(5).as_bytes()) {
            body.write(String::from_utf8(chunk).unwrap());
        }
        for _ in 0..10 {
            assert_eq!(it.hear().await, progress);
        }
        let answer = result(&json!({ "id": 1 }), json!({ "method": "GET" }));
        body.write(format!("{answer:#}\n"));
        body.close();
        assert_eq!(it.hear().await, answer);
    });
}

#[test]
fn the_first_call_in_each_session_lets_the_listening_stream_open_but_does_not_need_it() {
    script(json!({}), async |it| {
        let listening = it.open_session().await;
        it.request(1, "tools/call", json!({}));
        it.request(2, "tools/list", json!({}));
        it.expect("tools/list").await.answer(json!({}));
        assert_eq!(it.hear().await["id"], 2);
        let _stream = listening.stream();
        it.lose_session_at("tools/call").await;

        it.grant_session("second").await;
        it.accept("notifications/initialized").await;
        let _never_answered = it.expect("GET").await;
        it.expect("tools/call").await.answer(json!({}));
        assert_eq!(it.hear().await["id"], 1);
    });
}

#[test]
fn a_cancellation_does_not_go_to_a_new_session_that_failed_halfway() {
    script(json!({}), async |it| {
        it.open_session().await.status(405);
        it.request(1, "tools/call", json!({}));
        let running = it.expect("tools/call").await;
        it.request(2, "tools/call", json!({}));
        it.lose_session_at("tools/call").await;
        let garbled = whole(200, "text/html", "");
        it.expect("initialize")
            .await
            .respond(Response { headers: garbled.headers.with("mcp-session-id", "half"), ..garbled });
        assert_eq!(it.hear().await["id"], 2);
        it.say(notification("notifications/cancelled", json!({ "requestId": 1 })));
        it.expect_silence().await;
        assert!(running.is_aborted());
    });
}
