//! Which tools a client may see and call. When in doubt, it may not.

use std::{
    borrow::Cow,
    cell::RefCell,
    collections::BTreeSet,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use wildmatch::WildMatchPattern;

use super::{read_only::ReadOnlyCache, stand_in::SIGN_IN_TOOL};
use crate::{
    config::Options,
    error::{Code, Result},
    host::{Flight, Host, Instant, Level, Pending},
    jsonrpc::{Edit, Kind, Message, Object},
    protocol::{self, method},
    server::{Answer, Client, Question, Server, Status, read_pages},
};

/// `*` is the only wildcard.
type Glob = WildMatchPattern<'*', '\0'>;

const LISTINGS_PER_CALL: usize = 3;
const NAMES_REPORTED: usize = 200;

pub struct Policy {
    host: Rc<Host>,
    server: Rc<dyn Server>,
    unasked: Rc<dyn Client>,
    allowed: Option<Vec<Glob>>,
    denied: Vec<Glob>,
    /// `None` unless only tools that read are allowed.
    read_only: Option<Rc<ReadOnlyCache>>,
    listing: Flight<Instant>,
    /// The names seen until the first list has ended, to report patterns that match none.
    first_names: RefCell<Option<BTreeSet<String>>>,
}

impl Policy {
    /// The server that `connect` makes, under the policy if the options set one.
    pub fn over(
        host: &Rc<Host>,
        options: &Options,
        cache: &Rc<ReadOnlyCache>,
        reports_unmatched: bool,
        unasked: &Rc<dyn Client>,
        connect: impl FnOnce(&Rc<dyn Client>) -> Rc<dyn Server>,
    ) -> Rc<dyn Server> {
        if options.tools.is_none() && options.ignore_tools.is_empty() && !options.read_only {
            return connect(unasked);
        }
        let read_only = options.read_only.then(|| cache.clone());
        let unasked = watch(read_only.as_ref(), unasked, true);
        Rc::new(Self {
            host: host.clone(),
            server: connect(&unasked),
            unasked,
            allowed: options.tools.as_ref().map(|globs| globs.iter().map(|glob| Glob::new(glob)).collect()),
            denied: options.ignore_tools.iter().map(|glob| Glob::new_case_insensitive(glob)).collect(),
            read_only,
            listing: Flight::default(),
            first_names: RefCell::new((reports_unmatched && options.tools.is_some()).then(BTreeSet::new)),
        })
    }

    fn allows_name(&self, name: &str) -> bool {
        !self.denied.iter().any(|glob| glob.matches(name.trim()))
            && self.allowed.as_ref().is_none_or(|globs| globs.iter().any(|glob| glob.matches(name)))
    }

    /// The tool that stands in during a sign-in is ours, and no policy is about it.
    fn is_sign_in_tool(&self, name: &str) -> bool {
        name == SIGN_IN_TOOL && self.server.status().offers_sign_in_tool
    }

    async fn call_tool(self: Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let client = watch(self.read_only.as_ref(), client, false);
        self.admit(call).await?;
        match self.server.clone().call(call, &client).await {
            // It has not run, and the next session must admit it too.
            Err(error) if error.code == Code::SessionLost && self.read_only.is_some() => self.admit(call).await?,
            outcome => return outcome,
        }
        self.server.clone().call(call, &client).await
    }

    async fn admit(self: &Rc<Self>, call: &Message) -> Result<()> {
        let name = call.text("name").unwrap_or_default();
        let is_named_well = !name.is_empty() && self.allows_name(&name);
        if self.is_sign_in_tool(&name) || is_named_well && self.is_harmless(&name, call).await? {
            return Ok(());
        }
        Err(Code::ToolHidden.error(format!("The tool \"{name:.128}\" is not available under the tool policy.")))
    }

    async fn is_harmless(self: &Rc<Self>, name: &str, call: &Message) -> Result<bool> {
        let Some(cache) = &self.read_only else { return Ok(true) };
        if let Some(only_reads) = cache.only_reads(name, self.host.now()) {
            return Ok(only_reads);
        }
        let listing = || self.clone().list_all(cache.clone(), protocol::meta_like(call));
        let listed_at = self.listing.join(&self.host.tasks, listing).await?;
        Ok(cache.only_reads(name, listed_at) == Some(true))
    }

    /// Learns every tool's annotations, and returns when the listing began.
    async fn list_all(self: Rc<Self>, cache: Rc<ReadOnlyCache>, meta: Option<String>) -> Result<Instant> {
        let (this, host) = (&self, &self.host);
        let ask = |mut request| -> Answer {
            Box::pin(async move { host.own_request(method::LIST_TOOLS, this.list(&mut request, &this.unasked)).await })
        };
        for _ in 0..LISTINGS_PER_CALL {
            let (started, changes) = (host.now(), cache.changes());
            read_pages(host, method::LIST_TOOLS, meta.as_deref(), &ask, &mut |_| Ok(())).await?;
            if cache.changes() == changes {
                return Ok(started);
            }
        }
        Err(Code::ToolHidden.error("The server's tools keep changing, so it is unknown whether this one only reads."))
    }

    /// Gets a page of tools without the hidden ones.
    async fn list(&self, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let changes = self.read_only.as_ref().map(|cache| cache.changes());
        let mut page = self.server.clone().call(request, client).await?;
        if page.kind() != Kind::Result || self.server.status().offers_sign_in_tool {
            return Ok(page);
        }
        if page.is_ambiguous() || page.is_member_ambiguous("tools") {
            return Err(Code::BadResponse.error("The server's list of tools has a duplicated key."));
        }
        let believed = self.read_only.as_deref().filter(|cache| Some(cache.changes()) == changes);
        // A tool that writes also hides a namesake that came before it.
        if self.remove_hidden(&mut page, believed) {
            self.remove_hidden(&mut page, believed);
        }
        if page.text("nextCursor").is_none_or(|cursor| cursor.is_empty()) {
            self.report_unmatched_patterns();
        }
        Ok(page)
    }

    /// Teaches `cache` the page's annotations on the way. Returns whether one took back what another had said.
    fn remove_hidden(&self, page: &mut Message, cache: Option<&ReadOnlyCache>) -> bool {
        let ttl = page.get("ttlMs").and_then(|json| json.parse().ok()).map(Duration::from_millis);
        let (now, mut is_contradicted) = (self.host.now(), false);
        let mut is_shown = |tool: Tool| {
            let Some(name) = tool.name() else { return false };
            if let Some(names) = &mut *self.first_names.borrow_mut() {
                names.insert(name.to_string());
            }
            let is_allowed = self.allows_name(&name);
            if !is_allowed || self.read_only.is_none() {
                return is_allowed;
            }
            let only_reads = tool.only_reads();
            let earlier = cache.and_then(|cache| cache.learn(&name, only_reads, now, ttl));
            is_contradicted |= !only_reads && earlier == Some(true);
            only_reads && earlier != Some(false)
        };
        page.edit_elements("tools", &mut |json| {
            if Tool::read(json).is_some_and(&mut is_shown) { Edit::Keep } else { Edit::Remove }
        });
        is_contradicted
    }

    fn report_unmatched_patterns(&self) {
        let Some(names) = self.first_names.take() else { return };
        let option = self.host.ports.reporter.option_names().of("tools");
        for glob in self.allowed.iter().flatten().filter(|glob| !names.iter().any(|name| glob.matches(name))) {
            let some: Vec<_> = names.iter().take(NAMES_REPORTED).map(String::as_str).collect();
            let text =
                format!("{option} \"{glob}\" matches none of the server's {} tools: {}", names.len(), some.join(", "));
            self.host.log(Level::Warn, text);
        }
    }
}

/// Refuses a message that the server's parser might read differently from ours.
fn screen(message: &Message) -> Result<()> {
    let may_be_call = message.method().trim().eq_ignore_ascii_case(method::CALL_TOOL);
    let is_plain_call = || {
        message.method() == method::CALL_TOOL && message.kind() == Kind::Request && !message.is_member_ambiguous("name")
    };
    if message.is_ambiguous() || may_be_call && !is_plain_call() {
        return Err(Code::InvalidRequest.error("Under a tool policy a call needs one id, one method and one name."));
    }
    Ok(())
}

impl Server for Policy {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        Box::pin(async move {
            screen(request)?;
            match request.method() {
                method::CALL_TOOL => self.call_tool(request, client).await,
                method::LIST_TOOLS => self.list(request, &watch(self.read_only.as_ref(), client, true)).await,
                _ => self.server.clone().call(request, &watch(self.read_only.as_ref(), client, true)).await,
            }
        })
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        match screen(&notification) {
            Ok(()) => self.server.clone().send(notification),
            refusal => Box::pin(async { refusal }),
        }
    }

    fn wind_down(&self) {
        self.server.wind_down();
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.server.clone().close()
    }

    fn status(&self) -> Status {
        self.server.status()
    }

    fn save(&self) -> String {
        self.server.save()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        self.server.clone().restore(saved)
    }
}

struct Tool<'a>(Object<'a>);

impl<'a> Tool<'a> {
    fn read(json: &'a str) -> Option<Self> {
        Object::parse(json).filter(|tool| !tool.is_ambiguous("name")).map(Self)
    }

    fn name(&self) -> Option<Cow<'_, str>> {
        self.0.text("name")
    }

    fn only_reads(&self) -> bool {
        let hints = self.0.object("annotations");
        hints.is_true("readOnlyHint") && !hints.is_ambiguous("readOnlyHint") && !self.0.is_ambiguous("annotations")
    }
}

/// A client on whose way the cache hears of changes. One session's word on a tool says nothing about the next one's.
pub(super) fn watch(cache: Option<&Rc<ReadOnlyCache>>, client: &Rc<dyn Client>, may_repeat: bool) -> Rc<dyn Client> {
    match cache {
        Some(cache) => Rc::new(Watched { cache: cache.clone(), client: client.clone(), may_repeat }),
        None => client.clone(),
    }
}

struct Watched {
    cache: Rc<ReadOnlyCache>,
    client: Rc<dyn Client>,
    may_repeat: bool,
}

impl Client for Watched {
    fn notify(&self, notification: Message) {
        if notification.method() == method::TOOLS_CHANGED {
            self.cache.forget();
        }
        self.client.notify(notification);
    }

    fn ask(&self, request: Message) -> Question {
        self.client.ask(request)
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.client.poll_ready(cx)
    }

    fn tools_may_have_changed(&self) {
        self.cache.forget();
        self.client.tools_may_have_changed();
    }

    fn may_repeat_in_new_session(&self) -> bool {
        self.may_repeat && self.client.may_repeat_in_new_session()
    }
}
