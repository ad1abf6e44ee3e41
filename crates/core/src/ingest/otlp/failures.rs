//! Finds the failures among log records and spans, by OpenTelemetry's semantic conventions.

use std::{
    cell::LazyCell,
    collections::{HashMap, HashSet},
};

use faultgate_proto::{
    Timestamp,
    v1::{Failure, Record},
};
use opentelemetry_proto::tonic::{
    collector::{logs::v1::ExportLogsServiceRequest, trace::v1::ExportTraceServiceRequest},
    common::v1::KeyValue,
    logs::v1::LogRecord,
    trace::v1::{
        Span,
        span::{Event, SpanKind},
    },
};
use prost::Message;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{
    client_spans::{self, ClientSpans},
    failed_call, log_record,
    origin::Origin,
    refused::Refused,
    sighting::{Place, Sighting, Source, Success, span_number, trace_number},
    values::{find, text_of},
};
use crate::{ingest::limits::RECORDS_MAX, triage::Triage};

/// What one export's failures may add up to, since each repeats what its span and resource say.
const BYTES_MAX: usize = 32 << 20;

/// What one export holds.
#[derive(Debug, Default)]
pub struct Failures {
    /// Those with a place in a trace, where they may show again.
    pub in_spans: Vec<Sighting>,
    /// All the others.
    pub plain: Vec<Record>,
    /// One of the plain ones has no time.
    pub undated: bool,
    /// The log records and spans that tell of no failure.
    pub ignored: u64,
    /// The spans, which may show that a dependency works again.
    pub client_spans: ClientSpans,
    /// How often each sighting was there, the same in every way.
    seen: HashMap<u128, u64>,
    bytes: usize,
}

/// A log record, a span's event, or a span.
struct Occurrence<'a> {
    attributes: &'a [KeyValue],
    trace_id: &'a [u8],
    place: Place,
    /// The SDK's words for the error, in case there is no `exception.message`.
    said: &'a str,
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
        for group in &request.resource_spans {
            let resource = LazyCell::new(|| Origin::of_resource(group.resource.as_ref()));
            let family = LazyCell::new(|| client_spans::family_of(group));
            for span in client_spans::spans_of(group) {
                if !has_failed(span) {
                    failures.ignored += 1;
                } else if failed_call::is_call(span) {
                    let scope = client_spans::scope_above(span, &family);
                    let scope = text_of(scope.and_then(|pair| pair.value.as_ref()));
                    failures.add_span(&resource.within(&scope).with_span(span), span, Source::Call)?;
                } else {
                    failures.add_span(&resource.with_span(span), span, Source::Span)?;
                }
            }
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

    /// The calls that worked, in the traces that have a failed call in this export or by `had_failed_call`.
    pub fn successes(&self, had_failed_call: impl Fn(u128) -> bool) -> Vec<Success> {
        let failed_here: HashSet<_> = self.in_spans.iter().map(|sighting| sighting.trace_id).collect();
        let mut successes = Vec::new();
        for group in &self.client_spans.0.resource_spans {
            let resource = LazyCell::new(|| Origin::of_resource(group.resource.as_ref()));
            for span in client_spans::spans_of(group).filter(|span| failed_call::is_call(span)) {
                if let Some(trace_id) = trace_number(&span.trace_id)
                    && (failed_here.contains(&trace_id) || had_failed_call(trace_id))
                    && !has_failed(span)
                    && failed_call::http_status(&span.attributes) == 0
                    && successes.len() < RECORDS_MAX
                {
                    let caller = Failure {
                        service: resource.service.clone(),
                        ..Failure::default()
                    };
                    successes.push(Success::new(
                        resource.with_span(span).attributes_with(&[]).apply(caller),
                        trace_id,
                        Place::of_span(span, Source::Call),
                    ));
                }
            }
        }
        successes
    }

    fn add_log(&mut self, resource: &Origin, record: &LogRecord) -> Result<(), Refused> {
        let Some(known) = log_record::failure(record) else {
            self.ignored += 1;
            return Ok(());
        };
        let nanos = if record.time_unix_nano == 0 {
            record.observed_time_unix_nano
        } else {
            record.time_unix_nano
        };
        let has_exception = log_record::has_exception(record);
        // Without a time, an equal line may well tell of a new failure.
        let span_id = span_number(&record.span_id).filter(|_| has_exception || nanos != 0);
        let body = text_of(record.body.as_ref());
        let occurrence = Occurrence {
            attributes: &record.attributes,
            trace_id: &record.trace_id,
            place: Place {
                span_id: span_id.unwrap_or(0),
                ..Place::default()
            },
            said: if has_exception { "" } else { &body },
            nanos,
        };
        if log_record::is_of_a_server(record) {
            self.add(&resource.as_server(), occurrence, known)
        } else {
            self.add(resource, occurrence, known)
        }
    }

    fn add_span(&mut self, origin: &Origin, span: &Span, source: Source) -> Result<(), Refused> {
        let place = Place::of_span(span, source);
        let described = failed_call::status_message(span);
        let occurrence = |attributes, nanos| Occurrence {
            attributes,
            trace_id: &span.trace_id,
            place: place.clone(),
            said: described,
            nanos,
        };
        if exceptions(span).next().is_none() {
            return self.add(
                origin,
                occurrence(&[], span.end_time_unix_nano),
                failed_call::failure(span),
            );
        }
        // A server's status is its answer to the exception: a 500 there does not make a bug an outage.
        let http_status = if span.kind() == SpanKind::Server {
            0
        } else {
            failed_call::http_status(&span.attributes)
        };
        exceptions(span).try_for_each(|event| {
            // The status tells of the span's last exception, so it only stands in for a missing message.
            let has_message = !find(&event.attributes, &["exception.message"]).is_empty();
            let known = Failure {
                message: if has_message { "" } else { described }.into(),
                http_status,
                ..Failure::default()
            };
            self.add(origin, occurrence(&event.attributes, event.time_unix_nano), known)
        })
    }

    fn add(&mut self, origin: &Origin, occurrence: Occurrence<'_>, known: Failure) -> Result<(), Refused> {
        let Occurrence {
            attributes,
            place,
            nanos,
            ..
        } = occurrence;
        let raised = find(attributes, &["exception.message"]);
        let (message, log) = if raised.is_empty() || raised == known.message {
            (known.message, String::new())
        } else {
            (raised.to_string(), known.message)
        };
        let trace_id = trace_number(occurrence.trace_id);
        let mut failure = Failure {
            service: origin.service.clone(),
            message,
            log,
            error_type: match find(attributes, &["exception.type", "error.type"]) {
                kind if kind.is_empty() => known.error_type,
                kind => kind.into(),
            },
            detail: find(attributes, &["exception.stacktrace"]).into(),
            trace_id: trace_id.map(|id| format!("{id:032x}")).unwrap_or_default(),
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
        let Some(trace_id) = trace_id.filter(|_| place.span_id != 0) else {
            self.undated |= nanos == 0;
            self.plain.push(record);
            return Ok(());
        };
        let said = if raised.is_empty() { occurrence.said } else { &raised };
        let mut sighting = Sighting::new(record, trace_id, place, said, nanos);
        let identity = &mut sighting.signs.identity;
        let seen = self.seen.entry(*identity).or_default();
        *seen += 1;
        *identity = xxh3_128_with_seed(&identity.to_le_bytes(), *seen);
        self.in_spans.push(sighting);
        Ok(())
    }
}

/// An error status on any other span than a call's only echoes what went wrong within it.
fn has_failed(span: &Span) -> bool {
    exceptions(span).next().is_some() || (failed_call::has_error_status(span) && failed_call::is_call(span))
}

fn exceptions(span: &Span) -> impl Iterator<Item = &Event> {
    span.events.iter().filter(|event| event.name == "exception")
}
