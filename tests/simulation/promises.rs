//! Many short conversations. The client, the server and the stage check the five promises throughout.

use futures_util::future::join;
use serde_json::json;

use crate::{
    scene::{Scene, pairs, play},
    server::Kind,
};

const JOBS: usize = 60;

/// `SIMULATION_SEEDS` tries more.
pub fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(30, |text| text.parse().unwrap())
}

async fn assert_updates_arrive(scene: &Scene) {
    scene.world.sleep(120_000).await;
    scene.server.update_resource();
    scene.world.sleep(100).await;
    assert_eq!(scene.client.tally.borrow().updates, 1, "the subscription holds");
}

#[test]
fn without_faults_every_call_succeeds_and_every_cancellation_arrives() {
    for (pair, seed) in pairs().flat_map(|pair| seeds().take(6).map(move |seed| (pair, seed))) {
        play(pair, seed, 0, JOBS, async |scene| {
            scene.work(0..JOBS, if seed < 2 { 1 } else { 8 }).await;
            assert_updates_arrive(scene).await;
            let tally = *scene.client.tally.borrow();
            assert!(tally.errors == 0 && tally.results >= JOBS * 2 / 3, "{tally:?}");
            // HTTP+SSE does not say which call a question belongs to, and a modern client must know.
            assert!(tally.unasked == 0 || pair.is_client_modern && pair.server == Kind::Sse && seed >= 2, "{tally:?}");
            assert_eq!(scene.server.uncancelled.get(), 0);
            assert_eq!(scene.server.session_count(), usize::from(pair.server != Kind::Modern));
            scene.leave().await;
            assert_eq!(scene.server.session_count(), usize::from(pair.server == Kind::Sse), "DELETE ends a session");
        });
    }
}

#[test]
fn the_promises_hold_under_faults_and_the_bridge_recovers_when_they_stop() {
    for (pair, seed) in pairs().flat_map(|pair| seeds().map(move |seed| (pair, seed))) {
        play(pair, seed, [30, 100, 300, 30][seed as usize % 4], JOBS, async |scene| {
            scene.work(0..JOBS - 10, 8).await;
            scene.world.sleep(700_000).await;
            scene.world.fault_rate.set(0);
            scene.server.restart();
            scene.world.sleep(1000).await;
            let before = scene.client.tally.borrow().errors;
            scene.work(JOBS - 10..JOBS, 1).await;
            assert_eq!(scene.client.tally.borrow().errors, before, "a call failed after the faults had stopped");
            assert_updates_arrive(scene).await;
        });
    }
}

#[test]
fn a_lost_session_and_an_expired_token_cost_no_call() {
    for pair in pairs() {
        play(pair, 0, 0, 1, async |scene| {
            scene.world.sleep(1000).await;
            scene.server.restart();
            scene.server.token.set(1);
            let calls = (0..50).map(|_| scene.client.ask("tools/list", json!({})));
            assert!(futures_util::future::join_all(calls).await.into_iter().all(|is_result| is_result));
            assert_eq!(scene.server.session_count(), usize::from(pair.server != Kind::Modern));
            assert_updates_arrive(scene).await;
        });
    }
}

#[test]
fn calls_in_flight_when_the_input_closes_are_all_answered() {
    for (pair, seed) in pairs().flat_map(|pair| seeds().map(move |seed| (pair, seed))) {
        play(pair, seed, seed % 2 * 100, JOBS, async |scene| {
            let leave = async {
                scene.world.sleep(scene.world.below(150)).await;
                scene.leave().await;
            };
            join(scene.work(0..JOBS, 16), leave).await;
        });
    }
}
