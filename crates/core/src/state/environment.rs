//! Which environment a condition concerns, for subscribers that ask for only some.

use crate::model::names::Code;

/// The codes that come from quota readings and heartbeats, which have no field for an environment.
const RAISED_WITHOUT_ENVIRONMENT: [&str; 3] = ["QUOTA_EXHAUSTED", "QUOTA_LOW", "PRODUCER_SILENT"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Environment<'a> {
    Named(&'a str),
    /// Its producer named none.
    Unnamed,
    /// It may concern any. Everyone is told of it, so that nobody hears that all is well for want of a name.
    Unknown,
}

impl<'a> Environment<'a> {
    /// That of a condition with these fields. A folded one without a name may hold a flood of several environments.
    pub(crate) fn of(name: &'a str, code: Code<&str>, is_folded: bool) -> Self {
        if !name.is_empty() {
            Self::Named(name)
        } else if is_folded || RAISED_WITHOUT_ENVIRONMENT.contains(&code.as_str()) {
            Self::Unknown
        } else {
            Self::Unnamed
        }
    }

    /// Whether it passes a filter's list of environments.
    pub(crate) fn is_among(self, wanted: &[String]) -> bool {
        match self {
            Self::Named(name) => wanted.is_empty() || wanted.iter().any(|one| one == name),
            Self::Unnamed => wanted.is_empty(),
            Self::Unknown => true,
        }
    }
}
