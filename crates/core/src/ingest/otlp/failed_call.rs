//! What a client's span says of a call that failed, by the old and the new names of the semantic conventions.
//!
//! A 404 that raises nothing has a low severity, since it is mostly an expected answer.

use faultgate_proto::v1::{Failure, Severity};
use opentelemetry_proto::tonic::{
    common::v1::KeyValue,
    trace::v1::{Span, span::SpanKind, status::StatusCode},
};

use super::values::find;

/// How the message of a failed RPC begins.
pub(super) const GRPC_STATUS: &str = "gRPC status ";
/// In the order of their numbers.
const GRPC_CODES: [&str; 17] = [
    "OK",
    "CANCELLED",
    "UNKNOWN",
    "INVALID_ARGUMENT",
    "DEADLINE_EXCEEDED",
    "NOT_FOUND",
    "ALREADY_EXISTS",
    "PERMISSION_DENIED",
    "RESOURCE_EXHAUSTED",
    "FAILED_PRECONDITION",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNIMPLEMENTED",
    "INTERNAL",
    "UNAVAILABLE",
    "DATA_LOSS",
    "UNAUTHENTICATED",
];
/// What `error.type` is when the instrumentation does not know.
const UNKNOWN_TYPE: &str = "_OTHER";

pub(super) fn is_call(span: &Span) -> bool {
    matches!(span.kind(), SpanKind::Client | SpanKind::Producer)
}

pub(super) fn has_error_status(span: &Span) -> bool {
    let status = span.status.as_ref();
    status.is_some_and(|status| status.code() == StatusCode::Error)
}

pub(super) fn status_message(span: &Span) -> &str {
    span.status.as_ref().map_or("", |status| &status.message)
}

/// The failure of a call whose span has no exception.
pub(super) fn failure(span: &Span) -> Failure {
    let http_status = http_status(&span.attributes);
    let error_type = error_type(&span.attributes);
    let code = code_in_words(&span.attributes).or_else(|| (http_status != 0).then(|| format!("HTTP {http_status}")));
    // Programs ask whether something exists, and instrumentations mark the answer "no" as an error.
    let is_an_answer = matches!(code.as_deref(), Some("HTTP 404" | "gRPC status NOT_FOUND"));
    let message = match (code, status_message(span)) {
        (Some(code), "") => code,
        (Some(code), said) => format!("{code}: {said}"),
        (None, "") if error_type.is_empty() => "The call ended with an error".into(),
        (None, "") => error_type.clone(),
        (None, said) => said.into(),
    };
    let severity = if is_an_answer {
        Severity::Low
    } else {
        Severity::Unspecified
    };
    Failure {
        message,
        error_type,
        http_status,
        severity: severity.into(),
        ..Failure::default()
    }
}

/// Only a status that tells of a failure.
pub(super) fn http_status(attributes: &[KeyValue]) -> u32 {
    ["http.response.status_code", "http.status_code", "error.type"]
        .iter()
        .find_map(|name| find(attributes, &[name]).parse().ok())
        .filter(|status| (400..600).contains(status))
        .unwrap_or(0)
}

/// Empty if `error.type` says nothing, or only repeats a status.
pub(super) fn error_type(attributes: &[KeyValue]) -> String {
    match find(attributes, &["error.type"]) {
        kind if kind == UNKNOWN_TYPE || kind.parse::<u32>().is_ok() => String::new(),
        kind => kind.into(),
    }
}

/// The status of an RPC or a query, worded as clients print it, so that the classifier knows it.
fn code_in_words(attributes: &[KeyValue]) -> Option<String> {
    let rpc_names = [
        "rpc.response.status_code",
        "rpc.grpc.status_code",
        "rpc.connect_rpc.error_code",
    ];
    let rpc = find(attributes, &rpc_names).to_ascii_uppercase();
    let by_number = rpc.parse().ok().and_then(|number: usize| GRPC_CODES.get(number));
    if let Some(name) = by_number.or_else(|| GRPC_CODES.iter().find(|name| **name == rpc)) {
        return Some(format!("{GRPC_STATUS}{name}"));
    }
    let code = find(attributes, &["db.response.status_code"]);
    let is_sqlstate = code.len() == 5 && code.starts_with(|first: char| first.is_ascii_digit());
    match &*code {
        "" => None,
        _ if is_sqlstate => Some(format!("SQLSTATE {code}")),
        _ => Some(format!("status {code}")),
    }
}
