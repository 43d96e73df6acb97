//! `tools` and `call`: using a server from a shell.

mod arguments;
mod attendant;
mod json;
mod result;
mod schema;
mod terminal;
mod tools;

use std::{cell::Cell, pin::pin, rc::Rc};

use arguments::Arguments;
use attendant::Attendant;
use futures_util::future::{Either, LocalBoxFuture, select};
use serde::{Deserialize, Serialize};
use terminal::Console;
pub use terminal::Terminal;
use tools::ToolList;

use super::visitor::Visitor;
use crate::{
    error::{Code, Error, Result},
    host::Host,
    jsonrpc::{Message, Object, quote},
    layers::invitation::SIGN_IN_TOOL,
    limits,
    protocol::{self, method},
    target::Target,
};

#[derive(Deserialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub struct ShellCommand {
    /// The tool to call. Without one, the tools are listed.
    tool: Option<String>,
    /// Its `NAME=VALUE` words.
    pairs: Vec<String>,
    /// Its arguments as one JSON object.
    arguments: Option<String>,
    /// The text of a saved list.
    expected: Option<String>,
    as_json: bool,
    /// Whether a person is there to sign in.
    is_attended: bool,
    /// Whether they can also type answers.
    can_answer: bool,
}

/// How a command ended. The host gives each its exit code.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(target_arch = "wasm32", derive(tsify::Tsify))]
#[serde(rename_all = "camelCase")]
pub enum Exit {
    Success,
    Failure,
    Usage,
    SignInNeeded,
    /// The tool has not run, so trying again is safe.
    Unreachable,
    ToolError,
}

fn usage(message: impl Into<String>) -> Error {
    Code::InvalidOption.error(message)
}

struct Shell {
    visitor: Visitor,
    console: Console,
    capabilities: &'static str,
    /// The id of the call, from when it may be running.
    call_id: Cell<Option<String>>,
}

/// When `interruption` comes, the call is cancelled.
pub async fn run(
    host: Rc<Host>,
    mut target: Target,
    command: ShellCommand,
    terminal: Rc<dyn Terminal>,
    interruption: LocalBoxFuture<'static, ()>,
) -> Result<Exit> {
    let console = Console::new(terminal);
    let attendant = Attendant::new(&host, &console, command.can_answer);
    // Some servers offer more tools to a client that answers questions. A list should not depend on who watches.
    let capabilities = if command.tool.is_some() { attendant.capabilities() } else { "{}" };
    if let Target::Several(several) = &mut target {
        several.narrow_for_command(command.tool.as_deref());
    }
    let visitor = Visitor::with_client(&host, &target, attendant)?;
    if !command.is_attended {
        visitor.endpoints.iter().filter_map(|endpoint| endpoint.oauth()).for_each(|oauth| oauth.never_ask_person());
    }
    let shell = Shell { visitor, console, capabilities, call_id: Cell::default() };
    let exit = match select(pin!(shell.carry_out(&command)), interruption).await {
        Either::Left((outcome, _)) => outcome.unwrap_or_else(|error| shell.report(&error)),
        // The call keeps its socket meanwhile, or the server would see only a broken stream.
        Either::Right(_) => shell.cancel().await,
    };
    shell.console.show_progress("");
    shell.visitor.close().await;
    Ok(exit)
}

impl Shell {
    async fn carry_out(&self, command: &ShellCommand) -> Result<Exit> {
        match &command.tool {
            Some(tool) => self.call(tool, command).await,
            None => self.list(command).await,
        }
    }

    async fn list(&self, command: &ShellCommand) -> Result<Exit> {
        let expected = command.expected.as_deref().map(ToolList::from_saved).transpose()?;
        let definitions = self.visitor.open_and_list_tools(self.capabilities).await?;
        // The router has logged each. A list that lacks a server is no success.
        let trouble = self.visitor.trouble(None).map(|error| exit_for(&error, false));
        if definitions.is_empty() && trouble.is_none() {
            self.console.say(&self.why_no_tools().await);
        }
        let list = ToolList::new(definitions.iter().map(String::as_str));
        if command.as_json {
            list.print_json(&self.console);
        } else if expected.is_none() {
            list.print(&self.console);
        }
        let Some((comparison, exit)) = expected.filter(|_| trouble.is_none()).map(|expected| list.compare(&expected))
        else {
            return Ok(trouble.unwrap_or(Exit::Success));
        };
        let show = if command.as_json { Console::say } else { Console::print };
        show(&self.console, &comparison);
        Ok(exit)
    }

    async fn why_no_tools(&self) -> String {
        self.visitor.why_no_tools().await.unwrap_or_else(|| "The server has no tools.".into())
    }

    async fn call(&self, tool: &str, command: &ShellCommand) -> Result<Exit> {
        let arguments = Arguments::parse(command.arguments.as_deref(), &command.pairs)?;
        let definitions = self.visitor.open_and_list_tools(self.capabilities).await?;
        let Some(definition) = definitions.iter().find(|definition| tools::name_of(definition) == tool) else {
            if let Some(trouble) = self.visitor.trouble(Some(tool)) {
                return Err(trouble);
            }
            // A gateway lists only this for a server that the person has not connected.
            let way_in = tool.split_once('_').map(|(prefix, _)| format!("{prefix}_{SIGN_IN_TOOL}"));
            if let Some(way_in) = way_in.filter(|name| definitions.iter().any(|it| tools::name_of(it) == *name)) {
                let message = format!("No tool \"{tool}\" is listed yet. Call {way_in}, which tells how to sign in.");
                return Err(Code::Unauthorized.error(message));
            }
            let hint = match definitions.is_empty() {
                true => format!(" {}", self.why_no_tools().await),
                false => self.console.suggest(tool, definitions.iter().map(|definition| tools::name_of(definition))),
            };
            return Err(usage(format!("No tool \"{tool}\" is listed.{hint}")));
        };
        let id = self.visitor.host().next_id();
        let params = Object::default()
            .with("name", quote(tool))
            .with("arguments", arguments.for_tool(definition, &self.console)?)
            .with("_meta", Object::default().with("progressToken", id.as_str()).json());
        let request = Message::request(&id, method::CALL_TOOL, Some(&params.json()));
        self.call_id.set(Some(id.clone()));
        let answer = self.visitor.call(&request).await?;
        self.call_id.take();
        if command.as_json {
            result::print_json(&answer, &self.console);
            return Ok(result::exit_for(&answer));
        }
        Ok(result::print(&answer, tool, &self.console).await)
    }

    async fn cancel(&self) -> Exit {
        if let Some(id) = self.call_id.take() {
            let sending = self.visitor.server.clone().send(protocol::cancellation(&id));
            self.visitor.host().within(limits::FAREWELL, sending).await;
        }
        Exit::Failure
    }

    fn report(&self, error: &Error) -> Exit {
        self.console.say(&format!("mcp-gangway: {}", self.visitor.host().explain(error).message));
        exit_for(error, self.call_id.take().is_some())
    }
}

fn exit_for(error: &Error, may_have_run: bool) -> Exit {
    match (error.code, error.status) {
        (Code::InvalidOption | Code::ToolHidden, _) => Exit::Usage,
        (Code::Unauthorized | Code::SignInFailed, _) | (_, Some(401 | 403)) => Exit::SignInNeeded,
        (Code::ConnectionFailed | Code::DnsFailed | Code::TlsFailed, _) => Exit::Unreachable,
        (Code::ConnectionLost | Code::Timeout, _) | (_, Some(502..=504)) if !may_have_run => Exit::Unreachable,
        _ => Exit::Failure,
    }
}
