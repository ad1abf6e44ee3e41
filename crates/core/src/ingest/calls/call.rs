//! One call that a service made, as its span tells of it.

use std::borrow::Cow;

use faultgate_proto::v1::Category;

use crate::{
    Millis,
    ingest::{conventions::Conventions, view::INSTANCE_ATTRIBUTES},
    model::text,
    triage::Verdict,
};

/// An attribute's name and its value.
pub(in crate::ingest) type Attribute<'a> = (&'a str, Cow<'a, str>);

/// How a call went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallResult {
    /// It worked.
    Ok,
    /// A connection error, a timeout, 408 or 5xx.
    Failed,
    /// The dependency turned the caller away, as for a wrong key. That counts as neither, and outdates earlier successes.
    Denied,
    /// Any other error, such as 404. It says nothing of the dependency.
    Other,
}

/// One outgoing span. Its names are not tidied yet.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// Empty if the span leaves it to the token.
    pub service: String,
    /// The same.
    pub scope: String,
    pub(super) environment: String,
    pub(super) instance: String,
    /// The names that a failure of this call could have for the dependency, the conventional one first.
    pub(super) dependencies: Vec<String>,
    /// By the sender's clock.
    pub(super) ended: Millis,
    pub(super) result: CallResult,
}

impl CallResult {
    pub(in crate::ingest) fn of_http_status(status: u32) -> Self {
        match status {
            0..=399 => Self::Ok,
            408 | 500.. => Self::Failed,
            401..=403 | 429 => Self::Denied,
            _ => Self::Other,
        }
    }

    /// By the number or the name of a gRPC status, which Sentry uses for all its spans. `None` if it says too little.
    pub(in crate::ingest) fn of_rpc_status(status: &str) -> Option<Self> {
        Some(match &*status.to_ascii_lowercase() {
            "4" | "deadline_exceeded" | "14" | "unavailable" | "13" | "internal" => Self::Failed,
            "7" | "permission_denied" | "8" | "resource_exhausted" | "16" | "unauthenticated" => Self::Denied,
            "1" | "cancelled" | "3" | "invalid_argument" | "5" | "not_found" | "6" | "already_exists" => Self::Other,
            "9" | "failed_precondition" | "10" | "aborted" | "11" | "out_of_range" => Self::Other,
            _ => return None,
        })
    }

    pub(in crate::ingest) fn of_verdict(verdict: &Verdict<'_>) -> Self {
        match verdict.category {
            Category::Network | Category::System if verdict.retryable && !verdict.throttled => Self::Failed,
            Category::Network | Category::System | Category::Auth | Category::Usage => Self::Denied,
            _ => Self::Other,
        }
    }
}

impl Call {
    /// Of two attributes with one name, the first stands. `None` if they name no dependency.
    pub(in crate::ingest) fn new(
        service: &str,
        attributes: &[Attribute<'_>],
        ended: Millis,
        result: CallResult,
    ) -> Option<Self> {
        let mut conventions = Conventions::default();
        for (name, value) in attributes {
            conventions.note(name, value);
        }
        let mut dependencies = Vec::from_iter(conventions.dependency().map(String::from));
        // Where no attribute named a failure's dependency, its text did, and that may give the address instead.
        dependencies.extend(first(attributes, &["url.full", "http.url"]).and_then(|url| {
            let mut alone = Conventions::default();
            alone.note("url.full", url);
            alone.dependency().map(String::from)
        }));
        dependencies.extend(endpoint(attributes, "server.address", "server.port"));
        dependencies.extend(endpoint(attributes, "network.peer.address", "network.peer.port"));
        dependencies.dedup();
        (!dependencies.is_empty()).then(|| Self {
            service: service.into(),
            scope: text::scope(first(attributes, &["faultgate.scope"]).unwrap_or_default()).into(),
            environment: conventions.environment().unwrap_or_default().into(),
            instance: first(attributes, &INSTANCE_ATTRIBUTES).unwrap_or_default().into(),
            dependencies,
            ended,
            result,
        })
    }
}

/// The status of the answer, if there was one.
pub(in crate::ingest) fn http_status(attributes: &[Attribute<'_>]) -> Option<u32> {
    let status = first(attributes, &["http.response.status_code", "http.status_code"])?;
    status.parse().ok().filter(|status| (100..600).contains(status))
}

/// The value of the first of `names` that is there.
fn first<'a>(attributes: &'a [Attribute<'_>], names: &[&str]) -> Option<&'a str> {
    names.iter().find_map(|wanted| {
        let (_, value) = attributes.iter().find(|(name, _)| name == wanted)?;
        Some(value.trim()).filter(|value| !value.is_empty())
    })
}

fn endpoint(attributes: &[Attribute<'_>], host: &str, port: &str) -> Option<String> {
    let mut alone = Conventions::default();
    alone.note("server.address", first(attributes, &[host])?);
    alone.note("server.port", first(attributes, &[port])?);
    alone.dependency().map(String::from)
}
