//! Fits a text on one short line.

/// `text` with one space between its words.
pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// What was kept of a text, with a mark for the rest.
pub(super) fn cut(kept: &str) -> String {
    format!("{}…", kept.trim_end())
}
