//! Nothing overtakes `initialize`.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use crate::{
    host::{Finally, Notifier},
    protocol::method,
};

#[derive(Default)]
pub struct Gate {
    arrivals: Cell<u64>,
    /// The `initialize` requests that are unfinished, by their place in the input.
    holders: RefCell<Vec<u64>>,
    opened: Notifier,
}

impl Gate {
    /// Takes the message's place in line at once. The future waits for its turn, and yields a guard
    /// that keeps later messages back if this one is `initialize`.
    pub fn enter(self: &Rc<Self>, name: &str) -> impl Future<Output = impl Sized + use<>> + use<> {
        let (gate, place) = (self.clone(), self.arrivals.replace(self.arrivals.get() + 1));
        let hold = (name == method::INITIALIZE).then(|| {
            self.holders.borrow_mut().push(place);
            let gate = self.clone();
            Finally::new(move || {
                gate.holders.borrow_mut().retain(|held| *held != place);
                gate.opened.notify();
            })
        });
        async move {
            gate.opened.until(|| gate.holders.borrow().first().is_none_or(|first| *first >= place)).await;
            hold
        }
    }
}
