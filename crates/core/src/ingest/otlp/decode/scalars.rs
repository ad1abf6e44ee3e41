//! Writes one JSON string, number or truth value as a protobuf field.

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use prost::encoding::{bool, bytes, double, fixed32, fixed64, int32, int64, string, uint32};

use super::schema::{STRING_VALUE, Type};

/// `None` if `json` is no value of that type. Numbers and truth values may be quoted.
pub(super) fn append(number: u32, scalar: Type, json: &str, message: &mut Vec<u8>) -> Option<()> {
    let quoted = json.starts_with('"');
    let text: String = if quoted {
        serde_json::from_str(json).ok()?
    } else {
        json.into()
    };
    match scalar {
        Type::Text | Type::Hex | Type::Base64 if !quoted => return None,
        Type::Text => string::encode(number, &text, message),
        Type::Hex => bytes::encode(number, &const_hex::decode(text).ok()?, message),
        Type::Base64 => bytes::encode(number, &from_base64(&text)?, message),
        Type::Bool => bool::encode(number, &text.parse().ok()?, message),
        Type::Double => double::encode(number, &text.parse().ok()?, message),
        Type::Uint32 => uint32::encode(number, &integer(&text)?.try_into().ok()?, message),
        Type::Fixed32 => fixed32::encode(number, &integer(&text)?.try_into().ok()?, message),
        Type::Fixed64 => fixed64::encode(number, &integer(&text)?.try_into().ok()?, message),
        Type::Int64 => match integer(&text)?.try_into() {
            Ok(value) => int64::encode(number, &value, message),
            // OpenTelemetry's rule for an attribute that does not fit, which JavaScript's SDK does not apply.
            Err(_) => string::encode(STRING_VALUE, &text, message),
        },
        Type::Enum(number_of) => match integer(&text) {
            Some(value) => int32::encode(number, &value.try_into().ok()?, message),
            // A name from a later release counts as unspecified.
            None if quoted => int32::encode(number, &number_of(&text).unwrap_or(0), message),
            None => return None,
        },
    }
    Some(())
}

/// What a value of this type must be, for a refusal.
pub(super) fn describe(scalar: Type) -> &'static str {
    match scalar {
        Type::Text => "a string",
        Type::Hex => "a string of hex digits",
        Type::Base64 => "a string in base64",
        Type::Bool => "true or false",
        Type::Double => "a number",
        Type::Int64 => "a whole number",
        Type::Uint32 | Type::Fixed32 => "an unsigned number of 32 bits",
        Type::Fixed64 => "an unsigned number of 64 bits",
        Type::Enum(_) => "a whole number or a name",
    }
}

/// Also reads `5.0` and `1e3`. What is beyond 128 bits becomes the nearest that fits.
fn integer(text: &str) -> Option<i128> {
    text.parse().ok().or_else(|| {
        let number: f64 = text.parse().ok()?;
        (number.fract() == 0.0).then_some(number as i128)
    })
}

/// Protobuf's JSON allows both alphabets, with or without padding.
fn from_base64(text: &str) -> Option<Vec<u8>> {
    let standard = text.trim_end_matches('=').replace('-', "+").replace('_', "/");
    STANDARD_NO_PAD.decode(standard).ok()
}
