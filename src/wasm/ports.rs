//! The core's ports, served by the JavaScript driver.

use std::{rc::Rc, time::Duration};

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use super::operations::{Operation, Operations, now_ms, performance_now};
use crate::{
    advice::OptionNames,
    error::{Code, Result},
    host::{
        Clock, Guard, Http, Instant, Landing, Level, Pending, Person, Ports, Reporter, Request, Response, Source,
        Store, Visit,
    },
};

pub fn from_json<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).map_err(|_| Code::Internal.error("The host returned a value of the wrong type."))
}

/// Which of the optional services the host has.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Offer {
    person: bool,
    headers: bool,
    assertion: bool,
    events: bool,
    cors: bool,
    option_names: OptionNames,
}

#[derive(Clone)]
pub struct JsPorts {
    pub operations: Rc<Operations>,
    pub offer: Rc<Offer>,
}

impl JsPorts {
    pub fn ports(&self) -> Ports {
        let this = Rc::new(self.clone());
        let source = |service| Rc::new(JsSource(self.clone(), service)) as Rc<dyn Source>;
        Ports {
            http: this.clone(),
            clock: this.clone(),
            reporter: this.clone(),
            store: this.clone(),
            person: self.offer.person.then_some(this as Rc<dyn Person>),
            headers: self.offer.headers.then(|| source("headers")),
            assertion: self.offer.assertion.then(|| source("assertion")),
        }
    }

    /// Calls a service whose effect lasts until the operation is dropped.
    fn hold<T: DeserializeOwned>(&self, service: &str, arguments: Value) -> Pending<(T, Operation)> {
        let operation = self.operations.begin();
        self.operations.driver.invoke(operation.id, service, &arguments.to_string());
        Box::pin(async move { Ok((from_json(&operation.end().await?)?, operation)) })
    }

    pub fn call<T: DeserializeOwned + 'static>(&self, service: &str, arguments: Value) -> Pending<T> {
        let held = self.hold(service, arguments);
        Box::pin(async move { Ok(held.await?.0) })
    }
}

impl Http for JsPorts {
    fn send(&self, request: &Request) -> Pending<Response> {
        Box::pin(self.operations.begin_request(request).response())
    }

    fn obeys_cors(&self) -> bool {
        self.offer.cors
    }
}

impl Clock for JsPorts {
    fn unix_ms(&self) -> u64 {
        now_ms()
    }

    fn now(&self) -> Instant {
        Instant(Duration::from_millis(performance_now() as u64))
    }

    fn sleep(&self, duration: Duration) -> LocalBoxFuture<'static, ()> {
        let operation = self.operations.begin();
        // JavaScript fires a longer timer at once.
        self.operations.driver.timer(operation.id, duration.as_millis().min(i32::MAX as u128) as f64);
        Box::pin(async move { drop(operation.end().await) })
    }
}

impl Reporter for JsPorts {
    fn log(&self, level: Level, text: &str) {
        self.operations.driver.log(level as u8, text);
    }

    fn is_observed(&self) -> bool {
        self.offer.events
    }

    fn event(&self, json: &str) {
        self.operations.driver.event(json);
    }

    fn option_names(&self) -> &OptionNames {
        &self.offer.option_names
    }
}

impl Store for JsPorts {
    fn get(&self, key: &str) -> Pending<Option<String>> {
        self.call("get", json!([key]))
    }

    fn set(&self, key: &str, record: &str) -> Pending<()> {
        self.call("set", json!([key, record]))
    }

    fn delete(&self, key: &str) -> Pending<()> {
        self.call("delete", json!([key]))
    }

    fn set_aside(&self, key: &str) -> Pending<()> {
        self.call("setAside", json!([key]))
    }

    fn lock(&self, key: &str) -> Pending<Guard> {
        let held = self.hold::<()>("lock", json!([key]));
        Box::pin(async move { Ok(Box::new(held.await?) as Guard) })
    }
}

impl Person for JsPorts {
    fn prepare(&self, ports: &[u16]) -> Pending<Box<dyn Visit>> {
        let (this, held) = (self.clone(), self.hold("prepare", json!([ports])));
        Box::pin(async move {
            let ((redirect_uri, leaves_page), _listening) = held.await?;
            Ok(Box::new(JsVisit { ports: this, redirect_uri, leaves_page, _listening }) as Box<dyn Visit>)
        })
    }

    fn returned(&self) -> Pending<Option<String>> {
        self.call("returned", json!([]))
    }
}

struct JsVisit {
    ports: JsPorts,
    redirect_uri: String,
    leaves_page: bool,
    _listening: Operation,
}

impl Visit for JsVisit {
    fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    fn leaves_page(&self) -> bool {
        self.leaves_page
    }

    fn open(&self, url: &Url) -> Pending<()> {
        self.ports.call("open", json!([url]))
    }

    fn next_return(&self) -> Pending<String> {
        self.ports.call("nextReturn", json!([]))
    }

    fn land(&self, landing: &Landing) -> Pending<()> {
        self.ports.call("land", json!([landing]))
    }
}

struct JsSource(JsPorts, &'static str);

impl Source for JsSource {
    fn read(&self) -> Pending<String> {
        self.0.call(self.1, json!([]))
    }
}
