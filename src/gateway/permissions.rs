//! What one caller may use. It is decided anew for each message, so an open session keeps no old right.

use std::{cell::RefCell, rc::Rc};

use futures_util::future::LocalBoxFuture;
use serde::Deserialize;

use super::{Identity, RequestContext};
use crate::{
    config::{self, Options},
    error::{Code, Result},
    host::{Level, Pending},
    jsonrpc::Message,
    layers::{ChangingPolicy, ServerCache},
    protocol::{self, method},
    server::{Answer, Client, Server, Status},
};

/// What `policy` returns. A field that is left out restricts nothing.
#[derive(Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Permissions {
    tools: Option<Vec<String>>,
    ignore_tools: Vec<String>,
    read_only: bool,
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
        connect: impl FnOnce(&Rc<dyn Client>) -> Result<Rc<dyn Server>>,
    ) -> Result<Rc<dyn Server>> {
        if !context.gateway.options.has_policy {
            return connect(unasked);
        }
        Ok(Rc::new(Self {
            policy: ChangingPolicy::new(&context.host, cache, unasked, connect)?,
            context: context.clone(),
            identity: identity.clone(),
            unasked: unasked.clone(),
            last: RefCell::default(),
        }))
    }

    /// `is_in_session` says whether the client can be told that its tools have changed.
    async fn decide(&self, is_in_session: bool) -> Result<Rc<dyn Server>> {
        let permissions = Permissions::of(&self.context, &self.context.latest(&self.identity)).await?;
        if let Some((last, server)) = &*self.last.borrow()
            && *last == permissions
        {
            return Ok(server.clone());
        }
        let server = self.policy.under(&permissions.tool_policy());
        if self.last.replace(Some((permissions, server.clone()))).is_some() && is_in_session {
            self.unasked.notify(Message::notification(method::TOOLS_CHANGED, None));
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
        self.policy.server().clone().restore(saved)
    }
}
