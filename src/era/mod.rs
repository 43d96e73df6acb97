//! The server as the client needs to see it, whichever era each of them speaks.

mod capabilities;
mod opening;
mod to_handshake;
mod to_modern;

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use serde::{Deserialize, Serialize};
use to_handshake::ToHandshake;
use to_modern::{SavedTranslation, ToModern};

use crate::{
    config::Protocol,
    error::Result,
    host::Flight,
    jsonrpc::Message,
    net::cookies::Jar,
    protocol::{self, method},
    transport::{Endpoint, Era, Knowledge, SavedSession, Session, Sink, Stateless},
};

pub struct Upstream {
    pub endpoint: Rc<Endpoint>,
    pub knowledge: Rc<Knowledge>,
    pub session: Rc<Session>,
    pub stateless: Rc<Stateless>,
    sink: Rc<dyn Sink>,
    /// Set once a handshake client has been greeted in a modern server's name.
    to_modern: RefCell<Option<Rc<ToModern>>>,
    to_handshake: Rc<ToHandshake>,
    probing: Flight<Option<Message>>,
    has_modern_client: Cell<bool>,
}

/// A handshake client's session as plain data.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    session: Option<SavedSession>,
    translation: Option<SavedTranslation>,
    cookies: Jar,
}

impl Upstream {
    /// `sink` takes what the server sends outside any call.
    pub fn new(endpoint: &Rc<Endpoint>, knowledge: &Rc<Knowledge>, sink: Rc<dyn Sink>) -> Rc<Self> {
        let to_handshake = ToHandshake::new(endpoint, knowledge, sink.clone());
        Rc::new(Self {
            endpoint: endpoint.clone(),
            knowledge: knowledge.clone(),
            session: to_handshake.session.clone(),
            stateless: Stateless::new(endpoint, knowledge, sink.clone()),
            sink,
            to_modern: RefCell::default(),
            to_handshake,
            probing: Flight::default(),
            has_modern_client: Cell::new(false),
        })
    }

    fn protocol(&self) -> Protocol {
        self.endpoint.config.options.protocol
    }

    fn to_modern(&self) -> Option<Rc<ToModern>> {
        self.to_modern.borrow().clone()
    }

    /// Whether the server is reached without a session, where closing a response cancels its request.
    pub fn is_stateless(&self) -> bool {
        let is_modern = self.knowledge.era.get().map_or(self.has_modern_client.get(), |era| era == Era::Modern);
        self.to_modern().is_some() || is_modern && !self.session.is_open()
    }

    /// Gets the answer to a request. What comes before it goes to `sink`.
    pub async fn call(self: &Rc<Self>, mut request: Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        if request.method() == method::INITIALIZE {
            return Box::pin(self.initialize(&request, sink)).await;
        }
        let Some(version) = protocol::declared_version(&request).filter(|version| !self.is_own_session(version)) else {
            return match self.to_modern() {
                Some(translator) => Box::pin(translator.call(request, sink)).await,
                None => self.session.call(&request, sink).await,
            };
        };
        match self.knowledge.era.get() {
            Some(Era::Modern) => Box::pin(self.stateless.call(&mut request, &version, sink)).await,
            Some(Era::Handshake) if request.method() != method::DISCOVER || self.protocol() == Protocol::Auto => {
                Box::pin(self.translate(request, &version, sink)).await
            }
            _ => Box::pin(self.first_modern_call(request, &version, sink)).await,
        }
    }

    /// A client that has shaken hands may repeat its revision in `_meta` without being a modern one.
    fn is_own_session(&self, version: &str) -> bool {
        protocol::HANDSHAKE_VERSIONS.contains(&version)
            && (self.to_modern().is_some() || self.session.is_open() && !self.to_handshake.is_active())
    }

    /// Sends a notification or a response.
    pub async fn send(&self, message: Message) -> Result<()> {
        match self.to_modern() {
            Some(translator) => translator.send(message).await,
            // Dropping a call is what cancels it, here as under translation.
            None if self.to_handshake.is_active() && message.method() == method::CANCELLED => Ok(()),
            None if !self.is_stateless() => self.session.send(&message).await,
            None if message.is_answer() || message.method() == method::CANCELLED => Ok(()),
            None => self.stateless.notify(&message).await,
        }
    }

    pub async fn close(&self) {
        self.to_modern.take().inspect(|translator| translator.stop());
        self.to_handshake.stop();
        self.session.close().await;
    }

    pub fn save(&self) -> Saved {
        Saved {
            session: self.session.save().filter(|_| !self.to_handshake.is_active()),
            translation: self.to_modern().map(|translator| translator.save()),
            cookies: self.endpoint.cookies.borrow().clone(),
        }
    }

    pub fn restore(&self, saved: Saved) {
        self.endpoint.host.skip_used_ids();
        self.endpoint.cookies.replace(saved.cookies);
        saved.session.into_iter().for_each(|session| self.session.restore(session));
        self.to_modern.replace(saved.translation.map(|translation| ToModern::restore(self, translation)));
    }
}
