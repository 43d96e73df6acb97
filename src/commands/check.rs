//! `check`: walks through a conversation as a client would, and reports each step.

use std::{collections::BTreeMap, rc::Rc};

use serde::Serialize;

use super::forgeries::Forgery;
use crate::{
    config::{Config, Options},
    error::{Code, Error, Result},
    host::{Host, Ports},
    jsonrpc::{Kind, Message, elements},
    layers::Layers,
    limits,
    net::address,
    protocol::{self, CATALOGS, Catalog, method},
    server::{Client, Era, HttpTransport, Nobody, Server, read_pages},
    transport::Endpoint,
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
    let mut steps = client.walk().await;
    client.server.clone().close().await;
    if steps.iter().all(|step| step.ok) {
        for forgery in forgeries {
            steps.push(Step::new(&format!("refuses {}", forgery.name), try_forgery(&host, &config, forgery).await));
        }
    }
    for step in &mut steps {
        step.detail = match &step.failure {
            Some(error) => host.explain(error).message,
            None => host.secrets.redact(&step.detail),
        };
    }
    Ok(CheckReport { ok: steps.iter().all(|step| step.ok), url: address::shown(&config.url), steps })
}

async fn try_forgery(host: &Rc<Host>, config: &Rc<Config>, forgery: Forgery) -> Result<String> {
    let mut headers: BTreeMap<_, _> = config.options.headers.clone();
    headers.retain(|name, _| !name.eq_ignore_ascii_case("authorization"));
    headers.extend(forgery.token.map(|token| ("Authorization".into(), format!("Bearer {token}"))));
    let forged = Rc::new(Config::new(Options { headers, oauth: None, ..config.options.clone() })?);
    let refusal = match visit(&host.with_ports(Ports { headers: None, ..host.ports.clone() }), &forged).await {
        Ok(()) => return Err(Code::Unauthorized.error(format!("The server let it in. {}", forgery.remedy))),
        Err(Error { status: Some(status @ (401 | 403)), .. }) => return Ok(format!("HTTP {status}")),
        Err(Error { status: Some(status), .. }) => format!("HTTP {status}"),
        Err(Error { code: Code::BadResponse, .. }) => "an error".into(),
        Err(error) => return Err(error.during("There was no verdict")),
    };
    // A rate limit, or a server that takes one session only, turns anyone away and proves nothing.
    let control = visit(host, config).await;
    control.map_err(|error| error.during("There was no verdict, as a good token is now refused too"))?;
    Ok(format!("{refusal}, though clients expect HTTP 401"))
}

/// Some servers greet anyone, and ask for a token only when they are used.
async fn visit(host: &Rc<Host>, config: &Rc<Config>) -> Result<()> {
    let client = Visitor::new(host, config)?;
    let outcome = async {
        let opened = client.initialize().await?;
        match CATALOGS.iter().find(|catalog| opened.object("capabilities").get(catalog.name).is_some()) {
            Some(catalog) => client.count(catalog).await.map(drop),
            None => Ok(()),
        }
    };
    let outcome = outcome.await;
    client.server.clone().close().await;
    outcome
}

/// A client of our own.
struct Visitor {
    endpoint: Rc<Endpoint>,
    server: Rc<dyn Server>,
    client: Rc<dyn Client>,
}

impl Visitor {
    fn new(host: &Rc<Host>, config: &Rc<Config>) -> Result<Self> {
        let (endpoint, client): (_, Rc<dyn Client>) = (Endpoint::new(host, config)?, Rc::new(Nobody));
        Ok(Self { server: Layers::default().over(&endpoint, &client), endpoint, client })
    }

    fn host(&self) -> &Host {
        self.endpoint.host()
    }

    async fn walk(&self) -> Vec<Step> {
        let host = self.host();
        let started = host.now();
        let opened = self.initialize().await;
        let reached = Step::new("connection", Ok(address::shown(&self.endpoint.config().url)));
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
            Step::new("auth", Ok(self.endpoint.describe_credentials().into())),
        ];
        opening.into_iter().chain(lists).collect()
    }

    async fn list_step(&self, opened: &Message, catalog: &Catalog) -> Step {
        if opened.object("capabilities").get(catalog.name).is_none() {
            return Step { count: Some(0), ..Step::new(catalog.name, Ok("not offered".into())) };
        }
        let started = self.host().now();
        let counted = self.count(catalog).await;
        let (ms, count) = (Some(self.host().since(started).as_millis() as u64), counted.as_ref().ok().copied());
        Step { ms, count, ..Step::new(catalog.name, counted.map(|count| count.to_string())) }
    }

    async fn initialize(&self) -> Result<Message> {
        let initialize = protocol::initialize(&self.host().next_id(), protocol::LATEST_HANDSHAKE, None, "{}");
        let opened = self.ask(initialize).await?;
        match self.server.clone().send(Message::notification(method::INITIALIZED, None)).await {
            // The next request waits for the person, and shakes hands again.
            Err(error) if error.code != Code::SignInPending => Err(error),
            _ => Ok(opened),
        }
    }

    async fn count(&self, catalog: &Catalog) -> Result<usize> {
        let mut count = 0;
        let mut read = |page: &Message| {
            let missing = || Code::BadResponse.error(format!("The result has no \"{}\" array.", catalog.name));
            count += elements(page.get(catalog.name).filter(|json| json.starts_with('[')).ok_or_else(missing)?).count();
            Ok(())
        };
        read_pages(self.host(), catalog.list, None, &|request| Box::pin(self.ask(request)), &mut read).await?;
        Ok(count)
    }

    /// Gets a result, and waits for a person for as long as the sign-in does.
    async fn ask(&self, request: Message) -> Result<Message> {
        let (host, oauth) = (self.host(), self.endpoint.oauth());
        let answer = loop {
            let mut copy = request.clone();
            let asking = self.server.clone().call(&mut copy, &self.client);
            match (host.within(limits::OWN_REQUEST, asking).await, oauth) {
                (Some(Err(Error { code: Code::SignInPending, .. })), Some(oauth)) => oauth.sign_in_ended().await?,
                (Some(outcome), _) => break outcome?,
                (None, _) => {
                    let (method, seconds) = (request.method(), limits::OWN_REQUEST.as_secs());
                    let message = format!("No answer to {method} came in {seconds} s. The server's log may say why.");
                    return Err(Code::Timeout.error(message));
                }
            }
        };
        if answer.kind() == Kind::Result {
            return Ok(answer);
        }
        let said = host.secrets.excerpt(answer.body().unwrap_or_default());
        let message = format!("The server refused {}: {said}. Its log may say why.", request.method());
        Err(Error { status: answer.http_status, ..Code::BadResponse.error(message) })
    }
}
