//! A server behind the gateway, and the one way in which the gateway gets into it.

use std::rc::Rc;

use serde::Deserialize;
use serde_json::{Map, Value};

use super::options::GatewayOptions;
use crate::{
    config::{self, Config, GrantType, Options, invalid},
    error::{Error, Result},
    layers::invitation::SIGN_IN_TOOL,
    limits,
    net::address,
    router,
};

/// What the server of the `upstream` option is called, wherever one of `servers` goes by its name.
pub const ONLY_SERVER: &str = "upstream";

pub struct Upstream {
    pub name: String,
    /// It never signs in by itself, since requests share no OAuth client.
    pub config: Rc<Config>,
    pub credential: Credential,
}

pub enum Credential {
    /// Whatever the configured headers hold.
    Fixed,
    Minted(Audience),
    /// Client credentials, with the configuration of the one object that holds their token.
    Shared(Rc<Config>),
    /// Each person's own sign-in, with the configuration of their OAuth client.
    Personal(Rc<Config>),
}

/// Whom a minted token is for.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Audience {
    audience: Option<String>,
    /// What callers without scopes of their own get, and the most that any other does.
    pub scopes: Option<Vec<String>>,
}

impl Upstream {
    pub fn all(options: &GatewayOptions) -> Result<Vec<Rc<Self>>> {
        let mint = options.mint.as_ref();
        let Some(servers) = &options.servers else {
            if options.upstream.contains_key("prefix") {
                return Err(invalid("upstream.prefix", "only one of `servers` has a prefix"));
            }
            let audience = mint.map(|mint| Audience { audience: mint.audience.clone(), scopes: mint.scopes.clone() });
            let only = Self::new(options, ONLY_SERVER, options.upstream.clone(), audience);
            return Ok(vec![only.map_err(|error| within(ONLY_SERVER, error))?]);
        };
        if servers.len() > limits::SERVERS {
            return Err(invalid("servers", format!("there may be {} at most", limits::SERVERS)));
        }
        // One audience for all would let each server use its tokens at the others.
        if mint.is_some_and(|mint| mint.audience.is_some()) {
            return Err(invalid("mint.audience", "each of `servers` has its own, in its `mint`"));
        }
        let one = |(name, fields): &(String, Map<String, Value>)| {
            router::check_member(name, None)?;
            Self::among_several(options, name, fields.clone()).map_err(|it| within(&format!("servers.{name}"), it))
        };
        servers.iter().map(one).collect()
    }

    fn among_several(gateway: &GatewayOptions, name: &str, mut fields: Map<String, Value>) -> Result<Rc<Self>> {
        let audience = match (fields.remove("mint"), &gateway.mint) {
            (None | Some(Value::Bool(false)), _) => None,
            (Some(_), None) => return Err(invalid("mint", "it needs the gateway's `mint.keys`")),
            (Some(Value::Bool(true)), Some(mint)) => Some(Audience { audience: None, scopes: mint.scopes.clone() }),
            (Some(own), Some(mint)) => {
                let own: Audience = config::parse(&own.to_string()).map_err(|error| within("mint", error))?;
                Some(Audience { scopes: own.scopes.or_else(|| mint.scopes.clone()), ..own })
            }
        };
        let upstream = Self::new(gateway, name, fields, audience)?;
        router::check_member(name, upstream.config.options.prefix.as_deref())?;
        Ok(upstream)
    }

    fn new(
        gateway: &GatewayOptions,
        name: &str,
        fields: Map<String, Value>,
        minted: Option<Audience>,
    ) -> Result<Rc<Self>> {
        let given: Options = config::parse(&Value::Object(fields).to_string())?;
        let options = Options { max_message_size: gateway.max_message_size, max_calls: gateway.max_calls, ..given };
        let config = Config::new(Options { oauth: None, ..options.clone() })?;
        let config = Rc::new(Config { is_routed: gateway.servers.is_some(), ..config });
        let credential = match (config.headers.get("authorization"), &options.oauth, minted) {
            (_, None, None) => Credential::Fixed,
            (None, None, Some(audience)) => Credential::Minted(audience),
            (None, Some(oauth), None) if oauth.grant == GrantType::Browser => {
                if gateway.login.is_none() {
                    return Err(invalid("oauth", "people can connect a server only if the gateway has `login`"));
                }
                if oauth.dpop {
                    return Err(invalid("oauth.dpop", "the gateway does not bind people's tokens to keys"));
                }
                Credential::Personal(Rc::new(Config::new(options)?))
            }
            (None, Some(_), None) => Credential::Shared(Rc::new(Config::new(options)?)),
            _ => {
                return Err(invalid(
                    "",
                    "an Authorization header, `clientCredentials`, `oauth` and `mint` exclude each other",
                ));
            }
        };
        Ok(Rc::new(Self { name: name.to_owned(), config, credential }))
    }

    pub fn is_personal(&self) -> bool {
        matches!(self.credential, Credential::Personal(_))
    }

    /// What people know it as.
    pub fn title(&self) -> &str {
        if self.config.is_routed { &self.name } else { self.config.url.host_str().unwrap_or_default() }
    }

    /// What callers see its `sign_in` tool as, if it has one.
    pub fn sign_in_tool(&self) -> Option<String> {
        let prefix = if self.config.is_routed { self.config.options.prefix.as_deref() } else { Some("") };
        self.is_personal().then(|| router::shown_name(&self.name, prefix, SIGN_IN_TOOL))
    }
}

impl Audience {
    pub fn of(&self, upstream: &Upstream) -> String {
        self.audience.clone().unwrap_or_else(|| address::without_query(&upstream.config.url))
    }
}

/// Names an option by its whole path.
fn within(parent: &str, error: Error) -> Error {
    let own = error.option.as_deref().filter(|option| !matches!(*option, "" | "."));
    let option = own.map_or(parent.to_owned(), |own| format!("{parent}.{own}"));
    error.with_option(option)
}
