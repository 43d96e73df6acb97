//! Standing in for one server that a caller may not use or has not connected, so the session goes on without it.

mod sign_in_tool;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};

use super::{
    access::digest,
    calls,
    login::{Personal, needs_connecting},
    permissions::AllowedServers,
    upstream::Upstream,
};
use crate::{
    error::{Code, Error, Result},
    host::{Flight, Host, Level, Notifier, Pending},
    jsonrpc::{Kind, Message, Object, quote},
    layers::invitation,
    protocol::{self, CATALOGS, method},
    server::{Answer, Client, Server, Status, filter_notifications, read_saved},
};

/// What the server may turn out to have. A client asks for nothing else later.
const CAPABILITIES: &str =
    r#"{"tools":{"listChanged":true},"prompts":{"listChanged":true},"resources":{"listChanged":true}}"#;
/// How often a modern client's subscription looks whether the server can be used after all.
const LOOK_AGAIN: Duration = Duration::from_secs(30);

pub struct StandIn {
    host: Rc<Host>,
    upstream: Rc<Upstream>,
    /// For a server that each person connects.
    personal: Option<Personal>,
    /// Whether a handshake client has declared URL elicitation.
    can_open_urls: Cell<bool>,
    allowed: Rc<AllowedServers>,
    server: Rc<dyn Server>,
    unasked: Rc<dyn Client>,
    /// What we have answered in the server's name and still owe it: `initialize`, then a log level.
    owed: RefCell<Vec<Message>>,
    catching_up: Flight<()>,
    /// Whether the client's last list of tools lacks the server's.
    has_stood_in: Cell<bool>,
    returned: Notifier,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    /// A session must not follow a change of configuration to another server.
    url_digest: String,
    owed: Vec<String>,
    has_stood_in: bool,
    can_open_urls: bool,
    was_allowed: bool,
    server: String,
}

impl StandIn {
    /// `host` knows the credentials of this server, and `connect` makes it.
    pub fn new(
        host: &Rc<Host>,
        upstream: &Rc<Upstream>,
        personal: Option<Personal>,
        allowed: &Rc<AllowedServers>,
        unasked: &Rc<dyn Client>,
        connect: impl FnOnce(&Rc<dyn Client>) -> Rc<dyn Server>,
    ) -> Rc<Self> {
        let (servers, name) = (allowed.clone(), upstream.name.clone());
        let while_allowed = filter_notifications(unasked, move |it| servers.contains(&name).then_some(it));
        Rc::new(Self {
            host: host.clone(),
            upstream: upstream.clone(),
            personal,
            can_open_urls: Cell::new(false),
            allowed: allowed.clone(),
            server: connect(&while_allowed),
            unasked: unasked.clone(),
            owed: RefCell::default(),
            catching_up: Flight::default(),
            has_stood_in: Cell::new(false),
            returned: Notifier::default(),
        })
    }

    fn is_allowed(&self) -> bool {
        self.allowed.contains(&self.upstream.name)
    }

    fn owes_handshake(&self) -> bool {
        !self.owed.borrow().is_empty()
    }

    fn is_unconnected(&self, outcome: &Result<Message>) -> bool {
        self.personal.is_some() && outcome.as_ref().is_err_and(needs_connecting)
    }

    fn is_absent(&self, outcome: &Result<Message>) -> bool {
        self.is_unconnected(outcome) || outcome.as_ref().is_err_and(|error| error.code == Code::ToolHidden)
    }

    async fn relay(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if !self.is_allowed() {
            return Err(Code::ToolHidden.error("It is not available under the gateway's policy."));
        }
        let outcome = async {
            if self.owes_handshake() {
                self.catching_up.join(&self.host.tasks, || self.clone().send_what_is_owed()).await?;
            }
            self.server.clone().call(request, client).await
        };
        let mut answer = outcome.await.map_err(|failure| self.keep_cause_for_log(&failure))?;
        if answer.kind() == Kind::Error {
            protocol::redact_error(&self.host.secrets, &mut answer);
            // It is the person whom the server refuses, and not the gateway.
            answer.http_status.take_if(|status| *status == 403 && self.personal.is_some());
        }
        if [method::LIST_TOOLS, method::CALL_TOOL].contains(&request.method()) && self.has_stood_in.replace(false) {
            self.announce_return(request);
        }
        Ok(answer)
    }

    /// A modern client hears of it on its subscription.
    fn announce_return(&self, request: &Message) {
        self.returned.notify();
        if protocol::declared_version(request).is_none() {
            self.unasked.tools_may_have_changed();
            CATALOGS.iter().for_each(|catalog| self.unasked.notify(Message::notification(catalog.changed, None)));
        }
    }

    /// For what is neither a list nor a tool, an error is the only place for the link.
    async fn relay_or_refer(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let outcome = self.relay(request, client).await;
        match self.personal.as_ref().filter(|_| self.is_unconnected(&outcome)) {
            Some(personal) => Err(Code::InvalidRequest.error(format!("Connect your account at {}", personal.link()?))),
            None => outcome,
        }
    }

    /// A router quotes failures to its client, and their causes name the server's address.
    fn keep_cause_for_log(&self, failure: &Error) -> Error {
        let general = match failure.code {
            Code::ConnectionFailed | Code::DnsFailed | Code::TlsFailed => {
                failure.code.error("The gateway could not reach it. Its log has the cause.")
            }
            // The runtime reports a refused connection as a lost one.
            Code::ConnectionLost => {
                failure.code.error("The gateway's connection to it failed. A call that was sent may have run.")
            }
            _ => calls::for_caller(failure),
        };
        if general.message != failure.message && failure.code != Code::SignInPending {
            // A refusal's text may quote the server, which may quote a call's arguments.
            let cause = match failure.status.filter(|_| !failure.code.is_about_credentials()) {
                Some(status) => format!("HTTP {status}."),
                None => failure.message.clone(),
            };
            self.host.log(Level::Warn, format!("The server \"{}\" failed: {cause}", self.upstream.name));
        }
        general
    }

    async fn send_what_is_owed(self: Rc<Self>) -> Result<()> {
        let owed = self.owed.borrow().clone();
        for mut request in owed {
            let asked = request.method().to_owned();
            request.set_id(&self.host.next_id());
            let answer = self.host.own_request(&asked, self.server.clone().call(&mut request, &self.unasked)).await;
            if asked == method::INITIALIZE {
                if answer?.kind() != Kind::Result {
                    return Err(Code::BadResponse.error("The server refused initialize."));
                }
                self.server.clone().send(Message::notification(method::INITIALIZED, None)).await?;
            }
        }
        self.owed.take();
        Ok(())
    }

    /// Relays a request that every server can answer, and answers it here if this one is absent.
    async fn relay_or_answer(self: Rc<Self>, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        if request.method() == method::INITIALIZE {
            self.owed.take();
            self.can_open_urls.set(request.get("capabilities").is_some_and(invitation::can_open_urls));
        }
        let outcome = self.relay(&mut request.clone(), client).await;
        if !self.is_absent(&outcome) {
            return outcome;
        }
        self.has_stood_in.set(self.has_stood_in.get() || request.method() == method::LIST_TOOLS);
        let opening = Object::default().with("capabilities", CAPABILITIES);
        let result = match request.method() {
            method::INITIALIZE => {
                self.owed.replace(vec![request.clone()]);
                let version = quote(protocol::agreeable_version(request));
                opening.with("protocolVersion", version).with("serverInfo", protocol::OWN_INFO)
            }
            method::DISCOVER => opening.with("supportedVersions", format!("[{}]", quote(protocol::MODERN))),
            method::SET_LEVEL if self.owes_handshake() => {
                self.owed.borrow_mut().splice(1.., [request.clone()]);
                Object::default()
            }
            method::LIST_TOOLS if self.is_unconnected(&outcome) => {
                Object::default().with("tools", invitation::tool_list())
            }
            name => protocol::list_member(name).into_iter().fold(Object::default(), |it, member| it.with(member, "[]")),
        };
        Ok(protocol::result_for(request, &result.json()))
    }

    /// Acknowledges a modern client's subscription while the server is absent, and hands it over afterwards.
    async fn listen(self: Rc<Self>, request: &Message, listener: &Rc<dyn Client>) -> Result<Message> {
        let this = self.clone();
        let client = filter_notifications(listener, move |it| this.is_allowed().then_some(it));
        let mut outcome = self.relay(&mut request.clone(), &client).await;
        if !self.is_absent(&outcome) {
            return outcome;
        }
        let (wanted, id) = (request.object("notifications"), request.id_json().to_owned());
        let catalogs: Vec<_> = CATALOGS.iter().filter(|catalog| wanted.is_true(catalog.filter)).collect();
        let acknowledgement = protocol::acknowledgement(&id, protocol::listen_filter(catalogs.iter().copied()));
        listener.notify(acknowledgement);
        let hearer = client.clone();
        let announcing = filter_notifications(&client, move |notification| {
            if notification.method() != method::ACKNOWLEDGED {
                return Some(notification);
            }
            for catalog in &catalogs {
                hearer.notify(protocol::in_subscription(Message::notification(catalog.changed, None), &id));
            }
            None
        });
        while self.is_absent(&outcome) {
            self.has_stood_in.set(true);
            self.host.within(LOOK_AGAIN, self.returned.until(|| !self.has_stood_in.get())).await;
            outcome = self.relay(&mut request.clone(), &announcing).await;
        }
        outcome
    }

    fn url_digest(&self) -> String {
        digest(&[self.upstream.config.url.as_str()])
    }
}

impl Server for StandIn {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        match request.method() {
            method::INITIALIZE | method::DISCOVER | method::PING | method::SET_LEVEL => {
                Box::pin(self.relay_or_answer(request, client))
            }
            name if protocol::list_member(name).is_some() => Box::pin(self.relay_or_answer(request, client)),
            method::LISTEN => Box::pin(self.listen(request, client)),
            method::CALL_TOOL => Box::pin(async move {
                match &self.personal {
                    Some(personal) => self.call_personal_tool(personal, request, client).await,
                    None => self.relay(request, client).await,
                }
            }),
            _ => Box::pin(self.relay_or_refer(request, client)),
        }
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        if self.owes_handshake() || !self.is_allowed() && notification.method() != method::CANCELLED {
            return Box::pin(async { Ok(()) });
        }
        self.server.clone().send(notification)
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
        let saved = Saved {
            url_digest: self.url_digest(),
            owed: self.owed.borrow().iter().map(|request| request.as_str().to_owned()).collect(),
            has_stood_in: self.has_stood_in.get(),
            can_open_urls: self.can_open_urls.get(),
            was_allowed: self.is_allowed(),
            server: self.server.save(),
        };
        serde_json::to_string(&saved).unwrap_or_default()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        let saved: Saved = read_saved(saved)?;
        if saved.url_digest != self.url_digest() {
            return Err(Code::SessionLost.error("The server's URL has changed."));
        }
        self.has_stood_in.set(saved.has_stood_in);
        self.can_open_urls.set(saved.can_open_urls);
        if saved.was_allowed {
            self.allowed.presume(&self.upstream.name);
        }
        self.owed.replace(saved.owed.into_iter().filter_map(|text| Message::parse(text).ok()).collect());
        if self.owes_handshake() { Ok(()) } else { self.server.clone().restore(&saved.server) }
    }
}
