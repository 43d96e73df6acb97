//! Making secrets, and keeping them out of text.

use std::cell::RefCell;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use sha2::{Digest, Sha256};

use crate::error::{Code, Error, Result};

/// Shorter values, such as `true` or `v2`, would blank out ordinary words.
const SHORTEST: usize = 6;
const REMEMBERED: usize = 256;
/// The first ones come from the options, and stay in use however many tokens come and go.
const KEPT_FOR_GOOD: usize = 96;
const EXCERPT_CHARS: usize = 300;

pub fn base64url(bytes: impl AsRef<[u8]>) -> String {
    URL_SAFE_NO_PAD.encode(bytes)
}

/// The first `bytes` of a text's SHA-256, in hexadecimal.
pub fn hex_digest(text: &str, bytes: usize) -> String {
    Sha256::digest(text).iter().take(bytes).map(|byte| format!("{byte:02x}")).collect()
}

pub fn random_bytes() -> Result<[u8; 32]> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|cause| Code::Internal.error(format!("No random numbers: {cause}")))?;
    Ok(bytes)
}

/// 256 random bits, safe in a URL or a header.
pub fn random_token() -> Result<String> {
    random_bytes().map(base64url)
}

/// The credentials in use. Servers echo them in error pages, so all text is checked on its way out.
#[derive(Default)]
pub struct Secrets(RefCell<Vec<String>>);

impl Secrets {
    /// Remembers a value, and for one like `Bearer abc` also its last word.
    pub fn add(&self, value: &str) {
        let mut known = self.0.borrow_mut();
        for secret in [Some(value), value.rsplit_once(' ').map(|(_, last)| last)].into_iter().flatten() {
            if secret.len() >= SHORTEST && !known.iter().take(KEPT_FOR_GOOD).any(|other| other == secret) {
                known.retain(|other| other != secret);
                known.push(secret.to_owned());
            }
            if known.len() > REMEMBERED {
                known.remove(KEPT_FOR_GOOD);
            }
        }
    }

    pub fn redact(&self, text: &str) -> String {
        self.0.borrow().iter().rev().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }

    pub fn is_in(&self, text: &str) -> bool {
        self.0.borrow().iter().any(|secret| text.contains(secret))
    }

    /// How much of a secret `text` ends with, as it does when a body is cut short.
    fn cut_secret_length(&self, text: &str) -> Option<usize> {
        let known = self.0.borrow();
        let starts = known.iter().flat_map(|secret| (SHORTEST..secret.len()).filter_map(|length| secret.get(..length)));
        starts.filter(|start| text.ends_with(start) && start.trim_end() != "Bearer").map(str::len).max()
    }

    /// The same error without secrets. Its advice is still to be worded.
    pub fn redact_error(&self, error: &Error) -> Error {
        error.clone().with_message(self.redact(&error.message))
    }

    /// The start of someone else's text, on one line and without control characters.
    pub fn excerpt(&self, text: &str) -> String {
        let mut redacted = self.redact(text);
        if let Some(length) = self.cut_secret_length(&redacted) {
            redacted.replace_range(redacted.len() - length.., "[redacted]");
        }
        let words = redacted.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
        let mut characters = words.flat_map(|word| [" ", word]).flat_map(str::chars).skip(1);
        let mut excerpt: String = characters.by_ref().take(EXCERPT_CHARS).collect();
        if characters.next().is_some() {
            excerpt.push('…');
        }
        excerpt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_that_straddles_the_cut_is_still_redacted() {
        let secrets = Secrets::default();
        secrets.add("Bearer 0123456789abcdef");
        let excerpt = secrets.excerpt(&format!("{} 0123456789abcdef", "x".repeat(EXCERPT_CHARS - 8)));
        assert!(excerpt.ends_with(" [redact…"), "{excerpt}");
    }

    #[test]
    fn a_secret_in_which_the_text_breaks_off_is_still_redacted() {
        let secrets = Secrets::default();
        secrets.add("Bearer 0123456789abcdef");
        assert_eq!(secrets.excerpt("You sent 0123456789a"), "You sent [redacted]");
        assert_eq!(secrets.excerpt("You sent Bearer 012"), "You sent [redacted]");
        assert_eq!(secrets.excerpt("Use Bearer"), "Use Bearer");
    }

    #[test]
    fn renewed_tokens_do_not_push_out_a_configured_secret() {
        let secrets = Secrets::default();
        secrets.add("configured");
        (1000..2000).for_each(|count| secrets.add(&format!("Bearer token-{count}")));
        assert_eq!(secrets.redact("configured token-1999"), "[redacted] [redacted]");
    }

    #[test]
    fn an_excerpt_is_one_plain_line() {
        assert_eq!(Secrets::default().excerpt(" a\r\n\u{1b}[31mb\tc "), "a [31mb c");
    }
}
