//! Picks the format of a payload, and turns JSON and text into UTF-8.

use std::borrow::Cow;

use serde::de::IgnoredAny;

use super::{
    banner, record,
    schema::BATCH_RECORDS,
    wire::{Fields, Value},
};

pub(super) enum Format<'a> {
    Protobuf,
    Json(Decoded<'a>),
    Text(Decoded<'a>),
    /// Neither a batch nor text.
    Binary,
}

/// Text without a byte order mark or surrounding space.
pub(super) struct Decoded<'a> {
    text: Cow<'a, str>,
    /// Some bytes were no characters, and are now U+FFFD.
    pub(super) lossy: bool,
}

impl Decoded<'_> {
    pub(super) fn text(&self) -> &str {
        self.text.trim_start_matches('\u{feff}').trim()
    }
}

pub(super) fn pick<'a>(payload: &'a [u8], content_type: Option<&str>) -> Format<'a> {
    let media = content_type
        .and_then(|header| header.split(';').next())
        .unwrap_or_default()
        .trim();
    let is = |endings: &[&str]| {
        let tail = |ending: &str| media.get(media.len().checked_sub(ending.len())?..);
        endings
            .iter()
            .any(|ending| tail(ending).is_some_and(|tail| tail.eq_ignore_ascii_case(ending)))
    };
    if is(&["protobuf", "proto"]) {
        return Format::Protobuf;
    }
    let (json, plain) = (is(&["json", "jsonl", "jsonlines", "json-lines"]), is(&["text/plain"]));
    if !json && !plain && is_batch(payload) {
        return Format::Protobuf;
    }
    let decoded = decode(payload);
    if json || (!plain && looks_like_json(decoded.text())) {
        Format::Json(decoded)
    } else if is_binary(decoded.text()) {
        Format::Binary
    } else if !plain && banner::leads_records(decoded.text()) {
        Format::Json(decoded)
    } else {
        Format::Text(decoded)
    }
}

/// A batch starts with a newline, and with `\n{` if its first record is 123 bytes long, so only its
/// whole structure tells it from text. A damaged one still counts if it cannot be text.
fn is_batch(payload: &[u8]) -> bool {
    if payload.first() != Some(&b'\n') {
        return false;
    }
    let is_record = |field| match field {
        (BATCH_RECORDS, Value::Bytes(record)) => {
            matches!(Fields::of(record).next(), Some((_, Value::Bytes(_)))) && !record::is_broken(record)
        }
        _ => false,
    };
    let mut fields = Fields::of(payload);
    if fields.all(is_record) && !fields.broken() {
        return serde_json::from_slice::<IgnoredAny>(payload).is_err();
    }
    Fields::of(payload).any(is_record) && str::from_utf8(payload).map_or(true, |text| text.contains(is_noise))
}

/// Log lines such as `[ERROR] ...` and `"x" is not defined` start as JSON does, and are text.
fn looks_like_json(text: &str) -> bool {
    banner::opens_json(text)
        || text
            .strip_prefix("null")
            .is_some_and(|rest| rest.starts_with(['\r', '\n']) && rest.trim_start().starts_with('{'))
        || (text.starts_with(['[', '"']) && serde_json::from_str::<IgnoredAny>(text).is_ok())
}

/// It has a NUL, or more than a tenth of it is noise.
fn is_binary(text: &str) -> bool {
    text.contains('\0') || text.matches(is_noise).count() * 10 > text.chars().count()
}

fn is_noise(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER || (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\x1b'))
}

/// A file or body as text, in UTF-8 or UTF-16 and without a byte order mark. `None` if it is neither.
pub fn text(payload: &[u8]) -> Option<String> {
    let decoded = decode(payload);
    (!decoded.lossy).then(|| decoded.text.trim_start_matches('\u{feff}').into())
}

fn decode(payload: &[u8]) -> Decoded<'_> {
    let unit = match payload {
        [0xff, 0xfe, ..] | [1..0x80, 0, 1..0x80, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, 1..0x80, 0, 1..0x80, ..] => u16::from_be_bytes,
        _ => {
            let text = String::from_utf8_lossy(payload);
            return Decoded {
                lossy: matches!(text, Cow::Owned(_)),
                text,
            };
        }
    };
    let units: Vec<u16> = payload.as_chunks().0.iter().map(|&pair| unit(pair)).collect();
    match String::from_utf16(&units) {
        Ok(text) => Decoded {
            text: text.into(),
            lossy: false,
        },
        Err(_) => Decoded {
            text: String::from_utf16_lossy(&units).into(),
            lossy: true,
        },
    }
}
