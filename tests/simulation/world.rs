//! Virtual time, seeded chance, and the executor that runs on them.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::poll_fn,
    pin::pin,
    rc::Rc,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    task::{Context, Poll, Wake, Waker},
};

use mcp_gangway::host::{Finally, Tasks, race};

/// Longer than any simulation. A stream that is reopened for ever would otherwise hide a hang.
const END_OF_TIME_MS: u64 = 1000 * 86_400_000;

#[derive(Default)]
pub struct World {
    /// The work of the client and the server. The bridge has its own.
    pub tasks: Tasks,
    now: Cell<u64>,
    /// By when they are due, and then by age.
    timers: RefCell<BTreeMap<(u64, u64), Waker>>,
    serial: Cell<u64>,
    dice: Cell<u64>,
    /// The chance of each fault, in thousandths.
    pub fault_rate: Cell<u64>,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl World {
    pub fn new(seed: u64) -> Rc<Self> {
        Rc::new(Self { dice: Cell::new(seed.wrapping_mul(0x9E37_79B9_7F4A_7C15)), ..Self::default() })
    }

    pub fn run<T>(&self, main: impl Future<Output = T>) -> T {
        let woken = Arc::new(Woken(AtomicBool::new(true)));
        let (waker, mut main) = (Waker::from(woken.clone()), pin!(self.tasks.clone().run(main)));
        loop {
            if !woken.0.swap(false, Ordering::Relaxed) {
                let ((due, _), sleeper) = self.timers.borrow_mut().pop_first().expect("everything waits for ever");
                assert!(due < END_OF_TIME_MS, "the simulation does not end");
                self.now.set(due.max(self.now()));
                sleeper.wake();
            } else if let Poll::Ready(output) = main.as_mut().poll(&mut Context::from_waker(&waker)) {
                return output;
            }
        }
    }

    pub fn now(&self) -> u64 {
        self.now.get()
    }

    pub fn serial(&self) -> u64 {
        self.serial.replace(self.serial.get() + 1)
    }

    pub fn sleep(self: &Rc<Self>, ms: u64) -> impl Future<Output = ()> + use<> {
        let (world, key) = (self.clone(), (self.now() + ms, self.serial()));
        async move {
            let _clear = Finally::new(|| drop(world.timers.borrow_mut().remove(&key)));
            poll_fn(|cx| {
                if world.now() >= key.0 {
                    return Poll::Ready(());
                }
                world.timers.borrow_mut().insert(key, cx.waker().clone());
                Poll::Pending
            })
            .await;
        }
    }

    pub async fn within<T>(self: &Rc<Self>, ms: u64, work: impl Future<Output = T>) -> Option<T> {
        let expiry = async {
            self.sleep(ms).await;
            None
        };
        race(async { Some(work.await) }, expiry).await
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.dice.set(self.dice.get().wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1));
        (self.dice.get() >> 33) % bound
    }

    pub fn is_faulty(&self) -> bool {
        self.below(1000) < self.fault_rate.get()
    }

    pub fn chunks(&self, mut bytes: &[u8]) -> Vec<Vec<u8>> {
        let next = || bytes.split_off(..bytes.len().min(1 + self.below(200) as usize)).filter(|it| !it.is_empty());
        std::iter::from_fn(next).map(<[u8]>::to_vec).collect()
    }
}

/// Counts the things that hold one of its tokens.
#[derive(Default)]
pub struct Gauge(Rc<()>);

impl Gauge {
    pub fn token(&self) -> Rc<()> {
        self.0.clone()
    }

    pub fn count(&self) -> usize {
        Rc::strong_count(&self.0) - 1
    }
}
