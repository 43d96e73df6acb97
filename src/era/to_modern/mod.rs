//! A handshake-era client talking to a modern server.

mod listening;
mod questions;
mod shapes;

use std::{cell::RefCell, rc::Rc};

use listening::Listening;
use questions::Questions;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Upstream, capabilities};
use crate::{
    error::{Code, Result},
    host::Host,
    jsonrpc::{Kind, Message, Object, quote},
    limits,
    protocol::{self, meta, method},
    transport::{Sink, Stateless, Wishes},
};

/// All that the client and the server have agreed, as plain data.
#[derive(Clone, Serialize, Deserialize)]
pub struct SavedTranslation {
    /// The `_meta` that every request carries.
    meta: String,
    client_version: String,
    server_capabilities: String,
    wishes: Wishes,
}

pub struct ToModern {
    host: Rc<Host>,
    stateless: Rc<Stateless>,
    state: RefCell<SavedTranslation>,
    questions: Questions,
    listening: Listening,
}

impl ToModern {
    fn new(upstream: &Upstream, state: SavedTranslation) -> Rc<Self> {
        let host = &upstream.endpoint.host;
        Rc::new(Self {
            host: host.clone(),
            stateless: upstream.stateless.clone(),
            state: RefCell::new(state),
            questions: Questions::default(),
            listening: Listening::new(host, &upstream.stateless, &upstream.sink),
        })
    }

    /// Answers `initialize` from the server's discovery result.
    pub fn open(upstream: &Upstream, initialize: &Message, discovery: &Message) -> Result<(Rc<Self>, Message)> {
        let offered = protocol::supported_versions(discovery).unwrap_or_default();
        if !offered.iter().any(|version| version == protocol::MODERN) {
            let offered = upstream.endpoint.host.secrets.excerpt(&offered.join(", "));
            return Err(Code::Untranslatable.error(format!("The server speaks only {offered}. Upgrade mcp-gangway.")));
        }
        let server_capabilities = capabilities::translatable(discovery.get("capabilities"));
        let version = protocol::agreeable_version(initialize);
        let about = discovery.object("_meta");
        let greeting = Object::default()
            .with("protocolVersion", quote(version))
            .with("capabilities", server_capabilities.as_str())
            .with(
                "serverInfo",
                about.get(meta::SERVER_INFO).or(discovery.get("serverInfo")).unwrap_or(protocol::OWN_INFO),
            )
            .with_some("instructions", discovery.get("instructions"))
            .json();
        let meta = capabilities::meta_for(initialize).json();
        upstream
            .endpoint
            .host
            .event(|| json!({ "type": "session", "state": "translated", "protocolVersion": protocol::MODERN }));
        let state =
            SavedTranslation { meta, client_version: version.into(), server_capabilities, wishes: Wishes::default() };
        Ok((Self::new(upstream, state), initialize.reply(&greeting)))
    }

    pub fn save(&self) -> SavedTranslation {
        self.state.borrow().clone()
    }

    pub fn restore(upstream: &Upstream, saved: SavedTranslation) -> Rc<Self> {
        let translator = Self::new(upstream, saved);
        translator.listening.follow(&translator.state.borrow());
        translator
    }

    pub fn stop(&self) {
        self.listening.stop();
    }

    pub async fn send(&self, message: Message) -> Result<()> {
        match message.method() {
            _ if message.is_answer() => self.questions.settle(message),
            method::INITIALIZED => self.listening.follow(&self.state.borrow()),
            method::CANCELLED | method::PROGRESS | "notifications/roots/list_changed" => {}
            _ => return self.stateless.notify(&message).await,
        }
        Ok(())
    }

    pub async fn call(&self, request: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        match request.method() {
            method::PING => {}
            method::SET_LEVEL
                if request.text("level").is_some_and(|level| protocol::log_severity(&level).is_some()) =>
            {
                self.state.borrow_mut().wishes.note(&request);
            }
            method::SUBSCRIBE | method::UNSUBSCRIBE if request.text("uri").is_some() => {
                Box::pin(self.change_subscription(&request)).await?;
            }
            method::SET_LEVEL | method::SUBSCRIBE | method::UNSUBSCRIBE => {
                return Err(Code::InvalidParams.error(format!("{} lacks a valid parameter.", request.method())));
            }
            _ => return self.relay(request, sink).await,
        }
        Ok(request.reply("{}"))
    }

    async fn change_subscription(&self, request: &Message) -> Result<()> {
        self.state.borrow_mut().wishes.note(request);
        self.listening.follow(&self.state.borrow());
        let Some(uri) = request.text("uri").filter(|_| request.method() == method::SUBSCRIBE) else { return Ok(()) };
        self.host.own_request(method::LISTEN, self.listening.confirm(&uri)).await.inspect_err(|_| {
            self.state.borrow_mut().wishes.subscriptions.remove(&*uri);
            self.listening.follow(&self.state.borrow());
        })
    }

    /// Sends a request, putting the server's questions to the client until there is an answer.
    async fn relay(&self, mut request: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let id = request.id_json().to_owned();
        self.add_meta(&mut request);
        for round in 0.. {
            let mut answer = self.stateless.call(&mut request, protocol::MODERN, sink).await?;
            let kind = answer.text("resultType").filter(|kind| answer.kind() == Kind::Result && kind != "complete");
            if let Some(kind) = kind.as_ref().filter(|kind| *kind != "input_required") {
                let message =
                    format!("The server's result is of the type \"{kind:.80}\", which the client cannot read.");
                return Err(Code::Untranslatable.error(message));
            }
            if kind.is_none() {
                if round > 0 {
                    answer.set_id(&id);
                }
                shapes::narrow(&mut answer, request.method(), &self.state.borrow().client_version);
                return Ok(answer);
            }
            if round == limits::INPUT_ROUNDS {
                break;
            }
            let meta = self.state.borrow().meta.clone();
            let responses = Box::pin(self.questions.ask(&self.host, &answer, &meta, &**sink)).await?;
            for (key, json) in [("inputResponses", responses.as_deref()), ("requestState", answer.get("requestState"))]
            {
                request.remove(key);
                json.into_iter().for_each(|json| request.set(key, json));
            }
            request.set_id(&self.host.next_id());
        }
        Err(Code::Untranslatable.error(format!("The server still wanted input after {} rounds.", limits::INPUT_ROUNDS)))
    }

    fn add_meta(&self, request: &mut Message) {
        let state = self.state.borrow();
        let level = state.wishes.log_level.as_deref().map(quote);
        if request.get("_meta").is_none() && level.is_none() {
            return request.set("_meta", &state.meta);
        }
        let ours = Object::or_empty(Some(&state.meta));
        let keys = [meta::VERSION, meta::CLIENT_INFO, meta::CAPABILITIES];
        let merged = keys.iter().fold(request.object("_meta"), |all, key| all.with_some(key, ours.get(key)));
        request.set("_meta", &merged.with_some(meta::LOG_LEVEL, level).json());
    }
}
