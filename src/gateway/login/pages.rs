//! The HTML of the pages. They have no scripts, and load nothing.

use html_escape::encode_quoted_attribute as text;

use super::{
    ConsentRequest,
    browser::{AUTHORIZE, CONNECTIONS},
    browser_session::BrowserSession,
    connections::Onward,
};

/// A URL names what has happened, and never carries the words for it.
pub const NOT_CONNECTED: &str = "not-connected";
pub const NOT_REVOKED: &str = "not-revoked";
const NAME_CHARS: usize = 80;
const STYLE: &str = ":root{color-scheme:light dark;font:1rem/1.5 system-ui,sans-serif}\
    body{max-width:36rem;margin:auto;padding:1rem;overflow-wrap:anywhere}h1{font-size:1.5rem;line-height:1.25}\
    h2{font-size:1.15rem;margin-top:2rem}button{font:inherit;min-height:2.75rem;padding:0 1rem;flex:none}\
    .rows{list-style:none;padding:0}small{display:block}[role=alert]{border-left:.25rem solid;padding-left:.75rem}\
    .rows li{display:flex;gap:1rem;align-items:center;justify-content:space-between;padding:.5rem 0;\
    border-top:1px solid #8886}";

pub struct ServerRow {
    pub name: String,
    pub title: String,
    /// `None` if it needs no account of the person's own.
    pub is_connected: Option<bool>,
}

/// Keeps a name that a client chose from pushing the rest of a page out of sight.
pub fn short_name(name: &str) -> String {
    name.chars().take(NAME_CHARS).collect()
}

fn page(title: &str, body: &str) -> String {
    let title = text(title);
    format!(
        r#"<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{title}</title><style>{STYLE}</style>
<main><h1>{title}</h1>{body}</main></html>"#
    )
}

pub fn notice(title: &str, message: &str) -> String {
    page(title, &format!("<p>{}</p>", text(message)))
}

/// Each server comes with whether it acts on the person's own account, and with the scopes that are configured for it.
pub fn consent(client: &ConsentRequest, handle: &str, servers: &[(&str, bool, Option<String>)]) -> String {
    let publisher = match &client.client_domain {
        Some(domain) => format!("It is published by <strong>{}</strong>.", text(domain)),
        None => "It chose that name itself, and nobody has verified it.".to_owned(),
    };
    let warning = if client.redirect_is_loopback {
        "That is a program on this computer. Allow it only if you have just started signing in from it."
    } else {
        "Allow it only if you know that address, and have just started signing in from there."
    };
    let item = |(title, is_personal, scope): &(&str, bool, Option<String>)| {
        let reach = match (is_personal, scope) {
            (true, Some(scope)) => format!(", with your own account once you connect it ({})", text(scope)),
            (true, None) => ", with your own account and all that you grant when you connect it".to_owned(),
            (false, _) => String::new(),
        };
        format!("<li><strong>{}</strong>{reach}</li>", text(title))
    };
    let body = format!(
        r#"<p><strong><bdi>{}</bdi></strong> wants to act as you. {publisher}</p>
<p>It could use those of these servers that you may use:</p><ul>{}</ul>
<p>Access will be sent to <strong><bdi>{}</bdi></strong>. <small><bdi>{}</bdi></small></p><p role="alert">{warning}</p>
<form method="post" action="{AUTHORIZE}"><input type="hidden" name="handle" value="{}">
<button name="decision" value="allow">Allow</button> <button name="decision" value="deny">Deny</button></form>"#,
        text(&short_name(&client.client_name)),
        servers.iter().map(item).collect::<String>(),
        text(&client.redirect_host),
        text(&client.redirect_uri),
        text(handle),
    );
    page("Allow this application?", &body)
}

fn form(session: &BrowserSession, onward: &str, content: &str) -> String {
    format!(
        r#"<p>You are signed in as <strong><bdi>{}</bdi></strong>.</p><form method="post" action="{CONNECTIONS}">
<input type="hidden" name="token" value="{}"><input type="hidden" name="onward" value="{}">{content}</form>"#,
        text(session.name()),
        text(&session.form_token),
        text(onward),
    )
}

/// The field that it sends is its label in lower case.
fn button(label: &str, value: &str, title: &str) -> String {
    let (name, value, title) = (label.to_lowercase(), text(value), text(title));
    format!(r#"<button name="{name}" value="{value}" aria-label="{label} {title}">{label}</button>"#)
}

fn row(title: &str, detail: &str, button: &str) -> String {
    format!("<li><span><strong><bdi>{}</bdi></strong> <small>{}</small></span>{button}</li>", text(title), text(detail))
}

pub fn connect(session: &BrowserSession, server: &str, title: &str) -> String {
    let content = format!(
        r#"<p>The <a href="{CONNECTIONS}">applications that you have allowed</a> can then act on your account there.</p>{}"#,
        button("Connect", server, title)
    );
    page(&format!("Connect {title}"), &form(session, "", &content))
}

/// `onward` comes with its sealed form.
pub fn connections(
    session: &BrowserSession,
    servers: &[ServerRow],
    onward: Option<(Onward, &str)>,
    news: &str,
) -> String {
    let mut content = match news {
        NOT_CONNECTED => r#"<p role="alert">The server was not connected. If you did not decline, the gateway's log has the cause.</p>"#,
        NOT_REVOKED => r#"<p role="alert">The gateway has forgotten your tokens, but could not revoke them. You can do that in your account at that server.</p>"#,
        _ => "",
    }
    .to_owned();
    let server_row = |ServerRow { name, title, is_connected }: &ServerRow| match is_connected {
        Some(true) => row(title, "Connected", &button("Disconnect", name, title)),
        Some(false) => row(title, "Not connected", &button("Connect", name, title)),
        None => row(title, "Needs no account of yours", ""),
    };
    content += &section("Servers", servers.iter().map(server_row).collect());
    if let Some((Onward { client_name, url }, _)) = &onward {
        let (url, name) = (text(url), text(client_name));
        content += &format!(
            r#"<p>You can also connect them later.</p><p><a href="{url}">Continue to <bdi>{name}</bdi></a></p>"#
        );
    } else {
        let clients = session.standing.clients.iter();
        let rows = clients.map(|it| row(&it.name, &it.redirect_uri, &button("Revoke", &it.consent, &it.name)));
        content += &section("Applications", rows.collect());
    }
    page("Your connections", &form(session, onward.map_or("", |(_, sealed)| sealed), &content))
}

fn section(heading: &str, rows: String) -> String {
    let list = if rows.is_empty() { "<p>None.</p>".to_owned() } else { format!(r#"<ul class="rows">{rows}</ul>"#) };
    format!("<h2>{heading}</h2>{list}")
}
