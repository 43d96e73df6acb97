//! `login`, `logout` and `status`.

use std::rc::Rc;

use serde_json::json;

use crate::{
    auth::{
        Credentials,
        oauth::{OAuth, SignInReport, SignOutReport},
    },
    config::Config,
    error::{Code, Result},
    host::Host,
    http::Documents,
    limits,
    net::challenge::Challenge,
    protocol::method,
};

fn oauth(host: &Rc<Host>, config: &Rc<Config>) -> Result<Rc<OAuth>> {
    let unused = || {
        Code::InvalidOption
            .error("Signing in is turned off.")
            .advise("Leave out {oauth=false} and any Authorization header.")
    };
    Credentials::new(host, config)?.oauth.ok_or_else(unused)
}

pub async fn login(host: Rc<Host>, config: Rc<Config>) -> Result<SignInReport> {
    let oauth = oauth(&host, &config)?;
    // A ping draws the challenge without opening a session.
    let ping = json!({ "jsonrpc": "2.0", "id": 0, "method": method::PING });
    let documents = Documents { host: host.clone(), config: config.clone() };
    let mut response = documents.post_json(&config.url, &ping).await?;
    if matches!(response.status, 404 | 405) {
        // An HTTP+SSE server is reached by GET, and one that is open to all never ends its answer.
        response =
            host.within(limits::ERROR_BODY, documents.get(&config.url)).await.and_then(Result::ok).unwrap_or(response);
    }
    let challenge = Challenge::of(&response.headers);
    let names_metadata = challenge.resource_metadata.is_some();
    oauth.login(challenge).await.map_err(|error| match response.status {
        status if status == 401 || names_metadata => error,
        status => error.during(format_args!("The server may need no sign-in (it answered HTTP {status}, not 401)")),
    })
}

pub async fn logout(host: Rc<Host>, config: Rc<Config>) -> Result<SignOutReport> {
    oauth(&host, &config)?.logout().await
}

pub async fn status(host: Rc<Host>, config: Rc<Config>) -> Result<SignInReport> {
    oauth(&host, &config)?.status().await
}
