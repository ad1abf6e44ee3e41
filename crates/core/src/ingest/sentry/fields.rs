//! Reads the fields of Sentry's JSON. One of an unexpected shape is left out.

use std::borrow::Cow;

use faultgate_proto::Timestamp;
use xxhash_rust::xxh3::xxh3_64;

use crate::ingest::{
    json_value::{Json, Object},
    times,
};

pub(super) fn object<'a>(within: &Object<'a>, name: &str) -> Option<Object<'a>> {
    within.get(name)?.object()
}

/// Empty if there is none.
pub(super) fn string<'a>(within: &Object<'a>, name: &str) -> Cow<'a, str> {
    within.get(name).and_then(Json::scalar).unwrap_or_default()
}

/// The first of these fields that is not empty.
pub(super) fn first_of<'a>(within: &Object<'a>, names: &[&str]) -> Cow<'a, str> {
    names
        .iter()
        .map(|name| string(within, name))
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

/// An event's tags, which are a map or a list of pairs.
pub(super) fn tags<'a>(event: &Object<'a>) -> Vec<(Cow<'a, str>, Json<'a>)> {
    if let Some(tags) = object(event, "tags") {
        return tags.members;
    }
    let pairs = event.get("tags").into_iter().flat_map(Json::elements);
    let pairs = pairs.filter_map(|pair| match pair.elements()[..] {
        [name, value] if !value.is_null() => Some((name.scalar()?, value)),
        _ => None,
    });
    pairs.collect()
}

pub(super) fn time(within: &Object<'_>) -> Option<Timestamp> {
    let (seconds, nanos) = times::parse_timestamp(&string(within, "timestamp"))?;
    Some(Timestamp { seconds, nanos })
}

/// One of Sentry's five levels. Raven sends the numbers of Python's `logging`.
pub(super) fn level(event: &Object<'_>) -> &'static str {
    match &*string(event, "level").to_ascii_lowercase() {
        "fatal" | "critical" | "50" => "fatal",
        "warning" | "warn" | "30" => "warning",
        "info" | "log" | "20" => "info",
        "debug" | "trace" | "10" => "debug",
        _ => "error",
    }
}

/// Stands for a text in a fingerprint.
pub(super) fn hash(text: &str) -> String {
    format!("{:016x}", xxh3_64(text.as_bytes()))
}
