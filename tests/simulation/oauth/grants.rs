//! No grant is lost that could have been kept. The provider checks that throughout.

use futures_util::future::{join, join_all};
use mcp_gangway::host::race;

use super::{
    Desk,
    copy::BridgeCopy,
    play,
    provider::{LATENCY_MS, LIFETIME_MS},
};

const COPIES: usize = 4;
const ROUNDS: usize = 25;

/// `SIMULATION_SEEDS` tries more.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("SIMULATION_SEEDS").map_or(18, |text| text.parse().unwrap())
}

/// Calls until one works, as a client does that was told to try again.
async fn recover(desk: &Desk, copy: &BridgeCopy) {
    desk.world.sleep(LIFETIME_MS * 4).await;
    copy.call().await;
    copy.expect_to_work().await;
}

/// All copies find their token ended at once, while `mishap` strikes at some moment of the race.
async fn race_for_a_token(desk: &Desk, copies: &[BridgeCopy], mishap: impl Future<Output = ()>) {
    match desk.world.below(3) {
        0 => desk.provider.end_access_tokens(),
        1 => desk.world.sleep(LIFETIME_MS * 9 / 10).await,
        _ => desk.world.sleep(LIFETIME_MS).await,
    }
    let calls = join_all(copies.iter().flat_map(|copy| [copy.call(), copy.call()]));
    let strike = async {
        desk.world.sleep(desk.world.below(150)).await;
        mishap.await;
    };
    join(calls, strike).await;
}

async fn upset_disk(desk: &Desk) {
    let (world, disk) = (&desk.world, &desk.disk);
    match world.below(4) {
        0 => disk.broken_until.set(world.now() + world.below(200_000)),
        1 => disk.capacity.set(disk.used() + world.below(3000) as usize),
        _ => disk.capacity.set(usize::MAX),
    }
}

async fn assert_all_recover(desk: &Desk, copies: &[BridgeCopy]) {
    desk.world.fault_rate.set(0);
    desk.disk.capacity.set(usize::MAX);
    for copy in copies {
        recover(desk, copy).await;
    }
    join_all(copies.iter().map(BridgeCopy::leave)).await;
    assert!(!desk.disk.is_locked());
    let tabs = desk.provider.tabs.get();
    desk.join().await.expect_to_work().await;
    assert_eq!(desk.provider.tabs.get(), tabs, "the next start finds the sign-in");
}

#[test]
fn copies_that_start_and_refresh_together_share_one_tab_and_each_refresh() {
    for seed in seeds().take(3) {
        play(seed, async |desk| {
            let copies = join_all((0..COPIES).map(|_| desk.join())).await;
            for round in 1..=ROUNDS {
                desk.provider.end_access_tokens();
                join_all(copies.iter().map(BridgeCopy::expect_to_work)).await;
                assert_eq!((desk.provider.tabs.get(), desk.provider.refreshes.get()), (1, round));
            }
        });
    }
}

#[test]
fn a_disk_that_breaks_or_fills_at_any_moment_costs_no_sign_in() {
    let (mut failed_writes, mut refreshes) = (0, 0);
    for seed in seeds() {
        play(seed, async |desk| {
            let copies = join_all((0..COPIES).map(|_| desk.join())).await;
            for _ in 0..ROUNDS {
                race_for_a_token(desk, &copies, upset_disk(desk)).await;
            }
            assert_all_recover(desk, &copies).await;
            assert_eq!(desk.provider.tabs.get(), 1);
            failed_writes += desk.disk.failed_writes.get();
            refreshes += desk.provider.refreshes.get();
        });
    }
    assert!(failed_writes > ROUNDS && refreshes > ROUNDS, "{failed_writes} failed writes, {refreshes} refreshes");
}

#[test]
fn the_promises_hold_through_kills_revocations_and_faults_of_store_and_network() {
    for seed in seeds() {
        play(seed, async |desk| {
            let world = &desk.world;
            let mut copies = join_all((0..COPIES).map(|_| desk.join())).await;
            for _ in 0..ROUNDS {
                world.fault_rate.set([20, 60, 200][seed as usize % 3]);
                let victim = copies.swap_remove(world.below(COPIES as u64) as usize);
                let mishap = async {
                    match world.below(10) {
                        0 => desk.provider.revoke(),
                        1..3 => upset_disk(desk).await,
                        _ => {}
                    }
                };
                let death = async {
                    world.sleep(LIFETIME_MS * world.below(2)).await;
                    race(async { drop(victim.call().await) }, world.sleep(world.below(300))).await;
                    victim.kill();
                };
                join(race_for_a_token(desk, &copies, mishap), death).await;
                desk.disk.capacity.set(usize::MAX);
                copies.push(desk.join().await);
            }
            assert_all_recover(desk, &copies).await;
        });
    }
}

#[test]
fn a_token_that_the_server_ends_on_its_way_to_us_costs_no_sign_in() {
    play(0, async |desk| {
        let copy = desk.join().await;
        desk.world.sleep(LIFETIME_MS * 85 / 100).await;
        desk.provider.is_distant.set(true);
        desk.provider.end_access_tokens();
        let end_the_next = async {
            desk.world.sleep(LATENCY_MS * 3 / 2).await;
            assert_eq!(desk.provider.refreshes.get(), 1);
            desk.provider.end_access_tokens();
        };
        join(copy.expect_to_work(), end_the_next).await;
    });
}

#[test]
fn a_full_disk_spends_no_token_and_says_why() {
    play(0, async |desk| {
        let copy = desk.join().await;
        desk.disk.capacity.set(0);
        desk.provider.end_access_tokens();
        let answer = copy.call().await.to_string();
        assert!(answer.contains("ENOSPC") && answer.contains("The sign-in is kept"), "{answer}");
        assert_eq!(desk.provider.refreshes.get(), 0);
        copy.leave().await;
        assert_all_recover(desk, &[]).await;
    });
}

#[test]
fn a_disk_that_fills_during_a_refresh_still_takes_the_next_token() {
    play(0, async |desk| {
        let (copy, disk) = (desk.join().await, desk.disk.clone());
        desk.provider.at_next_refresh.set(Some(Box::new(move || disk.capacity.set(disk.used()))));
        desk.provider.end_access_tokens();
        copy.expect_to_work().await;
        copy.kill();
        desk.provider.end_access_tokens();
        assert_all_recover(desk, &[]).await;
    });
}

#[test]
fn a_copy_that_ends_while_its_token_is_unsaved_tries_once_more() {
    play(0, async |desk| {
        let (copy, disk) = (desk.join().await, desk.disk.clone());
        desk.provider.at_next_refresh.set(Some(Box::new(move || disk.broken_until.set(u64::MAX))));
        desk.provider.end_access_tokens();
        copy.expect_to_work().await;
        desk.world.sleep(45_000).await;
        desk.disk.broken_until.set(0);
        copy.leave().await;
        desk.provider.end_access_tokens();
        assert_all_recover(desk, &[]).await;
    });
}

#[test]
fn a_sign_in_that_could_not_be_saved_is_saved_once_there_is_room() {
    play(0, async |desk| {
        desk.disk.capacity.set(0);
        let copy = desk.join().await;
        recover(desk, &copy).await;
        desk.disk.capacity.set(usize::MAX);
        desk.world.sleep(15_000).await;
        copy.kill();
        assert_all_recover(desk, &[]).await;
    });
}

#[test]
fn a_copy_that_waits_for_anothers_sign_in_gives_its_client_the_same_link() {
    play(0, async |desk| {
        let copies = [desk.start(60_000), desk.start(60_000)];
        join_all(copies.iter().map(BridgeCopy::shake_hands)).await;
        let mut links = Vec::new();
        for copy in &copies {
            let answer = copy.call().await.to_string();
            let (_, link) = answer.split_once("https://login.test/authorize").expect(&answer);
            links.push(link.split(['"', ' ', '\\']).next().unwrap().to_owned());
        }
        assert_eq!(links[0], links[1]);
        assert_all_recover(desk, &copies).await;
        assert!(!desk.disk.holds(&links[0]), "the link is forgotten");
    });
}
