//! One long conversation for each pair, with faults, after which the bridge holds no more than near its start.

use crate::{
    heap,
    scene::{pairs, play},
};

const LAPS: usize = 10;
/// Longer than anything that the bridge or the server waits for.
const REST_MS: u64 = 700_000;
/// What may come and go: remembered secrets, and the room that tables have grown to.
const SLACK_BYTES: isize = 48 << 10;

#[test]
fn memory_sockets_and_timers_stay_flat() {
    let calls: usize = std::env::var("SIMULATION_CALLS").map_or(18_000, |text| text.parse().unwrap());
    let per_lap = calls.div_ceil(pairs().count() * LAPS);
    for pair in pairs() {
        play(pair, 2, 20, per_lap * LAPS, async |scene| {
            let mut held = [0; LAPS];
            for (lap, held) in held.iter_mut().enumerate() {
                scene.work(lap * per_lap..(lap + 1) * per_lap, 32).await;
                scene.world.sleep(REST_MS).await;
                *held = heap::held();
                // What is left is the listening stream, or the wait to open it again.
                let (sockets, timers) = (scene.network.sockets.count(), scene.stage.timers.count());
                assert!(sockets + timers <= 1, "{sockets} sockets and {timers} timers after lap {lap}");
            }
            let (tally, faults) = (*scene.client.tally.borrow(), scene.network.faults.get());
            let growth = held.map(|bytes| bytes - held[0]);
            println!("{pair:?}: {faults} faults, {tally:?}, bytes gained by each lap {growth:?}");
            assert!(faults > 0 && tally.results > per_lap * LAPS / 2);
            assert!(growth.iter().all(|bytes| *bytes < SLACK_BYTES));
        });
    }
}
