//! How a client and a server are joined, given their eras. All that is known of either is this one value.

use crate::{
    config::Protocol,
    jsonrpc::Message,
    protocol::{self, method},
    server::Era,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pairing {
    Unknown,
    /// The client has sent a modern request, and the server's era is not known yet.
    ModernClient,
    /// The server needs a handshake, and none has been made.
    HandshakeServer,
    /// Both are of the handshake era, and the session is the client's own.
    Session,
    /// Both are modern.
    Stateless,
    /// A handshake client is translated for a modern server.
    ToModern,
    /// A modern client is translated for a handshake-era server.
    ToHandshake,
}

#[derive(Clone, Copy, Debug)]
pub enum Event {
    ClientSentInitialize,
    ClientSentModernRequest,
    ServerProvedModern,
    ServerRefusedDiscovery,
    ServerRefusedInitialize,
    SessionOpened,
    TranslatingToModern,
    TranslatingToHandshake,
}

/// What a request shows of its client.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RequestKind {
    Initialize,
    Discover,
    Modern,
    /// It repeats a handshake revision in `_meta`, as a client may that has shaken hands.
    NamesHandshakeVersion,
    Plain,
}

/// Where a request goes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Path {
    Initialize,
    Session,
    /// As it is, to a server that may turn out not to be modern.
    Stateless,
    ToModern,
    ToHandshake,
}

impl RequestKind {
    pub fn of(request: &Message) -> Self {
        match (request.method(), protocol::declared_version(request)) {
            (method::INITIALIZE, _) => Self::Initialize,
            (_, None) => Self::Plain,
            (method::DISCOVER, _) => Self::Discover,
            (_, Some(version)) if protocol::HANDSHAKE_VERSIONS.contains(&&*version) => Self::NamesHandshakeVersion,
            _ => Self::Modern,
        }
    }
}

impl Pairing {
    pub fn for_server(era: Option<Era>) -> Self {
        match era {
            Some(Era::Handshake) => Self::HandshakeServer,
            Some(Era::Modern) => Self::Stateless,
            None => Self::Unknown,
        }
    }

    pub fn server_era(self) -> Option<Era> {
        match self {
            Self::Unknown | Self::ModernClient => None,
            Self::HandshakeServer | Self::Session | Self::ToHandshake => Some(Era::Handshake),
            Self::Stateless | Self::ToModern => Some(Era::Modern),
        }
    }

    pub fn after(self, event: Event) -> Self {
        use Pairing::*;
        match (event, self) {
            (Event::SessionOpened, _) => Session,
            (Event::TranslatingToModern, _) => ToModern,
            (Event::TranslatingToHandshake, _) => ToHandshake,
            (Event::ClientSentInitialize, HandshakeServer | Session | ToHandshake) => HandshakeServer,
            (Event::ClientSentInitialize, _) => Unknown,
            (Event::ClientSentModernRequest, Unknown) => ModernClient,
            // A client that has shaken hands keeps what it has: its server may speak both eras.
            (Event::ServerProvedModern, Unknown | ModernClient | HandshakeServer | ToHandshake) => Stateless,
            (Event::ServerRefusedDiscovery, Unknown | ModernClient | Stateless) => HandshakeServer,
            // A modern server that fails at `server/discover` looks like an older one, until it refuses this too.
            (Event::ServerRefusedInitialize, HandshakeServer | ToHandshake) => Unknown,
            _ => self,
        }
    }

    pub fn path(self, request: RequestKind, protocol: Protocol) -> Path {
        use Pairing::*;
        match (request, self) {
            (RequestKind::Initialize, _) => Path::Initialize,
            (RequestKind::Plain | RequestKind::NamesHandshakeVersion, ToModern) => Path::ToModern,
            (RequestKind::Plain, ToHandshake) => Path::ToHandshake,
            (RequestKind::Plain, _) | (RequestKind::NamesHandshakeVersion, Session) => Path::Session,
            _ if protocol == Protocol::Legacy => Path::Stateless,
            // The server's own refusal lets a client of both eras fall back by itself.
            (RequestKind::Discover, _) if protocol == Protocol::Client => Path::Stateless,
            (_, HandshakeServer | ToHandshake) => Path::ToHandshake,
            _ => Path::Stateless,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Event::*, *};

    const ALL: [Pairing; 7] = {
        use Pairing::*;
        [Unknown, ModernClient, HandshakeServer, Session, Stateless, ToModern, ToHandshake]
    };

    fn after(events: &[Event]) -> Pairing {
        events.iter().fold(Pairing::Unknown, |pairing, event| pairing.after(*event))
    }

    #[test]
    fn a_modern_client_follows_its_server_from_one_era_to_the_other_and_back() {
        let mut pairing = after(&[ClientSentModernRequest, ServerProvedModern]);
        for (event, path) in [
            (ServerRefusedDiscovery, Path::ToHandshake),
            (TranslatingToHandshake, Path::ToHandshake),
            (ServerProvedModern, Path::Stateless),
        ] {
            pairing = pairing.after(event);
            assert_eq!(pairing.path(RequestKind::Modern, Protocol::Client), path, "after {event:?}");
        }
    }

    #[test]
    fn a_server_that_refuses_both_openings_is_of_no_known_era() {
        assert_eq!(
            after(&[ServerRefusedDiscovery, TranslatingToHandshake, ServerRefusedInitialize]).server_era(),
            None
        );
    }

    #[test]
    fn discovery_alone_takes_nothing_from_a_client_that_has_shaken_hands() {
        for pairing in [Pairing::Session, Pairing::ToModern] {
            assert_eq!(pairing.after(ServerProvedModern).after(ServerRefusedDiscovery), pairing);
        }
    }

    #[test]
    fn legacy_sends_every_modern_request_as_it_is() {
        assert!(ALL.iter().all(|pairing| pairing.path(RequestKind::Modern, Protocol::Legacy) == Path::Stateless));
    }
}
