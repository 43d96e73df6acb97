//! `login`, `logout` and `status`.

use std::rc::Rc;

use crate::{
    auth::{
        Credentials,
        oauth::{OAuth, SignInReport, SignOutReport},
        probe::draw_challenge,
    },
    config::Config,
    error::{Code, Result},
    host::Host,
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
    let (challenge, status) = draw_challenge(&host, &config).await?;
    let names_metadata = challenge.resource_metadata.is_some();
    oauth.login(challenge).await.map_err(|error| match status {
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
