//! Finding out which era and transport a server speaks, from the requests that open a conversation.

use std::rc::Rc;

use super::{Upstream, to_modern::ToModern};
use crate::{
    config::{Protocol, Transport},
    error::{Code, Result},
    jsonrpc::{Kind, Message, Object},
    limits::{ENDPOINT_GLANCE, OWN_REQUEST},
    protocol::{self, method},
    transport::{Era, Session, Sink, Wire},
};

fn status_of(outcome: &Result<Message>) -> Option<u16> {
    outcome.as_ref().map_or_else(|error| error.status, |answer| answer.http_status)
}

fn is_result(outcome: &Result<Message>) -> bool {
    outcome.as_ref().is_ok_and(|answer| answer.kind() == Kind::Result)
}

/// Whether the server said no to the request itself, rather than to the caller or for the moment.
fn is_refusal(outcome: &Result<Message>) -> bool {
    let is_about_request = !matches!(status_of(outcome), Some(401 | 403 | 407 | 408 | 429 | 502..=504));
    is_about_request
        && match outcome {
            Ok(answer) => answer.kind() == Kind::Error,
            Err(error) => matches!(error.code, Code::HttpStatus | Code::BadResponse),
        }
}

/// Opens a session over the transports that the user allows, in their order.
///
/// `is_settled` sees the outcome of Streamable HTTP, and may rule out the fallback to HTTP+SSE.
pub(super) async fn open_session(
    session: &Session,
    transport: Transport,
    request: &Message,
    sink: &Rc<dyn Sink>,
    is_settled: impl AsyncFnOnce(&Result<Message>) -> bool,
) -> Result<Message> {
    // A Streamable HTTP server without sessions opens a stream for any GET, and names no endpoint on it.
    let over_sse =
        |is_likely| session.open(request, Wire::Sse, if is_likely { OWN_REQUEST } else { ENDPOINT_GLANCE }, sink);
    let mut may_fall_back = transport == Transport::HttpFirst;
    if matches!(transport, Transport::SseFirst | Transport::SseOnly) {
        let outcome = over_sse(transport == Transport::SseOnly).await;
        may_fall_back = outcome.as_ref().is_err_and(|error| error.code == Code::Timeout);
        if transport == Transport::SseOnly || outcome.is_ok() || !(may_fall_back || is_refusal(&outcome)) {
            return outcome;
        }
    }
    let outcome = session.open(request, Wire::StreamableHttp, OWN_REQUEST, sink).await;
    let may_be_legacy = is_refusal(&outcome)
        && !outcome.as_ref().is_ok_and(protocol::proves_modern)
        && matches!(status_of(&outcome), Some(200..=299 | 400..=499 | 501));
    if is_settled(&outcome).await || !may_fall_back || !may_be_legacy {
        return outcome;
    }
    match over_sse(matches!(status_of(&outcome), Some(404 | 405))).await {
        Err(error) if !error.code.is_about_credentials() && error.code != Code::UnsafeUrl => outcome,
        fallback => fallback,
    }
}

impl Upstream {
    fn transport(&self) -> Transport {
        self.endpoint.config.options.transport
    }

    pub(super) async fn initialize(self: &Rc<Self>, request: &Message, sink: &Rc<dyn Sink>) -> Result<Message> {
        self.to_modern.take().inspect(|translator| translator.stop());
        self.to_handshake.stop();
        let meta = super::capabilities::meta_for(request).json();
        if self.protocol() == Protocol::Auto
            && self.knowledge.era.get() != Some(Era::Handshake)
            && let Some(discovery) = self.probe(meta.clone()).await?
        {
            return self.greet_for_modern(request, &discovery);
        }
        let mut probed = Ok(None);
        let is_modern = async |outcome: &Result<Message>| {
            let version = outcome.as_ref().ok().and_then(|answer| answer.text("protocolVersion"));
            let is_in_doubt = is_refusal(outcome) || version.is_some_and(|version| protocol::is_modern(&version));
            let may_ask = match self.protocol() {
                Protocol::Client => true,
                // It has been asked already, but may have been failing then.
                Protocol::Auto => outcome.as_ref().is_ok_and(protocol::proves_modern),
                Protocol::Legacy => false,
            };
            if is_in_doubt && may_ask {
                probed = self.probe(meta).await;
            }
            // Any other failure of the probe lets the first refusal stand.
            probed.as_ref().map_or_else(|error| error.code.is_about_credentials(), Option::is_some)
        };
        let outcome = open_session(&self.session, self.transport(), request, sink, is_modern).await;
        match probed {
            Ok(Some(discovery)) => self.greet_for_modern(request, &discovery),
            Err(error) if error.code.is_about_credentials() => Err(error),
            _ => {
                self.doubt_era_if(is_refusal(&outcome));
                outcome
            }
        }
    }

    /// A modern server that fails at `server/discover` looks like an older one, until it refuses `initialize` too.
    fn doubt_era_if(&self, is_initialize_refused: bool) {
        if is_initialize_refused && self.knowledge.era.get() == Some(Era::Handshake) {
            self.knowledge.era.set(None);
        }
    }

    /// A modern request to a server that is believed to need a handshake.
    pub(super) async fn translate(&self, mut request: Message, version: &str, sink: &Rc<dyn Sink>) -> Result<Message> {
        if version != protocol::MODERN {
            return Ok(protocol::unsupported_version(request.id_json(), version));
        }
        let refusal = match self.to_handshake.greeting(&request).await {
            Ok(greeting) if greeting.kind() == Kind::Result => {
                return self.to_handshake.call(request, &greeting, sink).await;
            }
            refusal => refusal.map(Rc::unwrap_or_clone),
        };
        if refusal.as_ref().is_ok_and(protocol::proves_modern) {
            self.knowledge.era.set(Some(Era::Modern));
            return Box::pin(self.stateless.call(&mut request, version, sink)).await;
        }
        self.doubt_era_if(is_refusal(&refusal));
        refusal.map(|refusal| Message::error(request.id_json(), refusal.body().unwrap_or_default()))
    }

    fn greet_for_modern(&self, request: &Message, discovery: &Message) -> Result<Message> {
        self.session.abandon();
        if discovery.kind() == Kind::Error {
            return Ok(Message::error(request.id_json(), discovery.body().unwrap_or_default()));
        }
        let (translator, greeting) = ToModern::open(self, request, discovery)?;
        self.to_modern.replace(Some(translator));
        Ok(greeting)
    }

    /// Asks `server/discover` for ourselves. Returns the answer if it proves a modern server.
    async fn probe(self: &Rc<Self>, meta: String) -> Result<Option<Message>> {
        let this = self.clone();
        let work = async move {
            let host = &this.endpoint.host;
            if this.transport() == Transport::SseOnly {
                this.knowledge.era.set(Some(Era::Handshake));
                return Ok(None);
            }
            let params = Object::default().with("_meta", meta).json();
            let mut request = Message::request(&host.next_id(), method::DISCOVER, Some(&params));
            let outcome = host
                .own_request(method::DISCOVER, this.stateless.call(&mut request, protocol::MODERN, &this.sink))
                .await;
            match this.learn_era(&outcome) {
                Some(Era::Modern) => outcome.map(Some),
                // Some servers never answer a method that they do not know.
                None if outcome.as_ref().is_err_and(|error| {
                    !matches!(error.code, Code::Timeout | Code::HttpStatus | Code::ConnectionLost)
                }) =>
                {
                    outcome.map(Some)
                }
                _ => Ok(None),
            }
        };
        self.probing.join(&self.endpoint.host.tasks, || work).await
    }

    /// What the outcome of `server/discover` proves, which is also remembered.
    fn learn_era(&self, outcome: &Result<Message>) -> Option<Era> {
        let era = match outcome {
            Ok(answer) if protocol::proves_modern(answer) => Era::Modern,
            _ if is_refusal(outcome) || is_result(outcome) => Era::Handshake,
            _ => return None,
        };
        self.knowledge.era.set(Some(era));
        Some(era)
    }

    /// The server's era, asked for in the name of a modern request if it is not known yet.
    pub async fn era(self: &Rc<Self>, like: &Message) -> Result<Option<Era>> {
        if self.knowledge.era.get().is_none() {
            let theirs = like.object("_meta");
            let capabilities = theirs.get(protocol::meta::CAPABILITIES).unwrap_or("{}");
            self.probe(protocol::modern_meta(theirs.get(protocol::meta::CLIENT_INFO), capabilities).json()).await?;
        }
        Ok(self.knowledge.era.get())
    }

    /// A modern request to a server that is not known to be modern.
    pub(super) async fn first_modern_call(
        self: &Rc<Self>,
        mut request: Message,
        version: &str,
        sink: &Rc<dyn Sink>,
    ) -> Result<Message> {
        self.has_modern_client.set(true);
        let is_discovery = request.method() == method::DISCOVER;
        if self.protocol() == Protocol::Legacy {
            self.knowledge.era.set(Some(Era::Modern));
        } else if self.transport() == Transport::SseOnly || self.protocol() == Protocol::Auto && !is_discovery {
            let is_handshake = self.era(&request).await? == Some(Era::Handshake);
            if is_handshake && is_discovery && self.protocol() == Protocol::Client {
                return Err(no_discovery());
            } else if is_handshake {
                return self.translate(request, version, sink).await;
            }
        }
        let mut outcome = self.stateless.call(&mut request, version, sink).await;
        if self.protocol() == Protocol::Legacy {
            return outcome;
        }
        if is_discovery {
            return match self.learn_era(&outcome) {
                Some(Era::Handshake) if self.protocol() == Protocol::Auto => {
                    self.translate(request, version, sink).await
                }
                Some(Era::Handshake) if is_result(&outcome) => Err(no_discovery()),
                _ => outcome,
            };
        }
        if outcome.as_ref().is_ok_and(|answer| protocol::proves_modern(answer) || answer.get("resultType").is_some()) {
            self.knowledge.era.set(Some(Era::Modern));
        } else if (is_result(&outcome) || is_refusal(&outcome)) && self.era(&request).await == Ok(Some(Era::Handshake))
        {
            let has_not_run = matches!(status_of(&outcome), Some(400..500))
                || outcome.as_ref().is_ok_and(|answer| matches!(answer.error_code(), Some(-32601..=-32600)));
            if has_not_run || is_refusal(&outcome) && protocol::only_reads(request.method()) {
                return self.translate(request, version, sink).await;
            }
            outcome.iter_mut().for_each(|answer| protocol::complete_result(answer, request.method()));
        }
        outcome
    }
}

fn no_discovery() -> crate::error::Error {
    Code::MethodNotFound.error("The server does not know server/discover. Open with initialize instead.")
}
