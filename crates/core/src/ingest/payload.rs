//! Walks through the records of one payload, whatever its format.

use std::borrow::Cow;

use faultgate_proto::v1::{self, Flaw};

use super::{
    banner,
    format::{self, Format},
    item::Item,
    json,
    limits::{self, PAYLOAD_BYTES_MAX, TooLarge},
    non_finite,
    reach::ServiceFrom,
    record, schema,
    text::text,
    unusable::Unusable,
    wire::{self, Fields, Value},
};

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
        } else if self.batch.is_empty() {
            Unusable::new(Flaw::Empty).report(&mut each);
        } else if !self.found_a_record {
            Unusable::new(Flaw::Unrecognized).report(&mut each);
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
    let batch = as_batch(payload, content_type)?;
    Unread::of_batch(batch, service_from).read(usize::MAX, |item, flaw| {
        records.push(item.into_record(flaw));
    });
    Ok(records)
}

/// The same as [`records_with`], for a batch that is already split into encoded `Record`s.
pub fn records_among(encoded: &[impl AsRef<[u8]>], service_from: ServiceFrom) -> Result<Vec<v1::Record>, TooLarge> {
    let mut records = Vec::new();
    let mut keep = |item: Item<'_>, flaw: Flaw| records.push(item.into_record(flaw));
    for (place, record) in (1..).zip(encoded) {
        limits::check_record(place, record.as_ref().len())?;
        record::read(record.as_ref(), service_from, &mut keep);
    }
    if encoded.is_empty() {
        Unusable::new(Flaw::Empty).report(&mut keep);
    }
    Ok(records)
}

/// A payload as strict JSON would have it: without leading text or a Markdown code fence, and with `NaN` as a string.
/// It is for a caller that reads the members beside a batch's records. `None` if it is not text.
pub fn json_text(payload: &[u8], content_type: Option<&str>) -> Option<String> {
    // An error's text may quote a batch, which then says nothing about the payload.
    let Format::Json(decoded) = format::pick(payload, content_type) else {
        return text(payload);
    };
    let body = banner::split(decoded.text()).map_or(decoded.text(), |(_, body)| body);
    Some(non_finite::quote(body).into_owned())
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
