//! Advice names options as data, so that each host can word them as a flag, a field or a control on a page.

use std::{borrow::Cow, collections::BTreeMap};

use serde::{Deserialize, Serialize};

/// Names under this prefix are things that only the command has, such as `command.login`.
const COMMAND_ONLY: &str = "command.";

/// A sentence of ours, in which `{oauth.scope}` stands for an option and `{oauth.grant=device-code}` for a choice.
///
/// It is fixed text, so nothing that a server says can pass for an option.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Advice(Cow<'static, str>);

/// What a host calls each option. Without a table, an option goes by its field in the library.
#[derive(Clone, Default, Deserialize)]
pub struct OptionNames(Option<BTreeMap<String, String>>);

impl OptionNames {
    /// `None` if the host's user cannot set it.
    fn find(&self, option: &str) -> Option<String> {
        match &self.0 {
            Some(table) => table.get(option).cloned(),
            None if option.starts_with(COMMAND_ONLY) => None,
            None => Some(format!("`{option}`")),
        }
    }

    /// The name of an option, or of the nearest one that holds it.
    pub fn of(&self, option: &str) -> String {
        let mut path = option;
        loop {
            if let Some(name) = self.find(path) {
                return name;
            }
            match path.rsplit_once(['.', '[']) {
                Some((parent, _)) => path = parent,
                None => return option.to_owned(),
            }
        }
    }
}

impl Advice {
    pub fn new(template: &'static str) -> Self {
        Self(template.into())
    }

    /// `None` if it names something that this host lacks, so that it could not be followed.
    pub fn worded(&self, names: &OptionNames) -> Option<String> {
        let (mut text, mut rest) = (String::new(), &*self.0);
        while let Some((before, after)) = rest.split_once('{') {
            let (option, after) = after.split_once('}')?;
            text.extend([before, &names.find(option)?]);
            rest = after;
        }
        Some(text + rest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::{Code, Error};

    fn flags() -> OptionNames {
        serde_json::from_str(r#"{"oauth.scope":"--scope","command.login":"login"}"#).unwrap()
    }

    #[test]
    fn each_host_gets_the_advice_that_its_user_can_follow() {
        let error = Code::Unauthorized.error("It said {oauth.scope}.");
        let error = error.advise("Set {oauth.scope}.").advise("Raise {maxCalls}.").advise("Run {command.login}.");
        assert_eq!(error.worded(&flags()), "It said {oauth.scope}. Set --scope. Run login.");
        assert_eq!(
            error.worded(&OptionNames::default()),
            "It said {oauth.scope}. Set `oauth.scope`. Raise `maxCalls`."
        );
    }

    #[test]
    fn a_part_of_an_option_goes_by_the_name_of_the_whole() {
        let error = Error::invalid_option("oauth.scope[2]", "it is empty");
        assert_eq!(error.worded(&flags()), "Invalid --scope: it is empty.");
        assert_eq!(error.worded(&OptionNames::default()), "Invalid `oauth.scope[2]`: it is empty.");
    }
}
