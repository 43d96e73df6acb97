//! What the Worker itself does with a request: it serves what needs no state, and forwards the rest.

use std::rc::Rc;

use super::{
    Identity, Request, Responder, Scene, access, calls,
    load::Lease,
    object::{Purpose, Ticket},
    params,
    reply::{Refusal, Reply},
    screening,
};
use crate::{
    config::Protocol,
    error::Code,
    host::Level,
    issuer::JWKS_PATH,
    jsonrpc::{Kind, Message},
    net::{Headers, address},
    protocol::{self, meta, method},
    secret::random_token,
    transport::{Era, Knowledge, Nowhere},
};

const KNOWLEDGE_MS: u64 = 10 * 60_000;
/// It is stored with its session, in a value of 2 MB at most, where a byte may take four.
const INITIALIZE_BYTES: usize = 256 << 10;
/// All that an object is told. The caller's token and cookies stop here.
const FORWARDED: [&str; 3] = ["origin", "upgrade", "content-type"];

pub async fn serve(scene: Scene, mut request: Request, responder: Rc<dyn Responder>) {
    let mut reply = Reply::new(&scene.gateway, &request, responder);
    if let Err(refusal) = route(&scene, &mut request, &mut reply).await {
        screening::discard_body(&scene.host, &mut request).await;
        reply.refuse(refusal);
    }
}

async fn route(scene: &Scene, request: &mut Request, reply: &mut Reply) -> Result<(), Refusal> {
    let (gateway, path) = (&scene.gateway, request.url.path());
    // Even a page of the gateway's own host must be listed: under DNS rebinding, an attacker's is one.
    let is_local_page =
        |origin: &str| address::is_loopback(&request.url) && origin == request.url.origin().ascii_serialization();
    if !reply.is_for_listed_origin() && request.headers.get("origin").is_some_and(|origin| !is_local_page(origin)) {
        return Err(Refusal::new(403, Code::Cors, "This origin is not among the gateway's origins."));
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
        let missing = || Refusal::new(404, Code::HttpStatus, format!("The MCP endpoint is {}.", gateway.options.path));
        reply.json(200, document.ok_or_else(missing)?.to_string().as_bytes());
        return Ok(());
    }
    let identity = access::authenticate(scene, request).await?;
    let front = Front { scene, identity, reply };
    match (request.method.as_str(), screening::session_of(&request.headers)?) {
        ("GET", _) if request.headers.get("upgrade").is_some_and(|it| it.eq_ignore_ascii_case("websocket")) => {
            let protocol = access::subprotocols(request).find(|protocol| *protocol == "mcp").map(String::from);
            front.forward(request, Purpose::Socket, &random_token()?, protocol, &[]);
        }
        ("GET" | "DELETE", Some(id)) => front.forward(request, Purpose::Session, &id, None, &[]),
        ("POST", Some(id)) => {
            let (body, _lease) = screening::read_post(scene, request).await?;
            front.forward(request, Purpose::Session, &id, None, &body);
        }
        ("POST", None) => return front.post_without_session(request).await,
        _ => {
            return Err(
                Refusal::new(405, Code::InvalidRequest, "Only a session can be read or deleted.").with("allow", "POST")
            );
        }
    }
    Ok(())
}

struct Front<'a> {
    scene: &'a Scene,
    identity: Rc<Identity>,
    reply: &'a Reply,
}

impl Front<'_> {
    /// An object's name depends on its caller, so another caller's session id leads to an empty one.
    fn forward(&self, request: &Request, purpose: Purpose, id: &str, detail: Option<String>, body: &[u8]) {
        let kind = if purpose == Purpose::Translation { "translation" } else { "session" };
        let name = access::digest(&[kind, &self.identity.key(&self.scene.gateway), id]);
        let kept = FORWARDED.iter().filter_map(|name| Some((name, request.headers.get(name)?)));
        let headers = kept.fold(Headers::default(), |all, (name, value)| all.with(name, value));
        let ticket = Ticket { purpose, identity: Identity::clone(&self.identity), detail };
        self.reply.forward(&name, &ticket.attach(headers), body);
    }

    async fn post_without_session(&self, request: &mut Request) -> Result<(), Refusal> {
        let (body, lease) = screening::read_post(self.scene, request).await?;
        let batch = || Refusal::new(400, Code::InvalidRequest, "A batch needs a session.");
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
            return Err(Refusal::of(400, Message::failure(message.id_json(), &error)));
        }
        self.modern(request, message, lease).await
    }

    async fn modern(&self, request: &Request, message: Message, lease: Lease) -> Result<(), Refusal> {
        let Scene { gateway, host, .. } = self.scene;
        let (key, now) = (self.identity.key(gateway), host.unix_ms());
        let knowledge = gateway.knowledge.get(&key, now);
        let knowledge: Rc<Knowledge> =
            knowledge.unwrap_or_else(|| gateway.knowledge.insert(&key, Rc::default(), now + KNOWLEDGE_MS));
        screening::check_modern(&request.headers, &message, &knowledge)?;

        let never_translates = (gateway.config.options.protocol == Protocol::Legacy).then_some(Era::Modern);
        let era = match never_translates.or(gateway.known_era(now)) {
            Some(era) => era,
            None => Box::pin(self.find_era(&message)).await?,
        };
        if era == Era::Handshake {
            // Modern clients have no session, so those that look alike share the one that is kept for them.
            let about = message.object("_meta");
            let address = request.headers.get("cf-connecting-ip").filter(|_| self.identity.subject.is_none());
            let traits =
                [about.get(meta::CLIENT_INFO), about.get(meta::CAPABILITIES), address].map(Option::unwrap_or_default);
            self.forward(request, Purpose::Translation, &access::digest(&traits), None, message.as_str().as_bytes());
            return Ok(());
        }
        lease.admit(1)?;
        knowledge.era.set(Some(Era::Modern));
        let scene = params::passing_on(self.scene, &request.headers);
        let relay = scene.relay(&self.identity, &gateway.config, &knowledge, Rc::new(Nowhere))?;
        relay.upstream.stateless.negotiates.set(false);
        calls::serve_modern(&scene, &relay, message, &self.identity, self.reply, lease, Box::new(|_| {})).await;
        Ok(())
    }

    async fn find_era(&self, message: &Message) -> Result<Era, Refusal> {
        let Scene { gateway, host, .. } = self.scene;
        let lease = Lease::new(self.scene);
        lease.admit(1)?;
        let prober = self.scene.relay(&self.identity, &gateway.config, &Rc::default(), Rc::new(Nowhere))?;
        let unknown = || Code::BadResponse.error("The upstream gave no answer to server/discover.");
        let found = prober.upstream.era(message).await.and_then(|era| era.ok_or_else(unknown));
        // An upstream that is down now is most likely still of the era that it had.
        let era = found.or_else(|error| {
            prober.host.log(Level::Warn, &error.message);
            let stale = gateway.known_era(0);
            stale.ok_or_else(|| Refusal::of(502, Message::failure(message.id_json(), &calls::for_caller(&error))))
        })?;
        gateway.learn_era(era, host.unix_ms());
        Ok(era)
    }
}
