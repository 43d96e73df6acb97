use super::{quote, unquote};

/// A request id in a form that compares by value: `"\u0061"` equals `"a"`, and `1.0` equals `1`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(String);

impl Id {
    /// Reads the JSON text of an id, which must be a string or a number.
    pub fn from_json(json: &str) -> Option<Self> {
        let canonical = match json.as_bytes().first()? {
            b'"' if json.contains('\\') => unquote(json).map(|text| quote(&text)),
            b'"' => None,
            b'-' | b'0'..=b'9' if json.contains(['.', 'e', 'E']) => {
                json.parse::<f64>().ok().filter(|number| number.abs() < 1e21).map(|number| number.to_string())
            }
            b'-' | b'0'..=b'9' => None,
            _ => return None,
        };
        Some(Self(canonical.unwrap_or_else(|| json.to_owned())))
    }

    pub fn json(&self) -> &str {
        &self.0
    }

    /// Whether a server that keeps numbers as doubles, or ids as text, could have answered `other` with this id.
    pub fn may_be(&self, other: &Self) -> bool {
        self == other
            || matches!((self.0.trim_matches('"').parse::<f64>(), other.0.parse::<f64>()), (Ok(a), Ok(b)) if a == b)
    }
}
