//! The shell that a command was run from. All that is shown there passes through `Console`.

use std::rc::Rc;

use crate::host::Pending;

pub trait Terminal {
    /// Writes to stdout.
    fn print(&self, text: &str);
    /// Writes to stderr.
    fn say(&self, text: &str);
    /// Replaces a line that only someone who watches is shown.
    fn show_progress(&self, line: &str);
    /// The next line that is typed, or `None` at the end of the input.
    fn read_line(&self) -> Pending<Option<String>>;
    /// Writes a new file under a name like this one, and returns its path.
    fn save(&self, stem: &str, extension: &str, bytes: &[u8]) -> Pending<String>;
    /// A sentence with a space before it, if one of `known` is near enough to be what was meant.
    fn suggest(&self, word: &str, known: Vec<String>) -> String;
}

/// A terminal that no text can send control codes to.
#[derive(Clone)]
pub struct Console(Rc<dyn Terminal>);

impl Console {
    pub fn new(terminal: Rc<dyn Terminal>) -> Self {
        Self(terminal)
    }

    pub fn print(&self, text: &str) {
        self.0.print(&ended(inert(text)));
    }

    pub fn say(&self, text: &str) {
        self.0.say(&ended(inert(text)));
    }

    pub fn show_progress(&self, text: &str) {
        self.0.show_progress(&inert(&one_line(text)));
    }

    pub async fn prompt(&self, prompt: &str) -> Option<String> {
        self.0.say(&inert(prompt));
        self.0.read_line().await.ok().flatten()
    }

    pub fn save(&self, stem: &str, extension: &str, bytes: &[u8]) -> Pending<String> {
        self.0.save(stem, extension, bytes)
    }

    pub fn suggest(&self, word: &str, known: impl Iterator<Item = String>) -> String {
        let known: Vec<_> = known.collect();
        if known.is_empty() { String::new() } else { self.0.suggest(word, known) }
    }
}

fn ended(text: String) -> String {
    if text.ends_with('\n') { text } else { text + "\n" }
}

pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Spells out each control character but tabs and line ends. It does so as JSON does, so JSON keeps its meaning.
fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len() + 1);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        let is_layout = matches!(character, '\n' | '\t') || character == '\r' && characters.peek() == Some(&'\n');
        if character.is_control() && !is_layout {
            inert.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            inert.push(character);
        }
    }
    inert
}
