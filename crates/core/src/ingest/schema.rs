//! The fields of `records.proto` as tables, which drive checking, repair and the reading of JSON.

use faultgate_proto::{
    Named,
    v1::{ActionKind, Category, OutcomeKind, Severity},
};

use Type::{Bool, Count, Double, Duration, Entry, Message, Messages, Prose, Text, Texts, Timestamp};

pub(super) const BATCH_RECORDS: u32 = 1;
pub(super) const RECORD_FAILURE: u32 = 1;
pub(super) const RECORD_OUTCOME: u32 = 2;
pub(super) const RECORD_QUOTA: u32 = 3;
pub(super) const RECORD_HEARTBEAT: u32 = 4;
pub(super) const RECORD_FLAW: u32 = 15;
/// Every kind of record starts with these two.
pub(super) const SERVICE: u32 = 1;
pub(super) const SCOPE: u32 = 2;
pub(super) const FAILURE_MESSAGE: u32 = 8;

/// A message's fields in the order of their numbers, from 1. Names are without underscores.
pub(super) type Schema = &'static [(&'static str, Type)];

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    /// Text for which any JSON will do.
    Prose,
    Texts,
    Bool,
    /// A `uint32`.
    Count,
    Double,
    Enum {
        known: fn(i32) -> bool,
        by_name: fn(&str) -> Option<i32>,
    },
    Timestamp,
    Duration,
    Message(Schema),
    Messages(Schema),
    /// An entry of a map.
    Entry(Schema),
}

const fn enumeration<E: Named>() -> Type {
    Type::Enum {
        known: |number| E::try_from(number).is_ok(),
        by_name: |name| E::from_name(name).map(E::into),
    }
}

/// `None` for a field of a later release.
#[inline]
pub(super) fn type_of(schema: Schema, number: u32) -> Option<Type> {
    schema.get((number as usize).checked_sub(1)?).map(|field| field.1)
}

pub(super) const FAILURE: Schema = &[
    ("service", Text),
    ("scope", Text),
    ("category", enumeration::<Category>()),
    ("code", Text),
    ("severity", enumeration::<Severity>()),
    ("retryable", Bool),
    ("title", Text),
    ("message", Prose),
    ("usermessage", Text),
    ("detail", Prose),
    ("correlationid", Text),
    ("occurredat", Timestamp),
    ("httpstatus", Count),
    ("errortype", Text),
    ("fingerprint", Text),
    ("traceid", Text),
    ("attributes", Entry(&[("key", Text), ("value", Prose)])),
    ("actions", Messages(ACTION)),
    ("retry", Message(RETRY)),
    ("warning", Bool),
    ("fallback", Message(&[("component", Text), ("name", Text)])),
    (
        "parts",
        Message(&[("failed", Count), ("total", Count), ("names", Texts)]),
    ),
    (
        "work",
        Message(&[("stage", Text), ("iteration", Count), ("goal", Text), ("issue", Text)]),
    ),
    ("log", Prose),
    ("partialoutput", Bool),
    ("maystillberunning", Bool),
    ("wasted", Entry(&[("key", Text), ("value", Double)])),
];

const RETRY: Schema = &[
    ("attempt", Count),
    ("maxattempts", Count),
    ("after", Duration),
    ("resetat", Timestamp),
];

const ACTION: Schema = &[
    ("kind", enumeration::<ActionKind>()),
    ("label", Text),
    ("url", Text),
    ("shortcut", Text),
    ("primary", Bool),
    ("id", Text),
];

pub(super) const OUTCOME: Schema = &[
    ("service", Text),
    ("scope", Text),
    ("kind", enumeration::<OutcomeKind>()),
    ("correlationids", Texts),
    ("code", Text),
    ("stage", Text),
    ("action", Text),
    ("note", Prose),
];

pub(super) const QUOTA: Schema = &[
    ("service", Text),
    ("scope", Text),
    ("name", Text),
    ("used", Double),
    ("limit", Double),
    ("resetat", Timestamp),
];

pub(super) const HEARTBEAT: Schema = &[
    ("service", Text),
    ("scope", Text),
    ("component", Text),
    ("interval", Duration),
    ("stopping", Bool),
];
