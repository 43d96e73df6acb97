//! One session with a handshake-era server, over either transport, until it is lost.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Endpoint, Sink, legacy_sse::LegacyStream, route::Route};
use crate::{
    error::{Code, Result},
    host::{Notifier, Verb},
    jsonrpc::Message,
    limits,
    net::Headers,
    protocol::header,
    sse::Position,
};

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Wire {
    #[default]
    StreamableHttp,
    Sse,
}

pub struct Link {
    route: RefCell<Rc<Route>>,
    legacy: Option<LegacyStream>,
    /// How far the listening stream has got.
    pub position: RefCell<Position>,
    is_lost: Cell<bool>,
    changed: Notifier,
}

impl Link {
    fn new(route: Route, legacy: Option<LegacyStream>) -> Rc<Self> {
        let route = RefCell::new(Rc::new(route));
        Rc::new(Self {
            route,
            legacy,
            position: RefCell::default(),
            is_lost: Cell::new(false),
            changed: Notifier::default(),
        })
    }

    pub fn streamable(endpoint: &Rc<Endpoint>) -> Rc<Self> {
        Self::new(Route::new(endpoint, Headers::default()), None)
    }

    /// `patience` is how long an open event stream may take to name its endpoint.
    pub async fn connect(
        endpoint: &Rc<Endpoint>,
        wire: Wire,
        patience: Duration,
        sink: &Rc<dyn Sink>,
    ) -> Result<Rc<Self>> {
        if wire == Wire::StreamableHttp {
            return Ok(Self::streamable(endpoint));
        }
        let (stream, route) = LegacyStream::open(Route::new(endpoint, Headers::default()), patience, sink).await?;
        Ok(Self::new(route, Some(stream)))
    }

    fn route(&self) -> Rc<Route> {
        self.route.borrow().clone()
    }

    pub fn header(&self, name: &str) -> Option<String> {
        self.route().header(name).map(str::to_owned)
    }

    pub fn set_header(&self, name: &str, value: Option<&str>) {
        if let Some(value) = value.filter(|value| !value.is_empty()) {
            self.route.replace(Rc::new(self.route().with(name, value)));
        }
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost.get()
    }

    pub fn lose(&self) {
        self.is_lost.set(true);
        self.changed.notify();
    }

    pub async fn lost(&self) {
        self.changed.until(|| self.is_lost()).await;
    }

    /// Sends `initialize`, and keeps the session id and version that its answer sets.
    pub async fn handshake(&self, request: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let answer = match &self.legacy {
            Some(stream) => stream.call(&self.route(), request).await?,
            None => {
                let route = self.route();
                let response = route.post(request).await?;
                // Set before the body is read: a request in it needs a reply within this session.
                self.set_header(
                    header::SESSION,
                    response.headers.get(header::SESSION).filter(|_| response.status < 300),
                );
                route.answer(request, response, sink).await?
            }
        };
        self.set_header(header::VERSION, answer.text("protocolVersion").as_deref());
        Ok(answer)
    }

    pub async fn call(&self, request: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        let route = self.route();
        match &self.legacy {
            Some(stream) => Box::pin(stream.call(&route, request)).await,
            None => route.answer(request, route.post(request).await?, sink).await,
        }
    }

    /// Sends a notification or a response.
    pub async fn send(&self, message: &Message) -> Result<()> {
        let route = self.route();
        let host = &route.endpoint.host;
        let Some(refusal) = host.own_request("a notification", route.deliver(message)).await? else { return Ok(()) };
        Err(Code::HttpStatus
            .error(format!("The server refused it: {}", host.secrets.excerpt(refusal.body().unwrap_or_default()))))
    }

    /// Sends `notifications/initialized`. A session that may have missed it could refuse every call, so is given up.
    pub async fn confirm(&self, initialized: &Message) -> Result<()> {
        self.send(initialized).await.inspect_err(|error| {
            let is_undelivered =
                matches!(error.code, Code::ConnectionFailed | Code::ConnectionLost | Code::SessionLost);
            let lacks_sign_in = matches!(error.code, Code::SignInPending | Code::SignInFailed);
            if is_undelivered || lacks_sign_in || matches!(error.status, Some(429 | 502..=504)) {
                self.lose();
            }
        })
    }

    /// Relays what the server sends unasked until that stream ends. `opened` is called once it is open.
    pub async fn listen(&self, sink: &dyn Sink, opened: impl FnOnce()) -> Result<()> {
        if let Some(stream) = &self.legacy {
            opened();
            stream.ended().await;
            return Err(Code::SessionLost.error("The event stream ended, and its session with it."));
        }
        let (route, position) = (self.route(), self.position.take());
        let mut incoming = route.open_stream(&position, false).await.inspect_err(|error| {
            // A server that refuses an old position may still serve a new stream.
            if !matches!(error.status, Some(400 | 409 | 410)) {
                self.position.replace(position.clone());
            }
        })?;
        opened();
        let end = loop {
            match incoming.next(sink).await {
                Ok(Some(item)) => route.pass_on(item, sink),
                end => break end.map(drop),
            }
        };
        self.position.replace(incoming.position().clone());
        end
    }

    /// Ends the session, without waiting long for a server that does not care.
    pub async fn close(&self) {
        let route = self.route();
        let is_live = !self.is_lost() && route.header(header::SESSION).is_some();
        self.lose();
        if is_live {
            let (host, start) = (&route.endpoint.host, Position::default());
            host.within(limits::FAREWELL, route.bodiless(Verb::Delete, &start, false)).await;
        }
    }
}
