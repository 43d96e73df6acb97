//! What one caller may use. It is decided anew for each message, so an open session keeps no old right.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;

use super::{Identity, RequestContext, upstream::ONLY_SERVER};
use crate::{
    config::{self, Options},
    error::{Code, Result},
    host::{Level, Pending},
    jsonrpc::Message,
    layers::{ChangingPolicy, ServerCache},
    protocol::{self, CATALOGS, method},
    server::{Answer, Client, Server, Status},
};

/// What `policy` returns. A field that is left out restricts nothing.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Permissions {
    tools: Option<Vec<String>>,
    ignore_tools: Vec<String>,
    read_only: bool,
    servers: Option<Vec<String>>,
}

/// The names of the servers that the last decision allowed. `None` is all of them.
#[derive(Default)]
pub struct AllowedServers(RefCell<Option<Vec<String>>>);

impl AllowedServers {
    pub fn contains(&self, server: &str) -> bool {
        is_among(server, &self.0.borrow())
    }
}

fn is_among(server: &str, names: &Option<Vec<String>>) -> bool {
    names.as_ref().is_none_or(|names| names.iter().any(|name| name == server))
}

impl Permissions {
    /// When the policy fails, so does this, and nothing is allowed.
    pub async fn of(context: &RequestContext, identity: &Identity) -> Result<Self> {
        if !context.gateway.options.has_policy {
            return Ok(Self::default());
        }
        let host = &context.host;
        let returned = host.own_request("the policy", context.operator.policy(&identity.as_caller())).await;
        returned.and_then(|json| config::parse(&json)).map_err(|cause| {
            host.log(Level::Warn, format!("The policy failed, so nothing is allowed. {}", host.explain(&cause)));
            Code::ToolHidden.error("The gateway's policy allows nothing for now. Tell whoever runs the gateway.")
        })
    }

    pub fn allows_server(&self, server: &str) -> bool {
        is_among(server, &self.servers)
    }

    fn tool_policy(&self) -> Options {
        let (tools, ignore_tools) = (self.tools.clone(), self.ignore_tools.clone());
        Options { tools, ignore_tools, read_only: self.read_only, ..Options::default() }
    }
}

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
    /// The server that `connect` makes, under the gateway's policy if it has one.
    pub fn over(
        context: &RequestContext,
        identity: &Rc<Identity>,
        cache: &ServerCache,
        unasked: &Rc<dyn Client>,
        connect: impl FnOnce(&Rc<dyn Client>, &Rc<AllowedServers>) -> Result<Rc<dyn Server>>,
    ) -> Result<Rc<dyn Server>> {
        if !context.gateway.options.has_policy {
            return connect(unasked, &Rc::default());
        }
        let servers = Rc::new(AllowedServers(Some(Vec::new()).into()));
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
        let decision = Permissions::of(&self.context, &self.context.latest(&self.identity)).await;
        self.servers.0.replace(decision.as_ref().map_or(Some(Vec::new()), |allowed| allowed.servers.clone()));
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
        let server = self.policy.under(&permissions.tool_policy());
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
        // A client may only listen, and hears nothing of a server that no decision has allowed.
        let this = self.clone();
        self.context.host.tasks.detach(async move { drop(this.decide(false).await) });
        self.policy.server().clone().restore(saved)
    }
}
