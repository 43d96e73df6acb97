//! The bounds that are a matter of time or of a failing store, which a real runtime would take minutes to show.

use std::future::pending;

use futures_util::{StreamExt, future::join_all, stream};
use serde_json::json;

use super::{HOUR_MS, Scene, caller::Way, runtime::whole};
use crate::{
    job::{Job, RESOURCE},
    outlet::respond,
    server::Kind,
};

#[test]
fn nothing_that_could_not_be_stored_is_reported_as_done() {
    let scene = Scene::new(0, Kind::Streamable, 1, |_| None);
    scene.world.run(async {
        let (caller, is_full) = (scene.caller("a", Way::Session), &scene.runtime.is_store_full);
        is_full.set(true);
        assert_eq!(caller.initialize().await, None);
        assert_eq!(scene.server.session_count(), 0, "the server's session is closed again");

        is_full.set(false);
        caller.initialize().await.unwrap();
        caller.post(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#).await;
        is_full.set(true);
        for _ in 0..2 {
            assert!(caller.ask("resources/subscribe", json!({ "uri": RESOURCE })).await.is_none());
        }
        assert!(caller.work(Job(0), "1").await, "a call that has run keeps its answer");
        assert_eq!(caller.fetch("DELETE", caller.headers(), whole(&[])).await.status, 500);

        is_full.set(false);
        assert!(caller.ask("resources/subscribe", json!({ "uri": RESOURCE })).await.is_some());
        assert_eq!(caller.fetch("DELETE", caller.headers(), whole(&[])).await.status, 200);
        assert_eq!(scene.runtime.stored(), 0);
    });
}

#[test]
fn a_session_remembers_only_so_much_even_if_it_is_asked_at_once() {
    let scene = Scene::new(0, Kind::Streamable, 0, |_| None);
    scene.world.run(async {
        let caller = scene.caller("a", Way::Session);
        caller.connect().await;
        let uri = |index| json!({ "uri": format!("test://{index}/{}", "x".repeat(100 << 10)) });
        let granted = join_all((0..20).map(|index| caller.ask("resources/subscribe", uri(index)))).await;
        assert_eq!(granted.iter().flatten().count(), 6);
        assert!(caller.ask("resources/subscribe", uri(20)).await.is_none());
        let first = granted.iter().position(Option::is_some).unwrap();
        assert!(caller.ask("resources/unsubscribe", uri(first)).await.is_some());
        assert!(caller.ask("resources/subscribe", uri(20)).await.is_some());
    });
}

#[test]
fn uploads_that_trickle_take_only_their_callers_share_and_end() {
    let scene = Scene::new(0, Kind::Modern, 1, |_| None);
    scene.world.run(async {
        let (slow, other) = (scene.caller("slow", Way::Modern), scene.caller("other", Way::Modern));
        let trickle = || {
            Box::pin(stream::unfold(scene.world.clone(), async |world| {
                world.sleep(10_000).await;
                Some((Ok(b" ".to_vec()), world))
            }))
        };
        let uploads = join_all((0..600).map(async |_| slow.fetch("POST", slow.headers(), trickle()).await.status));
        let meanwhile = async {
            scene.world.sleep(5000).await;
            assert!(other.work(Job(0), "1").await);
        };
        let (statuses, ()) = futures_util::future::join(uploads, meanwhile).await;
        let count = |status| statuses.iter().filter(|it| **it == status).count();
        assert!((400..=512).contains(&count(408)) && count(408) + count(429) == 600, "{statuses:?}");
        assert!(scene.world.now() < 60_000);
    });
}

#[test]
fn a_caller_has_only_its_share_of_streams() {
    let scene = Scene::new(0, Kind::Modern, 0, |_| None);
    scene.world.run(async {
        let (greedy, other) = (scene.caller("greedy", Way::Socket), scene.caller("other", Way::Socket));
        let open = async |caller: &super::Caller| {
            caller.fetch("GET", caller.headers().with("upgrade", "websocket"), Box::pin(stream::pending())).await
        };
        let sockets = join_all((0..300).map(|_| open(&greedy))).await;
        scene.world.sleep(HOUR_MS / 10).await;
        assert_eq!(sockets.iter().filter(|reply| reply.status == 101).count(), 256);
        assert_eq!([open(&greedy).await.status, open(&other).await.status], [429, 101]);
        drop(sockets);
        scene.world.sleep(1000).await;
        assert_eq!(open(&greedy).await.status, 101);
    });
}

#[test]
fn a_call_that_nobody_waits_for_is_cancelled_though_its_session_is_in_use() {
    let silent = || respond(200, "text/event-stream", Box::pin(stream::pending()));
    let scene = Scene::new(0, Kind::Modern, 0, move |arrival| (arrival.message["method"] == "tools/call").then(silent));
    scene.world.run(async {
        let caller = scene.caller("a", Way::Session);
        caller.connect().await;
        scene.world.within(1000, caller.post(&Job(0).request("1", false, ""))).await;
        scene.world.sleep(HOUR_MS).await;
        assert_eq!(scene.runtime.log.borrow().last().unwrap()["outcome"], "cancelled");
        assert_eq!((scene.runtime.awake(), scene.network.sockets.count()), (0, 1), "only the listening stream is left");
    });
}

#[test]
fn a_server_that_stops_halfway_through_a_large_answer_does_not_keep_its_room() {
    let half = || {
        let start = stream::iter([Ok(format!(r#"{{"result":"{}"#, "x".repeat(100 << 10)).into_bytes())]);
        respond(200, "application/json", Box::pin(start.chain(stream::once(pending()))))
    };
    let scene = Scene::new(0, Kind::Modern, 0, move |arrival| (arrival.message["method"] == "tools/call").then(half));
    scene.world.run(async {
        assert!(!scene.caller("a", Way::Modern).work(Job(0), "1").await);
        assert_eq!(scene.runtime.log.borrow().last().unwrap()["outcome"], "error");
        assert!(scene.world.now() < 60_000);
    });
}
