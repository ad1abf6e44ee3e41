//! Turns a Sentry event into a failure. A field of an unexpected shape is left out.

use std::{borrow::Cow, fmt::Write};

use faultgate_proto::{
    Timestamp,
    v1::{Failure, Record, Severity},
};

use crate::{
    ingest::{
        attributes::Attributes,
        json_value::{Json, Object},
        times,
    },
    model::text,
    triage::{Evidence, Triage},
};

/// The exceptions of a chain that are written out: the outermost, and those nearest the root.
const EXCEPTIONS_MAX: usize = 10;
/// The innermost frames of each.
const FRAMES_MAX: usize = 20;
const FINGERPRINT_PARTS_MAX: usize = 32;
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
    let chain = chain(event);
    // To carry a message's stack, some SDKs make up an exception without a type.
    let raised = chain.first().filter(|outermost| !string(outermost, "type").is_empty());
    let (severity, warning) = match &*string(event, "level") {
        "fatal" | "critical" => (Severity::Critical, false),
        "warning" => (Severity::Unspecified, true),
        "info" | "log" | "debug" => raised.map(|_| (Severity::Low, true))?,
        _ => (Severity::Unspecified, false),
    };
    let value = chain
        .first()
        .map(|outermost| string(outermost, "value"))
        .unwrap_or_default();
    let logged = logged(event).into_owned();
    let (message, log) = if value.is_empty() || value == logged {
        (logged, String::new())
    } else {
        (value.into_owned(), logged)
    };
    let time = times::parse_timestamp(&string(event, "timestamp"));
    let trace = object(event, "contexts").and_then(|contexts| object(&contexts, "trace"));
    let mut failure = Failure {
        severity: severity.into(),
        warning,
        message,
        log,
        error_type: raised.map(|raised| string(raised, "type").into()).unwrap_or_default(),
        detail: trace_of(&chain),
        environment: string(event, "environment").into(),
        occurred_at: time.map(|(seconds, nanos)| Timestamp { seconds, nanos }),
        trace_id: trace.map(|trace| string(&trace, "traceid").into()).unwrap_or_default(),
        ..Failure::default()
    };
    if is_from_device(event) {
        Triage::limit_to_device(&mut failure);
    }
    failure.fingerprint = fingerprint(event, &failure, triage);
    Some(attributes(event).apply(failure))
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

/// The exceptions, outermost first. Sentry lists it last.
fn chain<'a>(event: &Object<'a>) -> Vec<Object<'a>> {
    let listed = object(event, "exception")
        .and_then(|exception| exception.get("values"))
        .or(event.get("exception"));
    let listed = listed.map(Json::elements).unwrap_or_default();
    let Some((outermost, causes)) = listed.split_last() else {
        return Vec::new();
    };
    let causes = causes.iter().take(EXCEPTIONS_MAX - 1).rev();
    [outermost]
        .into_iter()
        .chain(causes)
        .filter_map(|exception| exception.object())
        .collect()
}

/// The chain in the layout of a Java or JavaScript trace, which the classifier knows.
fn trace_of(chain: &[Object<'_>]) -> String {
    let mut trace = String::new();
    for exception in chain {
        let said = [string(exception, "type"), string(exception, "value")];
        let said: Vec<_> = said.into_iter().filter(|part| !part.is_empty()).collect();
        if !trace.is_empty() {
            trace.push_str("\nCaused by: ");
        }
        trace.push_str(&said.join(": "));
        let frames = object(exception, "stacktrace").and_then(|stack| stack.get("frames"));
        let frames = frames.map(Json::elements).unwrap_or_default();
        let innermost = frames.into_iter().rev().take(FRAMES_MAX);
        for frame in innermost.filter_map(Json::object) {
            let file = first_of(&frame, &["filename", "abspath", "module"]);
            let _ = write!(
                trace,
                "\n    at {} ({file}:{})",
                string(&frame, "function"),
                string(&frame, "lineno")
            );
        }
    }
    trace
}

fn logged<'a>(event: &Object<'a>) -> Cow<'a, str> {
    match object(event, "logentry").or_else(|| object(event, "message")) {
        Some(entry) => first_of(&entry, &["formatted", "message"]),
        None => string(event, "message"),
    }
}

/// Empty if the event leaves grouping to the receiver.
fn fingerprint(event: &Object<'_>, failure: &Failure, triage: &Triage) -> String {
    let parts = event.get("fingerprint").map(Json::elements).unwrap_or_default();
    let parts: Vec<_> = parts
        .into_iter()
        .filter_map(Json::scalar)
        .take(FINGERPRINT_PARTS_MAX)
        .collect();
    if parts.iter().all(|part| variable(part) == Some("default")) {
        return String::new();
    }
    let shape = triage.fingerprint(&Evidence::of(failure));
    let transaction = string(event, "transaction");
    let parts = parts.iter().map(|part| match variable(part) {
        Some("default") => shape.as_str().into(),
        Some("type" | "error.type") => short(&failure.error_type),
        Some("transaction") => short(&transaction),
        _ => short(part),
    });
    short(&parts.collect::<Vec<_>>().join("/")).into()
}

fn variable(part: &str) -> Option<&str> {
    Some(part.strip_prefix("{{")?.strip_suffix("}}")?.trim())
}

/// The text, or its hash if it would be cut and so be taken for another.
fn short(name: &str) -> Cow<'_, str> {
    match text::name(name) {
        kept if kept == name => kept,
        _ => format!("{:016x}", xxhash_rust::xxh3::xxh3_64(name.as_bytes())).into(),
    }
}

fn attributes(event: &Object<'_>) -> Attributes {
    let mut attributes = Attributes::default();
    for name in CONTEXT {
        attributes.add(name, &string(event, &name.replace('_', "")));
    }
    let mut add_tag = |name: &str, value: Json<'_>| match value.scalar() {
        Some(text) => attributes.add(name, &text),
        None if value.is_null() => {}
        None => attributes.add_structure(name, ""),
    };
    match object(event, "tags") {
        Some(tags) => tags.members.iter().for_each(|(name, value)| add_tag(name, *value)),
        None => {
            for pair in event.get("tags").into_iter().flat_map(Json::elements) {
                if let [name, value] = pair.elements()[..]
                    && let Some(name) = name.scalar()
                {
                    add_tag(&name, value);
                }
            }
        }
    }
    attributes
}

fn object<'a>(within: &Object<'a>, name: &str) -> Option<Object<'a>> {
    within.get(name)?.object()
}

fn string<'a>(within: &Object<'a>, name: &str) -> Cow<'a, str> {
    within.get(name).and_then(Json::scalar).unwrap_or_default()
}

fn first_of<'a>(within: &Object<'a>, names: &[&str]) -> Cow<'a, str> {
    names
        .iter()
        .map(|name| string(within, name))
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}
