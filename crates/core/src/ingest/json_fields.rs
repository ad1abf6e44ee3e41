//! Encodes the members of a JSON object as protobuf fields, taking each value as it was meant.
//!
//! Of two values for one field protobuf keeps the later, so defaults and aliases are written first.

use std::borrow::Cow;

use faultgate_proto::v1::Failure;
use prost::Message;

use super::{
    json_value::{Json, Object},
    library_error::is_library_error,
    log_line::{self, LogLine},
    non_finite,
    reach::{self, Body},
    schema::{self, Field, Schema, Type},
    times,
    view::text_field,
    wire,
};

/// Other programs' names for a failure's fields, weakest first. They may mean something else there,
/// so a value that does not fit is no flaw.
const FAILURE_ALIASES: [(&str, &str); 8] = [
    ("error", "message"),
    ("msg", "message"),
    ("name", "errortype"),
    ("type", "errortype"),
    ("stack", "detail"),
    ("status", "httpstatus"),
    ("statuscode", "httpstatus"),
    ("timestamp", "occurredat"),
];
/// Other names that mean just the same, so a value that does not fit is as wrong as under the field's own name.
const ALIASES: [(&str, &str); 2] = [("sessionid", "scope"), ("correlationid", "correlationids")];
/// How many `error` wrappers are opened.
const WRAPPERS_MAX: usize = 4;

/// An encoded message in the making.
#[derive(Clone, Default)]
pub(super) struct Encoder {
    pub(super) bytes: Vec<u8>,
    /// A value was wrong. It is left out, or written as unreadable.
    pub(super) invalid: bool,
}

impl Encoder {
    /// What is encoded so far, as the fields of `schema`.
    pub(super) fn as_body(&self, schema: Schema) -> Body<'_> {
        Body {
            schema,
            bytes: &self.bytes,
        }
    }

    pub(super) fn failure(&mut self, object: &Object<'_>) {
        self.wrapped_failure(object, WRAPPERS_MAX, false);
    }

    /// Fields inside `{"error": {...}}` win over those beside it.
    fn wrapped_failure(&mut self, object: &Object<'_>, wrappers: usize, in_library_error: bool) {
        let is_wrapped = wrappers < WRAPPERS_MAX;
        let is_from_library = in_library_error || is_library_error(object, is_wrapped);
        self.failure_aliases(object);
        for field in schema::failure() {
            if !(is_from_library && field.key == "code") {
                self.member(field, object);
            }
        }
        // Some SDKs write an error as `{"name": ..., "data": {"message": ...}}`.
        let data = || {
            object
                .get("name")
                .and(object.get("data"))
                .filter(|_| object.get("message").is_none())
        };
        if let (Some(inner), Some(wrappers)) = (object.get("error").or_else(data), wrappers.checked_sub(1)) {
            inner.with_object(|inner| self.wrapped_failure(inner, wrappers, is_from_library));
        }
        if is_from_library && !in_library_error {
            let message = text_field(&self.bytes, schema::FAILURE_MESSAGE).unwrap_or_default();
            let message = log_line::with_error(message, object);
            wire::put_bytes(&mut self.bytes, schema::FAILURE_MESSAGE, message.as_bytes());
        }
    }

    /// Writes what `line` tells over the fields that `object`, its source, has as a bare failure.
    pub(super) fn log_line(&mut self, line: LogLine, object: &Object<'_>) {
        // The `name` and `type` of a line are those of its logger.
        wire::put_bytes(&mut self.bytes, schema::FAILURE_ERROR_TYPE, b"");
        let mut failure = Failure {
            detail: object.get("detail").map(prose).unwrap_or_default().into(),
            ..Failure::default()
        };
        line.write_to(&mut failure);
        self.bytes.extend(failure.encode_to_vec());
    }

    /// A blank is no count here, though elsewhere it means that a number is unset.
    pub(super) fn calls(&mut self, object: &Object<'_>) {
        self.message(schema::of_kind(schema::RECORD_CALLS), object);
        for (number, name) in reach::CALLS_COUNTS {
            if object.get(name).is_some_and(|value| count(value).is_none()) {
                self.unreadable(number);
            }
        }
    }

    pub(super) fn message(&mut self, schema: Schema, object: &Object<'_>) {
        for field in schema {
            self.member(field, object);
        }
    }

    /// Encodes the one field of `schema` that has this number, if `object` has it under any name.
    pub(super) fn numbered(&mut self, schema: Schema, number: u32, object: &Object<'_>) {
        if let Some(field) = schema::field(schema, number) {
            self.member(field, object);
        }
    }

    /// Says that the field had a value which could not be read.
    pub(super) fn unreadable(&mut self, number: u32) {
        wire::put_unreadable(&mut self.bytes, number);
        self.invalid = true;
    }

    fn member(&mut self, field: &Field, object: &Object<'_>) {
        let Field { number, expected, .. } = *field;
        let name = field.key.as_str();
        let own = object.get(name);
        let alias = ALIASES
            .iter()
            .find(|(_, meant)| *meant == name)
            .and_then(|(alias, _)| object.get(alias));
        // A list takes the values of both names.
        let needs_alias = matches!(expected, Type::Texts) || own.is_none_or(is_empty_string);
        match alias.filter(|_| needs_alias) {
            Some(value) if value.is_bool() => self.unreadable(number),
            Some(value) => self.field(number, expected, value),
            None => {}
        }
        if let Some(value) = own {
            self.field(number, expected, value);
        }
    }

    fn failure_aliases(&mut self, object: &Object<'_>) {
        for (alias, name) in &FAILURE_ALIASES {
            let Some(value) = object.get(alias).filter(|value| !value.is_object() && !value.is_bool()) else {
                continue;
            };
            if let Some(field) = schema::failure().iter().find(|field| field.key == *name) {
                self.value(field.number, field.expected, value);
            }
        }
    }

    fn field(&mut self, number: u32, expected: Type, value: Json<'_>) {
        if self.value(number, expected, value).is_some() {
            return;
        }
        let is_unset = value.is_null() || value.string().is_some_and(|text| text.trim().is_empty());
        match expected {
            // Without one of its ids a list means something else, and so does a quota without a number.
            Type::Texts | Type::Double => self.unreadable(number),
            _ if is_unset => {}
            // `"fallback": false` is of the wrong type, but says clearly that there is none.
            Type::Message(_) if value.source() == "false" => self.invalid = true,
            _ => self.unreadable(number),
        }
    }

    /// Writes nothing and returns `None` if the value is wrong.
    fn value(&mut self, number: u32, expected: Type, value: Json<'_>) -> Option<()> {
        let out = &mut self.bytes;
        match expected {
            Type::Texts | Type::Messages(_) if value.is_array() => {
                for element in value.elements() {
                    if element.is_array() {
                        self.unreadable(number);
                    } else {
                        self.field(number, expected, element);
                    }
                }
            }
            Type::Text | Type::Texts if value.is_non_finite() => return None,
            // It is unset, and must not replace what the record inherits.
            Type::Text if is_empty_string(value) => {}
            Type::Text | Type::Texts => wire::put_bytes(out, number, value.scalar()?.as_bytes()),
            Type::Prose => wire::put_bytes(out, number, prose(value).as_bytes()),
            Type::Bool => wire::put_varint(out, number, boolean(value.scalar()?.trim())?.into()),
            Type::Count => wire::put_varint(out, number, count(value)?.into()),
            Type::Double => wire::put_double(out, number, double(value)?),
            Type::Enum(values) => {
                let by_number = count(value)
                    .and_then(|count| count.try_into().ok())
                    .filter(|&count| values.has(count));
                let found = by_number.or_else(|| values.number_of(&value.string()?))?;
                wire::put_varint(out, number, found as u64);
            }
            Type::Timestamp => times::put(out, number, times::parse_timestamp(value.scalar()?.trim())?),
            Type::Duration => times::put(out, number, times::parse_duration(value.scalar()?.trim())?),
            Type::Message(schema) | Type::Messages(schema) => {
                let mut inner = Self::default();
                // An action may be just its kind.
                let kind = schema::type_of(schema, 1).filter(|_| matches!(expected, Type::Messages(_)));
                value
                    .with_object(|object| inner.message(schema, object))
                    .or_else(|| inner.value(1, kind?, value))?;
                wire::put_bytes(out, number, &inner.bytes);
                self.invalid |= inner.invalid;
            }
            Type::Entry(schema) => {
                let expected = schema::type_of(schema, 2)?;
                value.with_object(|object| self.entries(number, expected, object))?;
            }
        }
        Some(())
    }

    fn entries(&mut self, number: u32, expected: Type, object: &Object<'_>) {
        for (key, value) in &object.members {
            let mut entry = Self::default();
            wire::put_bytes(&mut entry.bytes, 1, key.as_bytes());
            match entry.value(2, expected, *value) {
                Some(()) => wire::put_bytes(&mut self.bytes, number, &entry.bytes),
                None => self.invalid = true,
            }
        }
    }
}

fn is_empty_string(value: Json<'_>) -> bool {
    value.source() == r#""""#
}

/// A list of strings is lines. Other structures stay as the JSON they were.
fn prose(value: Json<'_>) -> Cow<'_, str> {
    let lines = || {
        value
            .elements()
            .into_iter()
            .map(Json::string)
            .collect::<Option<Vec<_>>>()
    };
    value
        .scalar()
        .or_else(|| Some(lines()?.join("\n").into()))
        .unwrap_or_else(|| non_finite::restore(value.source()))
}

fn boolean(text: &str) -> Option<bool> {
    let among = |words: [&str; 3]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if among(["true", "yes", "1"]) {
        Some(true)
    } else {
        among(["false", "no", "0"]).then_some(false)
    }
}

fn double(value: Json<'_>) -> Option<f64> {
    let number: f64 = value.scalar()?.trim().parse().ok()?;
    number.is_finite().then_some(number)
}

/// A whole number that fits a `uint32`, however it is written.
fn count(value: Json<'_>) -> Option<u32> {
    let number = double(value)?;
    let count = number as u32;
    (f64::from(count) == number).then_some(count)
}
