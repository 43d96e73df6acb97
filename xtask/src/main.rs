//! Generates the JavaScript bindings of the compiled module: `xtask <module.wasm> <folder> <name>`.
//!
//! Linking the generator as a library keeps it at the version in `Cargo.lock`, and builds in a
//! fraction of the time that installing `wasm-bindgen-cli` takes.

use std::{env, error::Error};

use wasm_bindgen_cli_support::Bindgen;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [module, folder, name] = arguments.as_slice() else {
        return Err("usage: xtask <module.wasm> <folder> <name>".into());
    };
    Bindgen::new()
        .input_path(module)
        .out_name(name)
        .web(true)?
        .typescript(true)
        .omit_default_module_path(true)
        .remove_producers_section(true)
        .generate(folder)?;
    Ok(())
}
