//! Choosing an era, and the edges of both translations.

use std::rc::Rc;

use mcp_gangway::limits;
use serde_json::{Value, json};

use crate::{
    job::MODERN,
    outlet::Outlet,
    script::{Script, greeting, script},
};

#[test]
fn initialize_refused_in_any_way_leads_to_discovery() {
    for way in 0..4 {
        script(json!({}), async |it| {
            it.initialize(json!({}));
            let held = it.expect("initialize").await;
            match way {
                0 => held.status(404),
                1 => held.refuse(200, json!({ "code": -32601, "message": "" })),
                2 => held.refuse(500, json!({ "code": -32603, "message": "" })),
                _ => held.answer(json!({ "protocolVersion": MODERN })),
            }
            // A 404 may also be an HTTP+SSE server's, whose stream is asked for meanwhile.
            let _stream = if way == 0 { Some(it.expect("GET").await) } else { None };
            it.expect("server/discover").await.answer(json!({ "supportedVersions": [MODERN] }));
            assert_eq!(it.hear().await["result"]["protocolVersion"], "2025-11-25");
        });
    }
}

#[test]
fn the_first_refusal_stands_when_discovery_proves_nothing() {
    script(json!({}), async |it| {
        let refusal = json!({ "code": -32602, "message": "Not this client" });
        it.initialize(json!({}));
        it.expect("initialize").await.refuse(400, refusal.clone());
        it.expect("server/discover").await.answer(json!({}));
        it.expect("GET").await.status(405);
        assert_eq!(it.hear().await["error"], refusal);
    });
}

#[test]
fn auto_goes_on_to_the_handshake_when_discovery_is_never_answered() {
    script(json!({ "protocol": "auto" }), async |it| {
        it.initialize(json!({}));
        let _silent = it.expect("server/discover").await;
        it.grant_session("first").await;
        assert_eq!(it.hear().await["result"], greeting());
    });
}

#[test]
fn capabilities_that_cannot_be_translated_are_not_shown() {
    script(json!({}), async |it| {
        let server = json!({ "prompts": {}, "extensions": { "io.modelcontextprotocol/tasks": {}, "a.b/c": {} } });
        let greeting = it.open_to_modern(json!({ "tasks": {}, "roots": { "listChanged": true } }), server).await;
        let tasks = json!({ "cancel": {}, "requests": { "tools": { "call": {} } } });
        assert_eq!(greeting["capabilities"], json!({ "prompts": {}, "extensions": { "a.b/c": {} }, "tasks": tasks }));
        it.request(1, "logging/setLevel", json!({ "level": "error" }));
        assert_eq!(it.hear().await["result"], json!({}));
        it.request(2, "prompts/list", json!({}));
        let meta = &it.expect("prompts/list").await.message["params"]["_meta"].clone();
        assert_eq!(meta["io.modelcontextprotocol/clientCapabilities"], json!({ "roots": {} }));
        assert_eq!(meta["io.modelcontextprotocol/logLevel"], "error");
    });
}

#[test]
fn each_round_has_a_new_id_and_only_its_own_state_up_to_the_limit() {
    script(json!({}), async |it| {
        it.open_to_modern(json!({ "roots": {} }), json!({})).await;
        it.request(1, "tools/call", json!({ "name": "a" }));
        let (mut ids, mut state) = (Vec::new(), Value::Null);
        for round in 0..=limits::INPUT_ROUNDS {
            let held = it.expect("tools/call").await;
            assert!(!ids.contains(&held.message["id"]));
            ids.push(held.message["id"].clone());
            assert_eq!(held.message["params"]["requestState"], state);
            let mut more =
                json!({ "resultType": "input_required", "inputRequests": { "q": { "method": "roots/list" } } });
            if round % 2 == 0 {
                more["requestState"] = json!(format!("state {round}"));
            }
            state = more["requestState"].clone();
            held.answer(more);
            if round < limits::INPUT_ROUNDS {
                it.say(json!({ "id": it.hear().await["id"], "result": { "roots": [] } }));
            }
        }
        assert_eq!(it.failure().await, json!([1, "untranslatable"]));
    });
}

#[test]
fn a_result_that_the_client_could_not_handle_becomes_an_error() {
    let asking = |method, params| json!({ "resultType": "input_required", "inputRequests": { "q": { "method": method, "params": params } } });
    script(json!({}), async |it| {
        it.open_to_modern(json!({ "sampling": {}, "elicitation": { "url": {} } }), json!({})).await;
        for result in [
            json!({ "resultType": "task", "taskId": "1" }),
            asking("roots/list", json!({})),
            asking("elicitation/create", json!({ "mode": "form" })),
            asking("sampling/createMessage", json!({ "tools": [] })),
        ] {
            it.request(1, "tools/call", json!({ "name": "a" }));
            it.expect("tools/call").await.answer(result);
            assert_eq!(it.failure().await, json!([1, "untranslatable"]));
        }
    });
}

/// Makes a call in which the server asks a question. Returns the call's stream and what the client gets.
async fn park(it: &Script) -> (Rc<Outlet>, Value) {
    it.modern_request(1, "tools/call", json!({ "name": "a" }));
    let stream = it.expect("tools/call").await.stream();
    stream.send(json!({ "jsonrpc": "2.0", "id": "q", "method": "elicitation/create", "params": {} }));
    (stream, it.hear().await)
}

#[test]
fn a_parked_call_is_continued_only_by_its_own_retry_and_expires() {
    script(json!({}), async |it| {
        it.open_to_handshake().await;
        let (stream, parked) = park(it).await;
        let state = &parked["result"]["requestState"];
        it.modern_request(2, "tools/call", json!({ "name": "other", "requestState": state }));
        assert_eq!(it.failure().await, json!([2, "invalid_params"]));
        it.accept("notifications/cancelled").await;
        assert_eq!(it.accept("response").await["error"]["data"]["code"], "closed");
        assert!(it.world.now() == 600_000 && stream.is_closed());
        it.modern_request(3, "tools/call", json!({ "name": "a", "requestState": state }));
        assert_eq!(it.failure().await, json!([3, "invalid_params"]));
    });
}

#[test]
fn parked_calls_have_a_cap() {
    script(json!({}), async |it| {
        it.open_to_handshake().await;
        let mut parked = Vec::new();
        for _ in 0..limits::PARKED_CALLS {
            parked.push(park(it).await);
        }
        assert!(parked.iter().all(|(_, answer)| answer["result"]["resultType"] == "input_required"));
        assert_eq!(park(it).await.1["error"]["data"]["code"], "too_many_calls");
    });
}

#[test]
fn a_resource_is_left_out_of_a_subscription_only_when_the_server_refuses_it() {
    script(json!({}), async |it| {
        it.open_to_handshake().await;
        let filter = json!({ "notifications": { "resourceSubscriptions": ["a:b"] } });
        it.modern_request(1, "subscriptions/listen", filter.clone());
        it.expect("resources/subscribe").await.status(503);
        it.expect("ping").await.answer(json!({}));
        assert_eq!(it.failure().await, json!([1, "http_status"]));
        it.modern_request(2, "subscriptions/listen", filter);
        it.expect("resources/subscribe").await.refuse(200, json!({ "code": -32002, "message": "" }));
        assert_eq!(it.hear().await["params"]["notifications"], json!({ "resourceSubscriptions": [] }));
    });
}

#[test]
fn a_modern_client_never_sees_a_retired_error_code() {
    let visit = json!({ "mode": "url", "url": "https://server.test/pay", "message": "Pay" });
    let mut required = json!({ "code": -32042, "message": "", "data": { "elicitations": [visit] } });
    required["data"]["elicitations"][0]["elicitationId"] = json!("1");
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": { "elicitation": { "url": {} } },
    });
    script(json!({}), async |it| {
        it.open_to_handshake().await;
        for (error, code) in [(json!({ "code": -32002, "message": "" }), -32602), (required.clone(), -32603)] {
            it.modern_request(1, "prompts/get", json!({ "name": "a" }));
            it.expect("prompts/get").await.refuse(200, error);
            assert_eq!(it.hear().await["error"]["code"], code);
        }
        it.request(2, "tools/call", json!({ "name": "a", "_meta": meta }));
        it.expect("tools/call").await.refuse(200, required);
        let question = json!({ "method": "elicitation/create", "params": visit });
        assert_eq!(it.hear().await["result"]["inputRequests"], json!({ "visit-0": question }));
        let retry = |action| json!({ "name": "a", "inputResponses": { "visit-0": { "action": action } } });
        it.modern_request(3, "tools/call", retry("decline"));
        assert_eq!(it.failure().await, json!([3, "invalid_params"]));
        it.modern_request(4, "tools/call", retry("accept"));
        assert_eq!(it.expect("tools/call").await.message["params"], json!({ "name": "a" }));
    });
}
