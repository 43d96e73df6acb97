//! A client, the router and six servers, put together.

use std::{cell::RefCell, rc::Rc};

use futures_util::{StreamExt, stream};
use mcp_gangway::{
    host::{Finally, Host, Ports},
    several::Several,
    target::Target,
};
use serde_json::json;

use super::member::{Member, NAMES, owner};
use crate::{client::Client, job::Job, network::Network, server::Kind, stage::Stage, world::World};

pub const KINDS: [Kind; 3] = [Kind::Streamable, Kind::Sse, Kind::Modern];
pub const JOBS: usize = 144;

pub struct Fleet {
    pub world: Rc<World>,
    pub members: Vec<Rc<Member>>,
    pub stage: Rc<Stage>,
    pub client: Rc<Client>,
    is_client_modern: bool,
}

/// Plays a script, after which the bridge must end and leave nothing behind. The seed picks the failing servers' kinds.
pub fn play(is_client_modern: bool, seed: u64, script: impl AsyncFnOnce(&Fleet)) {
    let _blame = Finally::new(|| {
        if std::thread::panicking() {
            println!("modern client: {is_client_modern}, seed {seed}");
        }
    });
    let world = World::new(seed);
    let kinds = KINDS.into_iter().chain([KINDS[seed as usize % 3], KINDS[(seed as usize + 1) % 3], Kind::Streamable]);
    let members: Vec<_> = kinds.enumerate().map(|(index, kind)| Member::new(&world, index, kind, JOBS)).collect();
    let target = |host: &Rc<Host>| {
        let mut several = Several::new(host);
        for member in &members {
            let ports = Ports { http: member.clone(), headers: Some(member.clone()), ..host.ports.clone() };
            several.add(member.name, ports, &member.options().to_string(), false).unwrap();
        }
        Target::Several(several)
    };
    let unused = Network::new(&world, Rc::new(|_| panic!("a request went past its server's own port")));
    let stage = Stage::start_for(&world, unused, &Rc::default(), target);
    let client = Client::start(&stage, is_client_modern, false);
    let fleet = Fleet { world: world.clone(), members, stage, client, is_client_modern };
    world.run(async {
        script(&fleet).await;
        fleet.client.is_leaving.set(true);
        fleet.stage.close().await;
        world.sleep(1).await;
        assert_eq!(fleet.client.unanswered(), [""; 0], "promise 1");
        let sockets: usize = fleet.members.iter().map(|member| member.network.sockets.count()).sum();
        assert_eq!((sockets, fleet.stage.timers.count()), (0, 0), "sockets and timers");
    });
}

impl Fleet {
    pub fn member(&self, name: &str) -> &Member {
        &self.members[NAMES.iter().position(|each| *each == name).unwrap()]
    }

    /// Opens the conversation as the client's era does, and listens for changes to the tools.
    pub async fn open(&self) {
        if !self.is_client_modern {
            let params = json!({ "protocolVersion": "2025-11-25", "capabilities": { "elicitation": {} } });
            assert!(self.client.ask("initialize", params).await);
            return self.stage.say(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        }
        assert!(self.client.ask("server/discover", json!({})).await);
        let (client, filter) = (self.client.clone(), json!({ "notifications": { "toolsListChanged": true } }));
        self.world.tasks.detach(async move { assert!(client.ask("subscriptions/listen", filter).await) });
    }

    pub async fn tools(&self) -> Vec<String> {
        let answer = self.client.answer_to("tools/list", json!({})).await;
        let tools = answer["result"]["tools"].as_array().unwrap_or_else(|| panic!("no list in {answer}"));
        tools.iter().map(|tool| tool["name"].as_str().unwrap().to_owned()).collect()
    }

    /// With the virtual milliseconds that it took.
    pub async fn timed<T>(&self, work: impl Future<Output = T>) -> (T, u64) {
        let started = self.world.now();
        (work.await, self.world.now() - started)
    }

    /// Makes the calls, `width` at a time, and returns how long the slowest took.
    pub async fn work(&self, jobs: impl Iterator<Item = usize>, width: usize) -> u64 {
        let times = RefCell::new(vec![0]);
        let call = async |job| {
            let ((), took) = self.timed(self.client.call_as(&format!("{}_work", owner(job)), Job(job))).await;
            times.borrow_mut().push(took);
        };
        stream::iter(jobs).for_each_concurrent(width, call).await;
        times.take().into_iter().max().unwrap()
    }
}
