//! The regular expressions that are built into reports.

use regex::Regex;

/// Compiles a built-in pattern.
pub(super) fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the built-in patterns are valid")
}
