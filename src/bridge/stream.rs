//! A relay between a pair of byte streams: lines in, lines out.

use std::{
    future::poll_fn,
    rc::Rc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::StreamExt;

use super::{Caller, Relay};
use crate::{
    config::{Config, duration},
    error::{Code, Error, Result},
    host::{Body, Host, Level, Output, race},
    jsonrpc::{Bounded, Frame, Lines, Message, Parsed},
    limits,
    protocol::method,
    transport::Sink,
};

/// Starts a bridge. The future relays until `input` has ended and been answered, or `stop` gives a reason.
pub fn run(
    host: &Rc<Host>,
    config: &Rc<Config>,
    input: Body,
    output: Rc<dyn Output>,
    stop: impl Future<Output = Error> + 'static,
) -> Result<impl Future<Output = ()> + 'static> {
    let client = Rc::new(Client { host: host.clone(), output });
    let relay = Relay::new(host, config, &Rc::default(), client.clone())?;
    let caller = relay.caller(client.clone(), client.clone());
    let stream = Stream { relay, client, caller, limit: config.options.max_message_size };
    let ping_interval = duration(config.options.ping_interval_ms);
    Ok(async move {
        let relay = &stream.relay;
        let serve = async {
            let pinging = ping_interval
                .map(|interval| relay.host.tasks.start(keep_alive(relay.clone(), stream.client.clone(), interval)));
            stream.read(input).await;
            drop(pinging);
            relay.drain().await;
            let seconds = limits::DRAIN.as_secs();
            Code::Closed.error(format!("The client closed its side, and no answer came in the {seconds} s after that."))
        };
        relay.fail_all(&race(serve, stop).await);
        relay.close().await;
    })
}

async fn keep_alive(relay: Rc<Relay>, sink: Rc<dyn Sink>, interval: Duration) {
    let (host, session) = (&relay.host, &relay.upstream.session);
    loop {
        host.sleep(interval).await;
        if session.is_open() {
            let ping = Message::request(&host.next_id(), method::PING, None);
            match host.own_request(method::PING, session.call(&ping, &sink)).await {
                // Another ping would open another tab.
                Err(error) if error.code == Code::SignInFailed => host.sleep(limits::SIGN_IN).await,
                Err(error) => host.log(Level::Debug, format!("A keep-alive ping failed. {error}")),
                Ok(_) => {}
            }
        }
    }
}

struct Client {
    host: Rc<Host>,
    output: Rc<dyn Output>,
}

impl Client {
    fn observe(&self, direction: &str, json: &[u8]) {
        if self.host.is_observed() {
            let json = String::from_utf8_lossy(json);
            self.host
                .ports
                .reporter
                .event(&format!(r#"{{"type":"message","direction":"{direction}","message":{json}}}"#));
        }
    }

    fn write(&self, line: Vec<u8>) {
        self.observe("toClient", &line);
        self.output.write(line);
    }
}

impl Sink for Client {
    fn send(&self, message: Message) {
        self.write(message.into_line());
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.output.poll_behind_by_at_most(0, cx)
    }
}

struct Stream {
    relay: Rc<Relay>,
    client: Rc<Client>,
    caller: Caller,
    limit: usize,
}

impl Stream {
    async fn read(&self, mut input: Body) {
        let mut lines = Lines::new(self.limit);
        while let Some(Ok(chunk)) = input.next().await {
            let mut rest = chunk.as_slice();
            while let Some(frame) = lines.next(&mut rest) {
                self.accept(frame);
                self.relay.room().await;
                poll_fn(|cx| self.client.output.poll_behind_by_at_most(limits::UNREAD_OUTPUT_BYTES, cx)).await;
            }
        }
        lines.finish().into_iter().for_each(|frame| self.accept(frame));
    }

    fn accept(&self, frame: Frame) {
        let parsed = match frame {
            Frame::Whole(line) => Parsed::new(line),
            Frame::TooLarge(stubs) => {
                let error = Bounded::error(self.limit);
                if stubs.is_empty() {
                    self.relay.refuse("null", &error, &self.caller);
                }
                for stub in stubs {
                    self.relay.turn_away(stub.id.json(), stub.is_request, &error, &self.caller);
                }
                return;
            }
        };
        let batch = matches!(parsed, Parsed::Batch(_)).then(|| {
            let client = self.client.clone();
            self.caller.for_batch(move |array| client.write(array))
        });
        for message in parsed.into_messages() {
            message.iter().for_each(|message| self.client.observe("toServer", message.as_str().as_bytes()));
            self.relay.accept(message, batch.as_ref().unwrap_or(&self.caller));
        }
    }
}
