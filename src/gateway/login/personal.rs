//! One person's own way into one server. There is no other: without their token, no request is made.

use std::{cell::RefCell, rc::Rc};

use url::Url;

use super::{BELIEVED_MS, browser, orders::Order};
use crate::{
    error::{Code, Error, Result},
    gateway::{Identity, RequestContext, access::digest, upstream::Upstream},
    host::{Http, Pending, Request, Response, Source},
    net::{address, challenge::Challenge},
};

const LONGEST_SCOPE: usize = 2048;

/// Whether connecting the server, for the first time or again, is what would help. The request has not run.
pub fn needs_connecting(error: &Error) -> bool {
    error.code == Code::SignInPending || error.code == Code::Unauthorized
}

#[derive(Clone)]
pub struct Personal {
    context: RequestContext,
    upstream: Rc<Upstream>,
    /// `None` for a caller with the shared token.
    person: Option<String>,
    origin: String,
    /// The header in use. Being asked for another means that the server has refused it, or that it is due.
    last: Rc<RefCell<Option<String>>>,
}

impl Personal {
    pub fn new(context: &RequestContext, upstream: &Rc<Upstream>, identity: &Identity) -> Self {
        let subject = identity.subject.as_deref().filter(|_| identity.consent.is_some());
        Self {
            context: context.clone(),
            upstream: upstream.clone(),
            person: context.gateway.login.as_ref().zip(subject).map(|(login, subject)| login.person(subject)),
            origin: identity.origin.clone(),
            last: Rc::default(),
        }
    }

    fn person(&self) -> Result<&str> {
        self.person.as_deref().ok_or_else(|| Code::ToolHidden.error("Only people who have signed in can use it."))
    }

    /// The page at which this person, and nobody else, can connect the server. It signs nobody in.
    pub fn link(&self) -> Result<Url> {
        let pseudonym = self.context.gateway.required_login()?.keys.pseudonyms(self.person()?).next();
        let page = format!("{}{}", self.origin, browser::path_for(browser::CONNECT, &self.upstream.name));
        Url::parse_with_params(&page, [("for", pseudonym.unwrap_or_default())])
            .map_err(|_| Code::Internal.error("The gateway's origin is unknown."))
    }

    fn cache_key(&self) -> Result<String> {
        Ok(format!("{} {}", self.person()?, self.upstream.name))
    }

    fn believed(&self) -> Option<String> {
        self.context.gateway.login.as_ref()?.headers.get(&self.cache_key().ok()?, self.context.host.unix_ms())
    }

    pub async fn header(&self, spent: Option<String>) -> Result<String> {
        if let Some(header) = self.believed().filter(|header| Some(header) != spent.as_ref()) {
            return Ok(header);
        }
        let order = Order::Header { server: self.upstream.name.clone(), spent: spent.map(|it| digest(&[&it])) };
        let header = order.send(&self.context, self.person()?).await?;
        let until = self.context.host.unix_ms() + BELIEVED_MS;
        Ok(self.context.gateway.required_login()?.headers.insert(&self.cache_key()?, header, until))
    }

    /// An HTTP port on which a server that misses a scope has the person connect again, and not their client.
    pub fn stepping_up(&self, http: Rc<dyn Http>) -> Rc<dyn Http> {
        Rc::new(SteppingUp { personal: self.clone(), http })
    }
}

impl Source for Personal {
    fn read(&self) -> Pending<String> {
        let this = self.clone();
        Box::pin(async move {
            let header = this.header(this.last.take()).await?;
            this.last.replace(Some(header.clone()));
            Ok(header)
        })
    }

    /// The person may have disconnected, or connected another account.
    fn is_outdated(&self) -> bool {
        let mut last = self.last.borrow_mut();
        // Nobody has refused it, so the next reading must not spend it.
        last.take_if(|last| self.believed().as_ref() != Some(last));
        last.is_none()
    }
}

struct SteppingUp {
    personal: Personal,
    http: Rc<dyn Http>,
}

impl Http for SteppingUp {
    fn send(&self, request: &Request) -> Pending<Response> {
        let sending = self.http.send(request);
        if !address::same_origin(request.url, &self.personal.upstream.config.url) {
            return sending;
        }
        let personal = self.personal.clone();
        Box::pin(async move {
            let response = sending.await?;
            let challenge =
                if response.status == 403 { Challenge::of(&response.headers) } else { return Ok(response) };
            if !challenge.is("insufficient_scope") {
                return Ok(response);
            }
            if let Some(scope) = challenge.scope.filter(|scope| scope.len() <= LONGEST_SCOPE) {
                let order = Order::Widen { server: personal.upstream.name.clone(), scope };
                order.send::<()>(&personal.context, personal.person()?).await?;
            }
            Err(Code::SignInPending.error("The server wants more permission than the person has given."))
        })
    }
}
