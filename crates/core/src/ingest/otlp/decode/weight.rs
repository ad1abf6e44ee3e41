//! Estimates the memory that an export takes once decoded: an empty span is 2 bytes on the wire and over 250 in
//! memory. The pass allocates nothing and steps over text, so it costs a small part of decoding.

use prost::encoding::{WireType, decode_key, decode_varint};

use super::schema::{Field, Kind};
use crate::ingest::otlp::refused::Refused;

/// What an export of any size may weigh. It is over twice the weight of a Collector's default batch.
const WEIGHT_ALLOWED: usize = 80 << 20;
/// A large export may weigh this many times its size in protobuf. Real ones weigh about six times.
const SWELLING_MAX: usize = 8;
/// A resource, a scope, or a span or log record: the items of the first three levels.
const OUTER_ITEM_WEIGHT: usize = 320;
/// An item of any other list, such as an attribute.
const INNER_ITEM_WEIGHT: usize = 96;
/// Text, bytes or a message outside a list.
const FIELD_WEIGHT: usize = 32;
/// prost goes no deeper.
const DEPTH_MAX: usize = 101;

pub(super) fn check(protobuf: &[u8], fields: &[Field]) -> Result<(), Refused> {
    let Some(weight) = weigh(protobuf, fields, 1) else {
        return Err(Refused::malformed("protobuf", "a field is broken or cut short"));
    };
    if weight > WEIGHT_ALLOWED.max(protobuf.len().saturating_mul(SWELLING_MAX)) {
        return Err(Refused::TooManyRecords);
    }
    Ok(())
}

/// `None` for a broken message. That cannot be left to prost, which reads all of a field that overruns its message
/// before it notices.
fn weigh(mut message: &[u8], fields: &[Field], depth: usize) -> Option<usize> {
    let mut weight = 0_usize;
    while !message.is_empty() {
        let (number, wire_type) = decode_key(&mut message).ok()?;
        let length = match wire_type {
            WireType::Varint => decode_varint(&mut message).map(|_| 0).ok()?,
            WireType::LengthDelimited => decode_varint(&mut message).ok()?,
            WireType::SixtyFourBit => 8,
            WireType::ThirtyTwoBit => 4,
            WireType::StartGroup | WireType::EndGroup => 0,
        };
        let value = message.split_off(..usize::try_from(length).ok()?)?;
        if wire_type != WireType::LengthDelimited {
            continue;
        }
        let Some(field) = fields.iter().find(|field| field.number == number) else {
            continue;
        };
        let (own_weight, kind) = match &field.kind {
            Kind::List(item) if depth <= 3 => (OUTER_ITEM_WEIGHT, *item),
            Kind::List(item) => (INNER_ITEM_WEIGHT, *item),
            kind => (FIELD_WEIGHT, kind),
        };
        let inner_weight = match kind {
            Kind::Message(fields) if depth <= DEPTH_MAX => weigh(value, fields, depth + 1)?,
            _ => 0,
        };
        weight = weight.saturating_add(own_weight).saturating_add(inner_weight);
    }
    Some(weight)
}
