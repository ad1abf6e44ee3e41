//! Control characters and terminal codes in other people's text.
//!
//! They are stripped from text that is kept, replaced in names, and escaped where text is printed as it came.

use std::{borrow::Cow, sync::LazyLock};

use regex::Regex;

use super::byte_search::{self, equal, within};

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

/// Matches only at the start of a text.
static STRIPPER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("^(?:{STRIPPED})")).expect("the pattern is valid"));

/// `text` without terminal codes and control characters. Tabs stay, and every line ends in `\n`.
pub fn strip(text: &str) -> Cow<'_, str> {
    let mut stripped = String::new();
    let mut copied_to = 0;
    let mut at = 0;
    while let Some(distance) = find_suspect(&text.as_bytes()[at..]) {
        let start = at + distance;
        let Some(found) = STRIPPER.find(&text[start..]) else {
            at = start + 1;
            continue;
        };
        stripped.push_str(&text[copied_to..start]);
        if found.as_str().starts_with('\r') {
            stripped.push('\n');
        }
        at = start + found.end();
        copied_to = at;
    }
    if copied_to == 0 {
        return text.into();
    }
    stripped.push_str(&text[copied_to..]);
    stripped.into()
}

/// A quick look that is true of nearly all text, and never of text with a control character other than a tab or a line
/// feed, or with U+FFFD.
pub fn are_absent(text: &str) -> bool {
    find_suspect(text.as_bytes()).is_none()
}

/// The first byte with which something in [`STRIPPED`] may start.
fn find_suspect(bytes: &[u8]) -> Option<usize> {
    byte_search::position(bytes, |block| {
        let controls = within(block, 0..=0x08) | within(block, 0x0b..=0x1f) | equal(block, 0x7f);
        controls | equal(block, 0xc2) | equal(block, 0xe2) | equal(block, 0xef)
    })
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
    fn stripping_takes_out_all_that_the_pattern_finds() {
        let pattern = Regex::new(STRIPPED).unwrap();
        let line_end = |found: &regex::Captures<'_>| if found[0].starts_with('\r') { "\n" } else { "" };
        let every_character = String::from_iter('\0'..='\u{10000}');
        let signs: Vec<_> = "\x1b\x1b[]0;m\r\n\t\0\x7f\u{85}\u{a0}é…\u{202e}\u{feff}"
            .chars()
            .collect();
        let drawn = (0..500).map(|seed| {
            let mut rng = fastrand::Rng::with_seed(seed);
            let piece = |_| {
                format!(
                    "{}{}",
                    "a".repeat(rng.usize(..4).pow(4)),
                    signs[rng.usize(..signs.len())]
                )
            };
            (0..20).map(piece).collect()
        });
        for text in drawn.chain([every_character]) {
            assert_eq!(strip(&text), pattern.replace_all(&text, line_end), "{text:?}");
        }
    }

    #[test]
    fn the_quick_look_misses_no_control_character() {
        let controls = ('\0'..='\u{ff}').filter(|c| c.is_control() && !matches!(c, '\t' | '\n'));
        for control in controls.chain([char::REPLACEMENT_CHARACTER]) {
            assert!(!are_absent(&format!("{}{control}", "a".repeat(100))), "{control:?}");
        }
        assert!(are_absent("café\n\tau lait"));
    }

    #[test]
    fn escapes_show_what_was_there() {
        let text = "a\n\x1b[2J\u{202e}é";
        assert_eq!(escape(text), r"a\n\u{1b}[2J\u{202e}é");
        assert_eq!(escape_as_json(text), r"a\n\u001b[2J\u202eé");
        assert_eq!(replace("a\n\x1bé"), "a__é");
    }
}
