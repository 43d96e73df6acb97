//! Standing in for the server while a person takes longer to sign in than the client would wait.

pub mod invitation;
mod remembered;

use std::{
    cell::{Cell, RefCell},
    collections::BTreeSet,
    rc::Rc,
    time::Duration,
};

use futures_util::future::LocalBoxFuture;
pub use invitation::SIGN_IN_TOOL;
use remembered::Remembered;

use crate::{
    auth::oauth::{OAuth, Prompt},
    error::{Code, Error, Result},
    host::{Flight, Host, Notifier, Pending, race},
    jsonrpc::{Kind, Message, Object},
    protocol::{self, CATALOGS, meta, method},
    server::{Answer, Client, Server, Status, filter_notifications},
};

/// How often to look whether a refusal has led to a sign-in.
const SIGN_IN_LOOKOUT: Duration = Duration::from_millis(100);

pub struct StandIn {
    host: Rc<Host>,
    oauth: Rc<OAuth>,
    server: Rc<dyn Server>,
    unasked: Rc<dyn Client>,
    remembered: Remembered,
    /// What we have answered in the server's name and still owe it: the opening request, then a log level.
    owed: RefCell<Vec<Message>>,
    /// Why the sign-in failed, kept for the next caller.
    failure: RefCell<Option<Error>>,
    /// The notifications that are due for lists which we answered within a real session.
    postponed: RefCell<BTreeSet<&'static str>>,
    /// Whether the last list of tools that the client got held only ours.
    offers_sign_in_tool: Cell<bool>,
    /// Whether a handshake client has declared URL elicitation.
    can_open_urls: Cell<bool>,
    catching_up: Flight<()>,
    caught_up: Notifier,
}

fn is_pending<T>(outcome: &Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.code == Code::SignInPending)
}

impl StandIn {
    pub fn new(host: &Rc<Host>, oauth: &Rc<OAuth>, server: Rc<dyn Server>, unasked: &Rc<dyn Client>) -> Rc<Self> {
        Rc::new(Self {
            host: host.clone(),
            oauth: oauth.clone(),
            server,
            unasked: unasked.clone(),
            remembered: Remembered::new(host, oauth),
            owed: RefCell::default(),
            failure: RefCell::default(),
            postponed: RefCell::default(),
            offers_sign_in_tool: Cell::new(false),
            can_open_urls: Cell::new(false),
            catching_up: Flight::default(),
            caught_up: Notifier::default(),
        })
    }

    fn is_standing_in(&self) -> bool {
        !self.owed.borrow().is_empty()
    }

    /// Relays `initialize` or `server/discover`, or answers it here if the sign-in is slow.
    async fn open(self: Rc<Self>, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        self.owed.take();
        self.can_open_urls.set(request.get("capabilities").is_some_and(invitation::can_open_urls));
        let outcome = self.server.clone().call(&mut request.clone(), client).await;
        if !is_pending(&outcome) {
            return outcome.inspect(|answer| self.remembered.note_opening(request.method(), answer));
        }
        self.owed.replace(vec![request.clone()]);
        self.catch_up_later();
        Ok(self.remembered.opening_answer(request).await)
    }

    fn catch_up_later(self: &Rc<Self>) {
        let this = self.clone();
        self.host.tasks.detach(async move {
            let outcome = match this.oauth.sign_in_ended().await {
                Ok(()) => this.catch_up().await,
                failure => failure,
            };
            this.failure.replace(outcome.err().filter(|error| error.code != Code::SignInPending));
        });
    }

    fn catch_up(self: &Rc<Self>) -> impl Future<Output = Result<()>> + use<> {
        let this = self.clone();
        let work = async move {
            let outcome = this.send_what_is_owed().await;
            if is_pending(&outcome) {
                this.catch_up_later();
            }
            outcome
        };
        self.catching_up.join(&self.host.tasks, || work)
    }

    /// Does the real handshake, and tells the client to list again.
    async fn send_what_is_owed(&self) -> Result<()> {
        let owed = self.owed.borrow().clone();
        let Some((opening, rest)) = owed.split_first() else { return Ok(()) };
        let send = async |request: &Message| {
            let mut copy = request.clone();
            copy.set_id(&self.host.next_id());
            self.host.own_request(request.method(), self.server.clone().call(&mut copy, &self.unasked)).await
        };
        let outcome = send(opening).await.inspect(|answer| self.remembered.note_opening(opening.method(), answer));
        let mut changes = Vec::new();
        if opening.method() == method::INITIALIZE {
            let answer = outcome?;
            if answer.kind() != Kind::Result {
                let reason = self.host.secrets.excerpt(answer.body().unwrap_or_default());
                return Err(Code::BadResponse.error(format!("After the sign-in, initialize was refused: {reason}")));
            }
            self.server.clone().send(Message::notification(method::INITIALIZED, None)).await?;
            changes = protocol::changes_to(&answer.object("capabilities"));
        } else if let Some(error) = outcome.err().filter(|error| error.code.is_about_credentials()) {
            // Any other refusal of discovery leaves a server that is reached by translation.
            return Err(error);
        }
        for request in rest {
            send(request).await.ok();
        }
        self.owed.take();
        self.caught_up.notify();
        self.unasked.tools_may_have_changed();
        changes.into_iter().for_each(|change| self.unasked.notify(change));
        Ok(())
    }

    /// Fails with `SignInPending` for as long as we stand in.
    async fn require_server(self: &Rc<Self>) -> Result<()> {
        if !self.is_standing_in() {
            return Ok(());
        }
        if let Some(failure) = self.failure.take() {
            return Err(failure);
        }
        if self.oauth.is_signing_in() {
            return Err(self.oauth.pending_error());
        }
        // After a failed sign-in this begins another, whose address the person needs at once.
        let prompted = async {
            while self.oauth.prompted().await.is_none() {
                self.host.sleep(SIGN_IN_LOOKOUT).await;
            }
            Err(self.oauth.pending_error())
        };
        race(self.catch_up(), prompted).await
    }

    async fn relay(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if self.is_standing_in() {
            Box::pin(self.require_server()).await?;
        }
        self.server.clone().call(request, client).await
    }

    async fn list(self: Rc<Self>, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        let is_tools = request.method() == method::LIST_TOOLS;
        let outcome = self.relay(&mut request.clone(), client).await;
        if !is_pending(&outcome) || request.get("cursor").is_some() {
            if let Ok(page) = &outcome {
                self.remembered.note_page(request, page);
                self.offers_sign_in_tool.set(self.offers_sign_in_tool.get() && !is_tools);
            }
            return outcome;
        }
        if !self.is_standing_in() {
            self.announce_after_sign_in(request);
        }
        let remembered = self.remembered.items(request.method()).await.filter(|items| items != "[]");
        if is_tools {
            self.offers_sign_in_tool.set(remembered.is_none());
        }
        let items = remembered.unwrap_or_else(|| if is_tools { invitation::tool_list() } else { "[]".to_owned() });
        let member = protocol::list_member(request.method()).unwrap_or_default();
        Ok(protocol::result_for(request, &Object::default().with(member, items).json()))
    }

    /// Where only the handshake is public, a slow sign-in meets the first list, which no client asks for again unbidden.
    fn announce_after_sign_in(self: &Rc<Self>, list: &Message) {
        let Some(catalog) = CATALOGS.iter().find(|catalog| list.method().starts_with(catalog.name)) else { return };
        if !self.postponed.borrow_mut().insert(catalog.changed) {
            return;
        }
        let (this, is_modern) = (self.clone(), protocol::declared_version(list).is_some());
        self.host.tasks.detach(async move {
            let outcome = this.oauth.sign_in_ended().await;
            this.postponed.borrow_mut().remove(catalog.changed);
            this.unasked.tools_may_have_changed();
            // A modern client was told that the list lasts no time.
            if outcome.is_ok() && !is_modern {
                this.unasked.notify(Message::notification(catalog.changed, None));
            }
        });
    }

    /// Where a sign-in waits, asks the client to open its page if it can, and then goes on with the call.
    async fn call_tool(self: Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let has_agreed = invitation::take_reply(call);
        if has_agreed == Some(true) {
            self.oauth.sign_in_ended().await?;
        }
        let mut outcome = self.call_tool_once(call, client).await;
        if let Some(prompt) = self.oauth.prompt().filter(|_| is_pending(&outcome) && has_agreed.is_none()) {
            // A call in a later round would lose its place by being asked something else.
            let is_first_round = call.get("requestState").or(call.get("inputResponses")).is_none();
            if is_first_round && call.object("_meta").get(meta::CAPABILITIES).is_some_and(invitation::can_open_urls) {
                return Ok(invitation::input_required(call, &prompt));
            }
            if self.can_open_urls.get() && Box::pin(self.invite(client, &prompt)).await? {
                outcome = self.call_tool_once(call, client).await;
            }
        }
        match outcome {
            Err(error) if error.code == Code::SignInPending && self.is_sign_in_tool(call) => {
                Ok(invitation::text_result(call, &error.message))
            }
            outcome => outcome,
        }
    }

    /// Returns whether the person has signed in. They may do so without ever answering the question.
    async fn invite(&self, client: &Rc<dyn Client>, prompt: &Prompt) -> Result<bool> {
        let asking = async {
            let Some(completion) = invitation::ask(&self.host, client, prompt).await else { return Ok(false) };
            let outcome = self.oauth.sign_in_ended().await;
            client.notify(completion);
            outcome.map(|()| true)
        };
        race(asking, async { self.oauth.sign_in_ended().await.map(|()| true) }).await
    }

    fn is_sign_in_tool(&self, call: &Message) -> bool {
        self.offers_sign_in_tool.get() && call.text("name").as_deref() == Some(SIGN_IN_TOOL)
    }

    async fn call_tool_once(self: &Rc<Self>, call: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if !self.is_sign_in_tool(call) {
            return self.relay(call, client).await;
        }
        // A list shows whether the server lets us in, and begins a sign-in if it does not.
        let params = Object::default().with_some("_meta", protocol::meta_like(call)).json();
        let mut list = Message::request(&self.host.next_id(), method::LIST_TOOLS, Some(&params));
        Box::pin(self.relay(&mut list, client)).await?;
        let text =
            "The user is signed in. If the server's tools are not listed yet, reconnect to it in this application.";
        Ok(invitation::text_result(call, text))
    }

    /// Acknowledges a modern client's subscription, announces the lists on it, and then hands it over.
    async fn listen(self: Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let wanted = request.object("notifications");
        let catalogs: Vec<_> = CATALOGS.iter().filter(|catalog| wanted.is_true(catalog.filter)).collect();
        client.notify(protocol::acknowledgement(request.id_json(), protocol::listen_filter(catalogs.iter().copied())));
        self.caught_up.until(|| !self.is_standing_in()).await;
        for catalog in catalogs {
            client.notify(protocol::in_subscription(Message::notification(catalog.changed, None), request.id_json()));
        }
        let client = filter_notifications(client, |it| (it.method() != method::ACKNOWLEDGED).then_some(it));
        self.server.clone().call(request, &client).await
    }
}

impl Server for StandIn {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        let is_standing_in = self.is_standing_in();
        match request.method() {
            method::INITIALIZE | method::DISCOVER => Box::pin(self.open(request, client)),
            method::CALL_TOOL => Box::pin(self.call_tool(request, client)),
            name if protocol::list_member(name).is_some() => Box::pin(self.list(request, client)),
            method::LISTEN if is_standing_in => Box::pin(self.listen(request, client)),
            method::PING if is_standing_in => Box::pin(async { Ok(request.reply("{}")) }),
            method::SET_LEVEL if is_standing_in && !self.catching_up.is_under_way() => {
                self.owed.borrow_mut().splice(1.., [request.clone()]);
                Box::pin(async { Ok(request.reply("{}")) })
            }
            _ => Box::pin(async move { self.relay(request, client).await }),
        }
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        if self.is_standing_in() { Box::pin(async { Ok(()) }) } else { self.server.clone().send(notification) }
    }

    fn wind_down(&self) {
        self.server.wind_down();
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.server.clone().close()
    }

    fn status(&self) -> Status {
        Status { offers_sign_in_tool: self.offers_sign_in_tool.get(), ..self.server.status() }
    }

    fn save(&self) -> String {
        self.server.save()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        self.server.clone().restore(saved)
    }
}
