//! Standing in for the server while a person takes longer to sign in than the client would wait.

use std::{
    cell::RefCell,
    rc::Rc,
    task::{Context, Poll},
};

use serde_json::json;

use crate::{
    auth::oauth::OAuth,
    era::Upstream,
    error::{Code, Error, Result},
    host::{Flight, Notifier},
    jsonrpc::{Kind, Message, Object, quote},
    protocol::{self, CATALOGS, meta, method},
    transport::Sink,
};

pub struct Deferral {
    upstream: Rc<Upstream>,
    oauth: Rc<OAuth>,
    sink: Rc<dyn Sink>,
    /// What we have answered in the server's name and still owe it: the opening request, then a log level.
    owed: RefCell<Vec<Message>>,
    /// Why the sign-in failed, kept for the next caller.
    failure: RefCell<Option<Error>>,
    /// The notifications that are due for lists which were answered empty within a real session.
    postponed: RefCell<Vec<&'static str>>,
    catching_up: Flight<()>,
    caught_up: Notifier,
}

impl Deferral {
    /// `None` if this bridge never signs in.
    pub fn new(upstream: &Rc<Upstream>, sink: &Rc<dyn Sink>) -> Option<Rc<Self>> {
        Some(Rc::new(Self {
            oauth: upstream.endpoint.credentials.oauth.clone()?,
            upstream: upstream.clone(),
            sink: sink.clone(),
            owed: RefCell::default(),
            failure: RefCell::default(),
            postponed: RefCell::default(),
            catching_up: Flight::default(),
            caught_up: Notifier::default(),
        }))
    }

    pub fn is_standing_in(&self) -> bool {
        !self.owed.borrow().is_empty()
    }

    /// Relays `initialize` or `server/discover`, or answers it here if the sign-in is slow.
    pub async fn open(self: &Rc<Self>, request: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        self.owed.take();
        match self.upstream.call(request.clone(), sink).await {
            Err(error) if error.code == Code::SignInPending => {
                self.owed.replace(vec![request.clone()]);
                self.catch_up_later();
                Ok(self.greet(&request).await)
            }
            outcome => outcome.inspect(|answer| self.remember(&request, answer)),
        }
    }

    fn remember(&self, request: &Message, answer: &Message) {
        if let Some(result) = answer.body().filter(|_| answer.kind() == Kind::Result) {
            let (oauth, name, result) = (self.oauth.clone(), request.method().to_owned(), result.to_owned());
            self.upstream.endpoint.host.tasks.detach(async move { oauth.remember_result(&name, result).await });
        }
    }

    async fn greet(&self, request: &Message) -> Message {
        let remembered = self.oauth.recall_result(request.method()).await;
        let known = Object::or_empty(remembered.as_deref());
        let declared = known.object("capabilities");
        let offered = CATALOGS.iter().filter(|catalog| known.is_empty() || declared.get(catalog.name).is_some());
        let announcing = |name| declared.object(name).with("listChanged", "true").json();
        let capabilities = offered.fold(declared.clone(), |all, it| all.with(it.name, announcing(it.name))).json();
        let greeting = known.clone().with("capabilities", capabilities);
        if request.method() == method::DISCOVER {
            let versions =
                known.get("supportedVersions").map_or(format!("[{}]", quote(protocol::MODERN)), String::from);
            let mut answer = request.reply(&greeting.with("supportedVersions", versions).with("ttlMs", "0").json());
            protocol::complete_result(&mut answer, method::DISCOVER);
            return answer;
        }
        // The client may be older than the one that the server last spoke to.
        let proposed = protocol::agreeable_version(request);
        let version = quote(known.text("protocolVersion").as_deref().map_or(proposed, |known| known.min(proposed)));
        let server = known.get("serverInfo").unwrap_or(protocol::OWN_INFO);
        request.reply(&greeting.with("protocolVersion", version).with("serverInfo", server).json())
    }

    fn catch_up_later(self: &Rc<Self>) {
        let this = self.clone();
        self.upstream.endpoint.host.tasks.detach(async move {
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
            if outcome.as_ref().is_err_and(|error| error.code == Code::SignInPending) {
                this.catch_up_later();
            }
            outcome
        };
        self.catching_up.join(&self.upstream.endpoint.host.tasks, || work)
    }

    /// Does the real handshake, and tells the client that the lists are no longer empty.
    async fn send_what_is_owed(&self) -> Result<()> {
        let (host, owed) = (&self.upstream.endpoint.host, self.owed.borrow().clone());
        let Some((opener, rest)) = owed.split_first() else { return Ok(()) };
        let send = async |request: &Message| {
            let mut copy = request.clone();
            copy.set_id(&host.next_id());
            host.own_request(request.method(), self.upstream.call(copy, &self.sink)).await
        };
        let outcome = send(opener).await.inspect(|answer| self.remember(opener, answer));
        let mut announced = Vec::new();
        if opener.method() == method::INITIALIZE {
            let greeting = outcome?;
            if greeting.kind() != Kind::Result {
                let reason = host.secrets.excerpt(greeting.body().unwrap_or_default());
                return Err(Code::BadResponse.error(format!("After the sign-in, initialize was refused: {reason}")));
            }
            self.upstream.send(Message::notification(method::INITIALIZED, None)).await?;
            announced
                .extend(CATALOGS.iter().filter(|catalog| greeting.object("capabilities").get(catalog.name).is_some()));
        } else if let Some(error) = outcome.err().filter(|error| error.code.is_about_credentials()) {
            // Any other refusal of discovery leaves a server that is reached by translation.
            return Err(error);
        }
        for request in rest {
            send(request).await.ok();
        }
        self.owed.take();
        self.caught_up.notify();
        announced.iter().for_each(|catalog| self.sink.send(Message::notification(catalog.changed, None)));
        Ok(())
    }

    /// Answers a request while we stand in. `None` means that the server can have it now.
    pub async fn answer(self: &Rc<Self>, request: &Message, sink: &Rc<dyn Sink>) -> Result<Option<Message>> {
        match request.method() {
            method::PING => return Ok(Some(request.reply("{}"))),
            method::LISTEN => return self.listen(request, sink).await.map(Some),
            method::SET_LEVEL if !self.catching_up.is_under_way() => {
                let mut owed = self.owed.borrow_mut();
                owed.truncate(1);
                owed.push(request.clone());
                return Ok(Some(request.reply("{}")));
            }
            _ => self.failure.take().map_or(Ok(()), Err)?,
        }
        let pending = match self.oauth.is_signing_in() {
            true => self.oauth.pending_error(),
            false => match self.catch_up().await {
                Err(error) if error.code == Code::SignInPending => error,
                outcome => return outcome.map(|()| None),
            },
        };
        empty_list(request).map(Some).ok_or(pending)
    }

    /// Where only the handshake is public, a slow sign-in meets the first list, which no client asks for again unbidden.
    pub fn postpone_list(self: &Rc<Self>, request: &Message, error: Error) -> Result<Message> {
        let can_announce = error.code == Code::SignInPending && protocol::declared_version(request).is_none();
        let empty = empty_list(request).filter(|_| can_announce).ok_or(error)?;
        let catalog = CATALOGS.iter().find(|catalog| request.method().starts_with(catalog.name));
        if let Some(catalog) = catalog.filter(|catalog| !self.postponed.borrow().contains(&catalog.changed)) {
            self.postponed.borrow_mut().push(catalog.changed);
            let this = self.clone();
            self.upstream.endpoint.host.tasks.detach(async move {
                if this.oauth.sign_in_ended().await.is_ok() {
                    this.sink.send(Message::notification(catalog.changed, None));
                }
                this.postponed.borrow_mut().retain(|name| *name != catalog.changed);
            });
        }
        Ok(empty)
    }

    /// Acknowledges a modern client's subscription, announces the lists on it, and then hands it over.
    async fn listen(&self, request: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let (wanted, tag) =
            (request.object("notifications"), Object::default().with(meta::SUBSCRIPTION, request.id_json()).json());
        let catalogs = CATALOGS.iter().filter(|catalog| wanted.is_true(catalog.filter));
        let filter = protocol::listen_filter(catalogs.clone());
        let params = Object::default().with("_meta", tag);
        let acknowledged = params.clone().with("notifications", json!(filter).to_string());
        sink.send(Message::notification(method::ACKNOWLEDGED, Some(&acknowledged.json())));
        self.caught_up.until(|| !self.is_standing_in()).await;
        catalogs.for_each(|catalog| sink.send(Message::notification(catalog.changed, Some(&params.json()))));
        let sink: Rc<dyn Sink> = Rc::new(AlreadyAcknowledged(sink.clone()));
        self.upstream.call(request.clone(), &sink).await
    }
}

struct AlreadyAcknowledged(Rc<dyn Sink>);

impl Sink for AlreadyAcknowledged {
    fn send(&self, message: Message) {
        if message.method() != method::ACKNOWLEDGED {
            self.0.send(message);
        }
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.0.poll_ready(cx)
    }
}

/// `None` for a request that is no list.
fn empty_list(request: &Message) -> Option<Message> {
    let items = protocol::list_member(request.method())?;
    let mut empty = request.reply(&Object::default().with(items, "[]").json());
    if protocol::declared_version(request).is_some() {
        protocol::complete_result(&mut empty, request.method());
    }
    Some(empty)
}
