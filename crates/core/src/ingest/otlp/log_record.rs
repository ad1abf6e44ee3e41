//! What a log record says of a failure, besides its exception.

use faultgate_proto::v1::{Failure, Severity};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};

use super::{
    exception,
    failed_call::http_status,
    values::{find, text_of},
};

/// Attributes that describe a request that was received.
const OF_A_SERVER: [&str; 4] = ["http.route", "http.target", "client.address", "http.client_ip"];
/// Attributes that describe a request that was made, unless one of a server is beside them.
const OF_A_CLIENT: [&str; 7] = [
    "url.full",
    "http.url",
    "server.address",
    "net.peer.name",
    "service.peer.name",
    "peer.service",
    "faultgate.dependency",
];

/// `None` if it tells of no failure.
pub(super) fn failure(record: &LogRecord) -> Option<Failure> {
    let level = level(record);
    if level < SeverityNumber::Error && !has_exception(record) {
        return None;
    }
    // A failed call is logged at WARN, and must be able to stand as tier B. So it is no warning of ours.
    let severity = match level {
        SeverityNumber::Unspecified => Severity::Unspecified,
        _ if level < SeverityNumber::Warn => Severity::Low,
        _ if level < SeverityNumber::Fatal => Severity::Unspecified,
        _ => Severity::Critical,
    };
    let body = text_of(record.body.as_ref());
    Some(Failure {
        severity: severity.into(),
        message: if body.is_empty() {
            record.event_name.clone()
        } else {
            body.into()
        },
        http_status: status_of_a_call(record),
        ..Failure::default()
    })
}

pub(super) fn has_exception(record: &LogRecord) -> bool {
    !find(&record.attributes, &["exception.type", "exception.message"]).is_empty()
}

/// Whether its HTTP attributes are those of a request that the service itself answered.
pub(super) fn is_of_a_server(record: &LogRecord) -> bool {
    let has = |names: &[&str]| !find(&record.attributes, names).is_empty();
    let names_a_request = has(&OF_A_SERVER) || (has(&["url.path"]) && !has(&["url.full"]));
    record.event_name.contains(".server.")
        || find(&record.attributes, &["span.kind"]).eq_ignore_ascii_case("server")
        || (names_a_request && http_status(&record.attributes) != 0 && !record.event_name.contains(".client."))
}

/// A server's status is its answer to the exception: a 500 there does not make a bug an outage.
fn status_of_a_call(record: &LogRecord) -> u32 {
    let status = http_status(&record.attributes);
    let kind = find(&record.attributes, &["exception.type"]);
    let message = find(&record.attributes, &["exception.message"]);
    if is_of_a_server(record) || exception::is_a_bug(&kind, &message) {
        return 0;
    }
    let names_a_call = record.event_name.contains(".client.") || !find(&record.attributes, &OF_A_CLIENT).is_empty();
    if names_a_call || !has_exception(record) || exception::is_about_a_response(&kind, &message) {
        status
    } else {
        0
    }
}

/// Some sources give the level only in words, such as those of syslog, zap or java.util.logging.
fn level(record: &LogRecord) -> SeverityNumber {
    if record.severity_number() != SeverityNumber::Unspecified {
        return record.severity_number();
    }
    let text = record.severity_text.to_ascii_uppercase();
    // OpenTelemetry's own short names go from `ERROR` to `ERROR4`.
    match text.trim_matches(|letter: char| !letter.is_ascii_alphabetic()) {
        "E" | "ERR" | "ERRO" | "EROR" | "ERROR" | "SEVERE" | "FAIL" | "EXCEPTION" | "DPANIC" => SeverityNumber::Error,
        "F" | "FTL" | "FATA" | "FATAL" | "CRIT" | "CRITICAL" | "ALERT" | "EMERG" | "EMERGENCY" | "PANIC" => {
            SeverityNumber::Fatal
        }
        _ => SeverityNumber::Unspecified,
    }
}
