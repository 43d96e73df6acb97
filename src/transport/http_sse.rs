//! The HTTP+SSE transport of 2024-11-05: one stream carries every answer, and the session ends with it.

use std::{rc::Rc, time::Duration};

use url::Url;

use super::{
    channel::Channel,
    endpoint::OnUnauthorized,
    incoming::{Incoming, Item},
};
use crate::{
    error::{Code, Result},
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
    let (incoming, named) = host.own_request("the HTTP+SSE handshake", opening).await?;
    let url = server.join(named.trim()).ok().filter(|url| address::same_origin(url, server));
    let foreign = || Code::UnsafeUrl.error("The event stream named an endpoint on another origin, which was refused.");
    channel.post_to(url.ok_or_else(foreign)?);
    Ok(host.tasks.start(read(channel.clone(), incoming, client.clone())))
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
