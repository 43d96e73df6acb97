//! Two servers, `a` and `b`, played by hand.

use std::rc::Rc;

use mcp_gangway::{host::Host, several::Several, target::Target};
use serde_json::{Value, json};

use crate::{
    outlet::Outlet,
    script::{Held, Script, script_on},
    server::notification,
    stage::Stage,
};

fn script(steps: impl AsyncFnOnce(&Script)) {
    let target = |host: &Rc<Host>| {
        let mut several = Several::new(host);
        for name in ["a", "b"] {
            let options = json!({ "url": format!("https://{name}.test/mcp"), "oauth": null });
            several.add(name, host.ports.clone(), &options.to_string(), false).unwrap();
        }
        Target::Several(several)
    };
    script_on(|world, http| Stage::start_for(world, http, &Rc::default(), target), steps);
}

async fn expect_at(it: &Script, name: &str, what: &str) -> Held {
    let held = it.expect(what).await;
    assert_eq!(held.url.host_str(), Some(format!("{name}.test").as_str()), "{}", held.body);
    held
}

/// The next two requests, as they came to `a` and to `b`.
async fn expect_both(it: &Script, what: &str) -> [Held; 2] {
    let mut both = [it.expect(what).await, it.expect(what).await];
    both.sort_by_key(|held| held.url.to_string());
    both
}

/// A handshake client. Returns the listening streams.
async fn open(it: &Script, capabilities: [Value; 2]) -> [Rc<Outlet>; 2] {
    it.initialize(json!({}));
    for (held, capabilities) in expect_both(it, "initialize").await.into_iter().zip(capabilities) {
        held.answer(json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities }));
    }
    it.hear().await;
    it.say(json!({ "method": "notifications/initialized" }));
    expect_both(it, "notifications/initialized").await.into_iter().for_each(|held| held.status(202));
    expect_both(it, "GET").await.map(Held::stream)
}

/// Only `a` has anything to list.
async fn open_with_lists(it: &Script) -> [Rc<Outlet>; 2] {
    open(it, [json!({ "tools": {}, "prompts": {} }), json!({})]).await
}

fn listed(member: &str, name: &str) -> Value {
    json!({ "resultType": "complete", member: [{ "name": name }] })
}

#[test]
fn a_cancellation_goes_to_the_server_that_has_its_id_now() {
    script(async |it| {
        let _streams = open_with_lists(it).await;
        let mut slow = Vec::new();
        for name in ["a", "b"] {
            it.request(1, "tools/call", json!({ "name": format!("{name}_work") }));
            slow.push(expect_at(it, name, "tools/call").await);
            it.say(notification("notifications/cancelled", json!({ "requestId": 1 })));
            slow.push(expect_at(it, name, "notifications/cancelled").await);
        }
    });
}

#[test]
fn a_server_can_neither_report_on_anothers_call_nor_answer_it_nor_withdraw_its_question() {
    script(async |it| {
        let [a, b] = open_with_lists(it).await;
        it.request(1, "tools/call", json!({ "name": "a_work", "_meta": { "progressToken": 5 } }));
        let _call = expect_at(it, "a", "tools/call").await;
        a.send(json!({ "jsonrpc": "2.0", "id": 7, "method": "roots/list" }));
        let question = it.hear().await;
        b.send(notification("notifications/progress", json!({ "progressToken": 5, "progress": 1 })));
        b.send(notification("notifications/cancelled", json!({ "requestId": question["id"] })));
        b.send(json!({ "jsonrpc": "2.0", "id": 1, "result": {} }));
        it.expect_silence().await;
    });
}

#[test]
fn a_list_that_failed_is_tried_again_although_another_has_come() {
    script(async |it| {
        let _streams = open_with_lists(it).await;
        it.request(1, "tools/list", json!({}));
        it.expect("tools/list").await.refuse(200, json!({ "code": -32603, "message": "Warming up" }));
        assert_eq!(it.hear().await["result"]["tools"], json!([]));
        it.request(2, "prompts/list", json!({}));
        it.expect("prompts/list").await.answer(listed("prompts", "greet"));
        assert_eq!(it.hear().await["result"]["prompts"][0]["name"], "a_greet");

        it.expect("tools/list").await.answer(listed("tools", "work"));
        assert_eq!(it.hear().await["method"], "notifications/tools/list_changed");
        it.expect_silence().await;
    });
}

#[test]
fn a_list_that_hangs_delays_once_although_another_is_answered() {
    script(async |it| {
        let _streams = open_with_lists(it).await;
        it.request(1, "tools/list", json!({}));
        let _hung = it.expect("tools/list").await;
        it.hear().await;
        it.request(2, "prompts/list", json!({}));
        it.expect("prompts/list").await.answer(json!({ "prompts": [] }));
        it.hear().await;
        it.world.sleep(10).await;
        let before = it.world.now();
        it.request(3, "tools/list", json!({}));
        assert_eq!((it.hear().await["id"].take(), it.world.now()), (json!(3), before));
    });
}

#[test]
fn a_list_asked_for_after_a_change_is_not_one_from_before_it() {
    script(async |it| {
        let [a, _b] = open_with_lists(it).await;
        it.request(1, "tools/list", json!({}));
        let early = it.expect("tools/list").await;
        a.send(notification("notifications/tools/list_changed", json!({})));
        it.hear().await;
        it.request(2, "tools/list", json!({}));
        it.world.sleep(10).await;
        early.answer(listed("tools", "old"));
        it.expect("tools/list").await.answer(listed("tools", "new"));
        for _ in 0..2 {
            assert_eq!(it.hear().await["result"]["tools"][0]["name"], "a_new");
        }
    });
}

#[test]
fn a_flood_of_links_and_questions_makes_no_other_servers_forgotten() {
    script(async |it| {
        let [a, b] = open(it, [json!({ "resources": {} }), json!({ "resources": {} })]).await;
        for (name, count) in [("a", 1), ("b", 5000)] {
            it.request(1, "tools/call", json!({ "name": format!("{name}_work") }));
            let links: Vec<_> = (0..count).map(|n| json!({ "uri": format!("{name}:{n}") })).collect();
            it.expect("tools/call").await.answer(json!({ "content": links }));
            it.hear().await;
        }
        let mut tokens = Vec::new();
        for (id, stream) in [&a].into_iter().chain([&b; 300]).enumerate() {
            let params = json!({ "_meta": { "progressToken": "own" } });
            stream.send(json!({ "jsonrpc": "2.0", "id": id, "method": "roots/list", "params": params }));
            tokens.push(it.hear().await["params"]["_meta"]["progressToken"].take());
        }
        it.say(notification("notifications/progress", json!({ "progressToken": tokens[0], "progress": 1 })));
        let progress = expect_at(it, "a", "notifications/progress").await;
        assert_eq!(progress.message["params"]["progressToken"], "own");

        it.request(2, "resources/read", json!({ "uri": "a:0" }));
        answer_lists(it, 4, json!({})).await;
        expect_at(it, "a", "resources/read").await;
    });
}

/// `a` answers with `result`, and `b` has nothing.
async fn answer_lists(it: &Script, count: usize, mut result: Value) {
    result["resultType"] = json!("complete");
    for _ in 0..count {
        let held = it.next().await;
        assert!(held.message["method"].as_str().unwrap().ends_with("/list"), "{}", held.body);
        let is_a = held.url.host_str() == Some("a.test");
        held.answer(if is_a { result.clone() } else { json!({ "resultType": "complete" }) });
    }
}

#[test]
fn a_subscription_to_many_unlisted_resources_asks_for_each_list_once() {
    script(async |it| {
        let uris: Vec<_> = (0..50).map(|n| format!("note:{n}")).collect();
        it.modern_request(1, "subscriptions/listen", json!({ "notifications": { "resourceSubscriptions": uris } }));
        answer_lists(it, 6, json!({ "resources": [{ "uri": "note:index" }] })).await;
        let [a, b] = expect_both(it, "subscriptions/listen").await;
        assert_eq!(a.message["params"]["notifications"]["resourceSubscriptions"], json!(uris));
        assert_eq!(b.message["params"]["notifications"], json!({}));
    });
}

#[test]
fn a_change_is_not_lost_while_a_subscription_waits_for_a_hung_server() {
    script(async |it| {
        let filter = json!({ "notifications": { "toolsListChanged": true } });
        it.modern_request(1, "subscriptions/listen", filter.clone());
        let [a, _hung] = expect_both(it, "subscriptions/listen").await;
        let stream = a.stream();
        stream.send(notification("notifications/subscriptions/acknowledged", filter));
        stream.send(notification("notifications/tools/list_changed", json!({})));
        assert_eq!(it.hear().await["method"], "notifications/subscriptions/acknowledged");
        assert_eq!(it.hear().await["method"], "notifications/tools/list_changed");
        it.expect_silence().await;
    });
}
