//! Finds the records in JSON or plain text, and rewrites them as an encoded `RecordBatch`.

use faultgate_proto::{Named, v1::Flaw};
use serde_json::value::RawValue;

use super::{
    format::Decoded,
    json_fields::Encoder,
    json_value::{Json, Object, is_named},
    limits::{self, RECORDS_MAX, TooLarge},
    schema::{self, Schema},
    unusable::{self, Unusable},
    wire,
};
use crate::text;

const KINDS: [(&str, u32, Schema); 4] = [
    ("failure", schema::RECORD_FAILURE, schema::FAILURE),
    ("outcome", schema::RECORD_OUTCOME, schema::OUTCOME),
    ("quota", schema::RECORD_QUOTA, schema::QUOTA),
    ("heartbeat", schema::RECORD_HEARTBEAT, schema::HEARTBEAT),
];
/// A batch's service is copied into each of its records. No name is kept at this length anyway.
const SERVICE_BYTES_MAX: usize = 256;
/// How many arrays, batches and strings may wrap a record. Each costs a pass over its content.
const LAYERS_MAX: usize = 4;

pub(super) fn from_text(decoded: &Decoded<'_>) -> Result<Vec<u8>, TooLarge> {
    let mut batch = Batch { lossy: decoded.lossy, ..Batch::default() };
    batch.text(&decoded.text().replace("\r\n", "\n"), &Encoder::default())?;
    Ok(batch.bytes)
}

pub(super) fn from_json(decoded: &Decoded<'_>) -> Result<Vec<u8>, TooLarge> {
    let mut batch = Batch { lossy: decoded.lossy, ..Batch::default() };
    let text = decoded.text();
    let stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    // Files that were joined have a byte order mark in the middle.
    let lines = || text.lines().map(|line| line.trim_start_matches('\u{feff}')).filter(|line| !line.trim().is_empty());
    match stream.take(RECORDS_MAX + 1).collect::<Result<Vec<_>, _>>() {
        Ok(values) => values.into_iter().try_for_each(|value| batch.document(value.into()))?,
        // One unindented line that is a whole object tells JSON Lines from a broken document.
        Err(_) if lines().any(|line| line.starts_with('{') && Json::parse(line).is_some()) => {
            for line in lines() {
                match serde_json::from_str::<&RawValue>(line) {
                    Ok(value) => batch.document(value.into())?,
                    Err(error) => batch.broken(line, &error)?,
                }
            }
        }
        Err(error) => {
            limits::check_nesting(text)?;
            batch.broken(text, &error)?;
        }
    }
    Ok(batch.bytes)
}

/// In its methods, `defaults` holds the encoded fields that a record inherits from its wrappers.
#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    records: usize,
    /// The payload had bytes that were no characters.
    lossy: bool,
}

impl Batch {
    fn document(&mut self, value: Json<'_>) -> Result<(), TooLarge> {
        limits::check_nesting(value.source())?;
        let before = self.records;
        self.value(value, &Encoder::default(), LAYERS_MAX)?;
        if self.records == before { self.push("", &Unusable::new(Flaw::Empty).record()) } else { Ok(()) }
    }

    fn value(&mut self, value: Json<'_>, defaults: &Encoder, layers: usize) -> Result<(), TooLarge> {
        if let Some(text) = value.string() {
            let is_ours = |inner: &Json<'_>| match inner.object() {
                Some(object) => is_failure(&object) || object.get("records").is_some() || kind_of(&object).is_some(),
                None => inner.is_array() && inner.elements().first().is_some_and(|first| first.is_object()),
            };
            return match Json::parse(&text).filter(|inner| layers > 0 && is_ours(inner)) {
                Some(inner) => self.value(inner, defaults, layers - 1),
                None => self.text(&text, defaults),
            };
        }
        let Some(object) = value.object() else {
            if value.is_array() && layers > 0 {
                return value.elements().into_iter().try_for_each(|element| self.value(element, defaults, layers - 1));
            }
            return self.unusable(value, defaults, if value.is_null() { Flaw::Empty } else { Flaw::Unrecognized });
        };
        match object.get("records").filter(|records| records.is_array() && !has_own_account(&object)) {
            Some(records) => self.value(records, &inherit(defaults, &object), layers),
            None => self.record(value, &object, defaults),
        }
    }

    fn record(&mut self, value: Json<'_>, object: &Object<'_>, defaults: &Encoder) -> Result<(), TooLarge> {
        limits::check_record(self.records + 1, value.source().len())?;
        let mut body = inherit(defaults, object);
        let Some((number, schema, inner)) = kind_of(object) else {
            if !is_failure(object) {
                body.message(&schema::FAILURE[..schema::SCOPE as usize], object);
                let known = |key: &str| schema::FAILURE.iter().any(|(name, _)| is_named(key, name));
                let empty = object.0.iter().all(|(key, _)| known(key));
                return self.unusable(value, &body, if empty { Flaw::Empty } else { Flaw::Unrecognized });
            }
            body.failure(object);
            return self.encoded(value.source(), schema::RECORD_FAILURE, &body, None);
        };
        body.message(&schema[..schema::SCOPE as usize], object);
        let read = inner.with_object(|inner| match number {
            schema::RECORD_FAILURE => body.failure(inner),
            _ => body.message(schema, inner),
        });
        match (read, inner.string()) {
            (Some(()), _) => {}
            (None, Some(message)) if number == schema::RECORD_FAILURE => {
                wire::put_bytes(&mut body.bytes, schema::FAILURE_MESSAGE, message.as_bytes());
            }
            (None, _) => return self.unusable(value, &body, Flaw::Unrecognized),
        }
        let marked = object.get("flaw").and_then(Json::string).and_then(|name| Flaw::parse(&name).ok());
        self.encoded(value.source(), number, &body, marked)
    }

    fn text(&mut self, message: &str, defaults: &Encoder) -> Result<(), TooLarge> {
        let mut body = defaults.clone();
        wire::put_bytes(&mut body.bytes, schema::FAILURE_MESSAGE, message.as_bytes());
        self.encoded(message, schema::RECORD_FAILURE, &body, None)
    }

    fn broken(&mut self, source: &str, error: &serde_json::Error) -> Result<(), TooLarge> {
        let unusable = unusable::meaningless(source).map(Unusable::new).unwrap_or_else(|| {
            Unusable::new(Flaw::Malformed).saying(&format!("A producer sent broken JSON: {error}.")).quoting(source)
        });
        // It may have been many records, so the limit on one does not apply.
        self.push("", &unusable.record())
    }

    fn unusable(&mut self, value: Json<'_>, known: &Encoder, flaw: Flaw) -> Result<(), TooLarge> {
        let quote = if flaw == Flaw::Empty { "" } else { value.source() };
        self.push(value.source(), &Unusable::new(flaw).origin(&known.bytes).quoting(quote).record())
    }

    fn encoded(&mut self, source: &str, kind: u32, body: &Encoder, marked: Option<Flaw>) -> Result<(), TooLarge> {
        let mut record = Vec::with_capacity(body.bytes.len() + 8);
        wire::put_bytes(&mut record, kind, &body.bytes);
        let invalid = body.invalid || (self.lossy && source.contains(char::REPLACEMENT_CHARACTER));
        if let Some(flaw) = marked.or(invalid.then_some(Flaw::InvalidField)) {
            wire::put_varint(&mut record, schema::RECORD_FLAW, flaw as u64);
        }
        self.push(source, &record)
    }

    fn push(&mut self, source: &str, record: &[u8]) -> Result<(), TooLarge> {
        self.records += 1;
        limits::check_record(self.records, source.len())?;
        wire::put_bytes(&mut self.bytes, schema::BATCH_RECORDS, record);
        Ok(())
    }
}

fn inherit(defaults: &Encoder, object: &Object<'_>) -> Encoder {
    let Some(service) = object.get("service").and_then(Json::scalar) else { return defaults.clone() };
    let mut defaults = Encoder::default();
    wire::put_bytes(&mut defaults.bytes, schema::SERVICE, text::prefix(&service, SERVICE_BYTES_MAX).as_bytes());
    defaults
}

/// A bare failure may have an unknown field that happens to be called `quota` or `records`.
fn has_own_account(object: &Object<'_>) -> bool {
    ["code", "message", "error"].iter().any(|name| object.get(name).is_some())
}

fn kind_of<'a>(object: &Object<'a>) -> Option<(u32, Schema, Json<'a>)> {
    let kind = KINDS.iter().find_map(|&(name, number, schema)| Some((number, schema, object.get(name)?)));
    kind.filter(|_| !has_own_account(object))
}

/// Whether it has a field that could say what went wrong.
fn is_failure(object: &Object<'_>) -> bool {
    let names =
        ["msg", "errortype", "httpstatus", "statuscode", "detail", "stack", "log", "title", "usermessage", "fallback"];
    has_own_account(object)
        || names.iter().any(|name| object.get(name).is_some())
        || (object.get("name").is_some() && object.get("data").is_some_and(Json::is_object))
}
