//! Finds the fields that say how far a record reaches and cannot be read.
//!
//! Leaving such a field out would widen the record: an outcome without its scope ends everybody's
//! conditions, and a failure without it blocks everybody. So the record is given a narrower effect.
//!
//! An outcome, a quota or a count of calls is then not applied, and becomes a flaw that names the field. A failure
//! counts as a warning. A heartbeat whose timing is unreadable becomes a stop and a flaw, so that its component does
//! not count as silent.

use faultgate_proto::v1::Failure;

use super::{
    repair,
    schema::{self, Schema, Type},
    wire::{Fields, Value},
};
use crate::model::text;

/// A field's number, and its name for people.
pub(super) type Field = (u32, &'static str);

pub(super) const SERVICE: Field = (schema::SERVICE, "service");
pub(super) const SCOPE: Field = (schema::SCOPE, "scope");
/// The fields that narrow an outcome.
pub(super) const NARROWING: [Field; 7] = [
    SCOPE,
    (4, "correlation_ids"),
    (5, "code"),
    (6, "stage"),
    (9, "dependency"),
    (10, "environment"),
    (11, "fingerprint"),
];
/// The numbers of a quota. One that is left out reads as zero, which lifts a block.
pub(super) const QUOTA_AMOUNTS: [Field; 2] = [(4, "used"), (5, "limit")];
pub(super) const QUOTA_NAME: Field = (3, "name");
pub(super) const HEARTBEAT_COMPONENT: Field = (3, "component");
/// The fields that say when a heartbeat's silence is a failure.
pub(super) const HEARTBEAT_TIMING: [Field; 2] = [(4, "interval"), (5, "stopping")];
pub(super) const CALLS_DEPENDENCY: Field = (4, "dependency");
/// The fields that say which conditions calls are evidence for, besides their service and scope.
pub(super) const CALLS_TARGET: [Field; 2] = [CALLS_DEPENDENCY, (3, "environment")];
/// The counts of calls. One that is left out reads as zero, which would say that nothing failed.
pub(super) const CALLS_COUNTS: [Field; 2] = [(6, "ok"), (7, "failed")];
const FAILURE_DEPENDENCY: Field = (schema::FAILURE_DEPENDENCY, "dependency");
const FAILURE_ENVIRONMENT: Field = (schema::FAILURE_ENVIRONMENT, "environment");
/// The fields that say what a failure was calling, and where. One that cannot be read costs only itself.
pub(super) const FAILURE_TARGET: [Field; 2] = [FAILURE_DEPENDENCY, FAILURE_ENVIRONMENT];
const FAILURE_NOTIFY: Field = (30, "notify");
/// The fields with which a producer says that a failure should not block.
const SOFTENING: [Field; 3] = [(6, "retryable"), (20, "warning"), (21, "fallback")];

/// The attribute in which a failure that was given a narrower effect names the field at fault.
const UNREADABLE_ATTRIBUTE: &str = "faultgate.unreadable";

/// Where the service of a payload's records comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ServiceFrom {
    /// The subject, the request or the token names it, so a record's own `service` does not matter.
    Sender,
    /// Each record names its own.
    Record,
}

/// The encoded fields of one record of any kind.
#[derive(Clone, Copy)]
pub(super) struct Body<'a> {
    pub(super) schema: Schema,
    pub(super) bytes: &'a [u8],
}

impl<'a> Body<'a> {
    /// The name of the first of `fields` that has a value which cannot be read.
    pub(super) fn unreadable(self, fields: &[Field]) -> Option<&'static str> {
        let is_unreadable = |number| self.values(number).any(|value| !self.is_readable(number, value));
        fields
            .iter()
            .find(|(number, _)| is_unreadable(*number))
            .map(|(_, name)| *name)
    }

    /// The same for the fields that say whose record it is.
    pub(super) fn unreadable_origin(self, service_from: ServiceFrom) -> Option<&'static str> {
        match service_from {
            ServiceFrom::Sender => self.unreadable(&[SCOPE]),
            ServiceFrom::Record => self.unreadable(&[SCOPE, SERVICE]),
        }
    }

    /// Whether the field is there, and is not an empty text.
    pub(super) fn has(self, (number, _): Field) -> bool {
        self.values(number)
            .last()
            .is_some_and(|value| !matches!(value, Value::Bytes([])))
    }

    /// Whether an outcome says that it is about less than its whole service.
    pub(super) fn is_narrowed(self) -> bool {
        NARROWING.into_iter().any(|field| self.has(field))
    }

    /// The number of the first field that this release does not know.
    pub(super) fn unknown_number(self) -> Option<u32> {
        Fields::of(self.bytes)
            .map(|(number, _)| number)
            .find(|&number| schema::type_of(self.schema, number).is_none())
    }

    fn values(self, wanted: u32) -> impl Iterator<Item = Value<'a>> {
        Fields::of(self.bytes)
            .filter(move |(number, _)| *number == wanted)
            .map(|(_, value)| value)
    }

    fn is_readable(self, number: u32, value: Value<'_>) -> bool {
        let Some(expected) = schema::type_of(self.schema, number) else {
            return true;
        };
        let Value::Bytes(raw) = value else {
            return repair::fits(expected, value);
        };
        match expected {
            Type::Text if number == schema::SCOPE => str::from_utf8(raw).is_ok_and(is_readable_scope),
            Type::Text => raw.is_empty() || str::from_utf8(raw).is_ok_and(is_readable_name),
            Type::Texts => str::from_utf8(raw).is_ok_and(is_readable_name),
            // A wrong value inside a message costs only itself.
            Type::Message(_) => true,
            _ => repair::fits(expected, value),
        }
    }
}

/// An empty scope is the whole service. One of spaces and slashes has lost its names on the way.
#[inline]
pub(super) fn is_readable_scope(scope: &str) -> bool {
    let is_plain = scope.is_ascii() && scope.starts_with(|c: char| c.is_ascii_alphanumeric());
    is_plain || scope.is_empty() || (is_readable_name(scope) && !text::scope(scope).is_empty())
}

/// U+FFFD stands for bytes that were no characters, so two different names may have become one.
pub(super) fn is_readable_name(name: &str) -> bool {
    !name.trim().is_empty() && !name.contains(char::REPLACEMENT_CHARACTER)
}

/// Decodes a failure that has a wrong field. If that field could have limited whom it blocks, pauses
/// or degrades, the result is a warning, which every release reads as doing none of these.
/// Such a failure pages nobody, and nor does one whose `notify` cannot be read.
pub(super) fn narrowed_failure(bytes: &[u8], service_from: ServiceFrom) -> Failure {
    let body = Body {
        schema: schema::failure(),
        bytes,
    };
    let mut failure = repair::failure(bytes);
    let lost_origin = body.unreadable_origin(service_from);
    if lost_origin.is_some() {
        failure.fallback = None;
        failure.retry = None;
    }
    if lost_origin == Some(SCOPE.1) {
        failure.scope.clear();
    }
    if body.unreadable(&[SERVICE]).is_some() && lost_origin.is_some() {
        failure.service.clear();
    }
    if body.unreadable(&[FAILURE_DEPENDENCY]).is_some() {
        failure.dependency.clear();
    }
    if body.unreadable(&[FAILURE_ENVIRONMENT]).is_some() {
        failure.environment.clear();
    }
    let lost_limit = lost_origin.or_else(|| body.unreadable(&SOFTENING));
    failure.warning |= lost_limit.is_some();
    if let Some(field) = lost_limit.or_else(|| body.unreadable(&[FAILURE_NOTIFY])) {
        failure.notify = Some(false);
        failure.attributes.insert(UNREADABLE_ATTRIBUTE.into(), field.into());
    }
    failure
}
