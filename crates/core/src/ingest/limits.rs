//! The bounds on one payload. Together they keep decoding under 64 MiB of memory.

use super::{
    schema::BATCH_RECORDS,
    wire::{Fields, Value},
};

/// The size of a payload, which is also NATS's default limit.
pub const PAYLOAD_BYTES_MAX: usize = 1 << 20;
/// The records in a payload.
pub const RECORDS_MAX: usize = 10_000;
/// The size of one record, as it was sent.
pub const RECORD_BYTES_MAX: usize = 256 << 10;
/// The arrays and objects that may be open at once in JSON.
pub const JSON_DEPTH_MAX: usize = 64;
/// The interval of a heartbeat, in seconds: 31 days.
pub(super) const INTERVAL_SECONDS_MAX: i64 = 31 * 86_400;
/// The calls that worked, or that failed, in one `calls` record.
pub(super) const CALLS_MAX: u32 = 10_000_000;
/// The actions decoded for a failure. An empty one is 3 bytes on the wire and 100 in memory.
pub(super) const ACTIONS_MAX: usize = 16;

/// The limit that a payload is over. None of its records count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum TooLarge {
    /// See [`PAYLOAD_BYTES_MAX`].
    #[error("the payload is over the limit of 1 MiB; send smaller batches")]
    Payload,
    /// See [`RECORDS_MAX`].
    #[error("the batch is over the limit of 10,000 records; send smaller batches")]
    Records,
    /// See [`RECORD_BYTES_MAX`].
    #[error("a record is over the limit of 256 KiB; shorten its message, detail or log")]
    Record,
    /// See [`JSON_DEPTH_MAX`].
    #[error("the JSON is nested deeper than the limit of 64 levels; flatten it, or send it as text in `detail`")]
    Nesting,
}

/// Checks a record's size and its place in the batch, counted from 1.
pub(super) fn check_record(place: usize, bytes: usize) -> Result<(), TooLarge> {
    if place > RECORDS_MAX {
        Err(TooLarge::Records)
    } else if bytes > RECORD_BYTES_MAX {
        Err(TooLarge::Record)
    } else {
        Ok(())
    }
}

pub(super) fn check_batch(batch: &[u8]) -> Result<(), TooLarge> {
    let mut place = 0;
    for field in Fields::of(batch) {
        if let (BATCH_RECORDS, Value::Bytes(record)) = field {
            place += 1;
            check_record(place, record.len())?;
        }
    }
    Ok(())
}

pub(super) fn check_nesting(json: &str) -> Result<(), TooLarge> {
    // A record with a long trace has too few brackets to be worth reading byte by byte.
    if memchr::memchr2_iter(b'[', b'{', json.as_bytes())
        .nth(JSON_DEPTH_MAX)
        .is_none()
    {
        return Ok(());
    }
    let mut depth = 0_usize;
    let mut quoted = false;
    let mut bytes = json.bytes();
    while let Some(byte) = bytes.next() {
        match (quoted, byte) {
            (_, b'"') => quoted = !quoted,
            (true, b'\\') => _ = bytes.next(),
            (false, b'[' | b'{') if depth == JSON_DEPTH_MAX => return Err(TooLarge::Nesting),
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}
