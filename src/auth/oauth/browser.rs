//! The authorization code grant with PKCE: `begin` makes plain data, which `finish` redeems.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use url::{Url, form_urlencoded};

use super::{
    Setup, failed, identity,
    record::{self, Record, Terms},
};
use crate::{
    error::{Code, Result},
    host::Landing,
    secret::{base64url, random_token},
};

/// Entra answers `prompt=consent` by demanding an administrator, even where one has consented.
const ENTRA_HOSTS: [&str; 5] =
    ["microsoftonline.com", "microsoftonline.us", "partner.microsoftonline.cn", "windows.net", "ciamlogin.com"];

/// A sign-in whose browser has not come back yet.
#[derive(Serialize, Deserialize)]
struct Begun {
    terms: Terms,
    redirect_uri: String,
    state: String,
    verifier: String,
}

/// The parameters of a return that is known to belong to a sign-in of ours.
struct Callback(HashMap<String, String>);

impl Begun {
    fn new(terms: Terms, redirect_uri: &str) -> Result<Self> {
        Ok(Self { terms, redirect_uri: redirect_uri.into(), state: random_token()?, verifier: random_token()? })
    }

    fn accept(&self, returned: &str) -> Option<Callback> {
        // A pasted address may be in quotes or lack its scheme.
        let query = returned.trim().split_once('?')?.1.split('#').next()?.trim_end_matches(['"', '\'', '>']);
        let parameters: HashMap<_, _> = form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        (parameters.get("state") == Some(&self.state)).then_some(Callback(parameters))
    }
}

impl Setup {
    /// `keep` stores the result, so that the page shows success only once it would survive a crash.
    pub(super) async fn browser_grant(&self, mut terms: Terms, keep: impl AsyncFnOnce(Record)) -> Result<()> {
        let person = self.host.ports.person.as_ref().ok_or_else(|| {
            Code::Unauthorized.error("The server wants a sign-in, and there is no browser here. Give a token instead.")
        })?;
        if !terms.authority.takes_s256() {
            return Err(failed(format!(
                "{} does not support PKCE with S256, which MCP requires. Ask its operator to turn it on.",
                terms.authority.issuer
            )));
        }
        let visit = person.prepare(&identity::callback_ports(&self.config, &self.options)).await?;
        self.enrol(&mut terms, Some(visit.redirect_uri())).await?;
        let begun = Begun::new(terms, visit.redirect_uri())?;
        let url = self.authorization_url(&begun)?;
        if visit.leaves_page() {
            record::save(&*self.host.ports.store, &self.begun_key(), &begun).await?;
        }
        self.prompt(&url, None);
        visit.open(&url).await?;
        let callback = loop {
            if let Some(callback) = begun.accept(&visit.next_return().await?) {
                break callback;
            }
            let message = "This address does not belong to the sign-in that is under way.".into();
            visit.land(&Landing { ok: false, message, redirect: None }).await?;
        };
        let outcome = match self.finish(&begun, callback).await {
            Ok(record) => {
                keep(record).await;
                Ok(())
            }
            Err(error) => Err(error),
        };
        let landing = match &outcome {
            Ok(()) => {
                let message = "You can close this tab and go back to your application.".into();
                Landing { ok: true, message, redirect: self.options.success_url.clone() }
            }
            Err(error) => Landing { ok: false, message: error.message.clone(), redirect: None },
        };
        visit.land(&landing).await.ok();
        outcome
    }

    /// Finishes a sign-in that the page before this one began, if this page is its return.
    pub(super) async fn resume_browser_grant(&self) -> Result<Option<Record>> {
        let Some(person) = &self.host.ports.person else { return Ok(None) };
        let Some(returned) = person.returned().await? else { return Ok(None) };
        let store = &*self.host.ports.store;
        let Some(begun) = record::load::<Begun>(store, &self.begun_key()).await? else { return Ok(None) };
        let Some(callback) = begun.accept(&returned) else { return Ok(None) };
        store.delete(&self.begun_key()).await?;
        self.finish(&begun, callback).await.map(Some)
    }

    fn begun_key(&self) -> String {
        format!("{}.begun", self.key)
    }

    fn authorization_url(&self, begun: &Begun) -> Result<Url> {
        let terms = &begun.terms;
        let mut url = terms.authority.authorization_endpoint.clone().ok_or_else(|| {
            failed(format!(
                "{} has no sign-in page. Try --client-credentials or --device-code.",
                terms.authority.issuer
            ))
        })?;
        let host = format!(".{}", url.host_str().unwrap_or_default());
        let is_entra = ENTRA_HOSTS.iter().any(|domain| host.ends_with(&format!(".{domain}")));
        let asks_offline = terms.scopes.iter().any(|scope| scope == "offline_access");
        let mut parameters: Vec<(&str, String)> = vec![
            ("response_type", "code".into()),
            ("client_id", self.client(terms).client_id),
            ("redirect_uri", begun.redirect_uri.clone()),
            ("state", begun.state.clone()),
            ("code_challenge", base64url(Sha256::digest(&begun.verifier))),
            ("code_challenge_method", "S256".into()),
        ];
        parameters.extend(terms.scope_field().into_iter().chain(terms.resource_field()));
        parameters.extend((asks_offline && !is_entra).then(|| ("prompt", "consent".into())));
        let chosen = &self.options.authorize_params;
        parameters.retain(|(name, _)| !chosen.contains_key(*name));
        url.query_pairs_mut().extend_pairs(parameters).extend_pairs(chosen);
        Ok(url)
    }

    async fn finish(&self, begun: &Begun, Callback(returned): Callback) -> Result<Record> {
        let authority = &begun.terms.authority;
        // Until the issuer is known to be the right one, nothing else in the return may be believed.
        match returned.get("iss") {
            Some(issuer) if *issuer != authority.issuer => {
                return Err(failed(format!(
                    "The sign-in was begun at \"{}\" but answered by \"{}\", so the answer was refused. If the second \
                     is right, name it with --authorization-server.",
                    authority.issuer,
                    self.host.secrets.excerpt(issuer)
                )));
            }
            None if authority.promises_iss => {
                let issuer = &authority.issuer;
                return Err(failed(format!(
                    "{issuer} promises to name itself in \"iss\", and the answer did not, so it was refused. Tell its \
                     operator, or use --device-code."
                )));
            }
            _ => {}
        }
        if let Some(code) = returned.get("error") {
            return Err(self.oauth_error(code, returned.get("error_description").map(String::as_str)));
        }
        let code = returned.get("code").ok_or_else(|| failed("The browser came back without a code. Try again."))?;
        self.host.secrets.add(code);
        let form = vec![
            ("grant_type", "authorization_code".into()),
            ("code", code.clone()),
            ("redirect_uri", begun.redirect_uri.clone()),
            ("code_verifier", begun.verifier.clone()),
        ];
        Ok(self.request_tokens(&begun.terms, form).await?)
    }
}
