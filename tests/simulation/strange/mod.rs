//! A server that is strange but finite: any status, type, framing, id and body, at any time.

mod responses;
mod server;

use std::{collections::BTreeSet, rc::Rc};

use mcp_gangway::{
    host::{Finally, Host},
    several::Several,
    target::Target,
};
use serde_json::{Value, json};
use server::Strange;

use crate::{
    job::META,
    promises::seeds,
    scene::{Pair, pairs},
    stage::{Stage, URL},
    world::World,
};

/// Longer than the bridge waits for an answer on another stream, and whatever may come before that.
const PATIENCE_MS: u64 = 600_000;
const CONVERSATIONS_PER_SEED: u64 = 8;
const ROUNDS: u64 = 6;

fn assert_is_json_rpc(message: &Value) {
    let parts = ["method", "result", "error"].iter().filter(|key| message.get(key).is_some()).count();
    let has_sound_id = message.get("id").is_none_or(|id| id.is_string() || id.is_number());
    let has_sound_method = message.get("method").is_none_or(Value::is_string);
    let has_sound_error = message.get("error").is_none_or(|it| it["code"].is_i64() && it["message"].is_string());
    let is_sound = parts == 1 && has_sound_id && has_sound_method && has_sound_error;
    assert!(message["jsonrpc"] == "2.0" && is_sound, "promise 2: {message}");
}

/// Takes the next line of output, and returns false at the end. An answer must be to one of the `open` requests.
async fn read(stage: &Stage, open: &mut BTreeSet<u64>, may_reply: bool) -> bool {
    let Some(line) = stage.hear().await else { return false };
    let message: Value = serde_json::from_str(&line).unwrap_or_else(|_| panic!("promise 2: {line}"));
    assert_is_json_rpc(&message);
    if message.get("method").is_none() {
        assert!(message["id"].as_u64().is_some_and(|id| open.remove(&id)), "promise 1: nobody waits for {line}");
    } else if message.get("id").is_some() && may_reply {
        stage.say(&json!({ "jsonrpc": "2.0", "id": message["id"], "result": { "action": "decline" } }).to_string());
    }
    true
}

async fn exchange(stage: &Stage, is_modern: bool, methods: &[&str]) {
    let mut open = BTreeSet::new();
    for method in methods {
        let id = stage.world.serial();
        let mut params = match *method {
            "initialize" => json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } }),
            "tools/call" => json!({ "name": "work", "arguments": { "job": id } }),
            _ => json!({ "uri": "a:b" }),
        };
        if is_modern {
            params["_meta"] = serde_json::from_str(&format!("{{{META}}}")).unwrap();
        }
        stage.say(&json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }).to_string());
        open.insert(id);
    }
    let reading = async {
        while !open.is_empty() {
            assert!(read(stage, &mut open, true).await, "the bridge ended");
        }
    };
    assert!(stage.world.within(PATIENCE_MS, reading).await.is_some(), "promise 1: no answer for {open:?}");
}

/// Returns how many tools ran.
fn converse(pair: Pair, seed: u64, is_routed: bool) -> usize {
    let world = World::new(seed);
    let server = Strange::new(&world, pair.server);
    let _blame = Finally::new(|| {
        if std::thread::panicking() {
            println!("{}\n{pair:?}, seed {seed}", server.transcript.borrow().join("\n"));
        }
    });
    let protocol = if world.below(3) == 0 { "auto" } else { "client" };
    let routed = |host: &Rc<Host>| {
        let (mut several, options) = (Several::new(host), json!({ "url": URL, "oauth": null, "prefix": "" }));
        several.add("strange", host.ports.clone(), &options.to_string(), false).unwrap();
        Target::Several(several)
    };
    let stage = match is_routed {
        true => Stage::start_for(&world, Rc::new(server.clone()), &Rc::default(), routed),
        false => Stage::start(&world, Rc::new(server.clone()), &Rc::default(), json!({ "protocol": protocol })),
    };
    let (is_modern, strangeness) = (pair.is_client_modern, [20, 50, 90][world.below(3) as usize]);
    world.run(async {
        server.strangeness.set(strangeness * world.below(2));
        if !is_modern {
            exchange(&stage, false, &["initialize"]).await;
            stage.say(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        } else if world.below(2) == 0 {
            exchange(&stage, true, &["server/discover"]).await;
        }
        server.strangeness.set(strangeness);
        for _ in 0..ROUNDS {
            let methods = ["tools/call", "tools/call", "tools/call", "tools/list", "resources/subscribe"];
            let chosen: Vec<_> = (0..=world.below(3)).map(|_| methods[world.below(5) as usize]).collect();
            exchange(&stage, is_modern, &chosen).await;
            world.sleep(world.below(3000)).await;
        }
        stage.close().await;
        while read(&stage, &mut BTreeSet::new(), false).await {}
        assert_eq!((server.sockets.count(), stage.timers.count()), (0, 0), "sockets and timers");
    });
    server.runs.borrow().len()
}

fn converse_often(is_routed: bool, per_seed: u64) {
    for pair in pairs() {
        let all = 0..seeds().end * per_seed;
        let runs: usize = all.clone().map(|seed| converse(pair, seed, is_routed)).sum();
        assert!(runs > all.count() / 2, "{pair:?}: only {runs} calls reached their tool");
    }
}

#[test]
fn every_request_gets_one_valid_answer_in_time_and_no_tool_runs_twice() {
    converse_often(false, CONVERSATIONS_PER_SEED);
}

#[test]
fn the_same_holds_behind_the_router() {
    converse_often(true, CONVERSATIONS_PER_SEED / 4);
}
