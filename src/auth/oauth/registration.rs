//! Dynamic client registration (RFC 7591).

use serde_json::{Map, Value, json};

use super::{
    Setup,
    authority::Authority,
    failed,
    record::{Registration, Terms},
    terms::DEVICE_GRANT,
};
use crate::{
    config::{ClientInfo, Grant},
    error::Result,
    jsonrpc::members,
};

impl Setup {
    pub(super) fn has_client_at(&self, authority: &Authority) -> bool {
        let has_document = self.options.client_metadata_url.is_some() && authority.accepts_metadata_documents;
        self.options.client.is_some() || has_document
    }

    /// Registers a client, unless the options name one or the one in `terms` is known to suffice.
    ///
    /// When in doubt it registers: a server that has forgotten a client, or that limits it to its
    /// first scopes, shows the person an error page and never calls back.
    pub(super) async fn enrol(&self, terms: &mut Terms, redirect_uri: Option<&str>) -> Result<()> {
        let suffices = terms.registration.as_ref().is_some_and(|earlier| {
            earlier.redirect_uri.as_deref() == redirect_uri && terms.scopes.iter().all(|it| earlier.scopes.contains(it))
        });
        if self.has_client_at(&terms.authority) {
            terms.registration = None;
        } else if !suffices {
            terms.registration = Some(self.register(terms, redirect_uri).await?);
        }
        Ok(())
    }

    async fn register(&self, terms: &Terms, redirect_uri: Option<&str>) -> Result<Registration> {
        let uri = redirect_uri.map(|uri| format!(" Its redirect URI is {uri}.")).unwrap_or_default();
        let advice = format!("Register a client with the provider and pass it with --client-id.{uri}");
        let endpoint = terms.authority.registration_endpoint.as_ref().ok_or_else(|| {
            failed(format!("{} does not register clients on request. {advice}", terms.authority.issuer))
        })?;
        let [request, modest] =
            [false, true].map(|it| Value::Object(self.registration_request(terms, redirect_uri, it)));
        let mut answer = self.documents.post_json(endpoint, &request).await?;
        // Some servers refuse a client that asks for more than they hand out, where others trim the request.
        if matches!(answer.status, 400 | 403 | 422) && modest != request {
            answer = self.documents.post_json(endpoint, &modest).await?;
        }
        let Some(client_id) = answer.text("client_id").filter(|_| answer.is_success()) else {
            let cause = self.refusal(&answer, "client_id").error;
            let doubt = match terms.authority.advertised {
                Some(_) => "",
                None => {
                    "The server wants a credential, and has no OAuth metadata. If it takes a key or a token, give a \
                     valid one with --header or --bearer-env. "
                }
            };
            return Err(failed(format!("{doubt}Registering a client failed. {cause} {advice}")));
        };
        let method = "token_endpoint_auth_method";
        let token_endpoint_auth_method = answer.text(method).or_else(|| Some(request.get(method)?.as_str()?.into()));
        let client_secret = answer.text("client_secret").inspect(|secret| self.host.secrets.add(secret));
        Ok(Registration {
            client: ClientInfo { client_id, client_secret, token_endpoint_auth_method, issuer: None },
            redirect_uri: redirect_uri.map(String::from),
            scopes: answer.list("scope"),
        })
    }

    /// A modest request names no scope, and refresh tokens only if the metadata does.
    fn registration_request(&self, terms: &Terms, redirect_uri: Option<&str>, is_modest: bool) -> Map<String, Value> {
        let is_device = self.options.grant == Grant::DeviceCode;
        let is_web = redirect_uri.is_some_and(|uri| uri.starts_with("https:"));
        let listed = &terms.authority.grant_types;
        let mut grants = vec![if is_device { DEVICE_GRANT } else { "authorization_code" }];
        grants.extend(["refresh_token"].iter().filter(|_| !is_modest || listed.iter().any(|it| it == "refresh_token")));
        let ours = [
            ("client_name", json!("mcp-gangway")),
            ("software_version", json!(env!("CARGO_PKG_VERSION"))),
            ("application_type", json!(if is_web { "web" } else { "native" })),
            ("redirect_uris", json!(Vec::from_iter(redirect_uri))),
            ("grant_types", json!(grants)),
            ("response_types", if is_device { json!([]) } else { json!(["code"]) }),
            ("token_endpoint_auth_method", json!(registration_auth_method(&terms.authority))),
        ];
        let mut request = members(ours);
        request.extend(self.options.client_metadata.clone());
        if is_modest {
            request.remove("scope");
        } else if !terms.scopes.is_empty() {
            request.insert("scope".into(), terms.scopes.join(" ").into());
        }
        request
    }
}

fn registration_auth_method(authority: &Authority) -> &'static str {
    let offered = |method: &&str| authority.client_auth_methods.iter().any(|each| each == method);
    ["none", "client_secret_post", "client_secret_basic"].into_iter().find(offered).unwrap_or("none")
}
