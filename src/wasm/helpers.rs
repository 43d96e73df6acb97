//! What hosts ask of the core outside any program.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasm_bindgen::prelude::*;

use super::{
    operations::now_ms,
    values::{Thrown, from_js, to_js},
};
use crate::{
    advice::OptionNames,
    auth::oauth,
    commands::forgeries,
    config,
    error::{Code, Result},
    issuer::{self, Lifetime},
    net::{Headers, address},
};

/// Reads header lines into a JSON object.
#[wasm_bindgen(js_name = parseHeaders)]
pub fn parse_headers(text: &str) -> Result<String, Thrown> {
    Ok(json!(Headers::parse_fields(text)?).to_string())
}

/// What `status` shows of a stored record and the note of its last failure.
#[wasm_bindgen(js_name = summarizeSignIn, unchecked_return_type = "Summary | null")]
pub fn summarize_sign_in(record: Option<String>, note: Option<String>) -> JsValue {
    to_js(&oauth::summarize(record.as_deref(), note.as_deref(), now_ms()))
}

/// Whether a URL names this machine.
#[wasm_bindgen(js_name = isLoopback)]
pub fn is_loopback(url: &str) -> bool {
    url.parse().is_ok_and(|url| address::is_loopback(&url))
}

/// What a host's user calls an option, given that host's `optionNames`.
#[wasm_bindgen(js_name = optionName)]
pub fn option_name(option: &str, names: JsValue) -> String {
    read_names(names).of(option)
}

fn read_names(names: JsValue) -> OptionNames {
    from_js(names, Code::Internal).unwrap_or_default()
}

/// The seconds that a token lasts under the option `ttlSeconds`.
#[wasm_bindgen(js_name = tokenLifetime)]
pub fn token_lifetime(ttl_seconds: Option<f64>, names: JsValue) -> Result<f64, Thrown> {
    let lifetime = lifetime(ttl_seconds.map(|seconds| seconds as u32));
    Ok(lifetime.map_err(|error| Thrown::worded(error, &read_names(names)))?.seconds() as f64)
}

fn lifetime(ttl_seconds: Option<u32>) -> Result<Lifetime> {
    ttl_seconds.map_or(Ok(Lifetime::LONGEST), |seconds| Lifetime::new("ttlSeconds", seconds))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct IssuerOptions {
    url: String,
    keys: Vec<String>,
    ttl_seconds: Option<u32>,
}

#[wasm_bindgen]
pub struct Issuer {
    issuer: issuer::Issuer,
    lifetime: Lifetime,
}

#[wasm_bindgen]
impl Issuer {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str) -> Result<Self, Thrown> {
        let options: IssuerOptions = config::parse(options)?;
        let lifetime = lifetime(options.ttl_seconds)?;
        Ok(Self { issuer: issuer::Issuer::new(&options.url, "keys", &options.keys)?, lifetime })
    }

    pub fn jwks(&self) -> JsValue {
        to_js(&self.issuer.jwks())
    }

    pub fn document(&self, path: &str) -> Option<String> {
        self.issuer.document(path).as_ref().map(Value::to_string)
    }

    pub fn mint(&self, claims: &str) -> Result<String, Thrown> {
        Ok(self.issuer.sign(&self.claims(claims)?)?)
    }

    #[wasm_bindgen(unchecked_return_type = "Forgery[]")]
    pub fn forge(&self, stranger: &Self, claims: &str) -> Result<JsValue, Thrown> {
        Ok(to_js(&forgeries::forge(&self.issuer, &stranger.issuer, &self.claims(claims)?, now_ms())?))
    }

    fn claims(&self, json: &str) -> Result<Map<String, Value>> {
        let extra = serde_json::from_str(json).map_err(|_| config::invalid("claims", "expected an object"))?;
        self.issuer.claims(extra, self.lifetime, now_ms())
    }
}
