//! The error codes that the modern revision has retired.

use crate::{
    error::{Code, Result},
    jsonrpc::{Message, Object, elements},
    limits,
    protocol::{self, capabilities, code, method},
};

const URL_ELICITATION_REQUIRED: i64 = -32042;

/// `capabilities` is `None` during a request in which the client cannot be asked anything.
pub fn modernise(answer: &mut Message, capabilities: Option<&str>) {
    match answer.error_code() {
        Some(code::RESOURCE_NOT_FOUND) => answer.set("code", &code::INVALID_PARAMS.to_string()),
        Some(URL_ELICITATION_REQUIRED) => match capabilities.and_then(|declared| visits(answer, declared)) {
            Some(questions) => *answer = answer.reply(&protocol::input_required(questions).json()),
            None => answer.set("code", &Code::Untranslatable.json_rpc().to_string()),
        },
        _ => {}
    }
}

/// The error means "send the user to these pages, then call again", as `input_required` without a state does.
fn visits(error: &Message, declared: &str) -> Option<String> {
    let (data, declared) = (error.object("data"), Object::parse(declared)?);
    let mut questions = Object::default();
    for (index, json) in elements(data.get("elicitations")?).take(limits::QUESTIONS_PER_CALL).enumerate() {
        let params = Object::parse(json)?.without("elicitationId");
        capabilities::require(&declared, method::ELICIT, &params).ok()?;
        questions.push(format!("\"visit-{index}\""), protocol::input_request(method::ELICIT, Some(&params.json())));
    }
    (!questions.is_empty()).then(|| questions.json())
}

/// Takes the replies to those questions off the new call, which is made only if the user agreed.
pub fn take_consent(request: &mut Message) -> Result<()> {
    let is_accepted = |(_, reply)| Object::or_empty(Some(reply)).text("action").as_deref() == Some("accept");
    if !request.object("inputResponses").members().all(is_accepted) {
        return Err(Code::InvalidParams.error("The server needs a visit to a page, which the user has declined."));
    }
    request.remove("inputResponses");
    Ok(())
}
