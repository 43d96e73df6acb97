//! The ways into a server. Each era and transport may have a handler of its own, with its own checks or none.

use std::rc::Rc;

use super::visitor::{Visitor, own_meta};
use crate::{
    config::{Config, Options, Protocol, Transport},
    error::{Code, Result},
    host::Host,
    jsonrpc::{Message, Object},
    limits,
    protocol::{self, CATALOGS, Catalog, method},
    server::{Era, HttpTransport, Status},
};

pub struct Door {
    pub name: String,
    era: Era,
    /// Options that lead through this door and no other.
    pub options: Options,
    /// Something that the server lists, once that is known.
    catalog: Option<&'static Catalog>,
}

impl Door {
    fn new(config: &Config, era: Era, transport: HttpTransport, url: &url::Url) -> Self {
        let (name, transport) = match (era, transport) {
            (_, HttpTransport::Sse) => (format!("HTTP+SSE at {}", url.path()), Transport::SseOnly),
            (Era::Modern, _) => (protocol::MODERN.into(), Transport::HttpOnly),
            (Era::Handshake, _) => ("Streamable HTTP with initialize".into(), Transport::HttpOnly),
        };
        let options = Options { url: url.to_string(), transport, protocol: Protocol::Legacy, ..config.options.clone() };
        Self { name, era, options, catalog: None }
    }

    /// The door that `first` has come through, and each other that a good token opens.
    pub async fn all(host: &Rc<Host>, config: &Config, first: Status) -> Vec<Self> {
        let mut ways = vec![
            (Era::Handshake, HttpTransport::StreamableHttp, config.url.clone()),
            (Era::Modern, HttpTransport::StreamableHttp, config.url.clone()),
            (Era::Handshake, HttpTransport::Sse, config.url.clone()),
        ];
        // A server that keeps the oldest transport usually has it here, next to its endpoint.
        let beside = config.url.join("sse").ok().filter(|url| url.path() != config.url.path());
        ways.extend(beside.map(|url| (Era::Handshake, HttpTransport::Sse, url)));
        let mut doors = Vec::new();
        for (era, transport, url) in ways {
            let mut door = Self::new(config, era, transport, &url);
            let is_first = Some(era) == first.era && transport == first.transport && url == config.url;
            // The stream of a Streamable HTTP server opens too, and then names no endpoint.
            let is_guess = transport == HttpTransport::Sse && !is_first;
            let patience = if is_guess { limits::ENDPOINT_GLANCE } else { limits::OWN_REQUEST };
            let opening = host.within(patience, door.find_catalog(host)).await.and_then(Result::ok);
            if is_first || opening.is_some() {
                door.catalog = opening.flatten();
                doors.push(door);
            }
        }
        doors
    }

    async fn find_catalog(&self, host: &Rc<Host>) -> Result<Option<&'static Catalog>> {
        let visitor = Visitor::new(host, &Rc::new(Config::new(self.options.clone())?))?;
        let opened = self.open(&visitor).await;
        visitor.close().await;
        Ok(catalog_in(&opened?))
    }

    async fn open(&self, visitor: &Visitor) -> Result<Message> {
        if self.era == Era::Handshake {
            return visitor.open().await;
        }
        let params = Object::default().with("_meta", own_meta()).json();
        let discovery =
            visitor.ask(Message::request(&visitor.host().next_id(), method::DISCOVER, Some(&params))).await?;
        // Some older servers answer any method with an empty result.
        match protocol::proves_modern(&discovery) {
            true => Ok(discovery),
            false => Err(Code::BadResponse.error("The server does not know server/discover.")),
        }
    }

    /// Goes as far as a list, since some servers greet anyone and ask for a token only when they are used.
    pub async fn enter(&self, host: &Rc<Host>, options: Options) -> Result<()> {
        let visitor = Visitor::new(host, &Rc::new(Config::new(options)?))?;
        let entering = async {
            // A modern client need not ask for discovery, so a refusal of that would prove nothing.
            let catalog = match (self.era, self.catalog) {
                (Era::Modern, Some(catalog)) => Some(catalog),
                _ => catalog_in(&self.open(&visitor).await?),
            };
            match catalog {
                Some(catalog) => visitor.list_in(self.era, catalog).await.map(drop),
                None => Ok(()),
            }
        };
        let outcome = entering.await;
        visitor.close().await;
        outcome
    }
}

fn catalog_in(opened: &Message) -> Option<&'static Catalog> {
    CATALOGS.iter().find(|catalog| opened.object("capabilities").get(catalog.name).is_some())
}
