//! A modern client: trying its request as it is, and translating if the server turns out to need a handshake.

use std::rc::Rc;

use super::{
    Translator,
    discovery::{self, Finding},
    pairing::Event,
};
use crate::{
    config::Protocol,
    error::{Code, Error, Result},
    jsonrpc::{Kind, Message},
    protocol::{self, method},
    server::{Client, Era, Server},
    transport::{is_refusal, is_result},
};

impl Translator {
    pub(super) async fn call_as_it_is(
        self: &Rc<Self>,
        request: &mut Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        self.apply(Event::ClientSentModernRequest);
        if self.protocol() == Protocol::Legacy {
            return self.stateless.clone().call(request, client).await;
        }
        if self.pairing.get().server_era() == Some(Era::Modern) {
            return self.call_modern_server(request, client).await;
        }
        if request.method() == method::DISCOVER {
            return Box::pin(self.relay_discovery(request, client)).await;
        }
        Box::pin(self.call_unknown_server(request, client)).await
    }

    /// The server was modern, and is taken to be so until it refuses discovery just as it refuses a request.
    async fn call_modern_server(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let outcome = self.stateless.clone().call(request, client).await;
        let Some(refusal) = discovery::doubtful_refusal(&outcome) else { return outcome };
        let finding = Box::pin(self.discover(discovery::meta_like(request))).await;
        if !matches!(finding, Ok(Finding::Handshake(found)) if found == Some(refusal)) {
            return outcome;
        }
        self.apply(Event::ServerRefusedDiscovery);
        self.unasked.tools_may_have_changed();
        // A later round cannot begin again, since its first has run.
        let is_first_round = request.get("requestState").or(request.get("inputResponses")).is_none();
        if is_first_round && discovery::has_not_run(request, &outcome, Some(refusal)) {
            return Err(Code::SessionLost.error("The server moved to another era before the call could run."));
        }
        outcome
    }

    async fn relay_discovery(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        let (finding, outcome) = if self.is_sse_only() {
            (Finding::Handshake(None), Err(no_discovery()))
        } else {
            let outcome = self.stateless.clone().call(request, client).await;
            (Finding::of(&outcome), outcome)
        };
        match finding {
            Finding::Modern(_) => self.apply(Event::ServerProvedModern),
            Finding::Handshake(_) if self.protocol() == Protocol::Auto || self.endpoint.config().is_routed => {
                return self.call_to_handshake(request, client).await;
            }
            Finding::Handshake(_) => {
                self.apply(Event::ServerRefusedDiscovery);
                // Some servers answer any method with an empty result.
                if is_result(&outcome) {
                    return Err(no_discovery());
                }
            }
            Finding::Unclear => {}
        }
        outcome
    }

    async fn call_unknown_server(self: &Rc<Self>, request: &mut Message, client: &Rc<dyn Client>) -> Result<Message> {
        if self.is_sse_only() || self.protocol() == Protocol::Auto {
            match self.discover(discovery::meta_like(request)).await? {
                Finding::Handshake(_) => return self.call_to_handshake(request, client).await,
                Finding::Modern(_) => self.apply(Event::ServerProvedModern),
                Finding::Unclear => {}
            }
        }
        let mut outcome = self.stateless.clone().call(request, client).await;
        if outcome.as_ref().is_ok_and(|answer| protocol::proves_modern(answer) || answer.get("resultType").is_some()) {
            self.apply(Event::ServerProvedModern);
            return outcome;
        }
        if self.pairing.get().server_era() == Some(Era::Modern) || !(is_result(&outcome) || is_refusal(&outcome)) {
            return outcome;
        }
        match self.discover(discovery::meta_like(request)).await {
            Ok(Finding::Modern(_)) => self.apply(Event::ServerProvedModern),
            Ok(Finding::Handshake(refusal)) => {
                self.apply(Event::ServerRefusedDiscovery);
                if discovery::has_not_run(request, &outcome, refusal) {
                    return self.call_to_handshake(request, client).await;
                }
                if let Ok(answer) = &mut outcome {
                    protocol::complete_result(answer, request.method());
                }
            }
            Ok(Finding::Unclear) | Err(_) => {}
        }
        outcome
    }

    pub(super) async fn call_to_handshake(
        self: &Rc<Self>,
        request: &mut Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        if let Some(version) = protocol::declared_version(request).filter(|version| version != protocol::MODERN) {
            return Ok(protocol::unsupported_version(request.id_json(), &version));
        }
        self.apply(Event::TranslatingToHandshake);
        let to_handshake = self.to_handshake();
        let refusal = match to_handshake.open(request).await {
            Ok(answer) if answer.kind() == Kind::Result => return to_handshake.call(request, client).await,
            refusal => refusal.map(Rc::unwrap_or_clone),
        };
        if refusal.as_ref().is_ok_and(protocol::proves_modern) {
            self.apply(Event::ServerProvedModern);
            return self.stateless.clone().call(request, client).await;
        }
        if is_refusal(&refusal) {
            self.apply(Event::ServerRefusedInitialize);
        }
        refusal.map(|mut refusal| {
            refusal.set_id(request.id_json());
            refusal
        })
    }
}

fn no_discovery() -> Error {
    Code::MethodNotFound.error("The server does not know server/discover. Open with initialize instead.")
}
