//! A producer's text as Markdown code, in which GitHub finds no mention, reference or link.

use super::text::line;

/// A block of code that no line of it can end.
pub(in crate::cli) fn fence<'a>(lines: impl Iterator<Item = &'a str>) -> String {
    let text = lines.map(line).collect::<Vec<_>>().join("\n");
    let fence = "`".repeat(3.max(longest_backticks(&text) + 1));
    format!("{fence}text\n{text}\n{fence}")
}

/// One line as code, whatever backticks it has.
pub(in crate::cli) fn code(text: &str) -> String {
    let text = line(text);
    match longest_backticks(&text) {
        _ if text.trim().is_empty() => text,
        0 => format!("`{text}`"),
        longest => format!("{0} {text} {0}", "`".repeat(longest + 1)),
    }
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}
