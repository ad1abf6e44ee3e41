//! Finds the failures among log records and spans, by OpenTelemetry's semantic conventions.

use std::collections::HashMap;

use faultgate_proto::{
    Timestamp,
    v1::{Failure, Record, Severity},
};
use opentelemetry_proto::tonic::{
    collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest},
    common::v1::KeyValue,
    logs::v1::{LogRecord, SeverityNumber},
    trace::v1::{Span, span::SpanKind},
};
use prost::Message;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use super::{
    client_spans::ClientSpans,
    origin::Origin,
    refused::Refused,
    values::{find, text_of},
};
use crate::{ingest::limits::RECORDS_MAX, triage::Triage};

/// What one export's failures may add up to, since each repeats what its span and resource say.
const BYTES_MAX: usize = 16 << 20;
const HTTP_STATUS: [&str; 2] = ["http.response.status_code", "http.status_code"];

/// What one export holds.
#[derive(Debug, Default)]
pub struct Failures {
    /// Exceptions that may come both as a log record and as a span's event, under an id that both give.
    pub in_spans: Vec<(u128, Record)>,
    /// All the others.
    pub plain: Vec<Record>,
    /// One of the plain ones has no time.
    pub undated: bool,
    /// The log records and spans that tell of no failure.
    pub ignored: u64,
    /// The spans, which may show that a dependency works again.
    pub client_spans: ClientSpans,
    /// How often each exception was seen in its span.
    seen: HashMap<u128, u64>,
    bytes: usize,
}

/// A log record or a span's event.
struct Occurrence<'a> {
    attributes: &'a [KeyValue],
    trace_id: &'a [u8],
    span_id: &'a [u8],
    nanos: u64,
}

impl Failures {
    pub(super) fn of_logs(request: &ExportLogsServiceRequest) -> Result<Self, Refused> {
        let mut failures = Self::default();
        for logs in &request.resource_logs {
            let origin = Origin::of_resource(logs.resource.as_ref());
            let mut records = logs.scope_logs.iter().flat_map(|scope| &scope.log_records);
            records.try_for_each(|record| failures.add_log(&origin, record))?;
        }
        Ok(failures)
    }

    pub(super) fn of_traces(request: &ExportTraceServiceRequest) -> Result<Self, Refused> {
        let mut failures = Self::default();
        for spans in &request.resource_spans {
            let origin = Origin::of_resource(spans.resource.as_ref());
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

    fn add_log(&mut self, origin: &Origin, record: &LogRecord) -> Result<(), Refused> {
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

    fn add_span(&mut self, resource: &Origin, span: &Span) -> Result<(), Refused> {
        let mut events = span.events.iter().filter(|event| event.name == "exception").peekable();
        if events.peek().is_none() {
            self.ignored += 1;
            return Ok(());
        }
        let origin = resource.with_span(span);
        // A server's status is its answer to the exception: a 500 there does not make a bug an outage.
        let http_status = if span.kind() == SpanKind::Server {
            0
        } else {
            http_status(&span.attributes)
        };
        let described = span.status.as_ref().map_or("", |status| &status.message);
        events.try_for_each(|event| {
            let attributes = &event.attributes;
            let nanos = event.time_unix_nano;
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

    fn add(&mut self, origin: &Origin, occurrence: &Occurrence<'_>, known: Failure) -> Result<(), Refused> {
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
        let mut failure = Failure {
            service: origin.service.clone(),
            message,
            log,
            error_type: find(attributes, &["exception.type", "error.type"]).into(),
            detail: find(attributes, &["exception.stacktrace"]).into(),
            trace_id: trace_id_in_hex(trace_id),
            occurred_at: (nanos != 0).then(|| Timestamp::from_millis(nanos / 1_000_000)),
            ..known
        };
        if origin.is_device {
            Triage::limit_to_device(&mut failure);
        }
        let record = origin.attributes_with(attributes).apply(failure);
        self.bytes += record.encoded_len();
        if self.bytes > BYTES_MAX || self.plain.len() + self.in_spans.len() == RECORDS_MAX {
            return Err(Refused::TooManyFailures);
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
    fn id(&mut self, occurrence: &Occurrence<'_>) -> Option<u128> {
        let Occurrence { trace_id, span_id, .. } = *occurrence;
        let kind = find(occurrence.attributes, &["exception.type"]);
        let message = find(occurrence.attributes, &["exception.message"]);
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

/// Some sources give the level only in words.
fn level(record: &LogRecord) -> SeverityNumber {
    match (record.severity_number(), &*record.severity_text.to_ascii_uppercase()) {
        (SeverityNumber::Unspecified, "ERROR" | "SEVERE") => SeverityNumber::Error,
        (SeverityNumber::Unspecified, "FATAL" | "CRITICAL") => SeverityNumber::Fatal,
        (number, _) => number,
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

/// Empty if it is no valid id.
fn trace_id_in_hex(trace_id: &[u8]) -> String {
    if !is_id(trace_id, 16) {
        return String::new();
    }
    trace_id.iter().map(|byte| format!("{byte:02x}")).collect()
}
