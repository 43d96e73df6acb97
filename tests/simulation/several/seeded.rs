//! The client, the stage and each member check the five promises throughout, and that nothing crosses.

use futures_util::future::join;
use serde_json::json;

use super::{
    fleet::{JOBS, play},
    member::{Health, NAMES, owner},
};
use crate::promises::seeds;

/// The most that a failing server may delay a list.
const DELAY_MS: u64 = 8000;
/// Several round trips, and far less than any deadline.
const PROMPT_MS: u64 = 1000;
/// A request's deadline and the longest pause, twice.
const COMEBACK_MS: u64 = 120_000;

fn cases(count: usize) -> impl Iterator<Item = (bool, u64)> {
    seeds().take(count).flat_map(|seed| [(false, seed), (true, seed)])
}

fn tools_without(absent: &[&str]) -> Vec<String> {
    NAMES.iter().filter(|name| !absent.contains(name)).map(|name| format!("{name}_work")).collect()
}

#[test]
fn the_promises_hold_under_faults_and_every_server_is_back_when_they_stop() {
    for (is_modern, seed) in cases(usize::MAX) {
        play(is_modern, seed, async |fleet| {
            let world = &fleet.world;
            world.fault_rate.set([30, 100, 300, 0][seed as usize % 4]);
            fleet.member("hung").health.set(Health::Hung);
            fleet.member("dead").health.set(Health::Dead);
            assert!(fleet.timed(fleet.open()).await.1 <= DELAY_MS);
            let unrest = async {
                for _ in 0..6 {
                    fleet.member("flood").flood(4);
                    assert!(fleet.timed(fleet.tools()).await.1 <= DELAY_MS);
                    fleet.stage.stall(world.below(100)).await;
                    world.sleep(world.below(500)).await;
                }
            };
            join(fleet.work(0..JOBS - 36, 12), unrest).await;

            world.fault_rate.set(0);
            for member in &fleet.members {
                member.health.set(Health::Up);
                member.server.restart();
            }
            world.sleep(COMEBACK_MS).await;
            let before = *fleet.client.tally.borrow();
            assert!(before.tool_changes > 0, "nothing was announced");
            assert_eq!(fleet.tools().await, tools_without(&[]));
            fleet.work(JOBS - 36..JOBS, 1).await;
            assert_eq!(fleet.client.tally.borrow().errors, before.errors, "a call failed after the faults had stopped");
        });
    }
}

#[test]
fn servers_that_fail_from_the_start_cost_one_delay_and_are_announced_when_they_come() {
    for (is_modern, seed) in cases(3) {
        play(is_modern, seed, async |fleet| {
            fleet.member("hung").health.set(Health::Hung);
            fleet.member("dead").health.set(Health::Dead);
            fleet.open().await;
            assert_eq!(fleet.tools().await, tools_without(&["hung", "dead"]));
            assert!(fleet.world.now() <= DELAY_MS);
            for _ in 0..12 {
                assert!(fleet.timed(fleet.tools()).await.1 < PROMPT_MS);
                assert!(fleet.timed(fleet.client.ask("resources/list", json!({}))).await.1 < PROMPT_MS);
                fleet.world.sleep(fleet.world.below(20_000)).await;
            }
            for name in ["hung", "dead"] {
                let before = fleet.client.tally.borrow().tool_changes;
                fleet.member(name).health.set(Health::Up);
                fleet.world.sleep(COMEBACK_MS).await;
                assert!(fleet.client.tally.borrow().tool_changes > before, "{name} was not announced");
            }
            assert_eq!(fleet.tools().await, tools_without(&[]));
        });
    }
}

#[test]
fn the_last_list_of_a_server_that_hangs_stands_in_and_a_call_says_what_is_wrong() {
    for (is_modern, seed) in cases(3) {
        play(is_modern, seed, async |fleet| {
            let hung = fleet.member("hung");
            fleet.open().await;
            assert_eq!(fleet.tools().await, tools_without(&[]));
            hung.health.set(Health::Hung);
            for most in [DELAY_MS, PROMPT_MS, PROMPT_MS, PROMPT_MS] {
                let (tools, took) = fleet.timed(fleet.tools()).await;
                assert!(tools == tools_without(&[]) && took <= most, "{tools:?} after {took} ms");
                let call = json!({ "name": "hung_work", "arguments": { "job": 9 } });
                let (answer, took) = fleet.timed(fleet.client.answer_to("tools/call", call)).await;
                assert!(answer["error"]["data"]["code"] == "timeout" && took <= DELAY_MS, "{answer}");
                assert!(answer["error"]["message"].as_str().unwrap().contains("\"hung\""), "{answer}");
                fleet.world.sleep(25_000).await;
            }
            let before = fleet.client.tally.borrow().tool_changes;
            hung.server.tools.borrow_mut().push(json!({ "name": "more" }));
            hung.health.set(Health::Up);
            fleet.world.sleep(COMEBACK_MS).await;
            assert!(fleet.client.tally.borrow().tool_changes > before);
            assert!(fleet.tools().await.contains(&"hung_more".to_owned()));
        });
    }
}

#[test]
fn a_server_that_floods_and_takes_no_reply_starves_no_other() {
    for (is_modern, seed) in cases(1) {
        play(is_modern, seed, async |fleet| {
            fleet.open().await;
            fleet.world.sleep(PROMPT_MS).await;
            let flood = async {
                // More in all than the bridge has room for.
                for _ in 0..50 {
                    fleet.member("flood").flood(100);
                    fleet.world.sleep(10).await;
                }
            };
            let others = (0..JOBS).filter(|job| owner(*job) != "flood");
            let (slowest, ()) = join(fleet.work(others, 1), flood).await;
            let tally = *fleet.client.tally.borrow();
            assert!(slowest < PROMPT_MS && tally.errors + tally.unasked == 0, "{slowest} ms, {tally:?}");
            assert!(fleet.members.iter().all(|member| member.server.uncancelled.get() == 0));
        });
    }
}
