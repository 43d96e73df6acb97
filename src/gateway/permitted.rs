//! Deciding anew for each message what its caller may use, so that an open session keeps no old right.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::LocalBoxFuture;

use super::{
    Identity, RequestContext, login,
    permissions::{AllowedServers, Permissions},
    upstream::ONLY_SERVER,
};
use crate::{
    error::{Code, Result},
    host::Pending,
    jsonrpc::Message,
    layers::{ChangingPolicy, ServerCache},
    protocol::{self, CATALOGS, method},
    server::{Answer, Client, Server, Status},
};

/// The servers as one caller may use them.
pub struct Permitted {
    context: RequestContext,
    identity: Rc<Identity>,
    policy: ChangingPolicy,
    servers: Rc<AllowedServers>,
    unasked: Rc<dyn Client>,
    /// The last decision, and the server under it.
    last: RefCell<Option<(Permissions, Rc<dyn Server>)>>,
}

impl Permitted {
    /// The server that `connect` makes, under the gateway's policy and login if it has them.
    pub fn over(
        context: &RequestContext,
        identity: &Rc<Identity>,
        cache: &ServerCache,
        unasked: &Rc<dyn Client>,
        connect: impl FnOnce(&Rc<dyn Client>, &Rc<AllowedServers>) -> Result<Rc<dyn Server>>,
    ) -> Result<Rc<dyn Server>> {
        if !context.gateway.options.has_policy && context.gateway.login.is_none() {
            return connect(unasked, &Rc::default());
        }
        let servers = Rc::<AllowedServers>::default();
        servers.follow(None);
        Ok(Rc::new(Self {
            policy: ChangingPolicy::new(&context.host, cache, unasked, |unasked| connect(unasked, &servers))?,
            servers,
            context: context.clone(),
            identity: identity.clone(),
            unasked: unasked.clone(),
            last: RefCell::default(),
        }))
    }

    /// `is_in_session` says whether the client can be told that its lists have changed.
    async fn decide(&self, is_in_session: bool) -> Result<Rc<dyn Server>> {
        let decision = match login::confirm(&self.context, self.context.latest(&self.identity)).await {
            Ok(caller) => Permissions::of(&self.context, &caller).await,
            Err(refusal) => Err(refusal),
        };
        self.servers.follow(decision.as_ref().ok());
        let permissions = decision?;
        let has_several = self.context.gateway.has_several_servers();
        if !has_several && !permissions.allows_server(ONLY_SERVER) {
            return Err(Code::ToolHidden.error("The server is not available under the gateway's policy."));
        }
        if let Some((last, server)) = &*self.last.borrow()
            && *last == permissions
        {
            return Ok(server.clone());
        }
        let server = self.policy.under(&permissions.tool_policy(&self.context.gateway));
        if self.last.replace(Some((permissions, server.clone()))).is_some() && is_in_session {
            for catalog in CATALOGS.iter().filter(|catalog| has_several || catalog.changed == method::TOOLS_CHANGED) {
                self.unasked.notify(Message::notification(catalog.changed, None));
            }
        }
        Ok(server)
    }
}

impl Server for Permitted {
    fn call<'a>(self: Rc<Self>, request: &'a mut Message, client: &'a Rc<dyn Client>) -> Answer<'a> {
        let is_in_session = protocol::declared_version(request).is_none();
        Box::pin(async move { self.decide(is_in_session).await?.call(request, client).await })
    }

    fn send(self: Rc<Self>, notification: Message) -> Pending<()> {
        // A call that was allowed once can always be cancelled.
        if notification.method() == method::CANCELLED && !notification.is_ambiguous() {
            return self.policy.server().clone().send(notification);
        }
        Box::pin(async move { self.decide(false).await?.send(notification).await })
    }

    fn wind_down(&self) {
        self.policy.server().wind_down();
    }

    fn close(self: Rc<Self>) -> LocalBoxFuture<'static, ()> {
        self.policy.server().clone().close()
    }

    fn status(&self) -> Status {
        self.policy.server().status()
    }

    fn save(&self) -> String {
        self.policy.server().save()
    }

    fn restore(self: Rc<Self>, saved: &str) -> Result<()> {
        // A client may only listen, so no message of its own would lead to a decision.
        let this = self.clone();
        self.context.host.tasks.detach(async move { drop(this.decide(false).await) });
        self.policy.server().clone().restore(saved)
    }
}
