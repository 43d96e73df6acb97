//! A caller's `Mcp-Param-*` headers, which an intermediary must pass on even if it does not know the tool.

use std::rc::Rc;

use super::RequestContext;
use crate::{
    host::{Http, Pending, Ports, Request, Response},
    net::Headers,
    protocol::{header, method},
};

const PREFIX: &str = "mcp-param-";

struct WithParams {
    http: Rc<dyn Http>,
    params: Headers,
}

impl Http for WithParams {
    fn send(&self, request: &Request) -> Pending<Response> {
        let mut headers = request.headers.clone();
        if headers.get(header::METHOD) == Some(method::CALL_TOOL) {
            self.params.iter().for_each(|(name, value)| headers.set(name, value));
        }
        self.http.send(&Request { headers: &headers, ..*request })
    }
}

/// A context whose tool calls carry those of `headers`. A header that the gateway is configured with stays its own.
pub fn passing_on(context: &RequestContext, headers: &Headers) -> RequestContext {
    let is_fixed = |name: &str| context.gateway.config.options.headers.keys().any(|it| it.eq_ignore_ascii_case(name));
    let theirs = headers.iter().filter(|(name, _)| name.starts_with(PREFIX) && !is_fixed(name));
    let params = theirs.fold(Headers::default(), |all, (name, value)| all.with(name, value));
    if params.as_wire().is_empty() {
        return context.clone();
    }
    let http = Rc::new(WithParams { http: context.host.ports.http.clone(), params });
    RequestContext { host: context.host.with_ports(Ports { http, ..context.host.ports.clone() }), ..context.clone() }
}
