//! The checks that the specification asks of a server before it looks at a request.

use futures_util::StreamExt;
use serde_json::json;

use super::{
    Request, RequestContext,
    load::{Lease, STALL, time_for},
    reply::Rejection,
};
use crate::{
    error::{Code, Error},
    host::Host,
    jsonrpc::{self, Kind, Message, Parsed},
    limits,
    net::Headers,
    protocol::{self, code, header, meta, method, mirror, param_headers::ParamHeaderCache},
};

/// Each member of a batch, however short, takes some 200 bytes once it is parsed.
const BATCH_BYTES: usize = 128 << 10;
const DISCARDED_BYTES: usize = 32 << 20;

/// The size limit for a message that begins like this.
pub fn limit_for(context: &RequestContext, start: &[u8]) -> usize {
    let is_batch = start.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'[');
    context.gateway.options.max_message_size.min(if is_batch { BATCH_BYTES } else { usize::MAX })
}

pub fn too_large(limit: usize) -> Error {
    Code::MessageTooLarge.error(format!("This message may have {limit} bytes at most."))
}

pub fn check_size(bytes: usize, limit: usize) -> Result<(), Rejection> {
    if bytes > limit { Err(Rejection::of(413, Message::failure("null", &too_large(limit)))) } else { Ok(()) }
}

/// Reads a POST's body within the limits. The lease is held for as long as the request is served.
pub async fn read_post(context: &RequestContext, request: &mut Request) -> Result<(Vec<u8>, Lease), Rejection> {
    if !request.headers.has_content_type("application/json") {
        return Err(Rejection::new(415, Code::InvalidRequest, "The Content-Type must be application/json."));
    }
    let limit = context.gateway.options.max_message_size;
    let declared = request.headers.get("content-length").map(|text| text.parse().unwrap_or(usize::MAX));
    let (lease, mut body) = (Lease::new(context), Vec::new());
    let mut room = declared.unwrap_or(0);
    let (host, started) = (&context.host, context.host.now());
    loop {
        check_size(room, limit)?;
        lease.hold_request(room)?;
        let patience = time_for(body.len()).saturating_sub(host.since(started)).min(STALL);
        let chunk = host.within(patience, request.body.next()).await;
        let chunk = chunk.ok_or_else(|| Rejection::new(408, Code::Timeout, "The body came too slowly."))?.transpose();
        let Some(chunk) = chunk.map_err(|error| Rejection::new(400, error.code, "The body broke off."))? else { break };
        jsonrpc::append(&mut body, &chunk, declared.unwrap_or(limit));
        room = declared.unwrap_or(body.capacity().min(limit)).max(body.len());
    }
    check_size(body.len(), limit_for(context, &body))?;
    Ok((body, lease))
}

/// Reads what is left of a refused request. A client that is cut off while it sends never sees the rejection.
pub async fn discard_body(host: &Host, request: &mut Request) {
    let (started, mut bytes) = (host.now(), 0);
    while request.method == "POST" && bytes < DISCARDED_BYTES && host.since(started) < STALL {
        let Some(Some(Ok(chunk))) = host.within(limits::LINGER, request.body.next()).await else { return };
        bytes += chunk.len();
    }
}

/// The messages in a body, all of which must be valid.
pub fn messages(body: Vec<u8>) -> Result<Vec<Message>, Rejection> {
    let all = Parsed::new(body).into_messages().collect::<Result<_, _>>();
    all.map_err(|invalid| Rejection::of(400, Message::failure(invalid.id.as_deref().unwrap_or("null"), &invalid.error)))
}

/// Whether the header names a revision other than those with a handshake.
pub fn has_other_version(headers: &Headers) -> bool {
    headers.get(header::VERSION).is_some_and(|version| !protocol::HANDSHAKE_VERSIONS.contains(&version))
}

/// The session that a request names. A modern request has none, whatever it says.
pub fn session_of(headers: &Headers) -> Result<Option<String>, Rejection> {
    match headers.get(header::SESSION).filter(|_| headers.get(header::VERSION) != Some(protocol::MODERN)) {
        Some(_) if has_other_version(headers) => {
            Err(Rejection::new(400, Code::InvalidRequest, "A session cannot have this MCP-Protocol-Version."))
        }
        id => Ok(id.map(String::from)),
    }
}

fn mismatch(request: &Message, name: &str) -> Rejection {
    let message = format!("Header mismatch: {name} is missing or differs from the body.");
    Rejection::of(
        400,
        Message::error(request.id_json(), &json!({ "code": code::HEADER_MISMATCH, "message": message }).to_string()),
    )
}

/// Checks a modern request's `_meta`, and its headers against its body.
pub fn check_modern(headers: &Headers, request: &Message, param_headers: &ParamHeaderCache) -> Result<(), Rejection> {
    if request.kind() != Kind::Request {
        return Ok(());
    }
    let refuse = |status, code: Code, text: &str| {
        Err(Rejection::of(status, Message::failure(request.id_json(), &code.error(text))))
    };
    let about = request.object("_meta");
    let Some(version) = about.text(meta::VERSION).filter(|_| about.get(meta::CAPABILITIES).is_some()) else {
        return refuse(
            400,
            Code::InvalidParams,
            "The request's _meta needs a protocol version and client capabilities.",
        );
    };
    if request.is_ambiguous() || ["name", "uri", "_meta"].iter().any(|key| request.is_member_ambiguous(key)) {
        return refuse(400, Code::InvalidRequest, "The request has a duplicated key.");
    }
    let carries = |name: &str, value: Option<&str>| headers.get(name).and_then(mirror::decode).as_deref() == value;
    let name = mirror::name_of(request);
    let expected =
        [(header::VERSION, Some(&*version)), (header::METHOD, Some(request.method())), (header::NAME, name.as_deref())];
    if let Some((name, _)) = expected.iter().find(|(name, value)| value.is_some() && !carries(name, *value)) {
        return Err(mismatch(request, name));
    }
    if request.method() == method::INITIALIZE {
        return refuse(404, Code::MethodNotFound, "This revision has no initialize.");
    }
    for (name, value) in param_headers.for_call(request) {
        if !carries(&name, value.as_deref().and_then(mirror::decode).as_deref()) {
            return Err(mismatch(request, &name));
        }
    }
    Ok(())
}
