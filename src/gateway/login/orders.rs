//! What the Worker and the sessions ask of a person's Durable Object.

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{Claims, shelf::Entries};
use crate::{
    error::{Code, Result},
    gateway::{
        Identity, RequestContext,
        ticket::{Purpose, Ticket},
    },
    net::Headers,
};

pub const SEALED_AS: &str = "order";

#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Takes a new sign-in at the provider, whose ID token is in `header`.
    SignIn {
        entries: Entries,
        header: String,
    },
    /// Answers with a `Standing`, or with none for a person who must sign in again.
    Standing,
    Approve(ApprovedClient),
    Revoke {
        consent: String,
    },
    /// Answers with the names of the servers that are connected.
    Connected,
    Connect {
        server: String,
        entries: Entries,
    },
    /// Answers whether the server's authorization server has revoked the tokens.
    Disconnect {
        server: String,
    },
    /// Answers with the person's Authorization header, and not with the one whose digest is `spent`.
    Header {
        server: String,
        spent: Option<String>,
    },
    /// Notes the scopes that a server has missed, for the next time that it is connected.
    Widen {
        server: String,
        scope: String,
    },
    /// Answers with those and the ones that it had, if it has missed any.
    WiderScope {
        server: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub claims: Claims,
    pub clients: Vec<ApprovedClient>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ApprovedClient {
    pub consent: String,
    pub client_id: String,
    pub name: String,
    pub redirect_uri: String,
    pub approved_ms: u64,
}

impl Order {
    /// It travels in a header, which the runtime may log, so it is sealed.
    pub async fn send<T: DeserializeOwned>(&self, context: &RequestContext, person: &str) -> Result<T> {
        let detail = Some(context.gateway.required_login()?.keys.seal(SEALED_AS, &(person, self))?);
        let ticket = Ticket { purpose: Purpose::Vault, identity: Identity::default(), detail };
        let answer = context.objects.ask(&format!("vault:{person}"), &ticket.attach(Headers::default())).await?;
        serde_json::from_str(&answer).unwrap_or_else(|_| Err(Code::Internal.error("A person's object has failed.")))
    }
}
