//! Dynamic client registration (RFC 7591).

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    OAuthClient,
    extras::{Extra, Extras},
    failed,
    grant::{DEVICE_GRANT, Grant, OFFLINE_ACCESS},
    server_metadata::ServerMetadata,
};
use crate::{
    config::{ClientInfo, GrantType},
    error::{Error, Result},
    http::Document,
    jsonrpc::members,
};

const AUTH_METHOD: &str = "token_endpoint_auth_method";

#[derive(Clone, Serialize, Deserialize)]
pub struct Registration {
    pub client: ClientInfo,
    pub redirect_uri: Option<String>,
    /// The scopes that the authorization server said the client may ask for.
    pub scopes: Vec<String>,
}

/// How much a request asks for. Some servers refuse what they do not hand out or know, where others trim the request.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Ambition {
    /// Nothing that the RFC lets a client leave out.
    Minimal,
    /// No optional field but the refresh token grant.
    Bare,
    /// No scope, and refresh tokens only if the metadata lists them.
    Unscoped,
    /// All but `offline_access`.
    Online,
    Full,
}

impl OAuthClient {
    pub(super) fn has_client_at(&self, metadata: &ServerMetadata) -> bool {
        let has_document = self.options.client_metadata_url.is_some() && metadata.accepts_metadata_documents;
        self.options.client.is_some() || has_document
    }

    /// Registers a client, unless the options name one or the one in `grant` is known to suffice.
    ///
    /// When in doubt it registers: a server that has forgotten a client, or that limits it to its
    /// first scopes, shows the person an error page and never calls back.
    pub(super) async fn ensure_registered(
        &self,
        grant: &mut Grant,
        redirect_uri: Option<&str>,
        extras: &Extras,
    ) -> Result<()> {
        if self.has_client_at(&grant.metadata) {
            grant.registration = None;
            return Ok(());
        }
        let suffices = grant.registration.as_ref().is_some_and(|earlier| {
            earlier.redirect_uri.as_deref() == redirect_uri && grant.scopes.iter().all(|it| earlier.scopes.contains(it))
        });
        if !suffices {
            let registration = self.register(grant, redirect_uri).await?;
            // For the same reason, a scope of our own is not asked for once the server has withheld it.
            if extras.has(Extra::OfflineAccess) && !registration.scopes.is_empty() {
                grant.scopes.retain(|scope| scope != OFFLINE_ACCESS || registration.scopes.contains(scope));
            }
            grant.registration = Some(registration);
        }
        Ok(())
    }

    pub(super) async fn register(&self, grant: &Grant, redirect_uri: Option<&str>) -> Result<Registration> {
        let Some(endpoint) = &grant.metadata.registration_endpoint else {
            let problem = failed(format!("{} does not register clients on request.", grant.metadata.issuer));
            return Err(advise_own_client(problem, redirect_uri));
        };
        let mut request = self.registration_request(grant, redirect_uri, Ambition::Full);
        let mut answer = self.documents.post_json(endpoint, &json!(request)).await?;
        for ambition in [Ambition::Online, Ambition::Unscoped, Ambition::Bare, Ambition::Minimal] {
            let plainer = self.registration_request(grant, redirect_uri, ambition);
            if !matches!(answer.status, 400 | 403 | 422 | 500) || plainer == request {
                continue;
            }
            let next = self.documents.post_json(endpoint, &json!(plainer)).await?;
            // A bare request may be refused for what it lacks, which would hide the real cause.
            if next.is_success() || ambition > Ambition::Bare {
                (request, answer) = (plainer, next);
            }
        }
        let Some(client_id) = answer.text("client_id").filter(|_| answer.is_success()) else {
            return Err(self.registration_error(grant, redirect_uri, &answer));
        };
        let asked_method = request.get(AUTH_METHOD).and_then(Value::as_str).map(String::from);
        let token_endpoint_auth_method = answer.text(AUTH_METHOD).or(asked_method);
        let client_secret = answer.text("client_secret").inspect(|secret| self.host.secrets.add(secret));
        Ok(Registration {
            client: ClientInfo { client_id, client_secret, token_endpoint_auth_method, issuer: None },
            redirect_uri: redirect_uri.map(String::from),
            scopes: answer.list("scope"),
        })
    }

    fn registration_error(&self, grant: &Grant, redirect_uri: Option<&str>, answer: &Document) -> Error {
        let cause = self.error_response(answer, "client_id").error;
        let error = cause.during("Registering a client failed").with_status(None);
        if grant.metadata.advertised.is_none() {
            let error = error.during("The server wants a credential, and has no OAuth metadata");
            return error.advise("If it takes a key or a token, give a valid one with {headers} or {token}.");
        }
        if answer.is_outage() && answer.status != 500 {
            return error.advise("Try again later.");
        }
        advise_own_client(error, redirect_uri)
    }

    fn registration_request(
        &self,
        grant: &Grant,
        redirect_uri: Option<&str>,
        ambition: Ambition,
    ) -> Map<String, Value> {
        let is_device = self.options.grant == GrantType::DeviceCode;
        let mut grant_types = vec![if is_device { DEVICE_GRANT } else { "authorization_code" }];
        let lists_refresh = grant.metadata.grant_types.iter().any(|it| it == "refresh_token");
        if ambition >= Ambition::Online || ambition >= Ambition::Bare && lists_refresh {
            grant_types.push("refresh_token");
        }
        let mut request = members([
            ("client_name", json!("mcp-gangway")),
            ("redirect_uris", json!(Vec::from_iter(redirect_uri))),
            ("grant_types", json!(grant_types)),
            ("response_types", if is_device { json!([]) } else { json!(["code"]) }),
        ]);
        if ambition > Ambition::Bare {
            let is_web = redirect_uri.is_some_and(|uri| uri.starts_with("https:"));
            request.extend(members([
                ("software_version", json!(env!("CARGO_PKG_VERSION"))),
                ("application_type", json!(if is_web { "web" } else { "native" })),
                (AUTH_METHOD, json!(preferred_auth_method(&grant.metadata))),
            ]));
        }
        request.extend(self.options.client_metadata.clone());
        let mut scopes = grant.scopes.clone();
        scopes.retain(|scope| ambition == Ambition::Full || scope != OFFLINE_ACCESS);
        if ambition <= Ambition::Unscoped {
            request.remove("scope");
        } else if !scopes.is_empty() {
            request.insert("scope".into(), scopes.join(" ").into());
        }
        request
    }
}

fn advise_own_client(mut error: Error, redirect_uri: Option<&str>) -> Error {
    if let Some(uri) = redirect_uri {
        error.message += &format!(" The redirect URI is {uri}.");
    }
    error.advise("Register a client with the provider, and pass it with {oauth.client}.")
}

fn preferred_auth_method(metadata: &ServerMetadata) -> &'static str {
    let offered = |method: &&str| metadata.client_auth_methods.iter().any(|each| each == method);
    ["none", "client_secret_post", "client_secret_basic"].into_iter().find(offered).unwrap_or("none")
}
