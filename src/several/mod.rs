//! A person's several servers, each with all the layers that it would have alone, behind one router.

mod mistaken;
mod one_tab;

use std::rc::Rc;

use mistaken::Mistaken;
use one_tab::Tabs;
use serde_json::json;

use crate::{
    auth::oauth::identity,
    config::Config,
    error::{Error, Result},
    host::{Host, Ports},
    layers::Layers,
    limits,
    router::{self, Member, Router},
    secret::hex_digest,
    server::Client,
    transport::Endpoint,
};

pub struct Several {
    host: Rc<Host>,
    entries: Vec<Entry>,
    tabs: Rc<Tabs>,
}

struct Entry {
    name: String,
    /// A mistake in its options takes the place of the server.
    endpoint: Result<Rc<Endpoint>>,
    keeps_lists: bool,
}

impl Several {
    pub fn new(host: &Rc<Host>) -> Self {
        Self { host: host.clone(), entries: Vec::new(), tabs: Rc::default() }
    }

    /// `ports` hold this server's credentials alone. With `keeps_lists`, its lists are kept in its store between runs.
    pub fn add(&mut self, name: &str, mut ports: Ports, options: &str, keeps_lists: bool) -> Result<()> {
        ports.person = ports.person.map(|person| self.tabs.in_turn(person));
        let host = self.host.with_ports(ports);
        let endpoint = Config::routed_from_json(options).and_then(|config| {
            router::check_member(name, config.options.prefix.as_deref())?;
            Endpoint::new(&host, &Rc::new(config))
        });
        let endpoint = endpoint.map_err(|error| host.secrets.redact_error(&error))?;
        self.entries.push(Entry { name: name.into(), endpoint: Ok(endpoint), keeps_lists });
        Ok(())
    }

    /// Adds a server that only says what is wrong with its options, since many clients hide the log.
    pub fn add_mistaken(&mut self, name: &str, mistake: Error) {
        if router::check_member(name, None).is_ok() {
            self.entries.push(Entry { name: name.into(), endpoint: Err(mistake), keeps_lists: false });
        }
    }

    /// A command shows what the servers say now, and a call to `tool` waits for none that cannot have it.
    pub fn narrow_for_command(&mut self, tool: Option<&str>) {
        let may_have = |entry: &Entry| {
            let prefix = entry.endpoint.as_ref().ok().and_then(|it| it.config().options.prefix.as_deref());
            tool.is_some_and(|tool| router::may_own(&entry.name, prefix, tool))
        };
        if self.entries.iter().any(may_have) {
            self.entries.retain(may_have);
        }
        self.entries.iter_mut().for_each(|entry| entry.keeps_lists = false);
    }

    pub fn endpoints(&self) -> impl Iterator<Item = &Rc<Endpoint>> {
        self.entries.iter().flat_map(|entry| &entry.endpoint)
    }

    /// Each server has room for its own calls, so that one which never answers takes none from the others.
    pub fn max_calls(&self) -> usize {
        self.endpoints().fold(limits::CALLS_IN_FLIGHT, |sum, it| sum.saturating_add(it.config().options.max_calls))
    }

    pub fn max_message_size(&self) -> usize {
        self.endpoints().map(|it| it.config().options.max_message_size).max().unwrap_or(limits::MESSAGE_BYTES)
    }

    /// `stands_in` is as in `Layers`.
    pub fn connect(&self, stands_in: bool, unasked: &Rc<dyn Client>) -> Result<Rc<Router>> {
        let member = |entry: &Entry| match entry.endpoint.clone() {
            Ok(endpoint) => Member {
                name: entry.name.clone(),
                prefix: endpoint.config().options.prefix.clone(),
                host: endpoint.host().clone(),
                store_key: entry.keeps_lists.then(|| lists_key(endpoint.config())),
                max_calls: endpoint.config().options.max_calls,
                connect: Box::new(move |unasked| Layers { stands_in, ..Layers::default() }.over(&endpoint, unasked)),
            },
            Err(mistake) => Member {
                name: entry.name.clone(),
                prefix: None,
                host: self.host.clone(),
                store_key: None,
                max_calls: limits::CALLS_IN_FLIGHT,
                connect: Box::new(|_| Rc::new(Mistaken(mistake))),
            },
        };
        Router::new(&self.host, self.entries.iter().map(member).collect(), unasked)
    }
}

/// Differs wherever a list obtained under one set of options could be wrong under the other.
fn lists_key(config: &Config) -> String {
    let options = &config.options;
    let account = options.oauth.as_ref().map(|oauth| identity::store_key(config, oauth));
    let all = json!([options.url, options.headers, account, options.tools, options.ignore_tools, options.read_only]);
    hex_digest(&all.to_string(), 16)
}
