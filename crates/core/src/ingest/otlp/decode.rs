//! Decodes an export, after estimating what that takes: an empty span is 2 bytes on the wire and
//! over 250 in memory.

use prost::{
    Message,
    encoding::{WireType, decode_key, decode_varint},
};
use serde::de::DeserializeOwned;

use super::refused::Refused;
use crate::model::text;

/// About twice the estimate for a real export of the largest size.
const WEIGHT_MAX: usize = 80 << 20;
/// A resource, a scope, or a span or log record: the first three levels.
const OUTER_WEIGHT: usize = 320;
const INNER_WEIGHT: usize = 96;
/// For each level around a JSON value, since a nested attribute is copied at each.
const JSON_LEVEL_WEIGHT: usize = 16;
/// prost goes no deeper.
const DEPTH_MAX: usize = 101;
/// A parser's message may quote a value of any length.
const CAUSE_BYTES_MAX: usize = 200;

/// How an export is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Encoding {
    /// As over gRPC.
    Protobuf,
    /// OTLP's own JSON, which writes ids in hex.
    Json,
}

pub(super) fn message<T: Message + Default + DeserializeOwned>(body: &[u8], encoding: Encoding) -> Result<T, Refused> {
    match encoding {
        Encoding::Json => {
            let mut json = body.to_vec();
            check_weight(weigh_and_mend_json(&mut json))?;
            serde_json::from_slice(&json).map_err(|error| malformed("JSON", &error))
        }
        Encoding::Protobuf => {
            check_weight(weigh_protobuf(body, 1))?;
            T::decode(body).map_err(|error| malformed("protobuf", &error))
        }
    }
}

fn check_weight(weight: usize) -> Result<(), Refused> {
    if weight > WEIGHT_MAX {
        return Err(Refused::TooManyRecords);
    }
    Ok(())
}

fn malformed(format: &'static str, error: &dyn std::error::Error) -> Refused {
    let cause = text::prefix(&error.to_string(), CAUSE_BYTES_MAX).into();
    Refused::Malformed { format, cause }
}

/// Needs no schema: it takes every string for a message, and text soon stops looking like one.
fn weigh_protobuf(mut fields: &[u8], depth: usize) -> usize {
    let mut weight = 0;
    while let Ok((_, kind)) = decode_key(&mut fields) {
        let length = match kind {
            WireType::Varint => decode_varint(&mut fields).map(|_| 0),
            WireType::LengthDelimited => decode_varint(&mut fields),
            WireType::SixtyFourBit => Ok(8),
            WireType::ThirtyTwoBit => Ok(4),
            WireType::StartGroup | WireType::EndGroup => Ok(0),
        };
        // prost reads a field that overruns its message before it notices, so what is there of it counts.
        let Ok(length) = length else { break };
        let (value, rest) = fields.split_at(fields.len().min(length.try_into().unwrap_or(usize::MAX)));
        if kind == WireType::LengthDelimited && depth <= DEPTH_MAX {
            weight += if depth <= 3 { OUTER_WEIGHT } else { INNER_WEIGHT };
            weight += weigh_protobuf(value, depth + 1);
        }
        fields = rest;
    }
    weight
}

/// Also replaces each half of a surrogate pair that stands alone. JavaScript leaves one wherever it
/// cuts a string through an emoji, and the parser would refuse the whole export for it.
fn weigh_and_mend_json(json: &mut [u8]) -> usize {
    let mut weight = 0_usize;
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut at = 0;
    while let Some(&byte) = json.get(at) {
        match (quoted, byte) {
            (_, b'"') => quoted = !quoted,
            (true, b'\\') => match (escaped_unit(json, at), escaped_unit(json, at + 6)) {
                (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at += 11,
                (Some(0xd800..=0xdfff), _) => json[at + 2..at + 6].copy_from_slice(b"fffd"),
                _ => at += 1,
            },
            (false, b'{' | b'[' | b',') => {
                depth += usize::from(byte != b',');
                weight = weight.saturating_add(depth * JSON_LEVEL_WEIGHT);
            }
            (false, b'}' | b']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        at += 1;
    }
    weight
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
