//! Control characters and terminal codes in other people's text.
//!
//! They are stripped from text that is kept, replaced in names, and escaped where text is printed as it came.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

/// What [`strip`] takes out. A terminal's own parser, such as anstream's, would also drop the text after an
/// unfinished sequence, which would hide errors and change their fingerprints.
const STRIPPED: &str = r"(?x)
      \x1b \[ [\x20-?]* [@-~]?            # A colour, or a move of the cursor.
    | \x1b \] [^\x00-\x1f\x7f-\x9f]*      # A window title or a link's target, up to the end of the line at most.
    | \x1b [!-/]* [0-~]?                  # Any other escape sequence.
    | \r \n?                              # The end of a line.
    | [\x00-\x08\x0b-\x1f\x7f-\x9f]       # A control character, other than a tab or a line feed.
    | [\u200b\u202a-\u202e\u2066-\u2069\ufeff]  # An invisible character that hides or reorders text.
";

static STRIPPER: LazyLock<Regex> = LazyLock::new(|| Regex::new(STRIPPED).expect("the pattern is valid"));

/// `text` without terminal codes and control characters. Tabs stay, and every line ends in `\n`.
pub fn strip(text: &str) -> Cow<'_, str> {
    // The check does not stop early, so that it vectorises.
    let is_plain_ascii = text
        .bytes()
        .fold(true, |all, byte| all & matches!(byte, b' '..=b'~' | b'\n' | b'\t'));
    if is_plain_ascii {
        return text.into();
    }
    let mut stripped = String::new();
    let mut copied_to = 0;
    for found in STRIPPER.find_iter(text) {
        stripped.push_str(&text[copied_to..found.start()]);
        if found.as_str().starts_with('\r') {
            stripped.push('\n');
        }
        copied_to = found.end();
    }
    if copied_to == 0 {
        return text.into();
    }
    stripped.push_str(&text[copied_to..]);
    stripped.into()
}

/// `name` with `_` in place of each control character.
pub fn replace(name: &str) -> Cow<'_, str> {
    if name.contains(char::is_control) {
        name.replace(char::is_control, "_").into()
    } else {
        name.into()
    }
}

/// `text` on one line, with nothing that a terminal would obey. Escapes look like `\n` and `\u{1b}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    escape_with(text, |c| c.escape_default().to_string())
}

/// Like [`escape`], with escapes that are valid in a JSON string: `\n` and `\u001b`.
pub fn escape_as_json(text: &str) -> Cow<'_, str> {
    escape_with(text, |c| match c {
        '\n' => r"\n".to_owned(),
        c => format!("\\u{:04x}", u32::from(c)),
    })
}

fn escape_with(text: &str, spell: impl Fn(char) -> String) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            escaped.push_str(&spell(c));
        } else {
            escaped.push(c);
        }
    }
    escaped.into()
}

/// Control characters, and those that break a line or change the direction of text.
fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stripping_keeps_the_words() {
        let cases = [
            ("\x1b[1;31mred\x1b[0m\té", "red\té"),
            ("\x1b]8;;https://a.example\x1b\\link\x1b]8;;\x07", "link"),
            ("\x1b]0;unfinished\nnext", "\nnext"),
            ("\x1b(Ba\x1bPb\x1bé\x1b", "abé"),
            ("a\r\nb\rc\0\u{9b}\u{202e}\u{feff}", "a\nb\nc"),
        ];
        for (text, stripped) in cases {
            assert_eq!(strip(text), stripped, "{text:?}");
        }
        assert!(matches!(strip("café\n"), Cow::Borrowed(_)));
    }

    #[test]
    fn escapes_show_what_was_there() {
        let text = "a\n\x1b[2J\u{202e}é";
        assert_eq!(escape(text), r"a\n\u{1b}[2J\u{202e}é");
        assert_eq!(escape_as_json(text), r"a\n\u001b[2J\u202eé");
        assert_eq!(replace("a\n\x1bé"), "a__é");
    }
}
