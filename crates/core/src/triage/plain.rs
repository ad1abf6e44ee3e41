//! Prepares an error's text for reading: undoes string escapes, and keeps the ends of a long one.

use std::borrow::Cow;

use crate::model::{controls, text};

/// Undoes string escapes, however many layers deep, so that a body inside JSON reads like any text.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if memchr::memchr(b'\\', text.as_bytes()).is_none() {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_windows_path = false;
    let mut in_lines = false;
    loop {
        let (run, escape) = rest.split_at(memchr::memchr(b'\\', rest.as_bytes()).unwrap_or(rest.len()));
        in_windows_path = in_windows_path && !run.contains(ends_path);
        // The fields after a stack trace are not part of its last frame.
        if in_lines && let Some((frame, fields)) = run.split_once('"') {
            plain.extend([frame, "\"\n", fields]);
            in_lines = false;
        } else {
            plain.push_str(run);
        }
        if escape.is_empty() {
            break;
        }
        rest = escape.trim_start_matches('\\');
        in_windows_path |= ends_with_drive(&plain);
        let (meant, bytes) = escaped(rest, in_windows_path);
        in_lines |= meant == '\n';
        plain.push(meant);
        rest = &rest[bytes..];
    }
    controls::strip(&plain).into_owned().into()
}

/// What the backslashes before `rest` stand for, and how many bytes of `rest` belong to them.
fn escaped(rest: &str, in_windows_path: bool) -> (char, usize) {
    let unicode = rest
        .strip_prefix('u')
        .and_then(|hex| u32::from_str_radix(hex.get(..4)?, 16).ok());
    match (rest.bytes().next(), unicode) {
        (Some(quote @ (b'"' | b'\'' | b'/')), _) => (char::from(quote), 1),
        _ if in_windows_path => ('\\', 0),
        (Some(b'n'), _) => ('\n', 1),
        (Some(b'r'), _) => ('\r', 1),
        (Some(b't'), _) => ('\t', 1),
        (_, Some(point)) => (char::from_u32(point).unwrap_or(' '), 5),
        _ => ('\\', 0),
    }
}

fn ends_path(c: char) -> bool {
    c.is_whitespace() || matches!(c, '"' | '\'' | ':' | ')')
}

fn ends_with_drive(text: &str) -> bool {
    match text.as_bytes() {
        [.., before, b'A'..=b'Z', b':'] => !before.is_ascii_alphanumeric(),
        [b'A'..=b'Z', b':'] => true,
        _ => false,
    }
}

/// At most the last `bytes` of `text`, starting on a character boundary.
pub(super) fn suffix(text: &str, bytes: usize) -> &str {
    let start = (text.len().saturating_sub(bytes)..text.len()).find(|&start| text.is_char_boundary(start));
    &text[start.unwrap_or(text.len())..]
}

/// The first and last `bytes` of `text`, which is where errors are stated.
pub(super) fn ends(text: &str, bytes: usize) -> Cow<'_, str> {
    if text.len() <= 2 * bytes {
        return text.into();
    }
    // Half a line of a stack trace would pass for a message.
    let tail = suffix(text, bytes);
    let tail = tail
        .split_once('\n')
        .map(|(_, lines)| lines)
        .filter(|lines| !lines.is_empty())
        .unwrap_or(tail);
    format!("{}\n{tail}", text::prefix(text, bytes)).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The same as `unescape`, a character at a time.
    fn unescape_slowly(mut rest: &str) -> String {
        let mut plain = String::new();
        let mut in_windows_path = false;
        let mut in_lines = false;
        while let Some(c) = rest.chars().next() {
            rest = &rest[c.len_utf8()..];
            if c == '\\' {
                rest = rest.trim_start_matches('\\');
                in_windows_path |= ends_with_drive(&plain);
                let (meant, bytes) = escaped(rest, in_windows_path);
                in_lines |= meant == '\n';
                plain.push(meant);
                rest = &rest[bytes..];
                continue;
            }
            in_windows_path &= !ends_path(c);
            plain.push(c);
            if c == '"' && std::mem::take(&mut in_lines) {
                plain.push('\n');
            }
        }
        controls::strip(&plain).into()
    }

    #[test]
    fn copying_the_runs_between_escapes_changes_nothing() {
        let pieces = ["\\", "\\", "n", "t", "u00e9", "\"", "'", " ", "C:", ")", "é", "at"];
        for seed in 0..2000 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let text: String = (0..20).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            assert_eq!(unescape(&text), unescape_slowly(&text), "{text}");
        }
    }
}
