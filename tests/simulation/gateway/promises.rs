//! Callers of every kind at once. They, the server and the ports check the five promises throughout.

use std::{ops::Range, rc::Rc};

use futures_util::{StreamExt, future::join_all, stream};
use mcp_gangway::host::race;

use super::{
    HOUR_MS, Scene,
    caller::{Caller, Way},
    runtime::whole,
};
use crate::{
    job::{Job, Tool},
    server::Kind,
};

const WAYS: [Way; 5] = [Way::Session, Way::Socket, Way::Modern, Way::Session, Way::Modern];
const JOBS: usize = 130;

/// `SIMULATION_SEEDS` tries more.
fn scenes(seeds: u64) -> impl Iterator<Item = (u64, Scene)> {
    let seeds = std::env::var("SIMULATION_SEEDS").map_or(seeds, |text| text.parse().unwrap());
    (0..seeds).flat_map(|seed| [Kind::Streamable, Kind::Modern].map(|kind| (seed, kind))).map(|(seed, kind)| {
        println!("seed {seed}, {kind:?} server");
        (seed, Scene::new(seed, kind, JOBS, |_| None))
    })
}

async fn connect(scene: &Scene) -> Vec<Rc<Caller>> {
    let callers: Vec<_> = WAYS.iter().enumerate().map(|(index, way)| scene.caller(&index.to_string(), *way)).collect();
    join_all(callers.iter().map(Caller::connect)).await;
    callers
}

/// Returns how many failed. Over HTTP every call goes under the same id, but for those that are to be cancelled.
async fn work(scene: &Scene, callers: &[Rc<Caller>], jobs: Range<usize>, at_once: usize) -> usize {
    let outcomes = stream::iter(jobs).map(async |number| {
        let (job, index) = (Job(number), number % WAYS.len());
        // Long enough, now and then, for objects to rest.
        scene.world.sleep([0, 10, 1000, 7000][scene.world.below(4) as usize]).await;
        let id = if WAYS[index] == Way::Socket || job.tool() == Tool::Hang { job.id() } else { "1".into() };
        callers[index].work(job, &id).await
    });
    outcomes.buffer_unordered(at_once).filter(|is_done| std::future::ready(!is_done)).count().await
}

/// Idle callers cost no object anything but its alarm, and each hears of every change, once.
async fn assert_rests_and_hears(scene: &Scene, callers: &[Rc<Caller>]) {
    // Sessions that a fault has orphaned expire first.
    scene.world.sleep(HOUR_MS).await;
    let wakings = scene.runtime.wakings.get();
    scene.world.sleep(HOUR_MS).await;
    assert!(scene.runtime.wakings.get() - wakings <= 2 * WAYS.len(), "idle objects keep waking");
    for pause in [0, 3, 990, 1000, 1010, 6000] {
        callers.iter().for_each(|caller| caller.updates.set(0));
        scene.server.update_resource();
        scene.world.sleep(pause).await;
        scene.server.update_resource();
        scene.world.sleep(6000).await;
        assert_eq!(callers.iter().map(|caller| caller.updates.get()).collect::<Vec<_>>(), [2; 5], "after {pause} ms");
    }
    assert_eq!(scene.runtime.awake(), 0);
}

async fn assert_nothing_is_left(scene: &Scene, callers: &[Rc<Caller>]) {
    callers.iter().for_each(|caller| caller.leave());
    scene.world.sleep(HOUR_MS).await;
    assert_eq!((scene.runtime.awake(), scene.runtime.stored(), scene.network.sockets.count()), (0, 0, 0));
}

#[test]
fn without_faults_every_call_succeeds_and_idle_objects_rest() {
    for (_, scene) in scenes(2) {
        scene.world.run(async {
            let callers = connect(&scene).await;
            assert_eq!(work(&scene, &callers, 0..JOBS, 16).await, 0);
            assert_rests_and_hears(&scene, &callers).await;
            assert_eq!(scene.server.uncancelled.get(), 0);

            let stranger = scene.caller("stranger", Way::Session);
            stranger.session.replace(callers[0].session.borrow().clone());
            for method in ["POST", "GET", "DELETE"] {
                assert_eq!(stranger.fetch(method, stranger.headers(), whole(b"{}")).await.status, 404);
            }
            assert_nothing_is_left(&scene, &callers).await;
            assert_eq!((scene.server.session_count(), scene.runtime.programs.count()), (0, 0));
        });
    }
}

#[test]
fn the_promises_hold_under_faults_and_the_gateway_recovers_when_they_stop() {
    for (seed, scene) in scenes(6) {
        scene.world.run(async {
            scene.world.fault_rate.set([30, 100, 200][seed as usize % 3]);
            let evicting = async {
                loop {
                    scene.world.sleep(scene.world.below(3000)).await;
                    scene.runtime.evict();
                }
            };
            let working = async {
                let callers = connect(&scene).await;
                work(&scene, &callers, 0..JOBS - 20, 16).await;
                callers
            };
            let callers = race(working, evicting).await;
            scene.world.fault_rate.set(0);
            scene.server.restart();
            scene.world.sleep(700_000).await;
            assert_eq!(
                work(&scene, &callers, JOBS - 20..JOBS, 1).await,
                0,
                "a call failed after the faults had stopped"
            );
            assert_rests_and_hears(&scene, &callers).await;
            assert_nothing_is_left(&scene, &callers).await;
        });
    }
}
