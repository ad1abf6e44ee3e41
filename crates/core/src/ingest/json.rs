//! Finds the records in JSON or plain text, and rewrites them as an encoded `RecordBatch`.

use std::borrow::Cow;

use faultgate_proto::{Named, v1::Flaw};
use serde_json::value::RawValue;

use super::{
    banner,
    json_doubt::Doubt,
    json_fields::Encoder,
    json_shape::{has_own_account, hides_scope, is_failure, is_outcome_beside_code, is_record, kind_of},
    json_value::{Json, Object, is_named},
    limits::{self, RECORDS_MAX, TooLarge},
    log_line::LogLine,
    non_finite,
    reach::{self, Body},
    schema,
    text::Decoded,
    unusable::{self, Unusable},
    view::text_field,
    wire,
};
use crate::model::text;

/// A batch's service is copied into each of its records. No name is kept at this length anyway.
const SERVICE_BYTES_MAX: usize = 256;
/// How many arrays, batches and strings may wrap a record. Each costs a pass over its content.
const LAYERS_MAX: usize = 4;

pub(super) fn from_text(decoded: &Decoded<'_>) -> Result<Vec<u8>, TooLarge> {
    let mut batch = Batch {
        lossy: decoded.lossy,
        ..Batch::default()
    };
    let mut text = Cow::Borrowed(decoded.text());
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").into();
    }
    batch.text(&text, &Inherited::default())?;
    Ok(batch.bytes)
}

pub(super) fn from_json(decoded: &Decoded<'_>) -> Result<Vec<u8>, TooLarge> {
    let mut batch = Batch {
        lossy: decoded.lossy,
        ..Batch::default()
    };
    let text = non_finite::quote(decoded.text());
    let error = match documents(&text) {
        Ok(values) => return batch.documents(values).map(|()| batch.bytes),
        Err(error) => error,
    };
    let after_banner = banner::split(&text).and_then(|(banner, body)| Some((banner, documents(body).ok()?)));
    if let Some((banner, values)) = after_banner {
        batch.stray_text(&[banner])?;
        batch.documents(values)?;
    } else if has_a_whole_line(&text) || banner::leads_records(&text) {
        batch.lines(&text)?;
    } else {
        limits::check_nesting(&text)?;
        batch.broken(&text, &error)?;
    }
    Ok(batch.bytes)
}

/// The values in `text`, if it is nothing else. One more than the limit is enough to refuse them.
fn documents(text: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::Deserializer::from_str(text)
        .into_iter()
        .take(RECORDS_MAX + 1)
        .collect()
}

/// One unindented line that is a whole object tells JSON Lines from a broken document.
fn has_a_whole_line(text: &str) -> bool {
    lines(text).any(|line| line.starts_with('{') && Json::parse(line).is_some())
}

/// Files that were joined have a byte order mark in the middle.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines()
        .map(|line| line.trim_start_matches('\u{feff}'))
        .filter(|line| !line.trim().is_empty())
}

/// What a record takes from the batches around it.
#[derive(Clone, Default)]
struct Inherited {
    /// The service and the scope, encoded.
    fields: Encoder,
    doubt: Option<Doubt>,
}

impl Inherited {
    /// Adds what `batch` says. Names are shortened first, since each record gets a copy.
    fn with(&self, batch: &Object<'_>) -> Self {
        let mut given = Encoder::default();
        given.message(schema::origin(), batch);
        let body = given.as_body(schema::origin());
        let mut fields = self.fields.clone();
        if body.unreadable(&[reach::SERVICE]).is_some() {
            fields.unreadable(schema::SERVICE);
        } else if let Some(service) = text_field(body.bytes, schema::SERVICE) {
            wire::put_bytes(
                &mut fields.bytes,
                schema::SERVICE,
                text::prefix(service, SERVICE_BYTES_MAX).as_bytes(),
            );
        }
        if body.unreadable(&[reach::SCOPE]).is_some() {
            fields.unreadable(schema::SCOPE);
        } else if let Some(scope) = text_field(body.bytes, schema::SCOPE) {
            wire::put_bytes(&mut fields.bytes, schema::SCOPE, text::scope(scope).as_bytes());
        }
        Self {
            fields,
            doubt: self.doubt.clone().or_else(|| Doubt::in_batch(batch)),
        }
    }
}

#[derive(Default)]
struct Batch {
    bytes: Vec<u8>,
    records: usize,
    /// The payload had bytes that were no characters.
    lossy: bool,
}

impl Batch {
    fn documents(&mut self, values: Vec<&RawValue>) -> Result<(), TooLarge> {
        values.into_iter().try_for_each(|value| self.document(value.into()))
    }

    /// Reads JSON Lines. A broken record is a flaw of its own, and each run of other text is one.
    fn lines(&mut self, text: &str) -> Result<(), TooLarge> {
        let mut stray = Vec::new();
        let mut in_fence = false;
        for line in lines(text) {
            if banner::is_fence(line) {
                in_fence = !in_fence;
                // The flaw for the opening fence has said it all.
                stray.extend(in_fence.then_some(line));
                continue;
            }
            let parsed = serde_json::from_str::<&RawValue>(line);
            if parsed.is_err() && !line.trim_start().starts_with('{') && unusable::meaningless(line).is_none() {
                stray.push(line);
                continue;
            }
            self.stray_text(&std::mem::take(&mut stray))?;
            match parsed {
                Ok(value) => self.document(value.into())?,
                Err(error) => self.broken(line, &error)?,
            }
        }
        self.stray_text(&stray)
    }

    fn stray_text(&mut self, lines: &[&str]) -> Result<(), TooLarge> {
        if lines.is_empty() {
            return Ok(());
        }
        let text = lines.join("\n");
        let flaw = unusable::meaningless(&text).map(Unusable::new);
        let flaw = flaw.unwrap_or_else(|| {
            Unusable::new(Flaw::Malformed)
                .saying(unusable::STRAY_TEXT)
                .quoting(&text)
        });
        self.push("", &flaw.record())
    }

    fn document(&mut self, value: Json<'_>) -> Result<(), TooLarge> {
        limits::check_nesting(value.source())?;
        let before = self.records;
        self.value(value, &Inherited::default(), LAYERS_MAX)?;
        if self.records == before {
            self.push("", &Unusable::new(Flaw::Empty).record())
        } else {
            Ok(())
        }
    }

    fn value(&mut self, value: Json<'_>, defaults: &Inherited, layers: usize) -> Result<(), TooLarge> {
        if let Some(text) = value.string() {
            let is_ours = |inner: &Json<'_>| match inner.object() {
                Some(object) => is_record(&object) || object.get("records").is_some(),
                None => inner.is_array() && inner.elements().first().is_some_and(|first| first.is_object()),
            };
            let quoted = non_finite::quote(&text);
            return match Json::parse(&quoted).filter(|inner| layers > 0 && is_ours(inner)) {
                Some(inner) => self.value(inner, defaults, layers - 1),
                None => self.text(&text, defaults),
            };
        }
        let Some(object) = value.object() else {
            if value.is_array() && layers > 0 {
                return value
                    .elements()
                    .into_iter()
                    .try_for_each(|element| self.value(element, defaults, layers - 1));
            }
            let flaw = if value.is_null() {
                Flaw::Empty
            } else {
                Flaw::Unrecognized
            };
            return self.unusable(value, &defaults.fields, flaw);
        };
        match object
            .get("records")
            .filter(|records| records.is_array() && !has_own_account(&object))
        {
            Some(records) => self.value(records, &defaults.with(&object), layers),
            None => self.record(value, &object, defaults),
        }
    }

    fn record(&mut self, value: Json<'_>, object: &Object<'_>, defaults: &Inherited) -> Result<(), TooLarge> {
        limits::check_record(self.records + 1, value.source().len())?;
        let mut body = defaults.fields.clone();
        let Some((number, schema, inner)) = kind_of(object) else {
            return self.bare_failure(value, object, body);
        };
        body.message(schema::origin(), object);
        for &(beside, _) in fields_read_beside(number) {
            body.numbered(schema, beside, object);
        }
        let read = inner.with_object(|inner| match number {
            schema::RECORD_FAILURE => body.failure(inner),
            schema::RECORD_CALLS => body.calls(inner),
            _ => body.message(schema, inner),
        });
        match (read, inner.string()) {
            (Some(()), _) => {}
            (None, Some(message)) if number == schema::RECORD_FAILURE => {
                wire::put_bytes(&mut body.bytes, schema::FAILURE_MESSAGE, message.as_bytes());
            }
            (None, _) => return self.unusable(value, &body, Flaw::Unrecognized),
        }
        let doubt = || {
            let inside = inner.with_object(|inner| Doubt::in_record(inner, schema)).flatten();
            inside
                .or_else(|| Doubt::in_record(object, schema))
                .or_else(|| defaults.doubt.clone())
        };
        if let Some(flaw) = widened_by(doubt, number, body.as_body(schema)) {
            return self.refuse(value, &body, flaw);
        }
        let marked = object
            .get("flaw")
            .and_then(Json::string)
            .and_then(|name| Flaw::parse(&name).ok());
        self.encoded(value.source(), number, &body, marked)
    }

    fn bare_failure(&mut self, value: Json<'_>, object: &Object<'_>, mut body: Encoder) -> Result<(), TooLarge> {
        let line = LogLine::of_object(object);
        if line.is_none() && !is_failure(object) {
            body.message(schema::origin(), object);
            let known = |key: &str| schema::failure().iter().any(|field| is_named(key, &field.key));
            let empty = object.members.iter().all(|(key, _)| known(key));
            return self.unusable(value, &body, if empty { Flaw::Empty } else { Flaw::Unrecognized });
        }
        body.failure(object);
        if let Some(line) = line {
            body.log_line(line, object);
        }
        if is_outcome_beside_code(object) {
            let flaw = Unusable::new(Flaw::Unrecognized).saying(unusable::CODE_BESIDE_OUTCOME);
            return self.refuse(value, &body, flaw);
        }
        if hides_scope(object) && !body.as_body(schema::origin()).has(reach::SCOPE) {
            body.unreadable(schema::SCOPE);
        }
        self.encoded(value.source(), schema::RECORD_FAILURE, &body, None)
    }

    fn text(&mut self, message: &str, defaults: &Inherited) -> Result<(), TooLarge> {
        let mut body = defaults.fields.clone();
        wire::put_bytes(&mut body.bytes, schema::FAILURE_MESSAGE, message.as_bytes());
        self.encoded(message, schema::RECORD_FAILURE, &body, None)
    }

    fn broken(&mut self, source: &str, error: &serde_json::Error) -> Result<(), TooLarge> {
        let unusable = unusable::meaningless(source).map(Unusable::new).unwrap_or_else(|| {
            Unusable::new(Flaw::Malformed)
                .saying(&format!("A producer sent broken JSON: {error}."))
                .quoting(source)
        });
        // It may have been many records, so the limit on one does not apply.
        self.push("", &unusable.record())
    }

    fn unusable(&mut self, value: Json<'_>, known: &Encoder, flaw: Flaw) -> Result<(), TooLarge> {
        let quote = if flaw == Flaw::Empty { "" } else { value.source() };
        self.push(
            value.source(),
            &Unusable::new(flaw).origin(&known.bytes).quoting(quote).record(),
        )
    }

    /// Puts `flaw` in the place of a record, with the record's origin and its text.
    fn refuse(&mut self, value: Json<'_>, known: &Encoder, flaw: Unusable) -> Result<(), TooLarge> {
        let flaw = flaw.origin(&known.bytes).quoting(value.source());
        self.push(value.source(), &flaw.record())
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

/// The fields of this kind of record that may also stand beside it, as its service and scope may.
fn fields_read_beside(kind: u32) -> &'static [reach::Field] {
    match kind {
        schema::RECORD_FAILURE => &reach::FAILURE_TARGET,
        schema::RECORD_OUTCOME => &reach::NARROWING,
        schema::RECORD_CALLS => &reach::CALLS_TARGET,
        _ => &[],
    }
}

/// The flaw of a record that lacks what a doubtful member may have been meant to say.
fn widened_by(doubt: impl FnOnce() -> Option<Doubt>, kind: u32, body: Body<'_>) -> Option<Unusable> {
    match kind {
        // What cannot be read at all is named when the record is read.
        schema::RECORD_OUTCOME if !body.is_narrowed() && body.unreadable(&reach::NARROWING).is_none() => {
            Some(Unusable::doubtful_outcome(&doubt()?.0))
        }
        schema::RECORD_QUOTA => {
            let (_, missing) = reach::QUOTA_AMOUNTS.into_iter().find(|&amount| !body.has(amount))?;
            Some(Unusable::doubtful_number("a quota", missing, &doubt()?.0))
        }
        schema::RECORD_CALLS => {
            let (_, missing) = reach::CALLS_COUNTS.into_iter().find(|&count| !body.has(count))?;
            Some(Unusable::doubtful_number("a record of calls", missing, &doubt()?.0))
        }
        _ => None,
    }
}
