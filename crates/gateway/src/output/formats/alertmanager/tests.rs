use faultgate_proto::{
    Timestamp,
    v1::{Category, Condition, EndReason, Failure, Loudness, StatusLevel, Tier},
};
use serde_json::json;

use super::{
    alert::{self, Alert},
    endpoints,
};

#[test]
fn alertmanagers_are_named_by_their_base_url_or_their_endpoint() {
    let urls = endpoints("http://a:9093, https://b/prefix/?key=1\r\nhttp://c/api/v2/alerts/,").unwrap();
    let expected = [
        "http://a:9093/api/v2/alerts",
        "https://b/prefix/api/v2/alerts?key=1",
        "http://c/api/v2/alerts",
    ];
    assert_eq!(urls.iter().map(|url| url.as_str()).collect::<Vec<_>>(), expected);
    for bad in ["alertmanager:9093", "file:///alerts", "http://a http://b"] {
        assert!(endpoints(bad).is_err(), "{bad}");
    }
}

#[test]
fn an_alert_keeps_its_labels_while_its_condition_changes() {
    let opened = Condition {
        id: "1".into(),
        service: "chat".into(),
        scope: "acme/a".into(),
        code: "DOWN".into(),
        category: Category::Network.into(),
        tier: Tier::B.into(),
        status: StatusLevel::Recovering.into(),
        folded: true,
        first_seen: Some(Timestamp::from_millis(1000)),
        ..Condition::default()
    };
    let ended = Condition {
        scope: "acme".into(),
        loudness: Loudness::Notify.into(),
        total: 7,
        sample: Some(Failure {
            title: "{{ \"a\" }}\n<b>".into(),
            message: "é".repeat(600),
            ..Failure::default()
        }),
        ended_at: Some(Timestamp::from_millis(5000)),
        end_reason: EndReason::GaveUp.into(),
        ..opened.clone()
    };
    let [opened, ended] = [opened, ended].map(|condition| {
        let labels = alert::labels("default", &condition, &[("cluster".into(), "eu".into())].into());
        serde_json::to_value(Alert::of(&condition).postable(&labels, 60_000)).unwrap()
    });
    assert_eq!(
        (&opened["labels"], &opened["endsAt"]),
        (&ended["labels"], &json!("1970-01-01T00:01:00Z"))
    );
    let expected = json!({
        "labels": {
            "alertname": "DOWN", "lane": "default", "service": "chat", "category": "network", "tier": "B",
            "severity": "warning", "folded": "true", "cluster": "eu",
        },
        "annotations": {
            "summary": "{{ \"a\" }}\n<b>", "description": "é".repeat(512), "condition": "1", "failures": "7",
            "scope": "acme", "end_reason": "gave_up",
        },
        "startsAt": "1970-01-01T00:00:01Z",
        "endsAt": "1970-01-01T00:00:05Z",
    });
    assert_eq!(ended, expected);
}
