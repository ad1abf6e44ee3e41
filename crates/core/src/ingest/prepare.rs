//! Makes a checked record fit for the input stream.

use faultgate_proto::v1::{Record, record::Kind};
use prost::Message;

use super::limits::RECORD_BYTES_MAX;
use crate::triage::Triage;

/// The most that a `Record` adds to the failure in it.
const WRAPPER_BYTES: usize = 16;

/// Masks a record's secrets, and keeps it within the limit on its size.
pub fn prepare(record: &mut Record, triage: &Triage) {
    triage.redact_record(record);
    // Masks can lengthen a record past the limit, for which the owner would refuse its whole batch.
    if let Some(Kind::Failure(failure)) = &mut record.kind
        && failure.encoded_len() + WRAPPER_BYTES > RECORD_BYTES_MAX
    {
        triage.sanitize(failure);
    }
}
