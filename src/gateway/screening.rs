//! The checks that the specification asks of a server before it looks at a request.

use serde_json::json;

use super::{Request, Scene, load::Lease, reply::Refusal};
use crate::{
    error::Code,
    http,
    jsonrpc::{Kind, Message, Parsed},
    net::Headers,
    protocol::{self, code, header, meta, method, mirror},
    transport::Knowledge,
};

/// Reads a POST's body within the limits. The lease is held for as long as the request is served.
pub async fn read_post(scene: &Scene, request: &mut Request) -> Result<(Vec<u8>, Lease), Refusal> {
    if !request.headers.has_content_type("application/json") {
        return Err(Refusal::new(415, Code::InvalidRequest, "The Content-Type must be application/json."));
    }
    let limit = scene.gateway.options.max_message_size;
    let too_large = || Refusal::new(413, Code::MessageTooLarge, format!("A message may have {limit} bytes at most."));
    let declared = request.headers.get("content-length").map(|text| text.parse().unwrap_or(usize::MAX));
    if declared.is_some_and(|length| length > limit) {
        return Err(too_large());
    }
    let room = Lease::take(&scene.gateway, declared.unwrap_or(limit / 8), scene.host.now())?;
    let body = http::read_body(&mut request.body, limit).await;
    let body = body.map_err(|error| Refusal::new(400, error.code, "The body broke off."))?.ok_or_else(too_large)?;
    if declared.is_some() {
        return Ok((body, room));
    }
    drop(room);
    let lease = Lease::take(&scene.gateway, body.len(), scene.host.now())?;
    Ok((body, lease))
}

/// The messages in a body, all of which must be valid.
pub fn messages(body: Vec<u8>) -> Result<Vec<Message>, Refusal> {
    let all = Parsed::new(body).into_messages().collect::<Result<_, _>>();
    all.map_err(|invalid| Refusal::of(400, Message::failure(invalid.id.as_deref().unwrap_or("null"), &invalid.error)))
}

/// Whether the header names a revision other than those with a handshake.
pub fn has_other_version(headers: &Headers) -> bool {
    headers.get(header::VERSION).is_some_and(|version| !protocol::HANDSHAKE_VERSIONS.contains(&version))
}

fn mismatch(request: &Message, name: &str) -> Refusal {
    let message = format!("Header mismatch: {name} is missing or differs from the body.");
    Refusal::of(
        400,
        Message::error(request.id_json(), &json!({ "code": code::HEADER_MISMATCH, "message": message }).to_string()),
    )
}

/// Checks a modern request's `_meta`, and its headers against its body.
pub fn check_modern(headers: &Headers, request: &Message, knowledge: &Knowledge) -> Result<(), Refusal> {
    if request.kind() != Kind::Request {
        return Ok(());
    }
    let refuse = |status, code: Code, text: &str| {
        Err(Refusal::of(status, Message::failure(request.id_json(), &code.error(text))))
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
    let tool = name.filter(|_| request.method() == method::CALL_TOOL);
    let Some(mirrored) = tool.and_then(|name| knowledge.param_headers.borrow().get(&*name).cloned()) else {
        return Ok(());
    };
    let arguments = request.object("arguments");
    for param in mirrored.iter() {
        let value = param.value(&arguments);
        if !carries(&param.name, value.as_deref().and_then(mirror::decode).as_deref()) {
            return Err(mismatch(request, &param.name));
        }
    }
    Ok(())
}
