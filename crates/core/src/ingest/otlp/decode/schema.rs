//! The fields of OTLP's logs and traces: their names in JSON, their numbers in protobuf, and what they hold.
//!
//! A field that is missing here is neither read from JSON nor weighed. The tests hold it to the generated types.

use opentelemetry_proto::tonic::{
    logs::v1::SeverityNumber,
    trace::v1::{span::SpanKind, status::StatusCode},
};

use self::{
    Kind::{List, Message, Scalar},
    Type::{Base64, Bool, Double, Enum, Fixed32, Fixed64, Hex, Int64, Text, Uint32},
};

pub(in crate::ingest::otlp) struct Field {
    pub(super) number: u32,
    pub(super) name: &'static str,
    pub(super) kind: Kind,
}

pub(super) enum Kind {
    Scalar(Type),
    Message(&'static [Field]),
    List(&'static Kind),
}

#[derive(Clone, Copy)]
pub(super) enum Type {
    Text,
    /// Bytes that are an id.
    Hex,
    /// Any other bytes.
    Base64,
    Bool,
    Double,
    Int64,
    Uint32,
    Fixed32,
    Fixed64,
    /// With the way from a value's name to its number.
    Enum(fn(&str) -> Option<i32>),
}

/// The number of `stringValue`.
pub(super) const STRING_VALUE: u32 = 1;

const fn field(number: u32, name: &'static str, kind: Kind) -> Field {
    Field { number, name, kind }
}

pub(super) static TRACES: [Field; 1] = [field(1, "resourceSpans", List(&Message(&RESOURCE_SPANS)))];

static RESOURCE_SPANS: [Field; 3] = [
    field(1, "resource", Message(&RESOURCE)),
    field(2, "scopeSpans", List(&Message(&SCOPE_SPANS))),
    field(3, "schemaUrl", Scalar(Text)),
];

static SCOPE_SPANS: [Field; 3] = [
    field(1, "scope", Message(&SCOPE)),
    field(2, "spans", List(&Message(&SPAN))),
    field(3, "schemaUrl", Scalar(Text)),
];

static SPAN: [Field; 16] = [
    field(1, "traceId", Scalar(Hex)),
    field(2, "spanId", Scalar(Hex)),
    field(3, "traceState", Scalar(Text)),
    field(4, "parentSpanId", Scalar(Hex)),
    field(5, "name", Scalar(Text)),
    field(6, "kind", Scalar(Enum(span_kind))),
    field(7, "startTimeUnixNano", Scalar(Fixed64)),
    field(8, "endTimeUnixNano", Scalar(Fixed64)),
    field(9, "attributes", List(&Message(&KEY_VALUE))),
    field(10, "droppedAttributesCount", Scalar(Uint32)),
    field(11, "events", List(&Message(&EVENT))),
    field(12, "droppedEventsCount", Scalar(Uint32)),
    field(13, "links", List(&Message(&LINK))),
    field(14, "droppedLinksCount", Scalar(Uint32)),
    field(15, "status", Message(&STATUS)),
    field(16, "flags", Scalar(Fixed32)),
];

static EVENT: [Field; 4] = [
    field(1, "timeUnixNano", Scalar(Fixed64)),
    field(2, "name", Scalar(Text)),
    field(3, "attributes", List(&Message(&KEY_VALUE))),
    field(4, "droppedAttributesCount", Scalar(Uint32)),
];

static LINK: [Field; 6] = [
    field(1, "traceId", Scalar(Hex)),
    field(2, "spanId", Scalar(Hex)),
    field(3, "traceState", Scalar(Text)),
    field(4, "attributes", List(&Message(&KEY_VALUE))),
    field(5, "droppedAttributesCount", Scalar(Uint32)),
    field(6, "flags", Scalar(Fixed32)),
];

static STATUS: [Field; 2] = [
    field(2, "message", Scalar(Text)),
    field(3, "code", Scalar(Enum(status_code))),
];

pub(super) static LOGS: [Field; 1] = [field(1, "resourceLogs", List(&Message(&RESOURCE_LOGS)))];

static RESOURCE_LOGS: [Field; 3] = [
    field(1, "resource", Message(&RESOURCE)),
    field(2, "scopeLogs", List(&Message(&SCOPE_LOGS))),
    field(3, "schemaUrl", Scalar(Text)),
];

static SCOPE_LOGS: [Field; 3] = [
    field(1, "scope", Message(&SCOPE)),
    field(2, "logRecords", List(&Message(&LOG_RECORD))),
    field(3, "schemaUrl", Scalar(Text)),
];

static LOG_RECORD: [Field; 11] = [
    field(1, "timeUnixNano", Scalar(Fixed64)),
    field(2, "severityNumber", Scalar(Enum(severity_number))),
    field(3, "severityText", Scalar(Text)),
    field(5, "body", Message(&ANY_VALUE)),
    field(6, "attributes", List(&Message(&KEY_VALUE))),
    field(7, "droppedAttributesCount", Scalar(Uint32)),
    field(8, "flags", Scalar(Fixed32)),
    field(9, "traceId", Scalar(Hex)),
    field(10, "spanId", Scalar(Hex)),
    field(11, "observedTimeUnixNano", Scalar(Fixed64)),
    field(12, "eventName", Scalar(Text)),
];

static RESOURCE: [Field; 3] = [
    field(1, "attributes", List(&Message(&KEY_VALUE))),
    field(2, "droppedAttributesCount", Scalar(Uint32)),
    field(3, "entityRefs", List(&Message(&ENTITY_REF))),
];

static ENTITY_REF: [Field; 4] = [
    field(1, "schemaUrl", Scalar(Text)),
    field(2, "type", Scalar(Text)),
    field(3, "idKeys", List(&Scalar(Text))),
    field(4, "descriptionKeys", List(&Scalar(Text))),
];

static SCOPE: [Field; 4] = [
    field(1, "name", Scalar(Text)),
    field(2, "version", Scalar(Text)),
    field(3, "attributes", List(&Message(&KEY_VALUE))),
    field(4, "droppedAttributesCount", Scalar(Uint32)),
];

static KEY_VALUE: [Field; 2] = [field(1, "key", Scalar(Text)), field(2, "value", Message(&ANY_VALUE))];

static ANY_VALUE: [Field; 7] = [
    field(STRING_VALUE, "stringValue", Scalar(Text)),
    field(2, "boolValue", Scalar(Bool)),
    field(3, "intValue", Scalar(Int64)),
    field(4, "doubleValue", Scalar(Double)),
    field(5, "arrayValue", Message(&ARRAY_VALUE)),
    field(6, "kvlistValue", Message(&KEY_VALUE_LIST)),
    field(7, "bytesValue", Scalar(Base64)),
];

static ARRAY_VALUE: [Field; 1] = [field(1, "values", List(&Message(&ANY_VALUE)))];

static KEY_VALUE_LIST: [Field; 1] = [field(1, "values", List(&Message(&KEY_VALUE)))];

fn span_kind(name: &str) -> Option<i32> {
    SpanKind::from_str_name(name).map(i32::from)
}

fn status_code(name: &str) -> Option<i32> {
    StatusCode::from_str_name(name).map(i32::from)
}

fn severity_number(name: &str) -> Option<i32> {
    SeverityNumber::from_str_name(name).map(i32::from)
}
