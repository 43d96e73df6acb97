//! A client, the bridge and a server, put together.

use std::{cell::Cell, ops::Range, rc::Rc};

use futures_util::future::join_all;
use mcp_gangway::host::Finally;
use serde_json::json;

use crate::{
    client::Client,
    job::Job,
    network::Network,
    server::{Kind, Server},
    stage::Stage,
    world::World,
};

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub is_client_modern: bool,
    pub server: Kind,
}

pub fn pairs() -> impl Iterator<Item = Pair> {
    let with = |server| [false, true].map(|is_client_modern| Pair { is_client_modern, server });
    [Kind::Streamable, Kind::Sse, Kind::Modern].into_iter().flat_map(with)
}

pub struct Scene {
    pub world: Rc<World>,
    pub server: Rc<Server>,
    pub network: Rc<Network>,
    pub stage: Rc<Stage>,
    pub client: Rc<Client>,
}

/// Opens a conversation and plays a script, after which the bridge must end and leave nothing behind.
pub fn play(pair: Pair, seed: u64, fault_rate: u64, jobs: usize, script: impl AsyncFnOnce(&Scene)) {
    let _blame = Finally::new(|| {
        if std::thread::panicking() {
            println!("{pair:?}, seed {seed}, fault rate {fault_rate}");
        }
    });
    let (world, is_direct) = (World::new(seed), pair.is_client_modern == (pair.server == Kind::Modern));
    world.fault_rate.set(fault_rate);
    let server = Server::new(&world, pair.server, is_direct, jobs);
    let behind = server.clone();
    let network = Network::new(&world, Rc::new(move |arrival| behind.handle(arrival)));
    let options = json!({ "protocol": if seed % 3 == 1 { "auto" } else { "client" } });
    let stage = Stage::start(&world, network.clone(), &server.token, options);
    let client = Client::start(&stage, pair.is_client_modern, is_direct);
    let scene = Scene { world: world.clone(), server, network, stage, client };
    world.run(async {
        world.within(3_600_000, scene.client.open()).await.expect("the conversation opens");
        script(&scene).await;
        scene.leave().await;
        assert_eq!(scene.client.unanswered(), [""; 0], "promise 1");
        assert_eq!((scene.network.sockets.count(), scene.stage.timers.count()), (0, 0), "sockets and timers");
    });
}

impl Scene {
    /// Makes the calls, `width` at a time.
    pub async fn work(&self, jobs: Range<usize>, width: usize) {
        let next = Cell::new(jobs.start);
        let worker = async |_| {
            while next.get() < jobs.end && !self.client.is_leaving.get() {
                self.client.call(Job(next.replace(next.get() + 1))).await;
                if self.world.is_faulty() && self.world.below(10) == 0 {
                    self.stage.stall(self.world.below(1500)).await;
                }
            }
        };
        join_all((0..width).map(worker)).await;
    }

    pub async fn leave(&self) {
        self.client.is_leaving.set(true);
        self.stage.close().await;
        self.world.sleep(1).await;
    }
}
