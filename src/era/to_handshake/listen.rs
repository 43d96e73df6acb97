//! `subscriptions/listen`, served from the session's own notifications.

use std::rc::Rc;

use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::{ToHandshake, listeners::Listener};
use crate::{
    error::{Code, Result},
    host::Finally,
    jsonrpc::{Message, elements, unquote},
    limits,
    protocol::{self, CATALOGS, method},
    server::Client,
};

const CHANGES_AT_ONCE: usize = 8;

impl ToHandshake {
    /// Once acknowledged, the request lasts until it is dropped or the translation ends.
    pub(super) async fn listen(
        self: &Rc<Self>,
        request: &Message,
        initialize_result: &Message,
        client: &Rc<dyn Client>,
    ) -> Result<Message> {
        let (wanted, offered) = (request.object("notifications"), initialize_result.object("capabilities"));
        let listeners = self.dispatcher.listeners();
        let (listener, ended) = (listeners.add(request.id_json(), client), listeners.ended());
        let _leave = Finally::new(|| self.dismiss(&listener));
        let agreed =
            CATALOGS.iter().filter(|it| wanted.is_true(it.filter) && offered.object(it.name).is_true("listChanged"));
        let mut filter = protocol::listen_filter(agreed.clone());
        if let Some(uris) =
            wanted.get("resourceSubscriptions").filter(|_| offered.object("resources").is_true("subscribe"))
        {
            self.subscribe(&listener, uris).await?;
            filter.insert("resourceSubscriptions".into(), json!(listener.uris()));
        }
        client.notify(protocol::acknowledgement(request.id_json(), filter));
        listener.begin(agreed.map(|catalog| catalog.changed).collect());
        ended.await;
        Ok(protocol::listen_result(request.id_json()))
    }

    /// Leaving a resource out says that it cannot be watched, so a passing failure fails the request instead.
    async fn subscribe(&self, listener: &Listener, uris: &str) -> Result<()> {
        if elements(uris).nth(limits::SUBSCRIPTIONS).is_some() {
            let most = limits::SUBSCRIPTIONS;
            return Err(Code::InvalidParams.error(format!("One request may subscribe to {most} resources at most.")));
        }
        let listeners = self.dispatcher.listeners();
        let _turn = listeners.turn().await;
        let uris = stream::iter(elements(uris).filter_map(unquote)).map(Ok);
        uris.try_for_each_concurrent(CHANGES_AT_ONCE, async |uri| {
            if listeners.is_wanted(&uri) || self.ask(method::SUBSCRIBE, "uri", &uri).await? {
                listeners.subscribe(listener, &uri);
            }
            Ok(())
        })
        .await
    }

    fn dismiss(self: &Rc<Self>, listener: &Rc<Listener>) {
        let (this, uris) = (self.clone(), self.dispatcher.listeners().remove(listener));
        self.host.tasks.detach(async move {
            let listeners = this.dispatcher.listeners();
            let _turn = listeners.turn().await;
            let unsubscribe = async |uri: String| {
                if this.initialize_result.borrow().is_some() && !listeners.is_wanted(&uri) {
                    this.ask(method::UNSUBSCRIBE, "uri", &uri).await.ok();
                }
            };
            stream::iter(uris).for_each_concurrent(CHANGES_AT_ONCE, unsubscribe).await;
        });
    }
}
