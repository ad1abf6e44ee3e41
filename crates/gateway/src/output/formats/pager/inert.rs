//! Makes a producer's text safe to show in a chat: it can mention nobody, link nowhere and end no code block.
//!
//! PagerDuty gets the same, since it passes its text on to chats and phones.

use faultgate_core::model::{controls, text};

const ELLIPSIS: &str = "…";

/// `given` as at most `bytes_max` bytes that are only text.
pub(super) fn inert(given: &str, bytes_max: usize) -> String {
    let mut shown = String::new();
    for character in controls::strip(given).trim().chars() {
        match character {
            '`' => shown.push('\''),
            '@' => shown.push('＠'),
            '!' | '#' if shown.ends_with('<') => shown.extend([' ', character]),
            '.' if ends_with_www(&shown) => shown.push_str("[.]"),
            _ => shown.push(character),
        }
    }
    cut(&shown.replace("://", "[:]//"), bytes_max)
}

/// The same on one line.
pub(super) fn inert_line(given: &str, bytes_max: usize) -> String {
    let words: Vec<_> = given.split_whitespace().collect();
    inert(&words.join(" "), bytes_max)
}

/// At most `bytes_max` bytes, which end in an ellipsis if something is left out.
pub(super) fn cut(given: &str, bytes_max: usize) -> String {
    if given.len() <= bytes_max {
        return given.into();
    }
    format!("{}{ELLIPSIS}", text::prefix(given, bytes_max - ELLIPSIS.len()))
}

fn ends_with_www(shown: &str) -> bool {
    let last = shown.as_bytes().last_chunk::<3>();
    last.is_some_and(|last| last.eq_ignore_ascii_case(b"www"))
}
