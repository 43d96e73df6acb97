//! `gangway.wasm`, which every host but a Worker loads: the exports of `mcp_gangway::wasm`, and the subcommands.
#![cfg(target_arch = "wasm32")]

use std::rc::Rc;

use mcp_gangway::{
    commands::{account, check, shell},
    error::Code,
    wasm::{JsTerminal, Launch, Program, Served, Thrown, from_js},
};
use wasm_bindgen::prelude::*;

/// `forgeries` are the tokens that the server is expected to refuse.
#[wasm_bindgen(js_name = startCheck)]
pub fn start_check(
    launch: Launch,
    #[wasm_bindgen(unchecked_param_type = "Forgery[]")] forgeries: JsValue,
) -> Result<Program, Thrown> {
    let main = check::check(launch.host.clone(), launch.config()?, from_js(forgeries, Code::Internal)?);
    Ok(Program::new(launch.operations, launch.host, main))
}

/// `tools` or `call`. Ending operation 0 interrupts it.
#[wasm_bindgen(js_name = startShell)]
pub fn start_shell(
    launch: Launch,
    #[wasm_bindgen(unchecked_param_type = "ShellCommand")] command: JsValue,
    terminal: JsTerminal,
) -> Result<Program, Thrown> {
    let Launch { operations, host, target } = launch;
    let (stop, terminal) = (operations.begin(), Rc::new(Served(operations.clone(), terminal)));
    let interruption = Box::pin(async move { drop(stop.end().await) });
    let main = shell::run(host.clone(), target, from_js(command, Code::Internal)?, terminal, interruption);
    Ok(Program::new(operations, host, main))
}

#[wasm_bindgen(js_name = startLogin)]
pub fn start_login(launch: Launch) -> Result<Program, Thrown> {
    let main = account::login(launch.host.clone(), launch.config()?);
    Ok(Program::new(launch.operations, launch.host, main))
}

#[wasm_bindgen(js_name = startLogout)]
pub fn start_logout(launch: Launch) -> Result<Program, Thrown> {
    let main = account::logout(launch.host.clone(), launch.config()?);
    Ok(Program::new(launch.operations, launch.host, main))
}

#[wasm_bindgen(js_name = startStatus)]
pub fn start_status(launch: Launch) -> Result<Program, Thrown> {
    let main = account::status(launch.host.clone(), launch.config()?);
    Ok(Program::new(launch.operations, launch.host, main))
}
