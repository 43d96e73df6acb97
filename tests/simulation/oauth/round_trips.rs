//! How many round trips a client waits for, on connections that are open.

use super::{
    Desk, play,
    provider::{LATENCY_MS, LIFETIME_MS},
};

async fn count<T>(desk: &Desk, work: impl Future<Output = T>) -> u64 {
    let started = desk.world.now();
    let _kept = work.await;
    (desk.world.now() - started) / (2 * LATENCY_MS)
}

#[test]
fn no_path_waits_for_more_than_it_must() {
    play(0, async |desk| {
        desk.provider.is_distant.set(true);
        // The 401, two documents, the registration, the code, and `initialize`.
        assert_eq!(count(desk, desk.join()).await, 6, "a first sign-in");
        assert_eq!(count(desk, desk.join()).await, 1, "a stored sign-in");
        desk.world.sleep(LIFETIME_MS).await;
        assert_eq!(count(desk, desk.join()).await, 2, "a stored sign-in whose token has ended");

        let copy = desk.join().await;
        desk.world.sleep(LIFETIME_MS * 8 / 10).await;
        assert_eq!(count(desk, copy.expect_to_work()).await, 1, "a call whose token is due");
        desk.world.sleep(LIFETIME_MS / 2).await;
        assert_eq!(desk.provider.refreshes.get(), 2);
        assert_eq!(count(desk, copy.expect_to_work()).await, 1, "a call after that renewal");
        desk.provider.end_access_tokens();
        assert_eq!(count(desk, copy.expect_to_work()).await, 3, "a call whose token ended early");
    });
}
