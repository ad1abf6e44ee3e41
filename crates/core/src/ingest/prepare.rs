//! Makes a checked record fit for the input stream.

use faultgate_proto::v1::{Record, record::Kind};
use prost::Message;

use super::{
    limits::{RECORD_BYTES_MAX, TooLarge},
    seal,
};
use crate::triage::Triage;

/// The most that a `Record` adds to the failure in it.
const WRAPPER_BYTES: usize = 16;

/// Masks a record's secrets, and encodes it for the input stream.
///
/// A record can have grown since it was sent, by its masks or its seal. The owner would refuse the whole batch of
/// one that is now over the limit, so a failure is shortened and any other record is an error.
pub fn prepare(mut record: Record, triage: &Triage) -> Result<Vec<u8>, TooLarge> {
    triage.redact_record(&mut record);
    if let Some(Kind::Failure(failure)) = &mut record.kind
        && failure.encoded_len() + WRAPPER_BYTES > RECORD_BYTES_MAX
    {
        triage.sanitize(failure);
    }
    let encoded = seal::encode(&record);
    if encoded.len() > RECORD_BYTES_MAX {
        return Err(TooLarge::Record);
    }
    Ok(encoded)
}
