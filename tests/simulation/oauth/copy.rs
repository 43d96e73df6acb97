//! One copy of the bridge with its client and its person. It asserts promises 1, 2 and 5 on all that it puts out.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::{pending, ready},
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::{StreamExt, future::LocalBoxFuture};
use mcp_gangway::{
    advice::OptionNames,
    bridge,
    config::Config,
    host::{
        Activity, Clock, Direction, Host, Http, Instant, Landing, Level, Notifier, Output, Pending, Person, Ports,
        Reporter, Request, Response, Task, Visit,
    },
};
use serde_json::{Value, json};
use url::Url;

use super::{
    Desk, SECRET,
    disk::Mount,
    provider::{Arrival, Provider, SERVER},
};
use crate::world::World;

const UNIX_START_MS: u64 = 1_800_000_000_000;
const AN_HOUR_MS: u64 = 3_600_000;

pub struct BridgeCopy {
    ports: Rc<CopyPorts>,
    input: UnboundedSender<Vec<u8>>,
    _running: Task,
}

struct CopyPorts {
    number: usize,
    world: Rc<World>,
    provider: Rc<Provider>,
    option_names: OptionNames,
    /// Each request that was sent, and its answer once that has come.
    answers: RefCell<BTreeMap<u64, Option<Value>>>,
    has_ended: Cell<bool>,
    changed: Notifier,
    /// How long the person takes to approve.
    dawdling_ms: u64,
}

impl Desk {
    /// A copy whose client has shaken hands, and whose person approves at once.
    pub async fn join(&self) -> BridgeCopy {
        let copy = self.start(0);
        copy.shake_hands().await;
        copy
    }

    pub fn start(&self, dawdling_ms: u64) -> BridgeCopy {
        let ports = Rc::new(CopyPorts {
            number: self.copies_started.replace(self.copies_started.get() + 1),
            world: self.world.clone(),
            provider: self.provider.clone(),
            option_names: OptionNames::default(),
            answers: RefCell::default(),
            has_ended: Cell::new(false),
            changed: Notifier::default(),
            dawdling_ms,
        });
        let host = Host::new(Ports {
            http: ports.clone(),
            clock: ports.clone(),
            reporter: ports.clone(),
            store: Rc::new(Mount(self.disk.clone())),
            person: Some(Rc::new(Approver(ports.clone()))),
            headers: None,
            assertion: None,
            signer: None,
        });
        let options = json!({ "url": SERVER, "headers": { "x-api-key": format!("{SECRET}-key") } });
        let config = Rc::new(Config::from_json(&options.to_string()).unwrap());
        let (input, lines) = unbounded();
        let relay = bridge::run(
            &host,
            &mcp_gangway::target::Target::One(host.clone(), config.clone()),
            Box::pin(lines.map(Ok)),
            ports.clone(),
            pending(),
        )
        .unwrap();
        let this = ports.clone();
        let _running = self.world.tasks.start(async move {
            host.tasks.clone().run(relay).await;
            this.has_ended.set(true);
            this.changed.notify();
        });
        BridgeCopy { ports, input, _running }
    }
}

impl BridgeCopy {
    fn say(&self, message: Value) {
        self.input.unbounded_send(format!("{message}\n").into_bytes()).unwrap();
    }

    pub async fn ask(&self, method: &str, params: Value) -> Value {
        let (ports, id) = (&self.ports, self.ports.world.serial());
        ports.answers.borrow_mut().insert(id, None);
        self.say(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        let answer = ports.changed.until_some(|| ports.answers.borrow()[&id].clone());
        ports.world.within(AN_HOUR_MS, answer).await.expect("promise 1: an answer comes")
    }

    pub async fn shake_hands(&self) {
        let client = json!({ "name": "client", "version": "1" });
        let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client });
        while self.ask("initialize", params.clone()).await["result"].is_null() {
            self.ports.world.sleep(2000).await;
        }
        self.say(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
    }

    pub async fn call(&self) -> Value {
        self.ask("tools/call", json!({ "name": "tool", "arguments": { "tag": self.ports.world.serial() } })).await
    }

    pub async fn expect_to_work(&self) {
        let answer = self.call().await;
        assert_eq!(answer["result"]["ran"], true, "{answer}");
    }

    pub async fn leave(&self) {
        self.input.close_channel();
        let ended = self.ports.changed.until(|| self.ports.has_ended.get());
        self.ports.world.within(AN_HOUR_MS, ended).await.expect("the bridge ends");
    }

    /// Ends it at once, with whatever only it knows.
    pub fn kill(self) {
        self.ports.provider.excuse(self.ports.number);
    }
}

fn assert_keeps_secrets(text: &str) {
    assert!(!text.contains(SECRET), "promise 5: a credential is in {text}");
}

impl Output for CopyPorts {
    fn write(&self, line: Vec<u8>) {
        let message: Value = serde_json::from_slice(&line).expect("promise 2");
        assert_keeps_secrets(&message.to_string());
        if message["method"].is_null() {
            let earlier = self.answers.borrow_mut().insert(message["id"].as_u64().expect("promise 2"), Some(message));
            assert_eq!(earlier, Some(None), "promise 1: one answer, to a request that was sent");
            self.changed.notify();
        }
    }

    fn poll_behind_by_at_most(&self, _: usize, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

impl Http for CopyPorts {
    fn send(&self, request: &Request) -> Pending<Response> {
        let (url, headers, body) = (request.url.clone(), request.headers.clone(), request.body.into());
        let (provider, arrival) =
            (self.provider.clone(), Arrival { copy: self.number, verb: request.verb, url, headers, body });
        Box::pin(async move { provider.exchange(arrival).await })
    }
}

impl Clock for CopyPorts {
    fn unix_ms(&self) -> u64 {
        UNIX_START_MS + self.world.now()
    }

    fn now(&self) -> Instant {
        Instant(Duration::from_millis(self.world.now()))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        Box::pin(self.world.sleep(duration.as_millis() as u64))
    }
}

impl Reporter for CopyPorts {
    fn log(&self, _: Level, text: &str) {
        assert_keeps_secrets(text);
    }

    fn is_observed(&self) -> bool {
        self.number.is_multiple_of(4)
    }

    fn event(&self, activity: &Activity) {
        assert_keeps_secrets(&json!(activity).to_string());
    }

    fn message(&self, _: Direction, json: &str) {
        assert_keeps_secrets(json);
    }

    fn option_names(&self) -> &OptionNames {
        &self.option_names
    }
}

struct Approver(Rc<CopyPorts>);

struct Tab {
    ports: Rc<CopyPorts>,
    query: RefCell<String>,
}

impl Person for Approver {
    fn prepare(&self, _: &[u16]) -> Pending<Box<dyn Visit>> {
        Box::pin(ready(Ok(Box::new(Tab { ports: self.0.clone(), query: RefCell::default() }) as Box<dyn Visit>)))
    }

    fn returned(&self) -> Pending<Option<String>> {
        Box::pin(ready(Ok(None)))
    }
}

impl Visit for Tab {
    fn redirect_uri(&self) -> &str {
        "http://localhost/callback"
    }

    fn leaves_page(&self) -> bool {
        false
    }

    fn open(&self, url: &Url) -> Pending<()> {
        self.ports.provider.open_tab();
        self.query.replace(url.query().unwrap().into());
        Box::pin(ready(Ok(())))
    }

    fn next_return(&self) -> Pending<String> {
        let returned = format!("{}?code={SECRET}-code&{}", self.redirect_uri(), self.query.borrow());
        let approval = self.ports.world.sleep(self.ports.dawdling_ms);
        Box::pin(async move {
            approval.await;
            Ok(returned)
        })
    }

    fn land(&self, landing: &Landing) -> Pending<()> {
        assert_keeps_secrets(&landing.message);
        Box::pin(ready(Ok(())))
    }
}
