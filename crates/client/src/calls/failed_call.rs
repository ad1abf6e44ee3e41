//! What an error says about the dependency that gave it.
//!
//! The gateway's classifier is too large to link into every service, so this goes by a few plain signs.

use faultgate_proto::v1::Failure;

/// The gateway's codes for a connection error, a timeout or a server's error.
const CODES: [&str; 12] = [
    "CONNECTION_REFUSED",
    "CONNECTION_RESET",
    "DNS_FAILURE",
    "NETWORK_ERROR",
    "OVERLOADED",
    "SERVICE_STARTING",
    "STREAM_INTERRUPTED",
    "TLS_FAILURE",
    "TOO_MANY_CONNECTIONS",
    "UPSTREAM_ERROR",
    "UPSTREAM_TIMEOUT",
    "UPSTREAM_UNAVAILABLE",
];

/// How the standard library, Tokio and common clients word those, in lower case.
const PHRASES: [&str; 24] = [
    "bad gateway",
    "broken pipe",
    "connect error",
    "connection aborted",
    "connection closed",
    "connection error",
    "connection refused",
    "connection reset",
    "deadline exceeded",
    "deadline has elapsed",
    "dns error",
    "econnrefused",
    "econnreset",
    "error sending request",
    "error trying to connect",
    "failed to lookup address",
    "no route to host",
    "not connected",
    "server error",
    "timed out",
    "timeout",
    "transport error",
    "unavailable",
    "unreachable",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FailedCall {
    /// A connection error, a timeout, 408 or 5xx. Only these count as `failed`.
    Unavailable,
    /// The dependency answered that this one request is wrong, as with 404.
    BadRequest,
    /// Any other error, such as a rejected key. It may have opened a condition that only later successes can end.
    Other,
}

impl FailedCall {
    pub(crate) fn of(failure: &Failure) -> Self {
        match failure.http_status {
            408 | 500..=599 => Self::Unavailable,
            401..=403 | 429 => Self::Other,
            400..=499 => Self::BadRequest,
            _ if reads_as_unavailable(failure) => Self::Unavailable,
            _ => Self::Other,
        }
    }
}

fn reads_as_unavailable(failure: &Failure) -> bool {
    if CODES.iter().any(|code| failure.code.eq_ignore_ascii_case(code)) {
        return true;
    }
    let message = failure.message.to_ascii_lowercase();
    PHRASES.iter().any(|phrase| message.contains(phrase))
}
