//! The ports that every host has, served by the JavaScript driver.

use std::{rc::Rc, time::Duration};

use futures_util::future::LocalBoxFuture;

use super::{
    operations::{Operations, now_ms},
    services::{Served, Services, Traits},
    signer::WebCrypto,
    values::to_js,
};
use crate::{
    advice::OptionNames,
    host::{
        Activity, Clock, Direction, GatewayEntry, Http, Instant, Level, Pending, Ports, Reporter, Request, Response,
    },
};

pub fn ports(operations: &Rc<Operations>, services: Services) -> Ports {
    let Services { store, person, headers, assertion, traits } = services;
    let driven = Rc::new(Driven { operations: operations.clone(), traits });
    Ports {
        http: driven.clone(),
        clock: driven.clone(),
        reporter: driven,
        store: Rc::new(Served(operations.clone(), store)),
        person: person.map(|js| Rc::new(Served(operations.clone(), js)) as _),
        headers: headers.map(|js| Rc::new(Served(operations.clone(), js)) as _),
        assertion: assertion.map(|js| Rc::new(Served(operations.clone(), js)) as _),
        signer: Some(Rc::new(WebCrypto { operations: operations.clone(), imported: Rc::default() })),
    }
}

struct Driven {
    operations: Rc<Operations>,
    traits: Traits,
}

impl Http for Driven {
    fn send(&self, request: &Request) -> Pending<Response> {
        Box::pin(self.operations.begin_request(request, self.traits.server).response())
    }

    fn obeys_cors(&self) -> bool {
        self.traits.obeys_cors
    }
}

impl Clock for Driven {
    fn unix_ms(&self) -> u64 {
        now_ms()
    }

    fn now(&self) -> Instant {
        Instant(Duration::from_millis(self.operations.driver.now() as u64))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        let operation = self.operations.begin();
        // JavaScript fires a longer timer at once.
        self.operations.driver.timer(operation.id, duration.as_millis().min(i32::MAX as u128) as f64);
        Box::pin(async move { drop(operation.end().await) })
    }
}

impl Reporter for Driven {
    fn log(&self, level: Level, text: &str) {
        self.operations.driver.log(level as u8, text, self.traits.server);
    }

    fn is_observed(&self) -> bool {
        self.traits.is_observed
    }

    fn event(&self, activity: &Activity) {
        self.operations.driver.event(to_js(activity), self.traits.server);
    }

    fn message(&self, direction: Direction, json: &str) {
        self.operations.driver.message(to_js(&direction), json);
    }

    fn gateway_entry(&self, entry: &GatewayEntry) {
        self.operations.driver.gateway_entry(to_js(entry));
    }

    fn option_names(&self) -> &OptionNames {
        &self.traits.option_names
    }
}
