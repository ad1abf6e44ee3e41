//! Prepares an error's text for reading: undoes string escapes, and keeps the ends of a long one.

use std::borrow::Cow;

use crate::model::{controls, text};

/// Undoes string escapes, however many layers deep, so that a body inside JSON reads like any text.
pub(super) fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let mut plain = String::with_capacity(text.len());
    let mut rest = text;
    let mut in_windows_path = false;
    let mut in_lines = false;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        if c != '\\' {
            in_windows_path &= !c.is_whitespace() && !matches!(c, '"' | '\'' | ':' | ')');
            plain.push(c);
            // The fields after a stack trace are not part of its last frame.
            if c == '"' && std::mem::take(&mut in_lines) {
                plain.push('\n');
            }
            continue;
        }
        rest = rest.trim_start_matches('\\');
        in_windows_path |= ends_with_drive(&plain);
        let unicode = rest
            .strip_prefix('u')
            .and_then(|hex| u32::from_str_radix(hex.get(..4)?, 16).ok());
        let (meant, bytes) = match (rest.bytes().next(), unicode) {
            (Some(quote @ (b'"' | b'\'' | b'/')), _) => (char::from(quote), 1),
            _ if in_windows_path => ('\\', 0),
            (Some(b'n'), _) => ('\n', 1),
            (Some(b'r'), _) => ('\r', 1),
            (Some(b't'), _) => ('\t', 1),
            (_, Some(point)) => (char::from_u32(point).unwrap_or(' '), 5),
            _ => ('\\', 0),
        };
        in_lines |= meant == '\n';
        plain.push(meant);
        rest = &rest[bytes..];
    }
    controls::strip(&plain).into_owned().into()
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
