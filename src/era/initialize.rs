//! A handshake client: finding its server's era from `initialize`, and following the server into the other one.

use std::{future::pending, rc::Rc};

use futures_util::FutureExt;

use super::{
    Translator,
    discovery::{self, Finding},
    pairing::{Event, Pairing},
    to_modern::Agreement,
};
use crate::{
    config::Protocol,
    error::{Code, Result},
    host::{Activity, Level, SessionChange, race},
    jsonrpc::{Kind, Message},
    protocol::{self, capabilities},
    server::{Client, Server},
    transport::is_refusal,
};

impl Translator {
    pub(super) async fn initialize(self: &Rc<Self>, request: &Message, client: &Rc<dyn Client>) -> Result<Message> {
        self.apply(Event::ClientSentInitialize);
        let meta = capabilities::meta_for(request).json();
        if self.protocol() == Protocol::Auto && self.pairing.get() != Pairing::HandshakeServer {
            match self.discover(meta.clone()).await? {
                Finding::Modern(discovery) => return self.answer_for_modern_server(request, &discovery),
                Finding::Handshake(_) => self.apply(Event::ServerRefusedDiscovery),
                Finding::Unclear => {}
            }
        }
        let conversation = self.conversation();
        let opening = conversation.open(request, client).await;
        let (may_be_modern, suggests_sse) = (self.may_be_modern(&opening.outcome), opening.suggests_sse());
        let falling_back = conversation.fall_back(opening, request, client).shared();
        if may_be_modern {
            // The stream opens meanwhile, which saves a round trip.
            let meanwhile = async {
                if suggests_sse {
                    falling_back.clone().await.ok();
                }
                pending().await
            };
            match race(self.discover(meta), meanwhile).await {
                Ok(Finding::Modern(discovery)) => {
                    conversation.abandon();
                    return self.answer_for_modern_server(request, &discovery);
                }
                Err(error) if error.code.is_about_credentials() => return Err(error),
                // The first refusal stands.
                _ => {}
            }
        }
        let outcome = falling_back.await;
        if let Some(result) = outcome.as_ref().ok().filter(|answer| answer.kind() == Kind::Result) {
            self.session_tasks().note_initialize_result(result);
            self.apply(Event::SessionOpened);
        } else if is_refusal(&outcome) {
            self.apply(Event::ServerRefusedInitialize);
        }
        outcome
    }

    /// Whether this outcome of `initialize` is a reason to ask `server/discover`.
    fn may_be_modern(&self, outcome: &Result<Message>) -> bool {
        match self.protocol() {
            Protocol::Client => {
                let version = outcome.as_ref().ok().and_then(|answer| answer.text("protocolVersion"));
                is_refusal(outcome) || version.is_some_and(|version| protocol::is_modern(&version))
            }
            // It has been asked already, but may have been failing then.
            Protocol::Auto => outcome.as_ref().is_ok_and(protocol::proves_modern),
            Protocol::Legacy => false,
        }
    }

    fn answer_for_modern_server(&self, initialize: &Message, discovery: &Message) -> Result<Message> {
        if discovery.kind() == Kind::Error {
            self.apply(Event::ServerProvedModern);
            return Ok(Message::error(initialize.id_json(), discovery.body().unwrap_or_default()));
        }
        let agreement = Agreement::new(self.host(), initialize, discovery)?;
        let answer = initialize.reply(&agreement.initialize_result(discovery));
        self.translate_to_modern(agreement);
        Ok(answer)
    }

    fn translate_to_modern(&self, agreement: Agreement) {
        self.apply(Event::TranslatingToModern);
        self.to_modern().begin(agreement);
        self.host().event(|| Activity::Session {
            state: SessionChange::Translated,
            transport: None,
            protocol_version: Some(protocol::MODERN.into()),
        });
    }

    /// The server no longer accepts `initialize`. If it has turned modern, carries on there and returns true.
    pub(super) async fn follow_to_modern(self: &Rc<Self>, initialize: &Message) -> bool {
        if self.protocol() == Protocol::Legacy {
            return false;
        }
        let Ok(Finding::Modern(discovery)) = self.discover(capabilities::meta_for(initialize).json()).await else {
            return false;
        };
        match self.pairing.get() {
            Pairing::Session => {
                let Ok(agreement) = Agreement::new(self.host(), initialize, &discovery) else { return false };
                let conversation = self.conversation();
                self.translate_to_modern(agreement.continuing(conversation.version(), conversation.settings()));
                self.to_modern().listen();
                self.announce_move(&discovery);
            }
            Pairing::ToHandshake => {
                self.apply(Event::ServerProvedModern);
                self.unasked.tools_may_have_changed();
            }
            _ => {}
        }
        true
    }

    pub(super) async fn call_to_modern(
        self: &Rc<Self>,
        request: &mut Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        let (to_modern, id) = (self.to_modern(), request.id().cloned());
        let outcome = to_modern.clone().call(request, client).await;
        let Some(refusal) = discovery::doubtful_refusal(&outcome) else { return outcome };
        let finding = self.discover(to_modern.meta()).await;
        if !matches!(finding, Ok(Finding::Handshake(found)) if found == Some(refusal)) {
            return outcome;
        }
        self.moving_to_session.join(&self.host().tasks, || self.clone().follow_to_session()).await.ok();
        // Under another id it was in a later round, and its first has run.
        let has_not_run = request.id() == id.as_ref() && discovery::has_not_run(request, &outcome, Some(refusal));
        if has_not_run && self.pairing.get() == Pairing::Session {
            return Err(Code::SessionLost.error("The server moved to another era before the call could run."));
        }
        outcome
    }

    /// Opens the session that the client has believed itself to be in.
    async fn follow_to_session(self: Rc<Self>) -> Result<()> {
        if self.pairing.get() != Pairing::ToModern {
            return Ok(());
        }
        let (initialize, settings) = self.to_modern().as_session();
        let answer = self.conversation().open_for_client(initialize, settings).await?;
        if answer.kind() == Kind::Result {
            self.session_tasks().note_initialize_result(&answer);
            self.apply(Event::SessionOpened);
            self.announce_move(&answer);
        }
        Ok(())
    }

    /// A server that was deployed anew may offer other things. `opening` holds its capabilities.
    fn announce_move(&self, opening: &Message) {
        self.host().log(Level::Info, "The server has moved to another era of the protocol, and is followed there.");
        self.unasked.tools_may_have_changed();
        protocol::changes_to(&opening.object("capabilities"))
            .into_iter()
            .for_each(|change| self.unasked.notify(change));
    }
}
