//! What one caller may use.

use std::cell::RefCell;

use serde::Deserialize;

use super::{Gateway, Identity, RequestContext};
use crate::{
    config::{self, Options},
    error::{Code, Result},
    host::Level,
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
    /// Without a decision, no server is allowed.
    pub fn follow(&self, decision: Option<&Permissions>) {
        self.0.replace(decision.map_or(Some(Vec::new()), |allowed| allowed.servers.clone()));
    }

    /// Holds until the next decision. A server's notification may be what has woken the session.
    pub fn presume(&self, server: &str) {
        if let Some(names) = &mut *self.0.borrow_mut() {
            names.push(server.to_owned());
        }
    }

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
        let permissions = returned.and_then(|json| config::parse::<Self>(&json));
        permissions.inspect(|it| it.warn_of_unknown_servers(context)).map_err(|cause| {
            host.log(Level::Warn, format!("The policy failed, so nothing is allowed. {}", host.explain(&cause)));
            Code::ToolHidden.error("The gateway's policy allows nothing for now. Tell whoever runs the gateway.")
        })
    }

    fn warn_of_unknown_servers(&self, context: &RequestContext) {
        let is_known = |name: &&String| context.gateway.upstreams.iter().any(|upstream| upstream.name == **name);
        if let Some(name) = self.servers.iter().flatten().find(|name| !is_known(name)) {
            context.host.log(Level::Warn, format!("The policy names the server \"{name:.128}\", and there is none."));
        }
    }

    pub fn allows_server(&self, server: &str) -> bool {
        is_among(server, &self.servers)
    }

    /// Without its `sign_in` tool, a person could never get to a server's allowed ones.
    pub fn tool_policy(&self, gateway: &Gateway) -> Options {
        let (mut tools, ignore_tools) = (self.tools.clone(), self.ignore_tools.clone());
        if let Some(tools) = tools.as_mut().filter(|tools| !tools.is_empty()) {
            tools.extend(gateway.upstreams.iter().filter_map(|upstream| upstream.sign_in_tool()));
        }
        Options { tools, ignore_tools, read_only: self.read_only, ..Options::default() }
    }
}
