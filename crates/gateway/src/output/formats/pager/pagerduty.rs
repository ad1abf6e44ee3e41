//! The events of PagerDuty's Events API v2. The routing key is added as each is sent.

use std::time::Duration;

use faultgate_proto::{Timestamp, v1::Tier};
use reqwest::Url;
use serde_json::{Value, json};

use super::{
    inert::cut,
    ledger::{Change, News},
};

pub(super) const EVENTS_URL: &str = "https://events.pagerduty.com/v2/enqueue";
/// PagerDuty takes 120 events a minute for one routing key.
pub(super) const PACE: Duration = Duration::from_millis(500);
const SUMMARY_BYTES_MAX: usize = 1024;

/// A trigger with the key of an open alert adds to that alert, and pages nobody again.
pub(super) fn event(News { change, summary }: &News, lane: &str, console: Option<&Url>) -> Value {
    let key = format!("faultgate/{lane}/{}", summary.id);
    if matches!(change, Change::Over | Change::Dropped) {
        return resolve(&key);
    }
    let line = format!("{}: {}, {}", summary.what(), summary.extent(), summary.when());
    let services = summary.service_names();
    let source = [summary.dependency.as_str(), &services, "faultgate"];
    let mut payload = json!({
        "summary": cut(&line, SUMMARY_BYTES_MAX),
        "source": source.into_iter().find(|name| !name.is_empty()),
        "severity": if summary.tier == Tier::A { "critical" } else { "error" },
        "timestamp": Timestamp::from_millis(summary.started_at),
        "custom_details": {
            "error": summary.error,
            "failures": summary.failures,
            "services": summary.services,
            "service_names": services,
            "incident": summary.id,
            "lane": lane,
        },
    });
    for (field, value) in [
        ("component", &summary.dependency),
        ("group", &summary.environment),
        ("class", &summary.code),
    ] {
        if !value.is_empty() {
            payload[field] = value.as_str().into();
        }
    }
    if let Some(count) = summary.scope_count() {
        payload["custom_details"]["scopes"] = count.into();
    }
    let mut event = trigger(&key, &payload);
    if let Some(console) = console {
        event["links"] = json!([{"href": summary.link(console, lane).as_str(), "text": "Open the console"}]);
    }
    event
}

pub(super) fn test(text: &str, key: &str) -> Value {
    trigger(
        key,
        &json!({"summary": text, "source": "faultgate", "severity": "info"}),
    )
}

pub(super) fn resolve(key: &str) -> Value {
    json!({"event_action": "resolve", "dedup_key": key})
}

fn trigger(key: &str, payload: &Value) -> Value {
    json!({"event_action": "trigger", "dedup_key": key, "payload": payload})
}
