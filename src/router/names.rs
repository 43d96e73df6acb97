//! The names under which a server's tools and prompts are shown. Each depends on that server and that item alone,
//! since clients remember approvals by name.

use std::borrow::Cow;

use crate::secret::hex_digest;

/// Models take names of 64 characters, and clients put their own before ours, such as `mcp__gangway__`.
pub const LONGEST_NAME: usize = 48;
const LONGEST_UNPREFIXED_NAME: usize = 64;
const LONGEST_PREFIX: usize = 20;
/// A hyphen and six hexadecimal digits.
const DIGEST_LENGTH: usize = 7;

/// A server's part of its names. It holds no `_`, so `a` + `b_c` never equals `a_b` + `c`.
pub fn prefix_for(server: &str) -> String {
    let plain: String = server.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '-' }).collect();
    // Names in other scripts would all become the same row of hyphens.
    if server.is_ascii() && plain.len() <= LONGEST_PREFIX {
        return plain;
    }
    shortened(plain.trim_matches('-'), server, LONGEST_PREFIX).trim_start_matches('-').to_owned()
}

pub fn is_valid_prefix(prefix: &str) -> bool {
    prefix.len() <= LONGEST_PREFIX && prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

/// An empty prefix is none.
pub fn shown<'a>(prefix: &str, name: &'a str) -> Cow<'a, str> {
    let (whole, longest) = match prefix {
        "" => (Cow::Borrowed(name), LONGEST_UNPREFIXED_NAME),
        _ => (Cow::Owned(format!("{prefix}_{name}")), LONGEST_NAME),
    };
    if whole.len() <= longest { whole } else { shortened(&whole, name, longest).into() }
}

/// Like `shown`. One tool whose name breaks the specification's rules would make some clients drop every server's.
pub fn shown_for_tool<'a>(prefix: &str, name: &'a str) -> Cow<'a, str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
    if name.chars().all(is_allowed) {
        return shown(prefix, name);
    }
    let plain = name.replace(|c| !is_allowed(c), "-");
    let whole = if prefix.is_empty() { plain } else { format!("{prefix}_{plain}") };
    shortened(&whole, name, LONGEST_NAME).into()
}

/// The server's own name for what is shown so, unless that may have been shortened.
pub fn unprefixed<'a>(prefix: &str, shown: &'a str) -> Option<&'a str> {
    let name = if prefix.is_empty() { shown } else { shown.strip_prefix(prefix)?.strip_prefix('_')? };
    let ending = shown.as_bytes().last_chunk::<DIGEST_LENGTH>();
    let ends_in_digest =
        ending.is_some_and(|[hyphen, digits @ ..]| *hyphen == b'-' && digits.iter().all(u8::is_ascii_hexdigit));
    (!ends_in_digest).then_some(name)
}

pub fn may_be_under(prefix: &str, shown: &str) -> bool {
    prefix.is_empty() || shown.strip_prefix(prefix).is_some_and(|rest| rest.starts_with('_'))
}

fn shortened(text: &str, original: &str, length: usize) -> String {
    let start = text.get(..text.floor_char_boundary(length - DIGEST_LENGTH)).unwrap_or_default();
    format!("{start}-{}", hex_digest(original, 3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_underscore_in_a_servers_name_cannot_make_two_names_equal() {
        assert_eq!([shown(&prefix_for("a"), "b_c"), shown(&prefix_for("a_b"), "c")], ["a_b_c", "a-b_c"]);
    }

    /// Clients keep approvals under these, so a change would ask everyone again.
    #[test]
    fn a_long_name_is_shortened_the_same_way_for_good() {
        let long = "list_all_open_pull_requests_that_wait_for_my_review";
        assert_eq!(shown("github", long), "github_list_all_open_pull_requests_that_w-e53b28");
        assert_ne!(shown("github", long), shown("github", &format!("{long}s")));
        assert_eq!(unprefixed("github", &shown("github", long)), None);
        assert!(shown("天", &"気".repeat(40)).len() <= LONGEST_NAME);
    }

    #[test]
    fn a_tool_is_shown_under_allowed_characters_and_stays_apart_from_its_likes() {
        let all = ["a b", "a/b", "a-b", "a.b", "検索", "地図"].map(|name| shown_for_tool("s", name));
        assert_eq!(std::collections::BTreeSet::from(all.clone()).len(), 6);
        assert!(all.iter().all(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))));
        assert_eq!([unprefixed("s", &all[0]), unprefixed("s", &all[3])], [None, Some("a.b")]);
    }

    #[test]
    fn every_servers_name_gives_a_valid_prefix_of_its_own() {
        let prefixes =
            ["天気", "地図", "a very long name for a server, number 1", "a very long name for a server, number 2"];
        let prefixes = std::collections::BTreeSet::from(prefixes.map(prefix_for));
        assert_eq!(prefixes.len(), 4);
        assert!(prefixes.iter().all(|prefix| !prefix.is_empty() && is_valid_prefix(prefix)));
    }
}
