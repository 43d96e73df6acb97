//! Which tools a client may see and call. When in doubt, it may not.

use std::{cell::RefCell, collections::BTreeSet, rc::Rc};

use wildmatch::WildMatchPattern;

use crate::{
    era::Upstream,
    error::{Code, Result},
    host::{Flight, Level},
    jsonrpc::{Kind, Message, Object, elements},
    protocol::{self, method},
    transport::{Pages, Sink},
};

/// `*` is the only wildcard.
type Glob = WildMatchPattern<'*', '\0'>;

/// How long an annotation is believed, within the list's own `ttlMs`. Not every server announces changes.
const SHORTEST_BELIEF_MS: u64 = 1000;
const LONGEST_BELIEF_MS: u64 = 60_000;
const LISTINGS_PER_CALL: usize = 3;
const NAMES_REPORTED: usize = 200;

pub struct Policy {
    upstream: Rc<Upstream>,
    sink: Rc<dyn Sink>,
    allowed: Option<Vec<Glob>>,
    denied: Vec<Glob>,
    pub read_only: bool,
    listing: Flight<u64>,
    /// The names seen until the first list has ended, to report patterns that match none.
    first_names: RefCell<Option<BTreeSet<String>>>,
}

impl Policy {
    /// `None` if every tool is allowed.
    pub fn new(upstream: &Rc<Upstream>, sink: &Rc<dyn Sink>) -> Option<Rc<Self>> {
        let options = &upstream.endpoint.config.options;
        (options.tools.is_some() || !options.ignore_tools.is_empty() || options.read_only).then(|| {
            Rc::new(Self {
                upstream: upstream.clone(),
                sink: sink.clone(),
                allowed: options.tools.as_ref().map(|globs| globs.iter().map(|glob| Glob::new(glob)).collect()),
                denied: options.ignore_tools.iter().map(|glob| Glob::new_case_insensitive(glob)).collect(),
                read_only: options.read_only,
                listing: Flight::default(),
                first_names: RefCell::new(options.tools.is_some().then(BTreeSet::new)),
            })
        })
    }

    /// Refuses a message that the server's parser might read differently from ours.
    pub fn screen(message: &Message) -> Result<()> {
        let may_be_call = message.method().trim().eq_ignore_ascii_case(method::CALL_TOOL);
        let is_plain_call = || {
            message.method() == method::CALL_TOOL
                && message.kind() == Kind::Request
                && !message.is_member_ambiguous("name")
        };
        if message.is_ambiguous() || may_be_call && !is_plain_call() {
            return Err(Code::InvalidRequest.error("Under a tool policy a call needs one id, one method and one name."));
        }
        Ok(())
    }

    fn allows_name(&self, name: &str) -> bool {
        !self.denied.iter().any(|glob| glob.matches(name.trim()))
            && self.allowed.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(name)))
    }

    /// Whether the tool only reads, by a list that was still believed at `at_ms`.
    fn is_read_only(&self, name: &str, at_ms: u64) -> Option<bool> {
        self.upstream.knowledge.read_only.borrow().get(name).filter(|(_, until)| *until > at_ms).map(|(only, _)| *only)
    }

    pub async fn admit(self: &Rc<Self>, call: &Message) -> Result<()> {
        let (host, name) = (&self.upstream.endpoint.host, call.text("name").unwrap_or_default());
        let is_allowed = match !name.is_empty() && self.allows_name(&name) {
            true if self.read_only => match self.is_read_only(&name, host.unix_ms()) {
                Some(known) => known,
                None => {
                    let listed_ms =
                        self.listing.join(&host.tasks, || self.clone().list_all(protocol::meta_like(call))).await?;
                    self.is_read_only(&name, listed_ms) == Some(true)
                }
            },
            by_name => by_name,
        };
        if is_allowed {
            return Ok(());
        }
        Err(Code::ToolHidden
            .error(format!("The tool \"{name:.128}\" is not available under this bridge's tool policy.")))
    }

    /// Makes an admitted call. If it meets a lost session it has not run, and the new session must admit it too.
    pub async fn call_read_only(self: &Rc<Self>, call: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        match self.upstream.call(call.clone(), sink).await {
            Err(error) if error.code == Code::SessionLost => self.admit(&call).await?,
            outcome => return outcome,
        }
        self.upstream.call(call, sink).await
    }

    /// Learns every tool's annotations, and returns when the listing began.
    async fn list_all(self: Rc<Self>, meta: Option<String>) -> Result<u64> {
        let (host, changes) = (&self.upstream.endpoint.host, &self.upstream.knowledge.tool_changes);
        for _ in 0..LISTINGS_PER_CALL {
            let (started_ms, before, mut pages) =
                (host.unix_ms(), changes.get(), Pages::new(method::LIST_TOOLS, meta.clone()));
            while let Some(request) = pages.next_request(host) {
                pages.turn(host, &host.own_request(method::LIST_TOOLS, self.list(request, &self.sink)).await?)?;
            }
            if changes.get() == before {
                return Ok(started_ms);
            }
        }
        Err(Code::ToolHidden.error("The server's tools keep changing, so it is unknown whether this one only reads."))
    }

    /// Gets a page of tools without the hidden ones.
    pub async fn list(&self, request: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let changes = &self.upstream.knowledge.tool_changes;
        let before = changes.get();
        let mut page = self.upstream.call(request, sink).await?;
        if page.kind() != Kind::Result {
            return Ok(page);
        }
        if page.is_ambiguous() {
            return Err(Code::BadResponse.error("The server's list of tools has a duplicated key."));
        }
        let listed = page.get("tools").and_then(elements).unwrap_or_default();
        let tools: Vec<_> = listed.into_iter().filter_map(Tool::read).collect();
        self.report_unmatched(&tools, page.text("nextCursor").is_none_or(|cursor| cursor.is_empty()));
        if self.read_only && changes.get() == before {
            self.remember(&tools, page.get("ttlMs").and_then(|json| json.parse().ok()));
        }
        let writes = |tool: &Tool| {
            !tool.is_read_only || self.is_read_only(&tool.name, 0) == Some(false) && changes.get() == before
        };
        let is_shown = |tool: &&Tool| self.allows_name(&tool.name) && !(self.read_only && writes(tool));
        let shown: Vec<_> = tools.iter().filter(is_shown).map(|tool| tool.json).collect();
        page.set("tools", &format!("[{}]", shown.join(",")));
        Ok(page)
    }

    fn remember(&self, tools: &[Tool], ttl_ms: Option<u64>) {
        let now = self.upstream.endpoint.host.unix_ms();
        let until = now + ttl_ms.unwrap_or(LONGEST_BELIEF_MS).clamp(SHORTEST_BELIEF_MS, LONGEST_BELIEF_MS);
        let mut known = self.upstream.knowledge.read_only.borrow_mut();
        for tool in tools.iter().filter(|tool| self.allows_name(&tool.name)) {
            // Of two tools with one name, the server may run either.
            let is_contradicted = known.get(&tool.name).is_some_and(|(only, until)| !only && *until > now);
            if !(tool.is_read_only && is_contradicted) {
                known.insert(tool.name.clone(), (tool.is_read_only, until));
            }
        }
    }

    fn report_unmatched(&self, tools: &[Tool], is_last_page: bool) {
        let mut seen = self.first_names.borrow_mut();
        seen.iter_mut().for_each(|names| names.extend(tools.iter().map(|tool| tool.name.clone())));
        let Some(names) = seen.take_if(|_| is_last_page) else { return };
        for glob in self.allowed.iter().flatten().filter(|glob| !names.iter().any(|name| glob.matches(name))) {
            let some: Vec<_> = names.iter().take(NAMES_REPORTED).map(String::as_str).collect();
            let text =
                format!("--tools \"{glob}\" matches none of the server's {} tools: {}", names.len(), some.join(", "));
            self.upstream.endpoint.host.log(Level::Warn, text);
        }
    }
}

struct Tool<'a> {
    json: &'a str,
    name: String,
    is_read_only: bool,
}

impl<'a> Tool<'a> {
    fn read(json: &'a str) -> Option<Self> {
        let tool = Object::parse(json).filter(|tool| !tool.is_ambiguous("name"))?;
        let hints = tool.object("annotations");
        let is_read_only =
            hints.is_true("readOnlyHint") && !hints.is_ambiguous("readOnlyHint") && !tool.is_ambiguous("annotations");
        Some(Self { json, name: tool.text("name")?.into(), is_read_only })
    }
}
