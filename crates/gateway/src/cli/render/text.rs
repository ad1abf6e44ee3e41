//! Colours, and text that a terminal shows and does not obey.

use std::fmt::Display;

use anstyle::{AnsiColor, Style};
use faultgate_core::model::controls;

pub(in crate::cli) const BOLD: Style = Style::new().bold();
pub(in crate::cli) const DIM: Style = Style::new().dimmed();
pub(in crate::cli) const RED: Style = AnsiColor::Red.on_default().bold();
pub(in crate::cli) const YELLOW: Style = AnsiColor::Yellow.on_default();
pub(super) const CYAN: Style = AnsiColor::Cyan.on_default();
pub(in crate::cli) const GREEN: Style = AnsiColor::Green.on_default();
pub(super) const MAGENTA: Style = AnsiColor::Magenta.on_default();

pub(in crate::cli) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// `text` on one line, with nothing in it that a terminal would obey.
pub(in crate::cli) fn plain(text: &str) -> String {
    controls::escape(text).into_owned()
}

/// One line of a producer's text. A tab becomes spaces.
pub(in crate::cli) fn line(text: &str) -> String {
    plain(&text.replace('\t', "    "))
}

/// `value` as one line of JSON, with nothing in it that a terminal would obey.
pub(in crate::cli) fn json(value: &impl serde::Serialize) -> serde_json::Result<String> {
    let json = serde_json::to_string(value)?;
    // serde escapes only ASCII controls. The rest can occur only inside strings, where an escape means the same.
    Ok(controls::escape_as_json(&json).into_owned())
}

/// ` (one, two)`, or nothing if there are no facts.
pub(super) fn in_brackets(facts: &[String]) -> String {
    if facts.is_empty() {
        return String::new();
    }
    paint(DIM, format!(" ({})", facts.join(", ")))
}

/// A line of the feed that is about no one condition.
pub(super) fn aside(style: Style, what: &str, text: impl Display) -> String {
    format!("  {} {text}", paint(style, format!("{what:<10}")))
}
