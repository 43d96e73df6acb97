//! `check`: walks through a conversation as a client would, and reports each step.

use std::{collections::BTreeMap, rc::Rc};

use serde::Serialize;

use super::{
    doors::Door,
    forgeries::Forgery,
    visitor::{TOOLS, Visitor},
};
use crate::{
    config::{Config, Options},
    error::{Code, Error, Result},
    host::{Host, Ports},
    jsonrpc::Message,
    net::address,
    protocol::{self, CATALOGS, Catalog},
    server::{Era, HttpTransport},
};

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
pub struct CheckReport {
    ok: bool,
    url: String,
    steps: Vec<Step>,
}

#[derive(Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
struct Step {
    name: String,
    ok: bool,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<Code>,
    /// Worded into the detail at the end.
    #[serde(skip)]
    failure: Option<Error>,
}

impl Step {
    fn new(name: &str, outcome: Result<String>) -> Self {
        let (ok, code) = (outcome.is_ok(), outcome.as_ref().err().map(|error| error.code));
        let failure = outcome.as_ref().err().cloned();
        Self { name: name.into(), ok, detail: outcome.unwrap_or_default(), ms: None, count: None, code, failure }
    }
}

pub async fn check(host: Rc<Host>, config: Rc<Config>, forgeries: Vec<Forgery>) -> Result<CheckReport> {
    let client = Visitor::new(&host, &config)?;
    let mut steps = client.walk(&config).await;
    let status = client.server.status();
    client.close().await;
    if steps.iter().all(|step| step.ok) && !forgeries.is_empty() {
        let doors = Door::all(&host, &config, status).await;
        for forgery in &forgeries {
            steps.push(Step::new(&format!("refuses {}", forgery.name), try_forgery(&host, &doors, forgery).await));
        }
    }
    for step in &mut steps {
        step.detail = match &step.failure {
            Some(error) => host.explain(error).to_string(),
            None => host.secrets.redact(&step.detail),
        };
    }
    Ok(CheckReport { ok: steps.iter().all(|step| step.ok), url: address::shown(&config.url), steps })
}

/// Passes only if every door refuses it.
async fn try_forgery(host: &Rc<Host>, doors: &[Door], forgery: &Forgery) -> Result<String> {
    let (mut open, mut refusals, mut doubt) = (Vec::new(), Vec::new(), None);
    let is_one_of_many = doors.len() > 1;
    for door in doors {
        match refusal_at(host, door, forgery).await {
            Ok(None) => open.push(door.name.as_str()),
            Ok(Some(refusal)) if is_one_of_many => refusals.push(format!("{refusal} over {}", door.name)),
            Ok(Some(refusal)) => refusals.push(refusal),
            Err(error) => doubt = Some(if is_one_of_many { error.during(&door.name) } else { error }),
        }
    }
    if open.is_empty() {
        return doubt.map_or(Ok(refusals.join("; ")), Err);
    }
    let place = if is_one_of_many { format!(" over {}", open.join(" and ")) } else { String::new() };
    Err(Code::Unauthorized.error(format!("The server let it in{place}. {}", forgery.remedy)))
}

/// How the forgery was refused, or `None` if it got in.
async fn refusal_at(host: &Rc<Host>, door: &Door, forgery: &Forgery) -> Result<Option<String>> {
    let mut headers: BTreeMap<_, _> = door.options.headers.clone();
    headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
    headers.extend(forgery.token.iter().map(|token| ("Authorization".into(), format!("Bearer {token}"))));
    let forged = Options { headers, oauth: None, ..door.options.clone() };
    let refusal = match door.enter(&host.with_ports(Ports { headers: None, ..host.ports.clone() }), forged).await {
        Ok(()) => return Ok(None),
        Err(error) => match error.status {
            Some(status @ (401 | 403)) => return Ok(Some(format!("HTTP {status}"))),
            Some(status) => format!("HTTP {status}"),
            None if error.code == Code::BadResponse => "an error".into(),
            None => return Err(error.during("There was no verdict")),
        },
    };
    // A rate limit, or a server that takes one session only, turns anyone away and proves nothing.
    let control = door.enter(host, door.options.clone()).await;
    control.map_err(|error| error.during("There was no verdict, as a good token is now refused too"))?;
    Ok(Some(format!("{refusal}, though clients expect HTTP 401")))
}

impl Visitor {
    async fn walk(&self, config: &Config) -> Vec<Step> {
        let host = self.host();
        let started = host.now();
        let opened = self.open().await;
        let reached = Step::new("connection", Ok(address::shown(&config.url)));
        let opened = match opened {
            Ok(opened) => opened,
            Err(error) if error.code.is_about_credentials() || matches!(error.status, Some(401 | 403)) => {
                return vec![reached, Step::new("auth", Err(error))];
            }
            Err(error) if error.status.is_some() => return vec![reached, Step::new("transport", Err(error))],
            Err(error) if matches!(error.code, Code::BadResponse | Code::Untranslatable) => {
                return vec![reached, Step::new("protocol", Err(error))];
            }
            Err(error) => return vec![Step::new("connection", Err(error))],
        };
        let status = self.server.status();
        let transport = if status.transport == HttpTransport::Sse { "HTTP+SSE" } else { "Streamable HTTP" };
        let version = opened
            .text("protocolVersion")
            .filter(|_| status.era != Some(Era::Modern))
            .unwrap_or(protocol::MODERN.into());
        let info = opened.object("serverInfo");
        let server = ["name", "version"].map(|key| info.text(key).unwrap_or_default()).join(" ");
        let mut lists = Vec::new();
        let ms = Some(host.since(started).as_millis() as u64);
        for catalog in &CATALOGS {
            lists.push(self.list_step(&opened, catalog).await);
        }
        let opening = [
            Step { ms, ..reached },
            Step::new("transport", Ok(transport.into())),
            Step::new("protocol", Ok(host.secrets.excerpt(&format!("{version}, {server}")))),
            Step::new("auth", Ok(self.endpoints.iter().map(|endpoint| endpoint.describe_credentials()).collect())),
        ];
        opening.into_iter().chain(lists).collect()
    }

    async fn list_step(&self, opened: &Message, catalog: &Catalog) -> Step {
        if opened.object("capabilities").get(catalog.name).is_none() {
            return Step { count: Some(0), ..Step::new(catalog.name, Ok("not offered".into())) };
        }
        let started = self.host().now();
        let counted = self.list(catalog).await.map(|items| items.len());
        let (ms, count) = (Some(self.host().since(started).as_millis() as u64), counted.as_ref().ok().copied());
        let reason = if count == Some(0) && catalog.name == TOOLS.name { self.why_no_tools().await } else { None };
        Step { ms, count, ..Step::new(catalog.name, counted.map(|count| reason.unwrap_or_else(|| count.to_string()))) }
    }
}
