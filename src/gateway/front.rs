//! What the Worker itself does with a request: it serves what needs no state, and forwards the rest.

use std::{rc::Rc, slice};

use super::{
    Identity, Request, RequestContext, Responder, access,
    account::Account,
    calls::{self, Origin},
    exchange::Link,
    link::{self, Connection},
    load::Lease,
    login, params, quota,
    reply::{Rejection, Reply},
    screening,
    ticket::{Purpose, Ticket},
    trace, translation,
};
use crate::{
    config::Protocol,
    error::Code,
    host::Level,
    issuer::JWKS_PATH,
    jsonrpc::{Kind, Message},
    layers::Layers,
    net::{Headers, address},
    protocol::{self, meta, method},
    secret::random_token,
    server::{Client, Era, Nobody},
};

const SERVER_CACHE_MS: u64 = 10 * 60_000;
/// It is stored with its session, in a value of 2 MB at most, where a byte may take four.
const INITIALIZE_BYTES: usize = 256 << 10;
/// All that an object is told. The caller's token and cookies stop here.
const FORWARDED: [&str; 4] = ["origin", "content-type", trace::PARENT, trace::STATE];

pub async fn serve(context: RequestContext, mut request: Request, responder: Rc<dyn Responder>) {
    let mut reply = Reply::new(&context.gateway, &request, responder);
    if let Err(rejection) = route(&context, &mut request, &mut reply).await {
        rejection.log(&context);
        screening::discard_body(&context.host, &mut request).await;
        reply.refuse(rejection);
    }
    context.notes.key_fetch.landed().await;
}

async fn route(context: &RequestContext, request: &mut Request, reply: &mut Reply) -> Result<(), Rejection> {
    if context.gateway.login.is_some() && Box::pin(login::serve(context, request, reply)).await {
        return Ok(());
    }
    let (gateway, path) = (&context.gateway, request.url.path());
    // Even a page of the gateway's own host must be listed: under DNS rebinding, an attacker's is one.
    let is_local_page =
        |origin: &str| address::is_loopback(&request.url) && origin == request.url.origin().ascii_serialization();
    if !reply.is_for_listed_origin() && request.headers.get("origin").is_some_and(|origin| !is_local_page(origin)) {
        return Err(Rejection::new(403, Code::Cors, "This origin is not among the gateway's origins."));
    }
    if request.method == "OPTIONS" {
        reply.headers.push("access-control-allow-methods", "GET, POST, DELETE");
        reply.headers.push(
            "access-control-allow-headers",
            request.headers.get("access-control-request-headers").unwrap_or_default(),
        );
        reply.headers.push("access-control-max-age", "7200");
        reply.empty(204);
        return Ok(());
    }
    if path != gateway.options.path {
        let document = match path.strip_prefix(access::METADATA_PATH) {
            Some(rest) if rest.is_empty() || rest == gateway.options.path => access::metadata(gateway, &request.url),
            _ => gateway
                .options
                .mint
                .as_ref()
                .filter(|_| path == JWKS_PATH)
                .map(|it| gateway.issuer(it))
                .transpose()?
                .map(|it| it.jwks()),
        };
        let missing =
            || Rejection::new(404, Code::HttpStatus, format!("The MCP endpoint is {}.", gateway.options.path));
        reply.json(200, document.ok_or_else(missing)?.to_string().as_bytes());
        return Ok(());
    }
    let identity = match &gateway.login {
        Some(_) => Box::pin(login::authenticate(context, request)).await?,
        None => access::authenticate(context, request).await?,
    };
    context.notes.account.set(Account::of(gateway, &identity, &request.headers));
    context.notes.subject.replace(identity.subject.clone());
    let is_upgrade = request.headers.get("upgrade").is_some_and(|it| it.eq_ignore_ascii_case("websocket"));
    if is_upgrade && access::subprotocols(request).any(|protocol| protocol == "mcp") {
        reply.headers.push("sec-websocket-protocol", "mcp");
    }
    let front = Front { context, identity, reply };
    match (request.method.as_str(), screening::session_of(&request.headers)?) {
        ("GET", _) if is_upgrade => {
            let (id, socket) = (random_token()?, Connection::Socket(&mut request.body));
            link::hold(context, &front.identity, socket, reply, || front.link(Purpose::Socket, &id)).await?;
        }
        ("GET", Some(id)) => {
            link::hold(context, &front.identity, Connection::Stream, reply, || front.link(Purpose::Session, &id))
                .await?;
        }
        ("DELETE", Some(id)) => front.forward(request, Purpose::Session, &id, None, &[]),
        ("POST", Some(id)) => {
            let (body, _lease) = screening::read_post(context, request).await?;
            front.forward(request, Purpose::Session, &id, None, &body);
        }
        ("POST", None) => return front.post_without_session(request).await,
        _ => {
            return Err(Rejection::new(405, Code::InvalidRequest, "Only a session can be read or deleted.")
                .with("allow", "POST"));
        }
    }
    Ok(())
}

struct Front<'a> {
    context: &'a RequestContext,
    identity: Rc<Identity>,
    reply: &'a Reply,
}

impl Front<'_> {
    /// An object's name depends on its caller, so another caller's session id leads to an empty one.
    fn object(&self, purpose: Purpose, id: &str) -> String {
        let kind = if purpose == Purpose::Translation { "translation" } else { "session" };
        access::digest(&[kind, &self.identity.key(&self.context.gateway), id])
    }

    fn with_ticket(&self, headers: Headers, purpose: Purpose, detail: Option<String>) -> Headers {
        let ticket = Ticket { purpose, identity: Identity::clone(&self.identity), detail };
        ticket.attach(self.context.notes.account.get().attach(headers))
    }

    fn forward(&self, request: &Request, purpose: Purpose, id: &str, detail: Option<String>, body: &[u8]) {
        let kept = FORWARDED.iter().filter_map(|name| Some((name, request.headers.get(name)?)));
        let headers = kept.fold(Headers::default(), |all, (name, value)| all.with(name, value));
        self.reply.forward(&self.object(purpose, id), &self.with_ticket(headers, purpose, detail), body);
    }

    fn link(&self, purpose: Purpose, id: &str) -> Link {
        let headers = self.with_ticket(Headers::default().with("upgrade", "websocket"), purpose, None);
        self.reply.responder.link(&self.object(purpose, id), &headers)
    }

    async fn post_without_session(&self, request: &mut Request) -> Result<(), Rejection> {
        let (body, lease) = screening::read_post(self.context, request).await?;
        let batch = || Rejection::new(400, Code::InvalidRequest, "A batch needs a session.");
        let [message]: [Message; 1] = screening::messages(body)?.try_into().map_err(|_| batch())?;
        let is_modern = protocol::declared_version(&message).is_some();
        if message.method() == method::INITIALIZE && message.kind() == Kind::Request && !is_modern {
            screening::check_size(message.as_str().len(), INITIALIZE_BYTES)?;
            let id = random_token()?;
            self.forward(request, Purpose::Open, &id.clone(), Some(id), message.as_str().as_bytes());
            return Ok(());
        }
        if !is_modern && !screening::has_other_version(&request.headers) {
            let error = Code::InvalidRequest.error("Mcp-Session-Id is missing. Begin with initialize.");
            return Err(Rejection::of(400, Message::failure(message.id_json(), &error)));
        }
        self.modern(request, message, lease).await
    }

    async fn modern(&self, request: &Request, mut message: Message, lease: Lease) -> Result<(), Rejection> {
        let RequestContext { gateway, host, .. } = self.context;
        let (key, now) = (self.identity.key(gateway), host.unix_ms());
        let cache = gateway.server_caches.get(&key, now);
        let cache = cache.unwrap_or_else(|| gateway.server_caches.insert(&key, Rc::default(), now + SERVER_CACHE_MS));
        screening::check_modern(&request.headers, &message, cache.param_headers())?;
        trace::adopt(&request.headers, &mut message);

        let never_translates = (gateway.config.options.protocol == Protocol::Legacy).then_some(Era::Modern);
        let era = match never_translates.or(gateway.known_era(now)) {
            // A router's tables need an object just as a handshake-era session does.
            _ if gateway.has_several_servers() => Era::Handshake,
            Some(era) => era,
            None => Box::pin(self.find_era(&message)).await?,
        };
        if era == Era::Handshake {
            // Modern clients have no session, so those that look alike share the one that is kept for them.
            let about = message.object("_meta");
            let address = request.headers.get("cf-connecting-ip").filter(|_| self.identity.subject.is_none());
            let traits =
                [about.get(meta::CLIENT_INFO), about.get(meta::CAPABILITIES), address].map(Option::unwrap_or_default);
            let id = access::digest(&traits);
            return self.translated(request, message, lease, &id).await;
        }
        quota::admit(self.context, &lease, slice::from_ref(&message)).await?;
        let context = params::passing_on(self.context, &request.headers);
        let layers = Layers { cache, era: Some(Era::Modern), relays_version_refusals: true, stands_in: false };
        let relay = context.relay(&self.identity, &gateway.config, &layers, None)?;
        let origin = Origin::new(&context, &self.identity, lease);
        calls::serve_modern(&relay, message, &origin, self.reply, Box::new(|_| None)).await;
        drop(origin);
        // The upstream was deployed anew, and this request had a session of its own to get its answer.
        if relay.status().era == Some(Era::Handshake) {
            gateway.learn_era(Era::Handshake, host.unix_ms());
            relay.close().await;
        }
        Ok(())
    }

    async fn translated(&self, request: &Request, message: Message, lease: Lease, id: &str) -> Result<(), Rejection> {
        if message.method() != method::LISTEN || message.kind() != Kind::Request {
            self.forward(request, Purpose::Translation, id, None, message.as_str().as_bytes());
            return Ok(());
        }
        quota::admit(self.context, &lease, slice::from_ref(&message)).await?;
        let (origin, link) = (Origin::new(self.context, &self.identity, lease), self.link(Purpose::Translation, id));
        Ok(translation::serve_listen(message, &origin, self.reply, link).await?)
    }

    async fn find_era(&self, message: &Message) -> Result<Era, Rejection> {
        let RequestContext { gateway, host, .. } = self.context;
        let lease = Lease::new(self.context);
        lease.admit(slice::from_ref(message))?;
        let endpoint = self.context.endpoint(&self.identity, &gateway.config)?;
        let translator = Layers::default().translator(&endpoint, &(Rc::new(Nobody) as Rc<dyn Client>));
        let unknown = || Code::BadResponse.error("The upstream gave no answer to server/discover.");
        let found = translator.find_era(message).await.and_then(|era| era.ok_or_else(unknown));
        // The server tells only those who have connected it, and the others need no session to be invited.
        if gateway.upstreams.iter().any(|it| it.is_personal()) && found.as_ref().is_err_and(login::needs_connecting) {
            return Ok(Era::Modern);
        }
        // An upstream that is down now is most likely still of the era that it had.
        let era = found.or_else(|error| {
            endpoint.host().log(Level::Warn, &error.message);
            let stale = gateway.known_era(0);
            stale.ok_or_else(|| Rejection::of(502, Message::failure(message.id_json(), &calls::for_caller(&error))))
        })?;
        gateway.learn_era(era, host.unix_ms());
        Ok(era)
    }
}
