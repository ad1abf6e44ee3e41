//! Text with placeholders, such as `system:serviceaccount:{namespace}:{account}`.
//!
//! A captured value that is used in a grant must begin with a letter or digit, and hold only those and `-_.@`.

use std::collections::BTreeMap;

/// What each placeholder stands for.
pub(super) type Captures = BTreeMap<String, String>;

pub(super) struct Pattern {
    /// The text before the first placeholder.
    start: String,
    placeholders: Vec<Placeholder>,
}

struct Placeholder {
    name: String,
    /// The text up to the next placeholder, or to the end.
    followed_by: String,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no pattern; write each placeholder as {{name}}, with some text between two of them")]
pub(crate) struct InvalidPattern(String);

impl Pattern {
    pub(super) fn parse(text: &str) -> Result<Self, InvalidPattern> {
        let invalid = || InvalidPattern(text.into());
        let mut pieces = text.split('{');
        let start = pieces.next().unwrap_or_default();
        if start.contains('}') || text.contains("}{") {
            return Err(invalid());
        }
        let mut placeholders = Vec::new();
        for piece in pieces {
            let (name, followed_by) = piece.split_once('}').ok_or_else(invalid)?;
            let is_name = !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            if !is_name || followed_by.contains('}') {
                return Err(invalid());
            }
            placeholders.push(Placeholder {
                name: name.into(),
                followed_by: followed_by.into(),
            });
        }
        Ok(Self {
            start: start.into(),
            placeholders,
        })
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.placeholders.iter().map(|placeholder| placeholder.name.as_str())
    }

    /// `earlier` with this pattern's captures, if it matches the whole of `text`. Each placeholder takes as little as
    /// it can, though never nothing. One that has a value already must have the same here.
    pub(super) fn capture(&self, text: &str, earlier: &Captures) -> Option<Captures> {
        let mut rest = text.strip_prefix(&self.start)?;
        let mut captures = earlier.clone();
        for (index, Placeholder { name, followed_by }) in self.placeholders.iter().enumerate() {
            let is_last = index + 1 == self.placeholders.len();
            let (value, after) = if is_last {
                (rest.strip_suffix(followed_by.as_str())?, "")
            } else {
                rest.split_once(followed_by.as_str())?
            };
            let known = captures.entry(name.clone()).or_insert_with(|| value.into());
            if value.is_empty() || known.as_str() != value {
                return None;
            }
            rest = after;
        }
        rest.is_empty().then_some(captures)
    }

    /// The text with each placeholder replaced. The error is the name of one that has no plain value.
    pub(super) fn fill(&self, captures: &Captures) -> Result<String, &str> {
        let mut text = self.start.clone();
        for Placeholder { name, followed_by } in &self.placeholders {
            let value = captures.get(name).filter(|value| is_plain(value));
            text.push_str(value.ok_or(name.as_str())?);
            text.push_str(followed_by);
        }
        Ok(text)
    }
}

/// Whether a value can only ever be one name: no wildcard, no path, and none of the gateway's own, such as `_other`.
fn is_plain(value: &str) -> bool {
    value.starts_with(char::is_alphanumeric) && value.chars().all(|c| c.is_alphanumeric() || "-_.@".contains(c))
}
