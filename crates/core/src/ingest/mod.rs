//! Reads whatever a producer sent: protobuf, JSON or plain text.
//!
//! Start at [`scan`]. JSON and text are first rewritten as a protobuf batch, so one reader decides
//! what every record means. Input that cannot be used becomes a failure that says why.

mod attributes;
mod banner;
mod format;
mod json;
mod json_doubt;
mod json_fields;
mod json_value;
mod limits;
mod non_finite;
mod reach;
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
pub use reach::ServiceFrom;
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
    /// A sign of life. Its interval is at most 31 days.
    Heartbeat(v1::Heartbeat),
}

impl Item<'_> {
    /// The service that the record names, which may be none.
    pub fn service(&self) -> &str {
        match self {
            Self::Failure(failure) => failure.service,
            Self::Outcome(outcome) => &outcome.service,
            Self::Quota(quota) => &quota.service,
            Self::Heartbeat(beat) => &beat.service,
        }
    }
}

/// Calls `each` for every record in order, and at least once. A payload over a limit is one
/// unusable failure. Clean protobuf failures are read without allocating.
pub fn scan(payload: &[u8], content_type: Option<&str>, each: impl FnMut(Item<'_>, Flaw)) {
    Unread::of(payload, content_type).read(usize::MAX, each);
}

/// The records of a payload that are still to be read, for a caller that must pause in a long one.
#[derive(Debug)]
pub struct Unread<'a> {
    batch: Cow<'a, [u8]>,
    /// How many bytes of the batch have been read.
    offset: usize,
    service_from: ServiceFrom,
    found_a_record: bool,
    finished: bool,
}

impl<'a> Unread<'a> {
    /// All the records of `payload`, which came on a subject that names their service.
    pub fn of(payload: &'a [u8], content_type: Option<&str>) -> Self {
        let batch = as_batch(payload, content_type).unwrap_or_else(|limit| batch_of(Unusable::too_large(limit)));
        Self::of_batch(batch, ServiceFrom::Sender)
    }

    fn of_batch(batch: Cow<'a, [u8]>, service_from: ServiceFrom) -> Self {
        Self {
            batch,
            offset: 0,
            service_from,
            found_a_record: false,
            finished: false,
        }
    }

    /// Whether every record has been read.
    pub fn is_finished(&self) -> bool {
        self.finished
    }

    /// Calls `each` for the next records, up to `count` of them.
    pub fn read(&mut self, count: usize, mut each: impl FnMut(Item<'_>, Flaw)) {
        if self.finished {
            return;
        }
        let mut fields = Fields::of(&self.batch[self.offset..]);
        let mut records_read = 0;
        while let Some(field) = fields.next() {
            if let (schema::BATCH_RECORDS, Value::Bytes(record)) = field {
                self.found_a_record = true;
                records_read += 1;
                record::read(record, self.service_from, &mut each);
            }
            if records_read >= count && fields.bytes_left() > 0 {
                self.offset = self.batch.len() - fields.bytes_left();
                return;
            }
        }
        self.finished = true;
        if fields.broken() {
            Unusable::new(Flaw::Malformed).report(&mut each);
        } else if !self.found_a_record {
            Unusable::new(if self.batch.is_empty() {
                Flaw::Empty
            } else {
                Flaw::Unrecognized
            })
            .report(&mut each);
        }
    }
}

/// What [`scan`] finds, as owned records with `flaw` set, for callers that can refuse a payload.
pub fn records(payload: &[u8], content_type: Option<&str>) -> Result<Vec<v1::Record>, TooLarge> {
    records_with(payload, content_type, ServiceFrom::Record)
}

/// The same as [`records`], for a caller that may know their service already.
pub fn records_with(
    payload: &[u8],
    content_type: Option<&str>,
    service_from: ServiceFrom,
) -> Result<Vec<v1::Record>, TooLarge> {
    let mut records = Vec::new();
    Unread::of_batch(as_batch(payload, content_type)?, service_from).read(usize::MAX, |item, flaw| {
        let kind = match item {
            Item::Failure(view) => Kind::Failure(failure(view.raw)),
            Item::Outcome(outcome) => Kind::Outcome(outcome),
            Item::Quota(quota) => Kind::Quota(quota),
            Item::Heartbeat(heartbeat) => Kind::Heartbeat(heartbeat),
        };
        records.push(v1::Record {
            kind: Some(kind),
            flaw: flaw.into(),
        });
    });
    Ok(records)
}

/// A payload as strict JSON would have it: without a banner or a fence, and with `NaN` as a string.
/// It is for a caller that reads the members beside a batch's records. `None` if it is not text.
pub fn json_text(payload: &[u8], content_type: Option<&str>) -> Option<String> {
    // An error's text may quote a batch, which then says nothing about the payload.
    let Format::Json(decoded) = format::pick(payload, content_type) else {
        return text(payload);
    };
    let body = banner::split(decoded.text()).map_or(decoded.text(), |(_, body)| body);
    Some(non_finite::quote(body).into_owned())
}

/// Decodes a failure in full, without its wrong fields. The result can always be written as JSON.
pub fn failure(raw: &[u8]) -> v1::Failure {
    repair::decode(schema::failure(), raw).0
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
        Format::Binary => Ok(batch_of(Unusable::new(Flaw::Malformed))),
    }
}

fn batch_of(unusable: Unusable) -> Cow<'static, [u8]> {
    let mut batch = Vec::new();
    wire::put_bytes(&mut batch, schema::BATCH_RECORDS, &unusable.record());
    batch.into()
}
