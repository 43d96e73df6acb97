//! The HTTP+SSE transport of 2024-11-05: one stream carries every answer, and the session ends with it.

use std::{rc::Rc, time::Duration};

use url::Url;

use super::{
    channel::Channel,
    endpoint::OnUnauthorized,
    incoming::{Incoming, Item},
};
use crate::{
    error::{Code, Error, Result},
    host::Task,
    jsonrpc::Kind,
    net::address,
    server::Client,
    sse::Position,
};

/// Opens the stream and points the channel's POSTs to where it says. The task reads it from then on.
///
/// `patience` is how long the open stream may take to name that endpoint.
pub async fn open(
    channel: &Rc<Channel>,
    server: &Url,
    patience: Duration,
    on_unauthorized: OnUnauthorized<'_>,
    client: &Rc<dyn Client>,
) -> Result<Task> {
    let host = channel.host();
    let opening = async {
        let mut incoming = channel.open_stream(&Position::default(), on_unauthorized).await?;
        let naming = host.within(patience, named_endpoint(&mut incoming, &**client)).await;
        let named = naming.unwrap_or_else(|| Err(Code::Timeout.error("The event stream named no endpoint.")))?;
        Ok((incoming, named))
    };
    let (incoming, named) = host.own_request("the HTTP+SSE handshake", opening).await.map_err(with_buffering_advice)?;
    channel.post_to(endpoint_of(server, &named)?);
    Ok(host.tasks.start(read(channel.clone(), incoming, client.clone())))
}

fn with_buffering_advice(error: Error) -> Error {
    let advice = "A proxy before the server may be buffering the event stream. If so, turn that off.";
    if error.code == Code::Timeout { error.advise(advice) } else { error }
}

fn endpoint_of(server: &Url, named: &str) -> Result<Url> {
    let Ok(url) = server.join(named.trim()) else {
        return Err(Code::UnsafeUrl.error("The event stream named an endpoint that is not a URL."));
    };
    if address::same_origin(&url, server) {
        return Ok(url);
    }
    let origin = url.origin().ascii_serialization();
    let message = format!("The event stream named an endpoint on another origin, {origin}, which was refused.");
    let advice = "Set the server to name its public address or a path alone, or put that origin in the URL if it is the same server.";
    Err(Code::UnsafeUrl.error(message).advise(advice))
}

/// Where `endpoint` is if a proxy has put the server under a path that the server does not know of.
///
/// That prefix is the folder of `stream`, up to where the endpoint's own path begins in it.
pub fn under_prefix_of(stream: &Url, endpoint: &Url) -> Option<Url> {
    let (folder, _) = stream.path().trim_end_matches('/').rsplit_once('/')?;
    let mut splits = folder.match_indices('/').map(|(at, _)| folder.split_at(at));
    let shared = splits.find(|(_, rest)| endpoint.path().starts_with(&format!("{rest}/")));
    let prefix = shared.map_or(folder, |(prefix, _)| prefix);
    let mut url = endpoint.clone();
    url.set_path(&format!("{prefix}{}", endpoint.path()));
    (url != *endpoint).then_some(url)
}

async fn named_endpoint(incoming: &mut Incoming, client: &dyn Client) -> Result<String> {
    while let Some(item) = incoming.next(client).await? {
        if let Item::Endpoint(text) = item {
            return Ok(text);
        }
    }
    Err(Code::BadResponse.error("The event stream ended without naming an endpoint."))
}

async fn read(channel: Rc<Channel>, mut incoming: Incoming, client: Rc<dyn Client>) {
    let cause = loop {
        match incoming.next(&*client).await {
            Ok(Some(item)) => match channel.dispatch(item, &*client) {
                Some(Ok(stray)) if stray.kind() == Kind::Result => {}
                Some(error) => channel.waiting().settle_by_elimination(channel.host(), error),
                None => {}
            },
            Ok(None) => break Code::ConnectionLost.error("the server closed it"),
            Err(cause) => break cause,
        }
    };
    channel.withdraw_questions();
    channel.waiting().close(cause.during("The event stream ended"));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_gains_only_the_prefix_that_it_lacks() {
        let moved = |stream: &str, named: &str| {
            let stream = Url::parse("https://a.example").unwrap().join(stream).unwrap();
            under_prefix_of(&stream, &stream.join(named).unwrap())
                .map(|url| url.as_str().replace("https://a.example", ""))
        };
        assert_eq!(moved("/gw/sse?key=1", "/messages/?id=2").unwrap(), "/gw/messages/?id=2");
        assert_eq!(moved("/a/b/v1/sse/", "/v1/messages").unwrap(), "/a/b/v1/messages");
        assert_eq!(moved("/mcp/sse", "/mcp-messages").unwrap(), "/mcp/mcp-messages");
        assert_eq!(moved("/gw/sse", "/gw/messages"), None);
        assert_eq!(moved("/sse", "/messages"), None);
    }
}
