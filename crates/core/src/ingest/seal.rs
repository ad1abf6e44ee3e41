//! Hides from the first release the records that it would misread, since one of its replicas may own the lane.
//!
//! That release would take an outcome that a dependency, an environment or a fingerprint narrows for a wider one, and
//! would count `calls` and `fell_back` as failures. So such a record is sealed: it is written as an outcome that
//! concerns nothing, with the real record in a field that only later releases read.

use faultgate_proto::v1::{Outcome, OutcomeKind, Record, record::Kind};
use prost::Message;

use super::{schema::RECORD_SEALED, wire};

/// The only operation that the visible outcome is about. No producer has a reason to give one this id.
const NO_OPERATION: &str = "faultgate.sealed.6f1d0c9e4b7a";

/// The record's encoding, sealed if it needs to be.
pub(super) fn encode(record: &Record) -> Vec<u8> {
    let plain = record.encode_to_vec();
    if !needs_seal(record) {
        return plain;
    }
    // Of all kinds, this one does least: it leaves tier A, the history and the recovery rate alone.
    let visible = Outcome {
        kind: OutcomeKind::Reconnected.into(),
        correlation_ids: vec![NO_OPERATION.into()],
        ..Outcome::default()
    };
    let cover = Record {
        kind: Some(Kind::Outcome(visible)),
        ..Record::default()
    };
    let mut sealed = cover.encode_to_vec();
    wire::put_bytes(&mut sealed, RECORD_SEALED, &plain);
    sealed
}

fn needs_seal(record: &Record) -> bool {
    match &record.kind {
        Some(Kind::Calls(_)) => true,
        Some(Kind::Outcome(outcome)) => {
            let narrowing = [&outcome.dependency, &outcome.environment, &outcome.fingerprint];
            outcome.kind() == OutcomeKind::FellBack || narrowing.iter().any(|field| !field.is_empty())
        }
        Some(Kind::Failure(_) | Kind::Quota(_) | Kind::Heartbeat(_)) | None => false,
    }
}
