//! Kinds of fault that break a promise, each tried in several forms.

mod costs;
mod endings;
mod redeploying;
mod repeating;

use std::{cell::RefCell, rc::Rc};

use mcp_gangway::host::{Finally, Response};
use serde_json::json;

use crate::{
    client::Client,
    network::{Arrival, Network},
    scene::{Pair, Scene},
    server::Server,
    stage::Stage,
    world::World,
};

const JOBS: usize = 64;

type Interceptor = Box<dyn Fn(&Arrival) -> Option<Response>>;

/// Stands before a scene's server, and may answer in its place.
#[derive(Default)]
struct Front(RefCell<Option<Interceptor>>);

impl Front {
    fn set(&self, interceptor: impl Fn(&Arrival) -> Option<Response> + 'static) {
        self.0.replace(Some(Box::new(interceptor)));
    }
}

fn play(pair: Pair, script: impl AsyncFnOnce(&Scene, &Front)) {
    let _blame = Finally::new(|| {
        if std::thread::panicking() {
            println!("{pair:?}");
        }
    });
    let world = World::new(0);
    let (server, front) = (Server::new(&world, pair.server, false, JOBS), Rc::<Front>::default());
    let (behind, before) = (server.clone(), front.clone());
    let handle = move |arrival: &Arrival| {
        let intercepted = before.0.borrow().as_ref().and_then(|intercept| intercept(arrival));
        intercepted.unwrap_or_else(|| behind.handle(arrival))
    };
    let network = Network::new(&world, Rc::new(handle));
    let stage = Stage::start(&world, network.clone(), &server.token, json!({}));
    let client = Client::start(&stage, pair.is_client_modern, false);
    let scene = Scene { world: world.clone(), server, network, stage, client };
    world.run(async {
        scene.client.open().await;
        world.sleep(1000).await;
        script(&scene, &front).await;
        scene.leave().await;
        assert_eq!((scene.network.sockets.count(), scene.stage.timers.count()), (0, 0), "sockets and timers");
    });
}
