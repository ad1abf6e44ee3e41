//! A record that has been checked.

use faultgate_proto::v1::{self, Flaw, record::Kind};

use super::{repair::failure, view::FailureView};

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
    /// A count of calls. It names a dependency, and its counts are at most 10,000,000.
    Calls(v1::Calls),
}

impl Item<'_> {
    /// The service that the record names, which may be none.
    pub fn service(&self) -> &str {
        match self {
            Self::Failure(failure) => failure.service,
            Self::Outcome(outcome) => &outcome.service,
            Self::Quota(quota) => &quota.service,
            Self::Heartbeat(beat) => &beat.service,
            Self::Calls(calls) => &calls.service,
        }
    }

    pub(super) fn into_record(self, flaw: Flaw) -> v1::Record {
        let kind = match self {
            Self::Failure(view) => Kind::Failure(failure(view.raw)),
            Self::Outcome(outcome) => Kind::Outcome(outcome),
            Self::Quota(quota) => Kind::Quota(quota),
            Self::Heartbeat(heartbeat) => Kind::Heartbeat(heartbeat),
            Self::Calls(calls) => Kind::Calls(calls),
        };
        v1::Record {
            kind: Some(kind),
            flaw: flaw.into(),
        }
    }
}

/// The service and the scope that a record names. Either may be empty.
pub fn service_and_scope(record: &v1::Record) -> (&str, &str) {
    match &record.kind {
        Some(Kind::Failure(failure)) => (&failure.service, &failure.scope),
        Some(Kind::Outcome(outcome)) => (&outcome.service, &outcome.scope),
        Some(Kind::Quota(quota)) => (&quota.service, &quota.scope),
        Some(Kind::Heartbeat(heartbeat)) => (&heartbeat.service, &heartbeat.scope),
        Some(Kind::Calls(calls)) => (&calls.service, &calls.scope),
        None => ("", ""),
    }
}
