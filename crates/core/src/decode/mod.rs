//! Reads whatever a producer sent: protobuf, JSON or plain text.
//!
//! Start at [`scan`]. JSON and text are first rewritten as a protobuf batch, so one reader decides
//! what every record means. Input that cannot be used becomes a failure that says why.

mod attributes;
mod format;
mod json;
mod json_fields;
mod json_value;
mod limits;
mod record;
mod repair;
mod schema;
pub mod sentry;
#[cfg(test)]
mod tests;
mod times;
mod unusable;
mod view;
mod wire;

use std::borrow::Cow;

use faultgate_proto::v1::{self, Flaw, record::Kind};

pub use attributes::Attributes;
pub use format::text;
pub use limits::{JSON_DEPTH_MAX, PAYLOAD_BYTES_MAX, RECORD_BYTES_MAX, RECORDS_MAX, TooLarge};
pub use view::FailureView;

use format::Format;
use unusable::Unusable;
use wire::{Fields, Value};

/// One record of a payload.
#[derive(Clone, Debug)]
pub enum Item<'a> {
    /// Something went wrong, or the record itself was unusable.
    Failure(&'a FailureView<'a>),
    /// Failing work ended. Its kind is never unspecified.
    Outcome(v1::Outcome),
    /// A reading of an allowance. Its numbers are finite.
    Quota(v1::Quota),
    /// A sign of life.
    Heartbeat(v1::Heartbeat),
}

/// Calls `each` for every record in order, and at least once. A payload over a limit is one
/// unusable failure. Clean protobuf failures are read without allocating.
pub fn scan(payload: &[u8], content_type: Option<&str>, mut each: impl FnMut(Item<'_>, Flaw)) {
    match as_batch(payload, content_type) {
        Ok(batch) => read_batch(&batch, &mut each),
        Err(limit) => Unusable::too_large(limit).report(&mut each),
    }
}

/// What [`scan`] finds, as owned records with `flaw` set, for callers that can refuse a payload.
pub fn records(payload: &[u8], content_type: Option<&str>) -> Result<Vec<v1::Record>, TooLarge> {
    let mut records = Vec::new();
    read_batch(&as_batch(payload, content_type)?, &mut |item, flaw| {
        let kind = match item {
            Item::Failure(view) => Kind::Failure(failure(view.raw)),
            Item::Outcome(outcome) => Kind::Outcome(outcome),
            Item::Quota(quota) => Kind::Quota(quota),
            Item::Heartbeat(heartbeat) => Kind::Heartbeat(heartbeat),
        };
        records.push(v1::Record { kind: Some(kind), flaw: flaw.into() });
    });
    Ok(records)
}

/// Decodes a failure in full, without its wrong fields. The result can always be written as JSON.
pub fn failure(raw: &[u8]) -> v1::Failure {
    repair::decode(schema::FAILURE, raw).0
}

/// The payload as an encoded `RecordBatch` within the limits.
fn as_batch<'a>(payload: &'a [u8], content_type: Option<&str>) -> Result<Cow<'a, [u8]>, TooLarge> {
    if payload.len() > PAYLOAD_BYTES_MAX {
        return Err(TooLarge::Payload);
    }
    match format::pick(payload, content_type) {
        Format::Protobuf => limits::check_batch(payload).map(|()| payload.into()),
        Format::Json(text) => json::from_json(&text).map(Cow::Owned),
        Format::Text(text) => json::from_text(&text).map(Cow::Owned),
        Format::Binary => {
            let mut batch = Vec::new();
            wire::put_bytes(&mut batch, schema::BATCH_RECORDS, &Unusable::new(Flaw::Malformed).record());
            Ok(batch.into())
        }
    }
}

fn read_batch(batch: &[u8], each: &mut impl FnMut(Item<'_>, Flaw)) {
    let mut fields = Fields::of(batch);
    let mut found = false;
    for field in &mut fields {
        if let (schema::BATCH_RECORDS, Value::Bytes(record)) = field {
            found = true;
            record::read(record, each);
        }
    }
    if fields.broken() {
        Unusable::new(Flaw::Malformed).report(each);
    } else if !found {
        Unusable::new(if batch.is_empty() { Flaw::Empty } else { Flaw::Unrecognized }).report(each);
    }
}
