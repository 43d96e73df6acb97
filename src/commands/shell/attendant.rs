//! The person at the terminal as a server's client: they see progress, and answer questions.

use std::{
    rc::Rc,
    task::{Context, Poll},
};

use futures_channel::oneshot;
use futures_util::lock::Mutex;

use super::{
    Console,
    json::as_text,
    schema::{Parameter, Schema},
    terminal::one_line,
};
use crate::{
    host::{Host, race},
    jsonrpc::{Message, Object},
    protocol::{method, tasks},
    server::{Client, Nobody, Question, QuestionReply},
};

pub struct Attendant {
    host: Rc<Host>,
    console: Console,
    can_answer: bool,
    /// Held by the question that is on the screen.
    screen: Rc<Mutex<()>>,
}

impl Attendant {
    pub fn new(host: &Rc<Host>, console: &Console, can_answer: bool) -> Rc<Self> {
        Rc::new(Self { host: host.clone(), console: console.clone(), can_answer, screen: Rc::default() })
    }

    pub fn capabilities(&self) -> &'static str {
        if self.can_answer { r#"{"elicitation":{"form":{},"url":{}}}"# } else { "{}" }
    }
}

impl Client for Attendant {
    fn notify(&self, notification: Message) {
        let number = |key| notification.get(key).and_then(|json| json.parse::<f64>().ok());
        let line = match (notification.method(), notification.text("message"), number("progress"), number("total")) {
            (method::PROGRESS, message, Some(done), Some(total)) if total > 0.0 => {
                format!("{}% {}", (100.0 * done / total) as u64, message.unwrap_or_default())
            }
            (method::PROGRESS, Some(message), ..) => message.into_owned(),
            (method::PROGRESS, ..) => format!("Working ({})", notification.get("progress").unwrap_or_default()),
            (tasks::STATUS, ..) => notification.text("statusMessage").unwrap_or_default().into_owned(),
            _ => return,
        };
        if self.screen.try_lock().is_some() {
            self.console.show_progress(&line);
        }
    }

    fn ask(&self, request: Message) -> Question {
        match request.method() {
            method::PING => return Question::answered(request.reply("{}")),
            method::ELICIT if self.can_answer => {}
            _ => return Nobody.ask(request),
        }
        let (withdraw, withdrawn) = oneshot::channel::<()>();
        let (reply, question) = Question::new(move |_| drop(withdraw));
        let (console, screen) = (self.console.clone(), self.screen.clone());
        let asking = async move {
            let _turn = screen.lock().await;
            let result = elicit(&request, &console).await.unwrap_or_else(|| r#"{"action":"cancel"}"#.into());
            reply.send(QuestionReply { message: request.reply(&result), held: None }).ok();
        };
        self.host.tasks.detach(race(async { withdrawn.await.unwrap_or_default() }, asking));
        question
    }

    fn poll_ready(&self, _: &mut Context) -> Poll<()> {
        Poll::Ready(())
    }
}

/// The JSON text of the result, or `None` if the input ends first.
async fn elicit(request: &Message, console: &Console) -> Option<String> {
    const DECLINED: &str = r#"{"action":"decline"}"#;
    let accepted = Object::default().with("action", "\"accept\"");
    console.say(&format!("The server asks: {}", request.text("message").unwrap_or_default()));
    if request.text("mode").as_deref() == Some("url") {
        console.say(&format!("  {}", one_line(&request.text("url").unwrap_or_default())));
        let agrees = agrees(console, "Open this page yourself if you trust it. Go on?").await?;
        return Some(if agrees { accepted.json() } else { DECLINED.into() });
    }
    let fields = Schema::new(request.get("requestedSchema").unwrap_or_default()).parameters();
    if !agrees(console, if fields.is_empty() { "Do you agree?" } else { "Answer?" }).await? {
        return Some(DECLINED.into());
    }
    let mut content = Object::default();
    for field in fields {
        if let Entry::Value(json) = ask_for(&field, console).await? {
            content = content.with(&field.name, json);
        }
    }
    Some(accepted.with("content", content.json()).json())
}

/// There is no default, so that a stray Enter agrees to nothing.
async fn agrees(console: &Console, question: &str) -> Option<bool> {
    loop {
        if let Some(agrees) = yes_or_no(&console.prompt(&format!("{question} [y/n] ")).await?) {
            return Some(agrees);
        }
    }
}

fn yes_or_no(line: &str) -> Option<bool> {
    match line.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

enum Entry {
    Value(String),
    LeftOut,
}

async fn ask_for(Parameter { name, schema, is_required }: &Parameter<'_>, console: &Console) -> Option<Entry> {
    let (default, kind) = (schema.first("default"), schema.describe_fully());
    schema.first("description").inspect(|json| console.say(&format!("  {}", one_line(&as_text(json)))));
    let label = schema.first("title").map_or_else(|| name.clone(), |json| as_text(&json));
    let note = match &default {
        Some(json) => format!("; Enter for {}", as_text(json)),
        None if *is_required => String::new(),
        None => "; optional".into(),
    };
    loop {
        let line = console.prompt(&format!("{}: ", one_line(&format!("{label} ({kind}{note})")))).await?;
        let json = match yes_or_no(&line).filter(|_| schema.takes("boolean")) {
            Some(agrees) => Some(agrees.to_string()),
            None if line.is_empty() && default.is_none() && !is_required => return Some(Entry::LeftOut),
            None if line.is_empty() => default.clone(),
            None if schema.takes("array") && !line.starts_with('[') => {
                schema.read_all(&line.split(',').map(str::trim).collect::<Vec<_>>())
            }
            None => schema.read_all(&[&line]),
        };
        match json {
            Some(json) => return Some(Entry::Value(json)),
            None => console.say(&format!("It must be {kind}.")),
        }
    }
}
