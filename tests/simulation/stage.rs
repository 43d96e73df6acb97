//! A running bridge, with its ports on the simulated world. Promises 2 and 5 are checked on all that it puts out.

use std::{
    cell::{Cell, RefCell},
    future::{pending, ready},
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use futures_channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures_util::{StreamExt, future::LocalBoxFuture};
use mcp_gangway::{
    advice::OptionNames,
    bridge,
    config::Config,
    host::{
        Activity, Clock, Direction, Guard, Host, Http, Instant, Level, Notifier, Output, Pending, Ports, Reporter,
        Source, Store,
    },
    target::Target,
};
use serde_json::{Value, json};

use crate::world::{Gauge, World};

pub const URL: &str = "https://server.test/mcp";
/// Every credential holds this.
pub const SECRET: &str = "s3cret";

const UNIX_START_MS: u64 = 1_800_000_000_000;

pub struct Stage {
    option_names: OptionNames,
    pub world: Rc<World>,
    pub timers: Gauge,
    /// The version of the token that the server takes now, and that the credential's source gives out.
    pub token: Rc<Cell<u64>>,
    input: UnboundedSender<Vec<u8>>,
    output: UnboundedSender<String>,
    unread: RefCell<UnboundedReceiver<String>>,
    is_stalled: Cell<bool>,
    has_ended: Cell<bool>,
    changed: Notifier,
}

pub fn bearer(version: u64) -> String {
    format!("Bearer {SECRET}-{version}-token")
}

impl Stage {
    pub fn start(world: &Rc<World>, http: Rc<dyn Http>, token: &Rc<Cell<u64>>, mut options: Value) -> Rc<Self> {
        options["url"] = json!(URL);
        options["oauth"] = Value::Null;
        options["headers"] = json!({ "x-api-key": format!("{SECRET}-key") });
        let config = Rc::new(Config::from_json(&options.to_string()).unwrap());
        Self::start_for(world, http, token, |host| Target::One(host.clone(), config))
    }

    pub fn start_for(
        world: &Rc<World>,
        http: Rc<dyn Http>,
        token: &Rc<Cell<u64>>,
        target: impl FnOnce(&Rc<Host>) -> Target,
    ) -> Rc<Self> {
        let ((input, lines), (output, unread)) = (unbounded(), unbounded());
        let stage = Rc::new(Self {
            world: world.clone(),
            option_names: OptionNames::default(),
            timers: Gauge::default(),
            token: token.clone(),
            input,
            output,
            unread: RefCell::new(unread),
            is_stalled: Cell::new(false),
            has_ended: Cell::new(false),
            changed: Notifier::default(),
        });
        let host = Host::new(Ports {
            http,
            clock: stage.clone(),
            reporter: stage.clone(),
            store: stage.clone(),
            person: None,
            headers: Some(stage.clone()),
            assertion: None,
            signer: None,
        });
        let relay = bridge::run(&host, &target(&host), Box::pin(lines.map(Ok)), stage.clone(), pending()).unwrap();
        let this = stage.clone();
        world.tasks.detach(async move {
            host.tasks.clone().run(relay).await;
            this.output.close_channel();
            this.has_ended.set(true);
            this.changed.notify();
        });
        stage
    }

    pub fn say(&self, line: &str) {
        for chunk in self.world.chunks(format!("{line}\n").as_bytes()) {
            self.input.unbounded_send(chunk).unwrap();
        }
    }

    /// The next line of output, or `None` once the bridge has ended.
    pub async fn hear(&self) -> Option<String> {
        std::future::poll_fn(|cx| self.unread.borrow_mut().poll_next_unpin(cx)).await
    }

    /// Tells the bridge for a while that the client is behind.
    pub async fn stall(&self, ms: u64) {
        self.is_stalled.set(true);
        self.world.sleep(ms).await;
        self.is_stalled.set(false);
        self.changed.notify();
    }

    /// Closes the input, and waits for the bridge to end.
    pub async fn close(&self) {
        self.input.close_channel();
        self.world.within(65_000, self.changed.until(|| self.has_ended.get())).await.expect("the bridge ends");
    }
}

fn assert_keeps_secrets(text: &str) {
    assert!(!text.contains(SECRET), "promise 5: a credential is in {text}");
}

impl Output for Stage {
    fn write(&self, line: Vec<u8>) {
        let line = String::from_utf8(line).expect("promise 2: UTF-8");
        assert!(line.starts_with(['{', '[']) && !line.contains(['\r', '\n']), "promise 2: {line}");
        assert_keeps_secrets(&line);
        self.output.unbounded_send(line).unwrap();
    }

    fn poll_behind_by_at_most(&self, bytes: usize, cx: &mut Context) -> Poll<()> {
        if bytes > 0 || !self.is_stalled.get() {
            return Poll::Ready(());
        }
        self.changed.register(cx.waker());
        Poll::Pending
    }
}

impl Clock for Stage {
    /// It runs backwards, which no wait may notice.
    fn unix_ms(&self) -> u64 {
        UNIX_START_MS - self.world.now()
    }

    fn now(&self) -> Instant {
        Instant(Duration::from_millis(self.world.now()))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        let (timer, sleep) = (self.timers.token(), self.world.sleep(duration.as_millis() as u64));
        Box::pin(async move {
            sleep.await;
            drop(timer);
        })
    }
}

impl Reporter for Stage {
    fn log(&self, _: Level, text: &str) {
        assert_keeps_secrets(text);
    }

    fn is_observed(&self) -> bool {
        self.world.below(8) == 0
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

impl Source for Stage {
    fn read(&self) -> Pending<String> {
        Box::pin(ready(Ok(format!("Authorization: {}", bearer(self.token.get())))))
    }
}

impl Store for Stage {
    fn get(&self, _: &str) -> Pending<Option<String>> {
        unreachable!("signing in is off")
    }

    fn set(&self, _: &str, _: &str) -> Pending<()> {
        unreachable!("signing in is off")
    }

    fn delete(&self, _: &str) -> Pending<()> {
        unreachable!("signing in is off")
    }

    fn set_aside(&self, _: &str) -> Pending<()> {
        unreachable!("signing in is off")
    }

    fn lock(&self, _: &str) -> Pending<Guard> {
        unreachable!("signing in is off")
    }
}
