//! The shell's terminal, as `pkg-template/cli/terminal.ts` serves it. None of its methods throws.

use js_sys::Promise;
use wasm_bindgen::prelude::*;
use web_sys::AbortSignal;

use super::services::Served;
use crate::{commands::shell::Terminal, error::Code, host::Pending};

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "object")]
    pub type JsTerminal;
    #[wasm_bindgen(method)]
    fn print(this: &JsTerminal, text: &str);
    #[wasm_bindgen(method)]
    fn say(this: &JsTerminal, text: &str);
    #[wasm_bindgen(method, js_name = showProgress)]
    fn show_progress(this: &JsTerminal, line: &str);
    #[wasm_bindgen(method, js_name = readLine)]
    fn read_line(this: &JsTerminal, signal: &AbortSignal) -> Promise;
    #[wasm_bindgen(method)]
    fn save(this: &JsTerminal, stem: &str, extension: &str, bytes: &[u8]) -> Promise;
    #[wasm_bindgen(method)]
    fn suggest(this: &JsTerminal, word: &str, known: Vec<String>) -> String;
}

impl Terminal for Served<JsTerminal> {
    fn print(&self, text: &str) {
        self.1.print(text);
    }

    fn say(&self, text: &str) {
        self.1.say(text);
    }

    fn show_progress(&self, line: &str) {
        self.1.show_progress(line);
    }

    fn read_line(&self) -> Pending<Option<String>> {
        let (reading, signal) = self.0.begin_with_signal();
        let line = self.0.value_of(self.1.read_line(&signal), Code::Closed);
        Box::pin(async move {
            let _reading = reading;
            line.await
        })
    }

    fn save(&self, stem: &str, extension: &str, bytes: &[u8]) -> Pending<String> {
        self.0.value_of(self.1.save(stem, extension, bytes), Code::Internal)
    }

    fn suggest(&self, word: &str, known: Vec<String>) -> String {
        self.1.suggest(word, known)
    }
}
