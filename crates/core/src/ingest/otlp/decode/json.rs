//! Rewrites an export in JSON as protobuf, while it is parsed.
//!
//! The generated types can read JSON themselves, but refuse much that protobuf's JSON mapping allows.

use std::{borrow::Cow, fmt};

use serde::de::{Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::{
    scalars,
    schema::{Field, Kind},
};
use crate::ingest::otlp::refused::Refused;

pub(super) fn to_protobuf(json: &[u8], fields: &'static [Field]) -> Result<Vec<u8>, Refused> {
    let json = without_half_pairs(json);
    let mut parser = serde_json::Deserializer::from_slice(&json);
    let protobuf = parser.deserialize_map(Object(fields));
    protobuf
        .and_then(|protobuf| parser.end().map(|()| protobuf))
        .map_err(|error| Refused::malformed("JSON", error))
}

/// Reads an object as a message with these fields.
struct Object(&'static [Field]);

impl<'de> Visitor<'de> for Object {
    type Value = Vec<u8>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Vec<u8>, A::Error> {
        let mut message = Vec::new();
        while let Some(key) = object.next_key::<String>()? {
            let exact = self.0.iter().find(|field| field.name == key);
            let Some(field) = exact.or_else(|| self.0.iter().find(|field| is_named(field, &key))) else {
                object.next_value::<IgnoredAny>()?;
                continue;
            };
            object.next_value_seed(Member {
                field,
                kind: &field.kind,
                message: &mut message,
            })?;
        }
        Ok(message)
    }
}

/// Takes `trace_id` for `traceId`, as the Collector does.
fn is_named(field: &Field, key: &str) -> bool {
    let letters = key.bytes().filter(|&letter| letter != b'_');
    let lower = |letter: u8| letter.to_ascii_lowercase();
    letters.map(lower).eq(field.name.bytes().map(lower))
}

/// Appends a field's value, or one item of it, to a message.
struct Member<'a> {
    field: &'static Field,
    kind: &'static Kind,
    message: &'a mut Vec<u8>,
}

impl<'de> DeserializeSeed<'de> for Member<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<(), D::Error> {
        let Kind::Scalar(scalar) = *self.kind else {
            return parser.deserialize_any(self);
        };
        // The parser would round a large number, so it is taken as it was written.
        let Some(value) = Option::<&RawValue>::deserialize(parser)? else {
            return Ok(());
        };
        scalars::append(self.field.number, scalar, value.get(), self.message)
            .ok_or_else(|| Error::custom(format!("{} is not {}", self.field.name, scalars::describe(scalar))))
    }
}

impl<'de> Visitor<'de> for Member<'_> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shape = match self.kind {
            Kind::List(_) => "a list",
            _ => "an object",
        };
        write!(formatter, "{shape} in {}", self.field.name)
    }

    /// A null field is left out. A null in a list is an empty item, so that the others keep their places.
    fn visit_unit<E: Error>(self) -> Result<(), E> {
        if let (Kind::List(_), Kind::Message(_)) = (&self.field.kind, self.kind) {
            prost::encoding::bytes::encode(self.field.number, &Vec::new(), self.message);
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<(), A::Error> {
        let Kind::Message(fields) = self.kind else {
            return Err(Error::invalid_type(serde::de::Unexpected::Map, &self));
        };
        let inner = Object(fields).visit_map(object)?;
        prost::encoding::bytes::encode(self.field.number, &inner, self.message);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Kind::List(kind) = self.kind else {
            return Err(Error::invalid_type(serde::de::Unexpected::Seq, &self));
        };
        let Self { field, message, .. } = self;
        while list.next_element_seed(Member { field, kind, message })?.is_some() {}
        Ok(())
    }
}

/// Replaces each half of a surrogate pair that stands alone. JavaScript leaves one wherever it cuts a string through
/// an emoji, and the parser would refuse the whole export for it.
fn without_half_pairs(json: &[u8]) -> Cow<'_, [u8]> {
    let mut mended = Cow::Borrowed(json);
    let mut next_escape = 0;
    for at in memchr::memchr_iter(b'\\', json) {
        if at < next_escape {
            continue;
        }
        next_escape = at + 2;
        match (escaped_unit(json, at), escaped_unit(json, at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => next_escape = at + 12,
            (Some(0xd800..=0xdfff), _) => mended.to_mut()[at + 2..at + 6].copy_from_slice(b"fffd"),
            _ => {}
        }
    }
    mended
}

fn escaped_unit(json: &[u8], at: usize) -> Option<u16> {
    let digits = json.get(at..at + 6)?.strip_prefix(b"\\u")?;
    u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
}
