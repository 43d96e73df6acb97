//! A tool's answer as a shell wants it: text as text, and binary content in files.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};

use super::{Console, Exit, json};
use crate::{
    error::{Code, Result},
    jsonrpc::{Kind, Message, Object},
};

const LONGEST_STEM: usize = 64;
/// Any other type is saved as `.bin`, so that a server cannot leave a file that runs when it is opened.
const EXTENSIONS: [&str; 13] =
    ["png", "jpeg", "gif", "webp", "avif", "wav", "mp3", "ogg", "flac", "mp4", "pdf", "zip", "json"];

pub fn exit_for(answer: &Message) -> Exit {
    match (answer.kind(), answer.http_status) {
        (Kind::Result, _) if answer.get("isError") != Some("true") => Exit::Success,
        (_, Some(401 | 403)) => Exit::SignInNeeded,
        _ => Exit::ToolError,
    }
}

/// A result as it came, or `{"error": …}`.
pub fn print_json(answer: &Message, console: &Console) {
    let body = answer.body().unwrap_or("null").replace(['\r', '\n'], "");
    console.print(&if answer.kind() == Kind::Result { body } else { Object::default().with("error", body).json() });
}

/// What a tool that failed has to say goes to stderr, where a pipe does not take it for a result.
pub async fn print(answer: &Message, tool: &str, console: &Console) -> Exit {
    let mut exit = exit_for(answer);
    let show = if exit == Exit::Success { Console::print } else { Console::say };
    if answer.kind() != Kind::Result {
        let (message, code) = (answer.text("message").unwrap_or_default(), answer.get("code").unwrap_or("?"));
        console.say(&format!("The server answered with error {code}: {message}"));
        answer.get("data").inspect(|data| console.say(&json::stable(data)));
        return exit;
    }
    let mut has_text = false;
    for json in answer.elements("content") {
        let block = Object::or_empty(Some(json));
        has_text |= block.get("text").is_some();
        match describe(&block, tool, console).await {
            Ok(text) => show(console, &text),
            Err(error) => {
                console.say(&error.message);
                exit = if exit == Exit::Success { Exit::Failure } else { exit };
            }
        }
    }
    match answer.get("structuredContent").filter(|_| !has_text) {
        Some(structured) => show(console, &json::stable(structured)),
        None if exit == Exit::ToolError && !has_text => console.say("The tool reported an error, and no reason."),
        None => {}
    }
    exit
}

async fn describe(block: &Object<'_>, tool: &str, console: &Console) -> Result<String> {
    let embedded = block.object("resource");
    let content = if embedded.is_empty() { block } else { &embedded };
    if let Some(text) = content.get("text") {
        return Ok(json::as_text(text));
    }
    let Some(encoded) = content.text("data").or(content.text("blob")) else {
        return Ok(content.text("uri").map_or_else(|| json::stable(&block.json()), String::from));
    };
    let media_type = content.text("mimeType").unwrap_or("binary content".into());
    let unsaved = format!("The tool's {media_type:.80} was not saved");
    let digits: Vec<_> = encoded.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
    let bytes =
        STANDARD_NO_PAD.decode(digits).map_err(|_| Code::BadResponse.error("it is not base64.").during(&unsaved))?;
    let safe = |character: char| if character.is_ascii_alphanumeric() { character } else { '_' };
    let stem: String = tool.chars().take(LONGEST_STEM).map(safe).collect();
    let path = console.save(&stem, extension_for(&media_type), &bytes).await.map_err(|error| error.during(&unsaved))?;
    Ok(format!("[{media_type:.80}, {} bytes] {path}", bytes.len()))
}

fn extension_for(media_type: &str) -> &'static str {
    match media_type.split(';').next().unwrap_or_default().trim() {
        "audio/mpeg" => "mp3",
        "application/gzip" => "gz",
        "image/svg+xml" => "svg",
        "text/plain" => "txt",
        other => EXTENSIONS.into_iter().find(|known| other.split('/').nth(1) == Some(known)).unwrap_or("bin"),
    }
}
