//! What hosts ask of the core outside any program.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use wasm_bindgen::prelude::*;

use super::{Thrown, operations::now_ms};
use crate::{
    commands::forgeries,
    config,
    error::Result,
    issuer::{self, LONGEST_LIFETIME_SECONDS},
    net::Headers,
};

/// Reads header lines into a JSON object.
#[wasm_bindgen(js_name = parseHeaders)]
pub fn parse_headers(text: &str) -> Result<String, Thrown> {
    Ok(json!(Headers::parse_fields(text)?).to_string())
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
    lifetime_seconds: u64,
}

#[wasm_bindgen]
impl Issuer {
    #[wasm_bindgen(constructor)]
    pub fn new(options: &str) -> Result<Self, Thrown> {
        let options: IssuerOptions = config::parse(options)?;
        let lifetime_seconds = options.ttl_seconds.map_or(LONGEST_LIFETIME_SECONDS, u64::from);
        if !(2..=LONGEST_LIFETIME_SECONDS).contains(&lifetime_seconds) {
            return Err(config::invalid("ttlSeconds", "it must be between 2 seconds and an hour").into());
        }
        Ok(Self { issuer: issuer::Issuer::new(&options.url, &options.keys)?, lifetime_seconds })
    }

    pub fn jwks(&self) -> String {
        self.issuer.jwks().to_string()
    }

    pub fn document(&self, path: &str) -> Option<String> {
        self.issuer.document(path).as_ref().map(Value::to_string)
    }

    pub fn mint(&self, claims: &str) -> Result<String, Thrown> {
        Ok(self.issuer.sign(&self.claims(claims)?)?)
    }

    pub fn forge(&self, stranger: &Self, claims: &str) -> Result<String, Thrown> {
        Ok(json!(forgeries::forge(&self.issuer, &stranger.issuer, &self.claims(claims)?, now_ms())?).to_string())
    }

    fn claims(&self, json: &str) -> Result<Map<String, Value>> {
        self.issuer.claims(config::parse(json)?, self.lifetime_seconds, now_ms())
    }
}
