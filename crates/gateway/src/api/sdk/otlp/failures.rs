//! Finds the failures among log records and spans, by OpenTelemetry's semantic conventions.

use std::{borrow::Cow, collections::HashMap};

use faultgate_core::{
    ingest::{Attributes, RECORDS_MAX},
    model::text,
};
use faultgate_proto::{
    Timestamp,
    v1::{Failure, Record, Severity},
};
use opentelemetry_proto::tonic::{
    collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest},
    common::v1::{AnyValue, KeyValue, any_value::Value},
    logs::v1::{LogRecord, SeverityNumber},
    resource::v1::Resource,
    trace::v1::{Span, span::SpanKind},
};
use prost::Message;
use serde_json::json;
use tonic::Status;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

/// What one export's failures may add up to, since each repeats what its span and resource say.
const BYTES_MAX: usize = 16 << 20;
/// The resource's attributes that are kept, besides `faultgate.*`. The others would crowd out a record's own.
const CONTEXT: [&str; 7] = [
    "service.namespace",
    "service.version",
    "service.instance.id",
    "deployment.environment",
    "deployment.environment.name",
    "host.name",
    "k8s.pod.name",
];
const HTTP_STATUS: [&str; 2] = ["http.response.status_code", "http.status_code"];

/// What one export holds.
#[derive(Default)]
pub(super) struct Failures {
    /// Exceptions that may come both as a log record and as a span's event, under an id that both give.
    pub in_spans: Vec<(u128, Record)>,
    pub plain: Vec<Record>,
    /// One of the plain ones has no time.
    pub undated: bool,
    /// The log records and spans that tell of no failure.
    pub ignored: u64,
    /// How often each exception was seen in its span.
    seen: HashMap<u128, u64>,
    bytes: usize,
}

/// What a resource or a span gives to the failures within it.
struct Origin {
    service: String,
    attributes: Attributes,
}

/// A log record or a span's event.
struct Occurrence<'a> {
    attributes: &'a [KeyValue],
    trace_id: &'a [u8],
    span_id: &'a [u8],
    nanos: u64,
}

impl Failures {
    pub(super) fn of_logs(request: &ExportLogsServiceRequest) -> Result<Self, Status> {
        let mut failures = Self::default();
        for logs in &request.resource_logs {
            let origin = Origin::of(logs.resource.as_ref());
            let mut records = logs.scope_logs.iter().flat_map(|scope| &scope.log_records);
            records.try_for_each(|record| failures.add_log(&origin, record))?;
        }
        Ok(failures)
    }

    pub(super) fn of_traces(request: &ExportTraceServiceRequest) -> Result<Self, Status> {
        let mut failures = Self::default();
        for spans in &request.resource_spans {
            let origin = Origin::of(spans.resource.as_ref());
            let mut spans = spans.scope_spans.iter().flat_map(|scope| &scope.spans);
            spans.try_for_each(|span| failures.add_span(&origin, span))?;
        }
        Ok(failures)
    }

    /// An export of metrics is not read, so it counts as one item.
    pub(super) fn of_metrics() -> Self {
        Self {
            ignored: 1,
            ..Self::default()
        }
    }

    fn add_log(&mut self, origin: &Origin, record: &LogRecord) -> Result<(), Status> {
        let LogRecord {
            attributes,
            trace_id,
            span_id,
            ..
        } = record;
        let level = level(record);
        if level < SeverityNumber::Error && find(attributes, &["exception.type", "exception.message"]).is_empty() {
            self.ignored += 1;
            return Ok(());
        }
        // A failed call is logged at WARN, and must be able to stand as tier B. So it is no warning of ours.
        let severity = match level {
            SeverityNumber::Unspecified => Severity::Unspecified,
            _ if level < SeverityNumber::Warn => Severity::Low,
            _ if level < SeverityNumber::Fatal => Severity::Unspecified,
            _ => Severity::Critical,
        };
        let body = text_of(record.body.as_ref());
        let known = Failure {
            severity: severity.into(),
            message: if body.is_empty() {
                record.event_name.clone()
            } else {
                body.into()
            },
            http_status: http_status(attributes),
            ..Failure::default()
        };
        let nanos = if record.time_unix_nano == 0 {
            record.observed_time_unix_nano
        } else {
            record.time_unix_nano
        };
        self.add(
            origin,
            &Occurrence {
                attributes,
                trace_id,
                span_id,
                nanos,
            },
            known,
        )
    }

    fn add_span(&mut self, resource: &Origin, span: &Span) -> Result<(), Status> {
        let mut events = span.events.iter().filter(|event| event.name == "exception").peekable();
        if events.peek().is_none() {
            self.ignored += 1;
            return Ok(());
        }
        let mut attributes = Attributes::default();
        attributes.add("span.name", &span.name);
        let attributes = gather(attributes, &span.attributes, &resource.attributes);
        let origin = Origin {
            service: resource.service.clone(),
            attributes,
        };
        // A server's status is its answer to the exception: a 500 there does not make a bug an outage.
        let http_status = if span.kind() == SpanKind::Server {
            0
        } else {
            http_status(&span.attributes)
        };
        let described = span.status.as_ref().map_or("", |status| &status.message);
        events.try_for_each(|event| {
            let (attributes, nanos) = (&event.attributes[..], event.time_unix_nano);
            // The status tells of the span's last exception, so it only stands in for a missing message.
            let message = if find(attributes, &["exception.message"]).is_empty() {
                described
            } else {
                ""
            };
            let known = Failure {
                message: message.into(),
                http_status,
                ..Failure::default()
            };
            self.add(
                &origin,
                &Occurrence {
                    attributes,
                    trace_id: &span.trace_id,
                    span_id: &span.span_id,
                    nanos,
                },
                known,
            )
        })
    }

    fn add(&mut self, origin: &Origin, occurrence: &Occurrence<'_>, known: Failure) -> Result<(), Status> {
        let &Occurrence {
            attributes,
            trace_id,
            nanos,
            ..
        } = occurrence;
        let (message, log) = match find(attributes, &["exception.message"]) {
            raised if raised.is_empty() || raised == known.message => (known.message, String::new()),
            raised => (raised.into(), known.message),
        };
        let failure = Failure {
            service: origin.service.clone(),
            message,
            log,
            error_type: find(attributes, &["exception.type", "error.type"]).into(),
            detail: find(attributes, &["exception.stacktrace"]).into(),
            trace_id: trace_id
                .iter()
                .filter(|_| is_id(trace_id, 16))
                .map(|byte| format!("{byte:02x}"))
                .collect(),
            occurred_at: (nanos != 0).then(|| Timestamp::from_millis(nanos / 1_000_000)),
            ..known
        };
        let record = gather(Attributes::default(), attributes, &origin.attributes).apply(failure);
        self.bytes += record.encoded_len();
        if self.bytes > BYTES_MAX || self.plain.len() + self.in_spans.len() == RECORDS_MAX {
            return Err(Status::out_of_range(
                "the export has over 10,000 or 16 MiB of failures; send smaller batches",
            ));
        }
        match self.id(occurrence) {
            Some(id) => self.in_spans.push((id, record)),
            None => {
                self.undated |= nanos == 0;
                self.plain.push(record);
            }
        }
        Ok(())
    }

    /// Names an exception by its span, its type and message, and how many such came before it.
    fn id(
        &mut self,
        &Occurrence {
            attributes,
            trace_id,
            span_id,
            ..
        }: &Occurrence<'_>,
    ) -> Option<u128> {
        let (kind, message) = (
            find(attributes, &["exception.type"]),
            find(attributes, &["exception.message"]),
        );
        if !is_id(trace_id, 16) || !is_id(span_id, 8) || kind.is_empty() {
            return None;
        }
        // Python names the type's module in a span, but not in a log record.
        let kind = kind.rsplit('.').next().unwrap_or_default();
        let exception = xxh3_128(&[trace_id, span_id, kind.as_bytes(), b"\n", message.as_bytes()].concat());
        let seen = self.seen.entry(exception).or_default();
        *seen += 1;
        Some(xxh3_128_with_seed(&exception.to_le_bytes(), *seen))
    }
}

impl Origin {
    fn of(resource: Option<&Resource>) -> Self {
        let all = resource.map_or(&[][..], |resource| &resource.attributes);
        let mut attributes = Attributes::default();
        for pair in all
            .iter()
            .filter(|pair| pair.key.starts_with("faultgate.") || CONTEXT.contains(&&*pair.key))
        {
            add_pair(&mut attributes, pair);
        }
        // An SDK's placeholder gives way to the service of the token.
        let service = match find(all, &["service.name"]) {
            name if name.is_empty() || name.starts_with("unknown_service") => String::new(),
            name => text::service(&name).into(),
        };
        Self { service, attributes }
    }
}

/// Some sources give the level only in words.
fn level(record: &LogRecord) -> SeverityNumber {
    match (record.severity_number(), &*record.severity_text.to_ascii_uppercase()) {
        (SeverityNumber::Unspecified, "ERROR" | "SEVERE") => SeverityNumber::Error,
        (SeverityNumber::Unspecified, "FATAL" | "CRITICAL") => SeverityNumber::Fatal,
        (number, _) => number,
    }
}

fn gather(mut attributes: Attributes, own: &[KeyValue], outer: &Attributes) -> Attributes {
    for pair in own.iter().filter(|pair| !pair.key.starts_with("exception.")) {
        add_pair(&mut attributes, pair);
    }
    attributes.inherit(outer);
    attributes
}

fn add_pair(attributes: &mut Attributes, pair: &KeyValue) {
    let text = text_of(pair.value.as_ref());
    match pair.value.as_ref().and_then(|value| value.value.as_ref()) {
        Some(Value::ArrayValue(_) | Value::KvlistValue(_) | Value::BytesValue(_)) => {
            attributes.add_structure(&pair.key, &text)
        }
        _ => attributes.add(&pair.key, &text),
    }
}

/// Only a status that tells of a failure.
fn http_status(attributes: &[KeyValue]) -> u32 {
    find(attributes, &HTTP_STATUS)
        .parse()
        .ok()
        .filter(|status| (400..600).contains(status))
        .unwrap_or(0)
}

fn is_id(id: &[u8], bytes: usize) -> bool {
    id.len() == bytes && id.iter().any(|&byte| byte != 0)
}

/// The value of the first of `names` that is there.
fn find<'a>(attributes: &'a [KeyValue], names: &[&str]) -> Cow<'a, str> {
    let found = names
        .iter()
        .find_map(|name| attributes.iter().find(|pair| pair.key == *name));
    text_of(found.and_then(|pair| pair.value.as_ref()))
}

/// A string as it is, and anything else as JSON.
fn text_of(value: Option<&AnyValue>) -> Cow<'_, str> {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => text.into(),
        _ => Some(json_of(value))
            .filter(|json| !json.is_null())
            .map_or("".into(), |json| json.to_string().into()),
    }
}

fn json_of(value: Option<&AnyValue>) -> serde_json::Value {
    match value.and_then(|value| value.value.as_ref()) {
        Some(Value::StringValue(text)) => json!(text),
        Some(Value::BoolValue(truth)) => json!(truth),
        Some(Value::IntValue(number)) => json!(number),
        Some(Value::DoubleValue(number)) => json!(number),
        Some(Value::ArrayValue(array)) => array.values.iter().map(|value| json_of(Some(value))).collect(),
        Some(Value::KvlistValue(map)) => map
            .values
            .iter()
            .map(|pair| (&pair.key, json_of(pair.value.as_ref())))
            .collect(),
        _ => serde_json::Value::Null,
    }
}
