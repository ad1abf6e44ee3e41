//! Turns bytes into text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Text without its byte order mark.
pub(super) struct Decoded<'a> {
    text: Cow<'a, str>,
    /// Some bytes were no characters, and are now U+FFFD.
    pub(super) lossy: bool,
}

impl Decoded<'_> {
    /// The text without surrounding space. A file that was converted twice has a second mark, which counts as space.
    pub(super) fn text(&self) -> &str {
        self.text.trim_start_matches('\u{feff}').trim()
    }
}

/// A file or body as text, in UTF-8 or UTF-16 and without a byte order mark. `None` if it is neither.
pub fn text(payload: &[u8]) -> Option<String> {
    let decoded = decode(payload);
    (!decoded.lossy).then(|| decoded.text.trim_start_matches('\u{feff}').into())
}

/// UTF-8 with U+FFFD for what is broken. It checks valid text many times faster than `String::from_utf8_lossy` does.
pub(super) fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    UTF_8.decode_without_bom_handling(bytes).0
}

/// A byte order mark decides the encoding.
pub(super) fn decode(payload: &[u8]) -> Decoded<'_> {
    let (text, _, lossy) = encoding_without_a_mark(payload).decode(payload);
    Decoded { text, lossy }
}

/// UTF-8, with one exception that producers rely on: UTF-16 that starts with two ASCII characters.
fn encoding_without_a_mark(payload: &[u8]) -> &'static Encoding {
    match payload {
        [1..0x80, 0, 1..0x80, 0, ..] => UTF_16LE,
        [0, 1..0x80, 0, 1..0x80, ..] => UTF_16BE,
        _ => UTF_8,
    }
}
