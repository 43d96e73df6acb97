//! A relay between a pair of byte streams: lines in, lines out.

use std::{
    future::poll_fn,
    rc::Rc,
    task::{Context, Poll},
};

use futures_util::StreamExt;

use super::{
    batch::Batch,
    caller::{Answers, Caller, Sink, as_message},
    relay::Relay,
};
use crate::{
    error::{Code, Error, Result},
    host::{Body, Direction, Host, Output, race},
    jsonrpc::{Bounded, Frame, Lines, Message, Parsed},
    limits,
    target::Target,
};

/// Starts a bridge. The future relays until `input` has ended and been answered, or `stop` gives a reason.
pub fn run(
    host: &Rc<Host>,
    target: &Target,
    input: Body,
    output: Rc<dyn Output>,
    stop: impl Future<Output = Error> + 'static,
) -> Result<impl Future<Output = ()> + 'static> {
    let writer = Rc::new(Writer { host: host.clone(), output });
    let relay = Relay::new(host, target.max_calls(), writer.clone(), |unasked| target.connect(unasked))?;
    let caller = relay.caller(writer.clone(), writer.clone());
    let stream = Stream { relay, writer, caller, limit: target.max_message_size() };
    Ok(async move {
        let relay = &stream.relay;
        let serve = async {
            stream.read(input).await;
            relay.drain().await;
            let seconds = limits::DRAIN.as_secs();
            Code::Closed.error(format!("The client closed its side, and no answer came in the {seconds} s after that."))
        };
        relay.fail_all(&race(serve, stop).await);
        relay.close().await;
    })
}

/// Writes messages as lines.
struct Writer {
    host: Rc<Host>,
    output: Rc<dyn Output>,
}

impl Writer {
    fn observe(&self, direction: Direction, json: &[u8]) {
        if self.host.is_observed() {
            self.host.ports.reporter.message(direction, &String::from_utf8_lossy(json));
        }
    }

    fn write(&self, line: Vec<u8>) {
        self.observe(Direction::ToClient, &line);
        self.output.write(line);
    }
}

impl Answers for Writer {
    fn answer(&self, id: &str, outcome: Result<Message>) {
        self.send(as_message(id, outcome));
    }
}

impl Sink for Writer {
    fn send(&self, message: Message) {
        self.write(message.into_line());
    }

    fn poll_ready(&self, cx: &mut Context) -> Poll<()> {
        self.output.poll_behind_by_at_most(0, cx)
    }
}

struct Stream {
    relay: Rc<Relay>,
    writer: Rc<Writer>,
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
                poll_fn(|cx| self.writer.output.poll_behind_by_at_most(limits::UNREAD_OUTPUT_BYTES, cx)).await;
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
            let writer = self.writer.clone();
            self.caller.answering_to(Rc::new(Batch::new(move |array| writer.write(array))))
        });
        for message in parsed.into_messages() {
            message.iter().for_each(|message| self.writer.observe(Direction::ToServer, message.as_str().as_bytes()));
            self.relay.accept(message, batch.as_ref().unwrap_or(&self.caller));
        }
    }
}
