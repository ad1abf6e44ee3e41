//! The name of a lane.

use serde::{Deserialize, Serialize};

/// Lower case only, since stream names are upper case and two lanes must not share one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct LaneName(pub String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no lane name; use 1 to 48 lower-case letters, digits, `-` and `_`")]
pub(crate) struct InvalidLaneName(String);

impl TryFrom<String> for LaneName {
    type Error = InvalidLaneName;

    fn try_from(name: String) -> Result<Self, InvalidLaneName> {
        if is_plain_name(&name) {
            Ok(Self(name))
        } else {
            Err(InvalidLaneName(name))
        }
    }
}

/// Whether `name` can be part of a subject, a stream's name and a variable's name.
pub(super) fn is_plain_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    (1..=48).contains(&name.len()) && name.chars().all(allowed)
}
