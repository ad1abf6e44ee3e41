//! Makes a producer's strings safe to keep and to show.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{
    byte_search::{self, within},
    controls,
};

/// The service of a record that names none.
pub const SERVICE_UNKNOWN: &str = "unknown";
const NAME_BYTES_MAX: usize = 128;
const SCOPE_BYTES_MAX: usize = 256;
const SCOPE_DEPTH_MAX: usize = 8;

/// A service's name as a run of NATS subject tokens: anything but letters, digits and `-_./:@` becomes `_`.
pub fn service(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_alphanumeric() || "-_/:@".contains(c);
    if name.len() <= NAME_BYTES_MAX
        && name
            .split('.')
            .all(|token| !token.is_empty() && token.chars().all(allowed))
    {
        return name.into();
    }
    let tokens = prefix(name.trim(), NAME_BYTES_MAX)
        .split('.')
        .filter(|token| !token.is_empty());
    let name = tokens
        .map(|token| token.replace(|c| !allowed(c), "_"))
        .collect::<Vec<_>>()
        .join(".");
    if name.is_empty() {
        SERVICE_UNKNOWN.into()
    } else {
        name.into()
    }
}

/// A scope without empty segments or control characters. One that is too long or too deep gets a
/// hash in place of its tail, so that it is never taken for another.
pub fn scope(path: &str) -> Cow<'_, str> {
    if is_plain(path, SCOPE_BYTES_MAX) && has_few_full_segments(path.as_bytes()) {
        return path.into();
    }
    let tidy = |segment: &str| !segment.is_empty() && segment.trim() == segment && !segment.contains(char::is_control);
    let fits = |path: &str| path.len() <= SCOPE_BYTES_MAX && path.split('/').count() <= SCOPE_DEPTH_MAX;
    if fits(path) && path.split('/').all(tidy) {
        return path.into();
    }
    let segments = path.split('/').map(str::trim).filter(|segment| !segment.is_empty());
    let path = segments.map(controls::replace).collect::<Vec<_>>().join("/");
    if fits(&path) {
        return path.into();
    }
    let head = prefix(&path, SCOPE_BYTES_MAX - 17)
        .split('/')
        .take(SCOPE_DEPTH_MAX)
        .collect::<Vec<_>>()
        .join("/");
    format!("{head}~{:016x}", xxhash_rust::xxh3::xxh3_64(path.as_bytes())).into()
}

/// A code in upper case, with `_` in place of spaces and control characters.
pub fn code(code: &str) -> Cow<'_, str> {
    if code.len() <= NAME_BYTES_MAX && code.bytes().all(|b| b.is_ascii_graphic() && !b.is_ascii_lowercase()) {
        return code.into();
    }
    let upper = prefix(code.trim(), NAME_BYTES_MAX).to_uppercase();
    prefix(&upper, NAME_BYTES_MAX)
        .trim()
        .replace(|c: char| c.is_whitespace() || c.is_control(), "_")
        .into()
}

/// An environment's name: a [`name`] in lower case.
pub fn environment(environment: &str) -> Cow<'_, str> {
    if environment.contains(char::is_uppercase) {
        name(&environment.to_lowercase()).into_owned().into()
    } else {
        name(environment)
    }
}

/// A short name or id on one line.
pub fn name(name: &str) -> Cow<'_, str> {
    if is_plain(name, NAME_BYTES_MAX) {
        return name.into();
    }
    controls::replace(prefix(name.trim(), NAME_BYTES_MAX))
}

/// `text` in Unicode's composed form (NFC), in which `é` is one character however it was typed.
pub fn composed(text: &str) -> Cow<'_, str> {
    if text.is_ascii() || is_nfc(text) {
        text.into()
    } else {
        text.nfc().collect::<String>().into()
    }
}

/// A producer's own fingerprint: a [`name`], in composed form.
pub fn fingerprint(given: &str) -> Cow<'_, str> {
    match composed(given) {
        Cow::Borrowed(given) => name(given),
        Cow::Owned(given) => name(&given).into_owned().into(),
    }
}

/// Short, and all visible ASCII, as nearly every name is.
fn is_plain(text: &str, bytes_max: usize) -> bool {
    let not_visible = |block| !within(block, b'!'..=b'~');
    text.len() <= bytes_max && byte_search::position(text.as_bytes(), not_visible).is_none()
}

fn has_few_full_segments(path: &[u8]) -> bool {
    let mut depth = 1;
    let mut empty = false;
    let mut previous = b'/';
    for &byte in path {
        depth += usize::from(byte == b'/');
        empty |= byte == b'/' && previous == b'/';
        previous = byte;
    }
    path.is_empty() || (depth <= SCOPE_DEPTH_MAX && !empty && previous != b'/')
}

/// At most `bytes` of `text`, ending on a character boundary.
pub fn prefix(text: &str, bytes: usize) -> &str {
    let end = (0..=bytes.min(text.len()))
        .rev()
        .find(|&end| text.is_char_boundary(end));
    &text[..end.unwrap_or(0)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_tidied_once_and_for_all() {
        assert_eq!(service("billing..eu west.*"), "billing.eu_west._");
        assert_eq!(service(" . "), "unknown");
        assert_eq!(scope("/acme// chat7 /"), "acme/chat7");
        assert_eq!(code(" upstream timeout\n"), "UPSTREAM_TIMEOUT");
        let (one, two) = (format!("{}1", "é".repeat(300)), format!("{}2", "é".repeat(300)));
        assert_ne!(scope(&one), scope(&two));
        assert_eq!(scope(&scope(&one)), scope(&one));
    }
}
