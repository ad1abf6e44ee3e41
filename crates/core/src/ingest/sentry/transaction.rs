//! Reads outgoing spans as calls. Older SDKs send them within a `transaction` item, and newer ones in `span` items.

use std::borrow::Cow;

use faultgate_proto::Timestamp;

use crate::ingest::{
    calls::{self, Attribute, Call, CallResult},
    json_value::{Json, Object},
    times,
};

/// The operations that leave the process, with those below them, such as `db.redis`.
const OUTGOING: [&str; 8] = [
    "http.client",
    "grpc.client",
    "db",
    "cache",
    "queue.publish",
    "queue.submit",
    "gen_ai",
    "rpc",
];

/// The items of an envelope that hold spans, kept unread until it is known whether their calls are of interest.
#[derive(Debug, Default, PartialEq)]
pub struct OutgoingSpans(Vec<Vec<u8>>);

impl OutgoingSpans {
    pub(super) fn add(&mut self, payload: &[u8]) {
        self.0.push(payload.into());
    }

    /// Whether the envelope has no spans.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The calls among them. What cannot be read is left out.
    pub fn calls(&self) -> Vec<Call> {
        let of_item = |payload: &Vec<u8>| {
            let json = String::from_utf8_lossy(payload);
            Some(calls_in(&Json::parse(&json)?.object()?))
        };
        self.0.iter().filter_map(of_item).flatten().collect()
    }
}

/// An item is a transaction with its `spans`, a list of `items`, or one span.
fn calls_in(item: &Object<'_>) -> Vec<Call> {
    let listed = item.get("spans").or(item.get("items"));
    let listed = listed.map(Json::elements).unwrap_or_default();
    let spans: Vec<_> = listed.into_iter().filter_map(Json::object).collect();

    // What the request says of its sender holds for each of its spans.
    let segment = spans.iter().find(|span| string(span, "issegment") == "true");
    let said = [Some(item), segment].into_iter().flatten().flat_map(members_of);
    let mut around: Vec<_> = said.filter(|(name, _)| name.starts_with("faultgate.")).collect();
    around.push(("deployment.environment.name".into(), string(item, "environment")));
    around.push(("server_name".into(), string(item, "servername")));

    let all = spans.iter().chain([item]);
    all.filter_map(|span| call_of(span, &around)).collect()
}

fn call_of(span: &Object<'_>, around: &[(Cow<'_, str>, Cow<'_, str>)]) -> Option<Call> {
    let own = members_of(span);
    let all = own.iter().map(|(name, value)| (conventional(name), &**value));
    let all = all.chain(around.iter().map(|(name, value)| (&**name, &**value)));
    let known = all.filter(|(_, value)| !value.is_empty());
    let mut attributes: Vec<Attribute<'_>> = known.map(|(name, value)| (name, value.into())).collect();
    let get = |wanted| Some(attributes.iter().find(|(name, _)| *name == wanted)?.1.clone());

    let operation = get("sentry.op").unwrap_or_else(|| string(span, "op"));
    let is_within = |outer: &&str| {
        operation
            .strip_prefix(outer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
    };
    if !OUTGOING.iter().any(is_within) {
        return None;
    }
    let service = get("faultgate.service").unwrap_or_default();
    // Some SDKs give the URL only in the span's description, as in `GET https://api.stripe.com/v1/charges`.
    let description = span.get("description").or(span.get("name"));
    let description = description.and_then(Json::string).unwrap_or_default();
    let is_http = operation.starts_with("http.client");
    if is_http && let Some((_, url)) = description.split_once(' ') {
        attributes.push(("url.full", url.into()));
    }
    let (seconds, nanos) = ["endtimestamp", "timestamp"]
        .iter()
        .find_map(|name| times::parse_timestamp(&string(span, name)))?;
    let result = result_of(&string(span, "status"), calls::http_status(&attributes), is_http);
    Call::new(&service, &attributes, Timestamp { seconds, nanos }.millis(), result)
}

fn result_of(status: &str, http_status: Option<u32>, is_http: bool) -> CallResult {
    match (status, http_status) {
        (_, Some(http_status)) => CallResult::of_http_status(http_status),
        // Some SDKs leave the span of a request that got no answer as it was.
        ("" | "ok", None) if is_http => CallResult::Other,
        ("" | "ok", None) => CallResult::Ok,
        // A span has no error text. To leave out an error that gives no cause could make an outage look rare.
        (status, None) => CallResult::of_rpc_status(status).unwrap_or(CallResult::Failed),
    }
}

/// OpenTelemetry's name for one of Sentry's attributes.
fn conventional(name: &str) -> &str {
    match name {
        "url" => "url.full",
        "sentry.environment" => "deployment.environment.name",
        name => name,
    }
}

/// The attributes, data and tags of a span or a transaction. An attribute's value comes wrapped, beside its type.
fn members_of<'a>(span: &Object<'a>) -> Vec<(Cow<'a, str>, Cow<'a, str>)> {
    let maps = ["attributes", "data", "tags"].map(|name| span.get(name).and_then(Json::object));
    let members = maps.into_iter().flatten().flat_map(|map| map.members);
    let with_text = members.filter_map(|(name, value)| {
        let text = value.scalar().or_else(|| value.object()?.get("value")?.scalar())?;
        Some((name, text))
    });
    with_text.collect()
}

fn string<'a>(within: &Object<'a>, name: &str) -> Cow<'a, str> {
    within.get(name).and_then(Json::scalar).unwrap_or_default()
}
