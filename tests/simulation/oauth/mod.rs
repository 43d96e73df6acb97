//! Copies of the bridge that share one store, against a provider that rotates refresh tokens and detects reuse.

mod copy;
mod disk;
mod grants;
mod provider;
mod round_trips;

use std::{cell::Cell, rc::Rc};

use disk::Disk;
use mcp_gangway::host::Finally;
use provider::Provider;

use crate::world::World;

/// Every credential holds this.
const SECRET: &str = "s3cret";

/// One person's machine, and the server that they sign in to.
struct Desk {
    world: Rc<World>,
    disk: Rc<Disk>,
    provider: Rc<Provider>,
    copies_started: Cell<usize>,
}

fn play(seed: u64, script: impl AsyncFnOnce(&Desk)) {
    let _blame = Finally::new(|| {
        if std::thread::panicking() {
            println!("seed {seed}");
        }
    });
    let world = World::new(seed);
    let disk = Disk::new(&world);
    let desk =
        Desk { provider: Provider::new(&world, &disk), world: world.clone(), disk, copies_started: Cell::new(0) };
    world.run(script(&desk));
}
