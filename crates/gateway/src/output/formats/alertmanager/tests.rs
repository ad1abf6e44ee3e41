use faultgate_proto::{
    Timestamp,
    v1::{Category, Condition, EndReason, Failure, Loudness, StatusLevel, Tier},
};
use serde_json::{Value, json};

use super::{
    alert::{self, Alert},
    backlog::Backlog,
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

/// A block that an earlier release stored, and the same once it has adopted a dependency.
fn stored_and_adopted() -> (Condition, Condition) {
    let stored = Condition {
        id: "1".into(),
        code: "AUTH_FAILED".into(),
        tier: Tier::A.into(),
        loudness: Loudness::Notify.into(),
        total: 1,
        sample: Some(Failure {
            title: "Password refused".into(),
            ..Failure::default()
        }),
        ..Condition::default()
    };
    let adopted = Condition {
        dependency: "orders-db:5432".into(),
        environment: "production".into(),
        total: 2,
        ..stored.clone()
    };
    (stored, adopted)
}

fn posted(condition: &Condition, extra: &[(&str, &str)]) -> Value {
    let extra = extra.iter().map(|&(name, value)| (name.into(), value.into())).collect();
    let labels = alert::labels("default", condition, &extra);
    serde_json::to_value(Alert::of(condition).postable(&labels, 60_000)).unwrap()
}

fn add(backlog: &mut Backlog, condition: &Condition) {
    let labels = alert::labels("default", condition, &Default::default());
    backlog.add(labels, condition, 5000);
}

/// Takes one request out of the backlog: each alert's dependency, with `fires` or the reason of its end.
fn send(backlog: &mut Backlog) -> Vec<String> {
    let mut lines = Vec::new();
    for (labels, alert) in backlog.batch() {
        let alert = serde_json::to_value(alert.postable(labels, 60_000)).unwrap();
        let dependency = alert["labels"]["dependency"].as_str().unwrap_or("none");
        let end_reason = alert["annotations"]["end_reason"].as_str();
        assert_eq!(alert["endsAt"] == "1970-01-01T00:01:00Z", end_reason.is_none());
        lines.push(format!("{dependency} {}", end_reason.unwrap_or("fires")));
    }
    backlog.remove_batch();
    lines.sort();
    lines
}

#[test]
fn an_alert_names_its_dependency_and_environment_only_if_it_has_them() {
    let (stored, adopted) = stored_and_adopted();
    let mut labels = json!({
        "alertname": "AUTH_FAILED", "lane": "default", "category": "unspecified", "tier": "A", "severity": "critical",
    });
    let alert = posted(&stored, &[]);
    assert_eq!(alert["labels"], labels);
    assert_eq!(alert["annotations"]["summary"], "Password refused");

    labels["dependency"] = "orders-db:5432".into();
    labels["environment"] = "production".into();
    labels["incident"] = "block: orders-db:5432 (production)".into();
    let alert = posted(&adopted, &[]);
    assert_eq!(alert["labels"], labels);
    assert_eq!(
        alert["annotations"]["summary"],
        "orders-db:5432: Password refused (production)"
    );
}

#[test]
fn a_configured_environment_stays_and_does_not_hide_the_conditions_own() {
    let (stored, adopted) = stored_and_adopted();
    let environments = |condition, configured| {
        let labels = &posted(condition, &[("environment", configured)])["labels"];
        json!([labels["environment"], labels["exported_environment"]])
    };
    assert_eq!(environments(&stored, "prod"), json!(["prod", null]));
    assert_eq!(environments(&adopted, "prod"), json!(["prod", "production"]));
    assert_eq!(environments(&adopted, "production"), json!(["production", null]));
}

#[test]
fn the_incident_label_names_what_the_conditions_of_an_incident_share() {
    use StatusLevel::{Blocked, Degraded, Ok, Paused, Recovering};
    let cases = [
        (Tier::B, Recovering, "db:5432", "prod", "outage: db:5432 (prod)"),
        (Tier::B, Recovering, "db:5432", "", "outage: db:5432"),
        (Tier::A, Blocked, "db:5432", "", "block: db:5432"),
        // The overflow of blocks, a fallback and a pause.
        (Tier::A, Ok, "db:5432", "", "block: db:5432"),
        (Tier::A, Degraded, "db:5432", "", "outage: db:5432"),
        (Tier::A, Paused, "db:5432", "", "outage: db:5432"),
        // None of these links one service to another.
        (
            Tier::B,
            Recovering,
            "127.0.0.1:6379",
            "",
            "outage: 127.0.0.1:6379 in chat",
        ),
        (Tier::B, Recovering, "_other", "", "outage: _other DOWN in chat"),
        (Tier::A, Blocked, "", "prod", "block: DOWN in chat (prod)"),
    ];
    for (tier, status, dependency, environment, expected) in cases {
        let condition = Condition {
            service: "chat".into(),
            scope: "acme".into(),
            code: "DOWN".into(),
            tier: tier.into(),
            status: status.into(),
            dependency: dependency.into(),
            environment: environment.into(),
            ..Condition::default()
        };
        assert_eq!(posted(&condition, &[])["labels"]["incident"], expected);
    }
}

#[test]
fn an_alert_of_an_earlier_release_keeps_its_labels_when_it_gets_an_incident() {
    let (stored, _) = stored_and_adopted();
    let joined = Condition {
        incident_id: "7".into(),
        ..stored.clone()
    };
    let alert = posted(&joined, &[]);
    assert_eq!(alert["labels"], posted(&stored, &[])["labels"]);
    assert_eq!(alert["annotations"]["incident_id"], "7");
}

#[test]
fn a_configured_incident_label_stays() {
    let (_, adopted) = stored_and_adopted();
    let labels = &posted(&adopted, &[("incident", "yes")])["labels"];
    assert_eq!(labels["incident"], "yes");
    assert_eq!(labels["exported_incident"], "block: orders-db:5432 (production)");
}

#[test]
fn a_block_that_pages_nobody_is_not_critical() {
    let (mut muted, _) = stored_and_adopted();
    muted.set_loudness(Loudness::Status);
    assert_eq!(posted(&muted, &[])["labels"]["severity"], "info");
}

#[test]
fn new_labels_resolve_the_alert_with_the_old_ones_once() {
    let (stored, adopted) = stored_and_adopted();
    let mut backlog = Backlog::default();
    add(&mut backlog, &stored);
    assert_eq!(send(&mut backlog), ["none fires"]);
    backlog.begin_refresh();
    add(&mut backlog, &adopted);
    assert_eq!(send(&mut backlog), ["none replaced", "orders-db:5432 fires"]);
    add(&mut backlog, &adopted);
    assert_eq!(send(&mut backlog), ["orders-db:5432 fires"]);
}

#[test]
fn a_condition_that_ends_under_new_labels_resolves_both_alerts() {
    let (stored, mut adopted) = stored_and_adopted();
    adopted.ended_at = Some(Timestamp::from_millis(4000));
    adopted.set_end_reason(EndReason::Recovered);
    let mut backlog = Backlog::default();
    add(&mut backlog, &stored);
    add(&mut backlog, &adopted);
    assert_eq!(send(&mut backlog), ["none replaced", "orders-db:5432 recovered"]);
}

#[test]
fn news_from_before_a_refresh_does_not_bring_the_old_labels_back() {
    let (stored, adopted) = stored_and_adopted();
    let mut backlog = Backlog::default();
    add(&mut backlog, &adopted);
    add(&mut backlog, &stored);
    assert_eq!(send(&mut backlog), ["none replaced", "orders-db:5432 fires"]);
}

#[test]
fn old_labels_that_another_condition_has_taken_go_on_firing() {
    let (stored, adopted) = stored_and_adopted();
    let other = Condition {
        id: "2".into(),
        ..stored.clone()
    };
    let mut backlog = Backlog::default();
    add(&mut backlog, &stored);
    backlog.begin_refresh();
    add(&mut backlog, &other);
    add(&mut backlog, &adopted);
    assert_eq!(send(&mut backlog), ["none fires", "orders-db:5432 fires"]);
}

#[test]
fn a_fold_that_widens_stays_one_alert() {
    let (_, mut fold) = stored_and_adopted();
    fold.folded = true;
    let mut backlog = Backlog::default();
    for scope in ["acme/a", "acme", ""] {
        fold.scope = scope.into();
        add(&mut backlog, &fold);
        assert_eq!(send(&mut backlog), ["orders-db:5432 fires"]);
    }
}
