//! The Worker runtime: a program for each request, and objects with storage, an alarm and sockets that outlive theirs.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    future::ready,
    rc::{Rc, Weak},
};

use futures_channel::mpsc::{UnboundedSender, unbounded};
use futures_util::{StreamExt, future::LocalBoxFuture, stream};
use mcp_gangway::{
    gateway::{self, DurableObject, Gateway, Link, Request, RequestContext, Responder},
    host::{Body, Finally, Host, Http, Notifier, Ports, Task},
    net::Headers,
};
use serde_json::Value;

use super::ports::Platform;
use crate::world::{Gauge, World};

pub const ENDPOINT: &str = "https://gateway.test/mcp";

pub struct Runtime {
    pub world: Rc<World>,
    gateway: Rc<Gateway>,
    http: Rc<dyn Http>,
    objects: RefCell<BTreeMap<String, Rc<Object>>>,
    /// Programs, of requests and of objects, that have not been freed.
    pub programs: Gauge,
    /// How often an object's program has been started.
    pub wakings: Cell<usize>,
    pub evictions: Cell<usize>,
    /// Fails every write, whatever the seed says.
    pub is_store_full: Cell<bool>,
    pub log: RefCell<Vec<Value>>,
}

#[derive(Default)]
pub struct Object {
    pub stored: RefCell<Option<String>>,
    pub alarm: RefCell<Option<Task>>,
    program: RefCell<Option<(Rc<DurableObject>, Task)>>,
    sockets: RefCell<Vec<Rc<Socket>>>,
    serving: RefCell<Vec<Weak<Pipe>>>,
}

pub enum Part {
    Head(u16, Headers),
    Bytes(Vec<u8>),
}

/// The way from a program to a client.
pub struct Pipe {
    runtime: Rc<Runtime>,
    this: Weak<Self>,
    method: String,
    parts: UnboundedSender<Part>,
    is_gone: Cell<bool>,
    pub is_stalled: Cell<bool>,
    pub changed: Notifier,
}

/// A link, as the runtime keeps it for an object.
struct Socket {
    to_worker: UnboundedSender<Vec<u8>>,
    to_program: RefCell<Option<UnboundedSender<Vec<u8>>>>,
    accepted_with: RefCell<Headers>,
}

fn request(method: &str, headers: Headers, body: Body) -> Request {
    Request { method: method.into(), url: ENDPOINT.parse().unwrap(), headers, body }
}

pub fn whole(bytes: &[u8]) -> Body {
    Box::pin(stream::iter([Ok(bytes.to_vec())]))
}

impl Runtime {
    pub fn new(world: &Rc<World>, http: Rc<dyn Http>, options: &Value) -> Rc<Self> {
        let (objects, programs, wakings, evictions, is_store_full, log) = Default::default();
        let (world, gateway) = (world.clone(), Gateway::new(&options.to_string()).unwrap());
        Rc::new(Self { world, gateway, http, objects, programs, wakings, evictions, is_store_full, log })
    }

    fn context(self: &Rc<Self>, object: Option<&Rc<Object>>) -> RequestContext {
        let platform = Platform::new(self, object);
        let host = Host::new(Ports {
            http: self.http.clone(),
            clock: platform.clone(),
            reporter: platform.clone(),
            store: platform.clone(),
            person: None,
            headers: None,
            assertion: None,
            signer: None,
        });
        RequestContext::new(&self.gateway, host, platform.clone(), platform)
    }

    fn pipe(self: &Rc<Self>, method: &str) -> (Rc<Pipe>, impl StreamExt<Item = Part> + Unpin + use<>) {
        let ((parts, received), (is_gone, is_stalled, changed)) = (unbounded(), Default::default());
        let (runtime, method) = (self.clone(), method.to_owned());
        let pipe =
            Rc::new_cyclic(|this| Pipe { runtime, this: this.clone(), method, parts, is_gone, is_stalled, changed });
        let own = pipe.clone();
        let leave = Finally::new(move || {
            own.is_gone.set(true);
            own.changed.notify();
        });
        (pipe, received.inspect(move |_| _ = &leave))
    }

    /// A client leaves by dropping the stream.
    pub fn fetch(
        self: &Rc<Self>,
        method: &str,
        headers: Headers,
        body: Body,
    ) -> (Rc<Pipe>, impl StreamExt<Item = Part> + Unpin + use<>) {
        let ((pipe, parts), context) = (self.pipe(method), self.context(None));
        let tasks = context.host.tasks.clone();
        self.world.tasks.detach(tasks.run(gateway::serve(context, request(method, headers, body), pipe.clone())));
        (pipe, parts)
    }

    fn object(&self, name: &str) -> Rc<Object> {
        self.objects.borrow_mut().entry(name.into()).or_default().clone()
    }

    pub fn awake(&self) -> usize {
        self.objects.borrow().values().filter(|object| object.program.borrow().is_some()).count()
    }

    pub fn stored(&self) -> usize {
        self.objects.borrow().values().filter(|object| object.stored.borrow().is_some()).count()
    }

    fn wake(self: &Rc<Self>, object: &Rc<Object>) -> Rc<DurableObject> {
        if let Some((program, _)) = &*object.program.borrow() {
            return program.clone();
        }
        self.wakings.set(self.wakings.get() + 1);
        let (context, own) = (self.context(Some(object)), object.clone());
        let (tasks, program) = (context.host.tasks.clone(), DurableObject::new(context));
        let life = tasks.run(program.clone().run());
        let task = self.world.tasks.start(async move {
            life.await;
            own.program.take();
        });
        object.program.replace(Some((program.clone(), task)));
        for socket in object.sockets.borrow().iter().filter(|socket| !socket.to_worker.is_closed()) {
            socket.hand_to(&program, "RESUME", socket.accepted_with.borrow().clone());
        }
        program
    }

    /// Rings until the object has dealt with it.
    pub async fn ring(self: Rc<Self>, object: Rc<Object>) {
        loop {
            let (pipe, mut parts) = self.pipe("GET");
            object.serving.borrow_mut().push(Rc::downgrade(&pipe));
            self.wake(&object).accept(request("GET", Headers::default(), whole(&[])), pipe);
            if let Some(Part::Head(204, _)) = parts.next().await {
                return;
            }
            self.world.sleep(2000).await;
        }
    }

    /// Resets one object, as a deployment or a move to another machine does.
    pub fn evict(&self) {
        let objects = self.objects.borrow();
        let Some(object) = objects.values().nth(self.world.below(objects.len() as u64 + 1) as usize) else { return };
        self.evictions.set(self.evictions.get() + 1);
        object.program.take();
        object.sockets.take().iter().for_each(|socket| socket.end());
        object.serving.take().iter().filter_map(Weak::upgrade).for_each(|pipe| pipe.end());
    }
}

impl Responder for Pipe {
    fn whole(&self, status: u16, headers: &Headers, body: &[u8]) {
        self.open(status, headers);
        drop(self.write(body));
        self.end();
    }

    fn forward(&self, object: &str, headers: &Headers, body: &[u8], _: (&Headers, &str)) {
        let (runtime, pipe, object) = (self.runtime.clone(), self.this.upgrade().unwrap(), self.runtime.object(object));
        let request = request(&self.method, headers.clone(), whole(body));
        self.runtime.world.tasks.detach(async move {
            runtime.world.sleep(runtime.world.below(5)).await;
            object.serving.borrow_mut().push(Rc::downgrade(&pipe));
            runtime.wake(&object).accept(request, pipe);
        });
    }

    fn open(&self, status: u16, headers: &Headers) {
        self.parts.unbounded_send(Part::Head(status, headers.clone())).ok();
    }

    fn write(&self, bytes: &[u8]) -> LocalBoxFuture<'_, ()> {
        self.parts.unbounded_send(Part::Bytes(bytes.to_vec())).ok();
        Box::pin(self.changed.until(|| !self.is_stalled.get()))
    }

    fn end(&self) {
        self.parts.close_channel();
    }

    fn gone(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(self.changed.until(|| self.is_gone.get()))
    }

    fn link(&self, object: &str, headers: &Headers) -> Link {
        let ((to_worker, incoming), (to_object, mut sent)) = (unbounded(), unbounded::<Vec<u8>>());
        let (runtime, object, headers) = (self.runtime.clone(), self.runtime.object(object), headers.clone());
        let socket = Rc::new(Socket { to_worker, to_program: RefCell::default(), accepted_with: RefCell::default() });
        // The Worker's end may be dropped at any time, and the object hears of that only when its turn comes.
        let (to_link, mut on_link) = (socket.to_worker.clone(), incoming);
        let (to_reader, reader) = unbounded();
        let world = runtime.world.clone();
        self.runtime.world.tasks.detach(async move {
            while let Some(bytes) = on_link.next().await {
                world.sleep(world.below(3)).await;
                to_reader.unbounded_send(Ok(bytes)).ok();
            }
        });
        self.runtime.world.tasks.detach(async move {
            runtime.world.sleep(runtime.world.below(5)).await;
            socket.hand_to(&runtime.wake(&object), "GET", headers);
            object.sockets.borrow_mut().push(socket.clone());
            loop {
                let message = sent.next().await;
                runtime.world.sleep(runtime.world.below(3)).await;
                if to_link.is_closed() {
                    return;
                }
                runtime.wake(&object);
                match message {
                    Some(bytes) => drop(socket.to_program.borrow().as_ref().unwrap().unbounded_send(bytes)),
                    None => return drop(socket.to_program.take()),
                }
            }
        });
        let closing = to_object.clone();
        let close = Finally::new(move || closing.close_channel());
        let send = Rc::new(move |bytes: &[u8]| drop(to_object.unbounded_send(bytes.to_vec())));
        Link { incoming: Box::pin(reader.inspect(move |_| _ = &close)), send }
    }
}

impl Socket {
    fn hand_to(self: &Rc<Self>, program: &Rc<DurableObject>, method: &str, headers: Headers) {
        let (sender, messages) = unbounded();
        self.to_program.replace(Some(sender));
        program.accept(request(method, headers, Box::pin(messages.map(Ok))), self.clone());
    }
}

impl Responder for Socket {
    fn open(&self, status: u16, headers: &Headers) {
        assert_eq!(status, 101);
        self.accepted_with.replace(headers.clone());
    }

    fn write(&self, bytes: &[u8]) -> LocalBoxFuture<'_, ()> {
        self.to_worker.unbounded_send(bytes.to_vec()).ok();
        Box::pin(ready(()))
    }

    fn end(&self) {
        self.to_worker.close_channel();
    }

    fn gone(&self) -> LocalBoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }

    fn whole(&self, _: u16, _: &Headers, _: &[u8]) {
        unreachable!("a link is always accepted")
    }

    fn forward(&self, _: &str, _: &Headers, _: &[u8], _: (&Headers, &str)) {
        unreachable!("only the Worker forwards")
    }

    fn link(&self, _: &str, _: &Headers) -> Link {
        unreachable!("only the Worker opens links")
    }
}
