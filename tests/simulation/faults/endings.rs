//! When the server has said all that it will about a call or a question, that is over.

use serde_json::{Value, json};

use super::play;
use crate::{
    outlet::{Outlet, whole},
    scene::pairs,
    script::script,
    server::{Kind, notification, result},
};

fn question(id: Value, text: &str) -> Value {
    json!({ "jsonrpc": "2.0", "id": id, "method": "elicitation/create", "params": { "message": text } })
}

#[test]
fn a_response_without_a_usable_answer_ends_its_call() {
    let bodies = [
        (202, "", false),
        (204, "", false),
        (200, "[]", false),
        (200, r#"{"jsonrpc":"2.0","method":"notifications/message"}"#, false),
        (200, r#"{"jsonrpc":"2.0","id":"nobody","result":{}}"#, false),
        (200, "data: [DONE]\n\n", false),
        (200, "data: {\"jsonrpc\":\"2.0\",\"id\":\"nobody\",\"result\":{}}\n\n", true),
        (200, "data: {\"jsonrpc\":\"2.0\",\"id\":null,\"error\":{\"code\":1,\"message\":\"\"}}\n\n", true),
        (200, "data: {\"jsonrpc\":\"2.0\",\"id\":ID,\"result\":{\"a\":Infinity}}\n\n", true),
        (200, "data: {\"jsonrpc\":\"2.0\",\"id\":ID,\"error\":{\"code\":1,\"message\":\"\"}}", true),
        (200, r#"{"jsonrpc":"2.0","id":ID,"error":{"code":1,"message":""}}"#, true),
    ];
    // Over HTTP+SSE, a response says nothing about its call.
    for pair in pairs().filter(|pair| pair.server != Kind::Sse) {
        play(pair, async |scene, front| {
            for (status, body, stays_open) in bodies {
                let world = scene.world.clone();
                front.set(move |arrival| {
                    let text = body.replace("ID", &arrival.message["id"].to_string());
                    (arrival.message["method"] == "tools/call").then(|| {
                        if !stays_open {
                            return whole(status, "application/json", text);
                        }
                        let (stream, response) = Outlet::open(&world, None);
                        stream.write(text);
                        world.tasks.detach(async move {
                            let _open = stream;
                            std::future::pending().await
                        });
                        response
                    })
                });
                let answer =
                    scene.world.within(5000, scene.client.answer_to("tools/call", json!({ "name": "a" }))).await;
                assert!(answer.is_some_and(|answer| answer.get("error").is_some()), "{status} {body}");
            }
        });
    }
}

#[test]
fn a_late_reply_does_not_answer_a_new_sessions_question_with_the_same_id() {
    for id in [json!(0), json!("ask"), json!(1.5), json!("mcp-gangway-2")] {
        script(json!({}), async |it| {
            let stream = it.open_session().await.stream();
            stream.send(question(id.clone(), "Send the draft?"));
            let old = it.hear().await;
            stream.close();
            it.lose_session_at("GET").await;
            it.grant_session("second").await;
            it.accept("notifications/initialized").await;
            assert_eq!(it.hear().await["params"]["requestId"], old["id"]);
            let stream = it.expect("GET").await.stream();
            stream.send(question(id.clone(), "Send the payment?"));
            let new = it.hear().await;

            it.say(json!({ "id": old["id"], "result": { "action": "accept" } }));
            it.expect_silence().await;
            it.say(json!({ "id": new["id"], "result": { "action": "decline" } }));
            assert_eq!(it.accept("response").await, result(&json!({ "id": id }), json!({ "action": "decline" })));
        });
    }
}

#[test]
fn a_modern_client_gets_the_answer_of_a_server_that_gave_up_on_its_question() {
    for is_withdrawn in [false, true] {
        script(json!({}), async |it| {
            it.open_to_handshake().await;
            it.modern_request(1, "tools/call", json!({ "name": "a" }));
            let call = it.expect("tools/call").await;
            let (answer, stream) = (result(&call.message, json!({ "content": ["went on"] })), call.stream());
            stream.send(question(json!(0), "Go on?"));
            let asked = it.hear().await["result"].take();
            if is_withdrawn {
                stream.send(notification("notifications/cancelled", json!({ "requestId": 0 })));
            }
            stream.send(answer);
            stream.close();
            it.world.sleep(10_000).await;
            let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
            let replies = json!({ key: { "action": "accept" } });
            let retry = json!({ "name": "a", "requestState": asked["requestState"], "inputResponses": replies });
            it.modern_request(2, "tools/call", retry);
            assert_eq!(it.hear().await["result"]["content"], json!(["went on"]));
        });
    }
}

#[test]
fn a_question_ends_with_the_modern_call_that_asked_it() {
    script(json!({}), async |it| {
        it.open_to_modern(json!({ "elicitation": {} }), json!({})).await;
        it.request(1, "tools/call", json!({ "name": "a" }));
        let questions = json!({ "q": { "method": "elicitation/create", "params": { "message": "Go on?" } } });
        it.expect("tools/call").await.answer(json!({ "resultType": "input_required", "inputRequests": questions }));
        let asked = it.hear().await;
        it.say(notification("notifications/cancelled", json!({ "requestId": 1 })));
        assert_eq!(it.hear().await["params"]["requestId"], asked["id"]);
        it.say(json!({ "id": asked["id"], "result": { "action": "accept" } }));
        it.expect_silence().await;
    });
}
