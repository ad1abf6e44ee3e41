//! Turns a Sentry event into a failure. A field of an unexpected shape is left out.

use faultgate_proto::v1::{Failure, Record, Severity};

use super::{
    chain::Chain,
    fields::{level, object, string, tags, time},
    grouping::{Grouping, with_fingerprint},
    template::Logged,
};
use crate::{
    ingest::{attributes::Attributes, json_value::Object},
    triage::Triage,
};

/// The fields that become attributes.
const CONTEXT: [&str; 6] = [
    "environment",
    "release",
    "server_name",
    "transaction",
    "logger",
    "event_id",
];

/// `None` for a mere message below the level of a warning.
pub(super) fn read(event: &Object<'_>, triage: &Triage) -> Option<Record> {
    if string(event, "type") == "transaction" {
        return None;
    }
    let chain = Chain::of(event);
    // To carry a message's stack, some SDKs make up an exception without a type.
    let raised = chain.main().filter(|main| !main.kind.is_empty());
    let (severity, warning) = match level(event) {
        "fatal" => (Severity::Critical, false),
        "warning" => (Severity::Unspecified, true),
        "info" | "debug" => raised.map(|_| (Severity::Low, true))?,
        _ => (Severity::Unspecified, false),
    };
    let logged = Logged::of(event);
    let value = chain.main().map_or("", |main| &main.value);
    let (message, log) = match &*logged.line {
        "" if value.trim().is_empty() => (chain.first_words(), ""),
        line if value.trim().is_empty() || value == line => (line, ""),
        line => (value, line),
    };
    let trace = object(event, "contexts").and_then(|contexts| object(&contexts, "trace"));
    let mut failure = Failure {
        severity: severity.into(),
        warning,
        message: message.into(),
        log: log.into(),
        error_type: raised.map(|raised| raised.kind.to_string()).unwrap_or_default(),
        detail: chain.trace(),
        environment: string(event, "environment").into(),
        occurred_at: time(event),
        trace_id: trace.map(|trace| string(&trace, "traceid").into()).unwrap_or_default(),
        ..Failure::default()
    };
    if is_from_device(event) {
        Triage::limit_to_device(&mut failure);
    }
    let grouping = Grouping {
        event,
        chain: &chain,
        logged: &logged,
        triage,
    };
    let record = attributes(event).apply(failure);
    Some(with_fingerprint(record, |failure| grouping.fingerprint(failure)))
}

fn is_from_device(event: &Object<'_>) -> bool {
    let sdk = object(event, "sdk").map(|sdk| string(&sdk, "name"));
    let system = object(event, "contexts").and_then(|contexts| object(&contexts, "os"));
    let system = system.map(|system| string(&system, "name"));
    super::device::is_device(
        &string(event, "platform"),
        &sdk.unwrap_or_default(),
        &system.unwrap_or_default(),
    )
}

fn attributes(event: &Object<'_>) -> Attributes {
    let mut attributes = Attributes::default();
    for name in CONTEXT {
        attributes.add(name, &string(event, &name.replace('_', "")));
    }
    for (name, value) in object(event, "extra").iter().flat_map(|extra| &extra.members) {
        attributes.note_error(name, &value.scalar().unwrap_or(value.source().into()));
    }
    for (name, value) in tags(event) {
        match value.scalar() {
            Some(text) => attributes.add(&name, &text),
            None => attributes.add_structure(&name, ""),
        }
    }
    attributes
}
