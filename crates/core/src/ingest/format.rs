//! Picks the format of a payload.
//!
//! A known `Content-Type` decides. Otherwise a payload is protobuf if it is wholly a batch of records and not valid
//! JSON, then JSON if it starts as an object or a list of them does, and then text.

use serde::de::IgnoredAny;

use super::{
    banner,
    schema::BATCH_RECORDS,
    text::{Decoded, decode},
    wire::{self, Fields, Value},
};
use crate::model::controls;

pub(super) enum Format<'a> {
    Protobuf,
    Json(Decoded<'a>),
    Text(Decoded<'a>),
    /// Neither a batch nor text.
    Binary,
}

pub(super) fn pick<'a>(payload: &'a [u8], content_type: Option<&str>) -> Format<'a> {
    let media_type = content_type
        .unwrap_or_default()
        .split(';')
        .next()
        .unwrap_or_default()
        .trim();
    if ends_with_any(media_type, &["protobuf", "proto"]) {
        return Format::Protobuf;
    }
    let json = ends_with_any(media_type, &["json", "jsonl", "jsonlines", "json-lines"]);
    let plain = ends_with_any(media_type, &["text/plain"]);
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

/// Compares without regard to case.
fn ends_with_any(media_type: &str, endings: &[&str]) -> bool {
    endings.iter().any(|ending| {
        let start = media_type.len().saturating_sub(ending.len());
        media_type
            .get(start..)
            .is_some_and(|tail| tail.eq_ignore_ascii_case(ending))
    })
}

/// A batch starts with a newline, and with `\n{` if its first record is 123 bytes long, so only its
/// whole structure tells it from text. A damaged one still counts if it cannot be text.
fn is_batch(payload: &[u8]) -> bool {
    if payload.first() != Some(&b'\n') {
        return false;
    }
    let is_record = |field| match field {
        (BATCH_RECORDS, Value::Bytes(record)) => {
            matches!(Fields::of(record).next(), Some((_, Value::Bytes(_)))) && !wire::is_broken(record)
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
    let has_much_noise = || text.matches(is_noise).count() * 10 > text.chars().count();
    !controls::are_absent(text) && (text.contains('\0') || has_much_noise())
}

fn is_noise(c: char) -> bool {
    c == char::REPLACEMENT_CHARACTER || (c.is_control() && !matches!(c, '\t' | '\n' | '\r' | '\x1b'))
}
