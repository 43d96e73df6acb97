//! Opens one sign-in's tab at a time. Each sign-in is under way meanwhile, so its link works out of turn.

use std::{
    cell::{Cell, RefCell},
    future::pending,
    rc::Rc,
};

use url::Url;

use crate::{
    error::Result,
    host::{Landing, Notifier, Pending, Person, Visit, race},
};

#[derive(Default)]
pub struct Tabs {
    is_one_open: Cell<bool>,
    closed: Notifier,
}

impl Tabs {
    pub fn in_turn(self: &Rc<Self>, person: Rc<dyn Person>) -> Rc<dyn Person> {
        Rc::new(PersonInTurn { person, tabs: self.clone() })
    }
}

struct PersonInTurn {
    person: Rc<dyn Person>,
    tabs: Rc<Tabs>,
}

impl Person for PersonInTurn {
    fn prepare(&self, ports: &[u16]) -> Pending<Box<dyn Visit>> {
        let (preparing, tabs) = (self.person.prepare(ports), self.tabs.clone());
        Box::pin(async move {
            let tab = Tab { visit: preparing.await?, tabs, unopened: RefCell::default(), has_turn: Cell::new(false) };
            Ok(Box::new(VisitInTurn(Rc::new(tab))) as Box<dyn Visit>)
        })
    }

    fn returned(&self) -> Pending<Option<String>> {
        self.person.returned()
    }
}

struct Tab {
    visit: Box<dyn Visit>,
    tabs: Rc<Tabs>,
    unopened: RefCell<Option<Url>>,
    has_turn: Cell<bool>,
}

impl Tab {
    fn take_turn(&self) -> bool {
        self.has_turn.set(self.has_turn.get() || !self.tabs.is_one_open.replace(true));
        self.has_turn.get()
    }

    async fn open_in_turn(&self) -> Result<()> {
        if self.unopened.borrow().is_some() {
            self.tabs.closed.until(|| self.take_turn()).await;
        }
        match self.unopened.take() {
            Some(url) => self.visit.open(&url).await,
            None => Ok(()),
        }
    }
}

impl Drop for Tab {
    fn drop(&mut self) {
        if self.has_turn.get() {
            self.tabs.is_one_open.set(false);
            self.tabs.closed.notify();
        }
    }
}

struct VisitInTurn(Rc<Tab>);

impl Visit for VisitInTurn {
    fn redirect_uri(&self) -> &str {
        self.0.visit.redirect_uri()
    }

    fn leaves_page(&self) -> bool {
        self.0.visit.leaves_page()
    }

    fn open(&self, url: &Url) -> Pending<()> {
        let tab = self.0.clone();
        tab.unopened.replace(Some(url.clone()));
        let can_wait_for_return = !tab.take_turn() && !self.leaves_page();
        Box::pin(async move { if can_wait_for_return { Ok(()) } else { tab.open_in_turn().await } })
    }

    fn next_return(&self) -> Pending<String> {
        let tab = self.0.clone();
        Box::pin(async move {
            let opening = async {
                tab.open_in_turn().await?;
                pending().await
            };
            race(tab.visit.next_return(), opening).await
        })
    }

    fn land(&self, landing: &Landing) -> Pending<()> {
        self.0.visit.land(landing)
    }
}
