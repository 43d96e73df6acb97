//! A server that is deployed anew in the other era, under a running bridge.

use futures_util::future::join_all;

use super::{JOBS, play};
use crate::{
    job::Job,
    scene::pairs,
    server::{Kind, Server},
};

#[test]
fn calls_and_subscriptions_follow_the_server_there_and_back() {
    for pair in pairs() {
        play(pair, async |scene, front| {
            let other = if pair.server == Kind::Modern { Kind::Streamable } else { Kind::Modern };
            let mut server = scene.server.clone();
            for (round, kind) in [other, pair.server, other].into_iter().enumerate() {
                server.restart();
                server = Server::new(&scene.world, kind, false, JOBS);
                let deployed = server.clone();
                front.set(move |arrival| Some(deployed.handle(arrival)));
                join_all([0, 1, 4].map(|job| scene.client.call(Job(job)))).await;
                // One that asks a question.
                scene.client.call(Job(2)).await;
                scene.world.sleep(120_000).await;
                server.update_resource();
                scene.world.sleep(100).await;
                let tally = *scene.client.tally.borrow();
                assert_eq!((tally.errors + tally.unasked, tally.updates), (0, round + 1), "as {kind:?}: {tally:?}");
                assert!(tally.results > 2 * (round + 1), "{tally:?}");
            }
        });
    }
}
