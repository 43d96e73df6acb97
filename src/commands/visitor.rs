//! A client of our own, through which every subcommand reaches its server.

use std::rc::Rc;

use futures_util::future::{join, join_all};

use crate::{
    auth::oauth::OAuth,
    config::{Config, Options},
    error::{Code, Error, Result},
    host::Host,
    jsonrpc::{Kind, Message, elements},
    layers::Layers,
    limits,
    protocol::{self, CATALOGS, Catalog, method},
    router::Router,
    server::{Client, Era, Nobody, Server, read_pages},
    target::Target,
    transport::Endpoint,
};

pub const TOOLS: &Catalog = &CATALOGS[0];

pub struct Visitor {
    host: Rc<Host>,
    /// One for each server.
    pub endpoints: Vec<Rc<Endpoint>>,
    pub server: Rc<dyn Server>,
    /// The same, if there are several.
    router: Option<Rc<Router>>,
    client: Rc<dyn Client>,
    max_message_size: usize,
}

impl Visitor {
    /// One that hears nothing and answers no questions.
    pub fn new(host: &Rc<Host>, config: &Rc<Config>) -> Result<Self> {
        Self::with_client(host, &Target::One(host.clone(), config.clone()), Rc::new(Nobody))
    }

    pub fn with_client(host: &Rc<Host>, target: &Target, client: Rc<dyn Client>) -> Result<Self> {
        let (server, router, endpoints): (Rc<dyn Server>, _, _) = match target {
            Target::One(host, config) => {
                let endpoint = Endpoint::new(host, config)?;
                (Layers::default().over(&endpoint, &client), None, vec![endpoint])
            }
            Target::Several(several) => {
                let router = several.connect(false, &client)?;
                (router.clone(), Some(router), several.endpoints().cloned().collect())
            }
        };
        Ok(Self { host: host.clone(), endpoints, server, router, client, max_message_size: target.max_message_size() })
    }

    pub fn host(&self) -> &Rc<Host> {
        &self.host
    }

    /// Why one of several servers lacks its tools, or this one.
    pub fn trouble(&self, tool: Option<&str>) -> Option<Error> {
        self.router.as_ref()?.trouble(tool)
    }

    /// The first half of a handshake, which `confirm` completes.
    pub async fn initialize(&self, capabilities: &str) -> Result<Message> {
        self.ask(protocol::initialize(&self.host().next_id(), protocol::LATEST_HANDSHAKE, None, capabilities)).await
    }

    pub async fn confirm(&self) -> Result<()> {
        // It would only open a stream for changes, which a visit is too short to need.
        if self.is_modern() {
            return Ok(());
        }
        match self.server.clone().send(Message::notification(method::INITIALIZED, None)).await {
            // The next request waits for the person, and shakes hands again.
            Err(error) if error.code != Code::SignInPending => Err(error),
            _ => Ok(()),
        }
    }

    /// Shakes hands, and returns the result of `initialize`.
    pub async fn open(&self) -> Result<Message> {
        let opened = self.initialize("{}").await?;
        self.confirm().await.map(|()| opened)
    }

    /// Shakes hands and lists the tools, in as few round trips as the server allows.
    pub async fn open_and_list_tools(&self, capabilities: &str) -> Result<Vec<String>> {
        let tools = self.open_and_list_tools_once(capabilities).await;
        // A router goes on without the servers that wait for a person.
        let Some(router) = self.router.as_ref().filter(|_| self.signing_in().next().is_some()) else { return tools };
        self.sign_ins_ended().await.ok();
        router.wait_for_all_again();
        self.open_and_list_tools_once(capabilities).await
    }

    async fn open_and_list_tools_once(&self, capabilities: &str) -> Result<Vec<String>> {
        if self.initialize(capabilities).await?.object("capabilities").get(TOOLS.name).is_none() {
            return self.confirm().await.map(|()| Vec::new());
        }
        let (confirmed, tools) = join(self.confirm(), self.list(TOOLS)).await;
        confirmed.and(tools)
    }

    fn is_modern(&self) -> bool {
        self.server.status().era == Some(Era::Modern)
    }

    /// The JSON text of each item. A modern server is asked in its own era, so that none is reshaped.
    pub async fn list(&self, catalog: &Catalog) -> Result<Vec<String>> {
        self.list_in(if self.is_modern() { Era::Modern } else { Era::Handshake }, catalog).await
    }

    pub async fn list_in(&self, era: Era, catalog: &Catalog) -> Result<Vec<String>> {
        let (mut items, mut room) = (Vec::new(), self.max_message_size);
        let mut read = |page: &Message| {
            let missing = || Code::BadResponse.error(format!("The result has no \"{}\" array.", catalog.name));
            let list = page.get(catalog.name).filter(|json| json.starts_with('[')).ok_or_else(missing)?;
            let too_large =
                || Code::MessageTooLarge.error("The whole list is too large.").advise("Raise {maxMessageSize}.");
            room = room.checked_sub(list.len()).ok_or_else(too_large)?;
            items.extend(elements(list).map(String::from));
            Ok(())
        };
        let meta = (era == Era::Modern).then(own_meta);
        read_pages(self.host(), catalog.list, meta.as_deref(), &|request| Box::pin(self.ask(request)), &mut read)
            .await?;
        Ok(items)
    }

    /// For an empty list of tools: a sentence, if that is the policy's doing.
    pub async fn why_no_tools(&self) -> Option<String> {
        let options = &self.endpoints.first().filter(|_| self.router.is_none())?.config().options;
        if options.tools.is_none() && options.ignore_tools.is_empty() && !options.read_only {
            return None;
        }
        let options = Options { tools: None, ignore_tools: Vec::new(), read_only: false, ..options.clone() };
        let unfiltered = Self::new(self.host(), &Rc::new(Config::new(options).ok()?)).ok()?;
        let tools = unfiltered.open_and_list_tools("{}").await;
        unfiltered.close().await;
        let count = tools.ok().map(|tools| tools.len()).filter(|count| *count > 0)?;
        Some(format!("The tool policy hides every tool: the server has {count}."))
    }

    /// Gets a result within the deadline for requests of our own.
    pub async fn ask(&self, request: Message) -> Result<Message> {
        let (host, method) = (self.host(), request.method());
        let answer = loop {
            let Some(outcome) = host.within(limits::OWN_REQUEST, self.try_once(&request)).await else {
                let seconds = limits::OWN_REQUEST.as_secs();
                let message = format!("No answer to {method} came in {seconds} s. The server's log may say why.");
                return Err(Code::Timeout.error(message));
            };
            if !self.has_waited_for_sign_in(&outcome).await? {
                break outcome?;
            }
        };
        if answer.kind() == Kind::Result {
            return Ok(answer);
        }
        let said = host.secrets.excerpt(answer.body().unwrap_or_default());
        let message = format!("The server refused {method}: {said}. Its log may say why.");
        Err(Code::BadResponse.error(message).with_status(answer.http_status))
    }

    /// Gets an answer, however long that takes.
    pub async fn call(&self, request: &Message) -> Result<Message> {
        loop {
            let outcome = self.try_once(request).await;
            if !self.has_waited_for_sign_in(&outcome).await? {
                return outcome;
            }
        }
    }

    async fn try_once(&self, request: &Message) -> Result<Message> {
        self.server.clone().call(&mut request.clone(), &self.client).await
    }

    /// A request that met a pending sign-in has not run. This waits for as long as that sign-in does.
    async fn has_waited_for_sign_in(&self, outcome: &Result<Message>) -> Result<bool> {
        match outcome {
            Err(error) if error.code == Code::SignInPending => self.sign_ins_ended().await.map(|()| true),
            _ => Ok(false),
        }
    }

    fn signing_in(&self) -> impl Iterator<Item = &Rc<OAuth>> {
        self.endpoints.iter().filter_map(|endpoint| endpoint.oauth()).filter(|oauth| oauth.is_signing_in())
    }

    async fn sign_ins_ended(&self) -> Result<()> {
        join_all(self.signing_in().map(|oauth| oauth.sign_in_ended())).await.into_iter().collect()
    }

    pub async fn close(&self) {
        self.server.clone().close().await;
    }
}

/// The `_meta` of a modern request in our own name.
pub fn own_meta() -> String {
    protocol::modern_meta(Some(protocol::OWN_INFO), "{}").json()
}
