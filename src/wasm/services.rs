//! The ports that a host may or may not have, as `pkg-template/core/services.ts` serves them.

use std::rc::Rc;

use js_sys::Promise;
use serde::{Deserialize, de::DeserializeOwned};
use tsify::Tsify;
use url::Url;
use wasm_bindgen::prelude::*;
use web_sys::AbortSignal;

use super::{
    operations::{Operation, Operations},
    values::{from_js, to_js},
};
use crate::{
    advice::OptionNames,
    error::{Code, Result},
    host::{Guard, Landing, Pending, Person, Source, Store, Visit},
};

// Each method is an async function, so none throws.
#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsServices;
    #[wasm_bindgen(method, getter)]
    fn store(this: &JsServices) -> Option<JsStore>;
    #[wasm_bindgen(method, getter)]
    fn person(this: &JsServices) -> Option<JsPerson>;
    #[wasm_bindgen(method, getter)]
    fn headers(this: &JsServices) -> Option<JsSource>;
    #[wasm_bindgen(method, getter)]
    fn assertion(this: &JsServices) -> Option<JsSource>;
    #[wasm_bindgen(method, getter)]
    fn traits(this: &JsServices) -> JsValue;

    #[wasm_bindgen(typescript_type = "object")]
    pub type JsStore;
    #[wasm_bindgen(method)]
    fn get(this: &JsStore, key: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn set(this: &JsStore, key: &str, record: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn delete(this: &JsStore, key: &str) -> Promise;
    #[wasm_bindgen(method, js_name = setAside)]
    fn set_aside(this: &JsStore, key: &str) -> Promise;
    #[wasm_bindgen(method)]
    fn lock(this: &JsStore, key: &str, signal: &AbortSignal) -> Promise;

    pub type JsPerson;
    #[wasm_bindgen(method)]
    fn prepare(this: &JsPerson, ports: JsValue, signal: &AbortSignal) -> Promise;
    #[wasm_bindgen(method)]
    fn returned(this: &JsPerson) -> Promise;

    type JsVisit;
    #[wasm_bindgen(method, getter, js_name = redirectUri)]
    fn redirect_uri(this: &JsVisit) -> String;
    #[wasm_bindgen(method, getter, js_name = leavesPage)]
    fn leaves_page(this: &JsVisit) -> bool;
    #[wasm_bindgen(method)]
    fn open(this: &JsVisit, url: &str) -> Promise;
    #[wasm_bindgen(method, js_name = nextReturn)]
    fn next_return(this: &JsVisit) -> Promise;
    #[wasm_bindgen(method)]
    fn land(this: &JsVisit, landing: JsValue) -> Promise;

    pub type JsSource;
    #[wasm_bindgen(method)]
    fn read(this: &JsSource, signal: &AbortSignal) -> Promise;
}

/// What a program's host offers, beyond what every host does.
#[derive(Default)]
pub struct Services {
    pub store: Option<JsStore>,
    pub person: Option<JsPerson>,
    pub headers: Option<JsSource>,
    pub assertion: Option<JsSource>,
    pub traits: Traits,
}

#[derive(Default, Deserialize, Tsify)]
#[serde(rename_all = "camelCase")]
pub struct Traits {
    /// Whether anyone listens to events.
    pub is_observed: bool,
    pub obeys_cors: bool,
    /// The number of one of several servers, from 1. It picks the HTTP client, and the name in the log.
    pub server: u32,
    #[tsify(type = "Record<string, string> | undefined")]
    pub option_names: OptionNames,
}

impl Services {
    pub(super) fn of(js: &JsServices) -> Result<Self> {
        let traits = from_js(js.traits(), Code::Internal)?;
        Ok(Self { store: js.store(), person: js.person(), headers: js.headers(), assertion: js.assertion(), traits })
    }
}

/// A service of the host, with the program that waits for it.
pub struct Served<T>(pub Rc<Operations>, pub T);

impl Served<Option<JsStore>> {
    fn ask<T: DeserializeOwned + 'static>(&self, call: impl FnOnce(&JsStore) -> Promise) -> Pending<T> {
        match &self.1 {
            Some(store) => self.0.value_of(call(store), Code::StoreFailed),
            None => Box::pin(async { Err(Code::StoreFailed.error("There is no store here.")) }),
        }
    }
}

impl Store for Served<Option<JsStore>> {
    fn get(&self, key: &str) -> Pending<Option<String>> {
        self.ask(|store| store.get(key))
    }

    fn set(&self, key: &str, record: &str) -> Pending<()> {
        self.ask(|store| store.set(key, record))
    }

    fn delete(&self, key: &str) -> Pending<()> {
        self.ask(|store| store.delete(key))
    }

    fn set_aside(&self, key: &str) -> Pending<()> {
        self.ask(|store| store.set_aside(key))
    }

    fn lock(&self, key: &str) -> Pending<Guard> {
        let (held, signal) = self.0.begin_with_signal();
        let locked = self.ask::<()>(|store| store.lock(key, &signal));
        Box::pin(async move { locked.await.map(|()| Box::new(held) as Guard) })
    }
}

impl Person for Served<JsPerson> {
    fn prepare(&self, ports: &[u16]) -> Pending<Box<dyn Visit>> {
        let (operations, (_listening, signal)) = (self.0.clone(), self.0.begin_with_signal());
        let prepared = operations.outcome_of(self.1.prepare(to_js(&ports), &signal), Code::SignInFailed);
        Box::pin(async move {
            let js: JsVisit = prepared.await?.unchecked_into();
            Ok(Box::new(Visiting { redirect_uri: js.redirect_uri(), js, operations, _listening }) as Box<dyn Visit>)
        })
    }

    fn returned(&self) -> Pending<Option<String>> {
        self.0.value_of(self.1.returned(), Code::SignInFailed)
    }
}

struct Visiting {
    operations: Rc<Operations>,
    js: JsVisit,
    redirect_uri: String,
    _listening: Operation,
}

impl Visit for Visiting {
    fn redirect_uri(&self) -> &str {
        &self.redirect_uri
    }

    fn leaves_page(&self) -> bool {
        self.js.leaves_page()
    }

    fn open(&self, url: &Url) -> Pending<()> {
        self.operations.value_of(self.js.open(url.as_str()), Code::SignInFailed)
    }

    fn next_return(&self) -> Pending<String> {
        self.operations.value_of(self.js.next_return(), Code::SignInFailed)
    }

    fn land(&self, landing: &Landing) -> Pending<()> {
        self.operations.value_of(self.js.land(to_js(landing)), Code::SignInFailed)
    }
}

impl Source for Served<JsSource> {
    fn read(&self) -> Pending<String> {
        let (reading, signal) = self.0.begin_with_signal();
        let text = self.0.value_of(self.1.read(&signal), Code::CredentialFailed);
        Box::pin(async move {
            let _reading = reading;
            text.await
        })
    }
}
