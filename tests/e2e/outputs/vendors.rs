//! Receivers that refuse what Slack and PagerDuty are documented to refuse.

use std::time::Duration;

use serde_json::Value;

use super::*;

const ROUTING_KEY: &str = "0123456789abcdef0123456789abcdef";

/// The webhooks `chat` and `duty`, each with the settings in `more`.
pub(super) fn config(slack: &Receiver, pagerduty: &Receiver, more: &str) -> String {
    format!(
        "[[webhooks]]\nname = 'chat'\nformat = 'slack'\nurl = '{}'\n{more}\n\
         [[webhooks]]\nname = 'duty'\nformat = 'pagerduty'\nurl = '{}'\nrouting_key = '{ROUTING_KEY}'\n{more}\n",
        slack.url, pagerduty.url
    )
}

pub(super) async fn slack() -> Receiver {
    Receiver::enforcing(Answer::Accept, |body, before| {
        let blocks = body["blocks"].as_array().map_or(&[][..], Vec::as_slice);
        let is_section = |block: &Value| block["type"] == "section" && is_text(&block["text"]["text"], 3000);
        if !is_text(&body["text"], 40_000) || blocks.len() > 50 || !blocks.iter().all(is_section) {
            return Some(Answer::Refuse(400));
        }
        too_soon(before, Duration::from_secs(1))
    })
    .await
}

pub(super) async fn pagerduty() -> Receiver {
    Receiver::enforcing(Answer::Accept, |body, _| {
        let payload = &body["payload"];
        let severities = ["critical", "error", "warning", "info"];
        let is_trigger = body["event_action"] == "trigger"
            && is_text(&payload["summary"], 1024)
            && is_text(&payload["source"], 1024)
            && severities.iter().any(|severity| payload["severity"] == *severity);
        let is_valid = body["routing_key"] == ROUTING_KEY
            && is_text(&body["dedup_key"], 255)
            && (is_trigger || body["event_action"] == "resolve");
        (!is_valid).then_some(Answer::Refuse(400))
    })
    .await
}

/// The `event_action` of each request that PagerDuty accepted.
pub(super) fn actions(requests: &[Request]) -> Vec<&str> {
    let accepted = requests.iter().filter(|request| request.answer == Answer::Accept);
    accepted
        .map(|request| request.json["event_action"].as_str().unwrap())
        .collect()
}

fn is_text(value: &Value, bytes_max: usize) -> bool {
    value.as_str().is_some_and(|text| (1..=bytes_max).contains(&text.len()))
}

fn too_soon(before: &[Request], pace: Duration) -> Option<Answer> {
    (before.last()?.at.elapsed() < pace).then_some(Answer::Throttle(1))
}
