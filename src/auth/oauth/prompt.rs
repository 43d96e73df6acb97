//! What a sign-in that waits asks of the person.

use std::{cell::RefCell, fmt};

use serde::{Deserialize, Serialize};
use url::Url;

use super::OAuthClient;
use crate::host::{Level, Notifier, SignInProgress};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    /// The page to open. It is never redacted, since it must work.
    pub url: Url,
    /// What to enter there, in the device flow.
    pub user_code: Option<String>,
}

impl fmt::Display for Prompt {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.user_code {
            Some(code) => write!(formatter, "To sign in, enter the code {code} when you open {}", self.url),
            None => write!(formatter, "To sign in, open {}", self.url),
        }
    }
}

/// The prompt of the moment, whether this copy of the bridge made it or another.
#[derive(Default)]
pub struct CurrentPrompt {
    prompt: RefCell<Option<Prompt>>,
    changed: Notifier,
}

impl CurrentPrompt {
    pub fn get(&self) -> Option<Prompt> {
        self.prompt.borrow().clone()
    }

    pub fn set(&self, prompt: Option<Prompt>) {
        self.prompt.replace(prompt);
        self.changed.notify();
    }

    /// Waits until there is a prompt that is not `known`.
    pub async fn other_than(&self, known: Option<&Prompt>) -> Prompt {
        self.changed.until_some(|| self.get().filter(|prompt| Some(prompt) != known)).await
    }
}

impl OAuthClient {
    pub(super) fn ask_person(&self, prompt: Prompt) {
        self.host.ports.reporter.log(Level::Prompt, &prompt.to_string());
        self.report(SignInProgress::Waiting { url: prompt.url.to_string(), user_code: prompt.user_code.clone() });
        self.prompt.set(Some(prompt));
    }
}
