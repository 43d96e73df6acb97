//! The authorization code grant with PKCE. Its request is plain data, which can outlive a page.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::{
    OAuthClient, Prompt,
    error_response::ErrorResponse,
    extras::{Extra, Extras, Objection},
    failed,
    grant::{Grant, OFFLINE_ACCESS, OPENID},
    identity, notes,
    record::{self, Record},
    server_metadata::ServerMetadata,
};
use crate::{
    auth::lifetime::claims_of,
    error::{Code, Result},
    host::{Landing, Visit},
    net::address,
    secret::{base64url, random_token},
};

/// Entra answers `prompt=consent` by demanding an administrator, even where one has consented.
const ENTRA_HOSTS: [&str; 5] =
    ["microsoftonline.com", "microsoftonline.us", "partner.microsoftonline.cn", "windows.net", "ciamlogin.com"];
/// The parameter of a link to our own callback that leads on to the authorization server.
const BEGIN: &str = "begin";

#[derive(Serialize, Deserialize)]
struct AuthorizationRequest {
    #[serde(rename = "terms")]
    grant: Grant,
    redirect_uri: String,
    state: String,
    verifier: String,
    nonce: Option<String>,
    #[serde(default)]
    extras: Extras,
}

type Parameters = HashMap<String, String>;

/// A pasted address may be in quotes or lack its scheme.
fn parameters_of(returned: &str) -> Parameters {
    let (_, rest) = returned.trim().split_once('?').unwrap_or_default();
    let query = rest.split('#').next().unwrap_or_default().trim_end_matches(['"', '\'', '>']);
    form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

fn is_entra(endpoint: &Url) -> bool {
    let host = format!(".{}", endpoint.host_str().unwrap_or_default());
    ENTRA_HOSTS.iter().any(|domain| host.ends_with(&format!(".{domain}")))
}

fn sign_in_page(metadata: &ServerMetadata) -> Result<&Url> {
    metadata.authorization_endpoint.as_ref().ok_or_else(|| {
        let error = failed(format!("{} has no sign-in page.", metadata.issuer));
        match metadata.device_endpoint {
            Some(_) => error.advise("Use {oauth.grant=device-code}."),
            None => error.advise("Use {oauth.grant=client-credentials}, with a client that is registered there."),
        }
    })
}

/// The way to a person's browser, for all the tries of one sign-in.
pub struct Browser {
    visit: Box<dyn Visit>,
    /// Whether the person is at this machine, and we listen for their browser ourselves.
    is_local: bool,
}

impl OAuthClient {
    /// A person who `may_be_elsewhere` can paste the browser's last address.
    pub(super) async fn prepare_browser(&self, metadata: &ServerMetadata, may_be_elsewhere: bool) -> Result<Browser> {
        let person = self.host.ports.person.as_ref().ok_or_else(|| {
            Code::Unauthorized.error("The server wants a sign-in, and there is no browser here. Give a token instead.")
        })?;
        sign_in_page(metadata)?;
        if !metadata.takes_s256() {
            return Err(failed(format!(
                "{} does not support PKCE with S256, which MCP requires. Ask its operator to turn it on.",
                metadata.issuer
            )));
        }
        let ports = identity::callback_ports(&self.config, &self.options);
        let visit = person.prepare(&ports).await?;
        let is_listener = |url: Url| address::is_loopback(&url) && url.port().is_some_and(|port| ports.contains(&port));
        let is_local = !may_be_elsewhere && visit.redirect_uri().parse().is_ok_and(is_listener);
        Ok(Browser { visit, is_local })
    }

    /// Shows the person a failure. Success is left to the caller, until the result would survive a crash.
    pub(super) async fn authorization_code_grant(
        &self,
        browser: &Browser,
        grant: &mut Grant,
        extras: &mut Extras,
    ) -> Result<Record, ErrorResponse> {
        let visit = &browser.visit;
        self.ensure_registered(grant, Some(visit.redirect_uri()), extras).await?;
        let (request, url) = self.authorization_request(grant.clone(), visit.redirect_uri(), extras)?;
        if visit.leaves_page() {
            record::save(&*self.host.ports.store, &self.note_key(notes::BEGUN), &request).await?;
        }
        let response = self.await_response(browser, &request, url).await?;
        let outcome = self.finish(request, &response).await;
        if let Err(response) = &outcome {
            let message = match extras.after(response.objection) {
                Some(_) => format!("{} A plainer request follows, in a new tab or link.", response.error),
                None => self.host.explain(&response.error).to_string(),
            };
            visit.land(&Landing { ok: false, message, redirect: None }).await.ok();
        }
        outcome
    }

    pub(super) async fn show_success(&self, browser: &Browser) {
        let message = "You can close this tab and go back to your application.".into();
        browser.visit.land(&Landing { ok: true, message, redirect: self.options.success_url.clone() }).await.ok();
    }

    /// Finishes a sign-in that the page before this one began, if this page is its return.
    pub(super) async fn resume_authorization(&self) -> Result<Option<Record>> {
        let Some(person) = &self.host.ports.person else { return Ok(None) };
        let Some(returned) = person.returned().await? else { return Ok(None) };
        let (store, key) = (&*self.host.ports.store, self.note_key(notes::BEGUN));
        let Some(request) = record::load::<AuthorizationRequest>(store, &key).await? else { return Ok(None) };
        let response = parameters_of(&returned);
        if response.get("state") != Some(&request.state) {
            return Ok(None);
        }
        self.forget(notes::BEGUN).await;
        self.forget(notes::PROMPT).await;
        let extras = request.extras.clone();
        match self.finish(request, &response).await {
            Ok(record) => {
                self.remember_extras(&record.grant.metadata.issuer, &extras).await;
                Ok(Some(record))
            }
            Err(response) => {
                // The server's next refusal begins the next try.
                self.extras_after_redirect.replace(Some(extras.after(response.objection).ok_or(response.error)?));
                Ok(None)
            }
        }
    }

    fn authorization_request(
        &self,
        grant: Grant,
        redirect_uri: &str,
        extras: &mut Extras,
    ) -> Result<(AuthorizationRequest, Url)> {
        let (endpoint, chosen) = (sign_in_page(&grant.metadata)?, &self.options.authorize_params);
        let (state, verifier) = (random_token()?, random_token()?);
        let mut ours: Vec<(&str, String)> = vec![
            ("response_type", "code".into()),
            ("client_id", self.client_info(&grant).client_id),
            ("redirect_uri", redirect_uri.into()),
            ("state", state.clone()),
            ("code_challenge", base64url(Sha256::digest(&verifier))),
            ("code_challenge_method", "S256".into()),
        ];
        ours.extend(grant.scope_field().into_iter().chain(grant.resource_field()));
        let scope = chosen.get("scope").cloned().unwrap_or_else(|| grant.scopes.join(" "));
        let asks_for = |wanted| scope.split_whitespace().any(|each| each == wanted);
        let needs_consent = asks_for(OFFLINE_ACCESS) && !is_entra(endpoint) && !chosen.contains_key("prompt");
        if needs_consent && extras.admit(Extra::ConsentPrompt) {
            ours.push(("prompt", "consent".into()));
        }
        let mut nonce = chosen.get("nonce").cloned();
        if nonce.is_none() && asks_for(OPENID) && extras.admit(Extra::Nonce) {
            ours.push(("nonce", nonce.insert(random_token()?).clone()));
        }
        // No parameter may appear twice. The user's wins over ours, and ours over one that is part of the endpoint.
        ours.retain(|(name, _)| !chosen.contains_key(*name));
        let is_taken = |name: &str| chosen.contains_key(name) || ours.iter().any(|(each, _)| *each == name);
        let built_in = endpoint.query_pairs().filter(|(name, _)| !is_taken(name));
        let mut url = endpoint.clone();
        url.query_pairs_mut().clear().extend_pairs(built_in).extend_pairs(&ours).extend_pairs(chosen);
        let (redirect_uri, extras) = (redirect_uri.into(), extras.clone());
        Ok((AuthorizationRequest { grant, redirect_uri, state, verifier, nonce, extras }, url))
    }

    /// Sends the person to `url`, and waits for the return that belongs to `request`.
    async fn await_response(&self, browser: &Browser, request: &AuthorizationRequest, url: Url) -> Result<Parameters> {
        let (visit, ticket) = (&browser.visit, random_token()?);
        // The resource holds any key that the server's URL does, and a prompt is logged.
        let secrets = &self.host.secrets;
        let holds_secret = secrets.is_in(url.as_str()) || url.query_pairs().any(|(_, value)| secrets.is_in(&value));
        let link = match Url::parse_with_params(visit.redirect_uri(), [(BEGIN, &ticket)]) {
            Ok(indirect) if holds_secret && browser.is_local => indirect,
            _ => url.clone(),
        };
        self.ask_person(Prompt { url: link, user_code: None });
        visit.open(&url).await?;
        loop {
            let returned = parameters_of(&visit.next_return().await?);
            if returned.get("state") == Some(&request.state) {
                return Ok(returned);
            }
            let landing = if returned.get(BEGIN) == Some(&ticket) {
                Landing { ok: false, message: "Open that address in a browser.".into(), redirect: Some(url.clone()) }
            } else {
                let message = "This address does not belong to the sign-in that is under way.".into();
                Landing { ok: false, message, redirect: None }
            };
            visit.land(&landing).await?;
        }
    }

    async fn finish(&self, request: AuthorizationRequest, response: &Parameters) -> Result<Record, ErrorResponse> {
        let AuthorizationRequest { mut grant, redirect_uri, verifier, nonce, .. } = request;
        // Until the issuer is known to be the right one, nothing else in the response may be believed.
        self.check_issuer(&grant.metadata, response.get("iss"))?;
        if let Some(code) = response.get("error") {
            return Err(self.authorization_error(code, response.get("error_description").map(String::as_str)));
        }
        let code = response.get("code").ok_or_else(|| failed("The browser came back without a code. Try again."))?;
        self.host.secrets.add(code);
        let form = vec![
            ("grant_type", "authorization_code".into()),
            ("code", code.clone()),
            ("redirect_uri", redirect_uri),
            ("code_verifier", verifier),
        ];
        let tokens = self.redeem(&mut grant, &form).await.map_err(|response| {
            // The authorization request was accepted, so only an objection that names a part of it is worth a new one.
            let objection = response.objection.filter(|objection| *objection != Objection::Unnamed);
            ErrorResponse { objection, ..response }
        })?;
        check_nonce(tokens.id_token.as_deref(), nonce.as_deref())?;
        Ok(tokens.record)
    }

    /// RFC 9207.
    fn check_issuer(&self, metadata: &ServerMetadata, iss: Option<&String>) -> Result<()> {
        let issuer = &metadata.issuer;
        match iss {
            Some(iss) if !metadata.answers_as(iss) => {
                let iss = self.host.secrets.excerpt(iss);
                let problem = format!(
                    "The sign-in was begun at \"{issuer}\" but answered by \"{iss}\", so the answer was refused."
                );
                Err(failed(problem).advise("If the second is right, name it with {oauth.authorizationServer}."))
            }
            None if metadata.promises_iss => {
                let error = failed(format!(
                    "{issuer} promises to name itself in \"iss\", and the answer did not, so it was refused. Tell its \
                     operator."
                ));
                Err(match metadata.device_endpoint {
                    Some(_) => error.advise("Meanwhile, use {oauth.grant=device-code}."),
                    None => error,
                })
            }
            _ => Ok(()),
        }
    }
}

/// Some providers leave the nonce out, and PKCE binds the code all the same. Another nonce shows a swapped code.
fn check_nonce(id_token: Option<&str>, sent: Option<&str>) -> Result<()> {
    let claims = id_token.and_then(claims_of).unwrap_or_default();
    match (claims.get("nonce").and_then(|nonce| nonce.as_str()), sent) {
        (Some(returned), Some(sent)) if !returned.is_empty() && returned != sent => {
            Err(failed("The ID token has the nonce of another sign-in, so it was refused. Try again."))
        }
        _ => Ok(()),
    }
}
