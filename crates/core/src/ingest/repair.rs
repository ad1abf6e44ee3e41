//! Finds the wrong fields of an encoded message, and copies the message without them.

use faultgate_proto::v1::Failure;
use prost::Message;

use super::{
    limits::ACTIONS_MAX,
    schema::{self, Schema, Type},
    times,
    wire::{self, Fields, Value},
};

/// Whether prost can decode `value` as this type, and JSON can express it.
pub(super) fn fits(expected: Type, value: Value<'_>) -> bool {
    match (expected, value) {
        (Type::Text | Type::Prose | Type::Texts, Value::Bytes(text)) => text.is_ascii() || str::from_utf8(text).is_ok(),
        (Type::Bool, Value::Varint(_)) => true,
        (Type::Count, Value::Varint(count)) => u32::try_from(count).is_ok(),
        (Type::Double, Value::Double(amount)) => amount.is_finite(),
        (Type::Enum(values), Value::Varint(number)) => i32::try_from(number).is_ok_and(|number| values.has(number)),
        (Type::Timestamp, Value::Bytes(raw)) => times::timestamp(raw).is_some(),
        (Type::Duration, Value::Bytes(raw)) => times::duration(raw).is_some(),
        (Type::Message(schema) | Type::Messages(schema) | Type::Entry(schema), Value::Bytes(raw)) => clean(schema, raw),
        _ => false,
    }
}

fn clean(schema: Schema, raw: &[u8]) -> bool {
    let mut fields = Fields::of(raw);
    fields.all(|(number, value)| schema::type_of(schema, number).is_none_or(|expected| fits(expected, value)))
        && !fields.broken()
}

/// Decodes a failure in full, without its wrong fields. The result can always be written as JSON.
pub fn failure(raw: &[u8]) -> Failure {
    decode(schema::failure(), raw).0
}

/// Decodes what can be kept of a message, and says whether it had no wrong field.
pub(super) fn decode<M: Message + Default>(schema: Schema, raw: &[u8]) -> (M, bool) {
    let is_clean = clean(schema, raw);
    if is_clean
        && is_in_order(schema, raw)
        && let Ok(message) = M::decode(raw)
    {
        return (message, true);
    }
    let message = M::decode(repaired(schema, raw).as_slice()).unwrap_or_default();
    (message, is_clean)
}

/// Whether a message is laid out as encoders do it, so that prost can take it as it is: known fields in the order
/// of their numbers, none in pieces, and few actions. Two valid pieces of a duration can merge into an invalid one.
fn is_in_order(schema: Schema, raw: &[u8]) -> bool {
    let mut previous = 0;
    let mut actions = 0;
    for (number, value) in Fields::of(raw) {
        let in_order = match (schema::type_of(schema, number), value) {
            (None, _) => false,
            (Some(Type::Texts | Type::Entry(_)), _) => number >= previous,
            (Some(Type::Messages(inner)), Value::Bytes(raw)) => {
                actions += 1;
                number >= previous && actions <= ACTIONS_MAX && is_in_order(inner, raw)
            }
            (Some(Type::Message(inner)), Value::Bytes(raw)) => number > previous && is_in_order(inner, raw),
            _ => number > previous,
        };
        if !in_order {
            return false;
        }
        previous = number;
    }
    true
}

/// A copy in which every field [`fits`]. Text is mended rather than dropped.
fn repaired(schema: Schema, raw: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(raw.len());
    let mut actions = 0;
    for (number, value) in Fields::of(raw) {
        let Some(expected) = schema::type_of(schema, number) else {
            continue;
        };
        match (expected, value) {
            (Type::Text | Type::Prose | Type::Texts, Value::Bytes(text)) => {
                wire::put_bytes(&mut out, number, String::from_utf8_lossy(text).as_bytes());
            }
            (Type::Messages(_), _) if actions == ACTIONS_MAX => {}
            (Type::Message(inner) | Type::Messages(inner), Value::Bytes(raw)) => {
                actions += usize::from(matches!(expected, Type::Messages(_)));
                wire::put_bytes(&mut out, number, &repaired(inner, raw));
            }
            _ if !fits(expected, value) => {}
            (Type::Entry(inner), Value::Bytes(raw)) => wire::put_bytes(&mut out, number, &repaired(inner, raw)),
            // What is left with a length is a time.
            (_, Value::Bytes(raw)) => times::put(&mut out, number, times::parts(raw).unwrap_or_default()),
            (_, Value::Varint(value)) => wire::put_varint(&mut out, number, value),
            (_, Value::Double(value)) => wire::put_double(&mut out, number, value),
            (_, Value::Fixed32) => {}
        }
    }
    out
}
