use serde_json::{Value, json};

use super::*;

impl Request {
    fn alerts(&self) -> &[Value] {
        self.json.as_array().unwrap()
    }

    /// The alert of a scope, if the request has one with this end reason, or none for one that fires.
    fn alert(&self, scope: &str, end_reason: Option<&str>) -> Option<&Value> {
        let mut alerts = self.alerts().iter().filter(|_| self.answer == Answer::Accept);
        alerts.find(|alert| {
            alert["labels"]["scope"] == scope && alert["annotations"]["end_reason"].as_str() == end_reason
        })
    }
}

impl Receiver {
    async fn gets_alert(&self, scope: &str, end_reason: Option<&str>) -> Value {
        let request = self
            .gets(scope, |request| request.alert(scope, end_reason).is_some())
            .await;
        assert_eq!(request.path, "/api/v2/alerts");
        request.alert(scope, end_reason).unwrap().clone()
    }
}

fn ends_at(alert: &Value) -> u64 {
    serde_json::from_value::<faultgate_proto::Timestamp>(alert["endsAt"].clone())
        .unwrap()
        .millis()
}

#[tokio::test]
async fn a_block_fires_is_refreshed_and_resolves_under_the_same_labels_while_another_member_hangs() {
    let (hung, live) = (
        Receiver::start(Answer::Hang).await,
        Receiver::start(Answer::Accept).await,
    );
    let config = "[alertmanager]\nrefresh = '1s'\ntimeout = '1h'\nlabels = ['cluster=eu']";
    let urls = format!("{},{}", hung.url, live.url);
    let gateway = Gateway::in_memory()
        .config(config)
        .env("FAULTGATE_ALERTMANAGER_URL", &urls)
        .start()
        .await;
    gateway.send([outage("quiet"), mistake("quiet"), block("acme")]).await;
    let first = live.gets_alert("acme", None).await;
    let labels = json!({
        "alertname": "UNPAID", "lane": "default", "service": "api", "scope": "acme", "category": "usage",
        "tier": "A", "severity": "critical", "cluster": "eu",
    });
    assert_eq!(first["labels"], labels);

    gateway.send([block("acme")]).await;
    let is_refresh = |alert: &Value| alert["annotations"]["failures"] == "2" && ends_at(alert) > ends_at(&first);
    live.gets("a refresh", |request| {
        request.alert("acme", None).is_some_and(is_refresh)
    })
    .await;
    gateway.send([outcome(OutcomeKind::Recovered, "acme")]).await;
    let last = live.gets_alert("acme", Some("recovered")).await;
    assert_eq!(last["startsAt"], first["startsAt"]);
    assert!(ends_at(&last) <= now());
    assert!(
        live.requests()
            .iter()
            .flat_map(Request::alerts)
            .all(|alert| alert["labels"] == labels)
    );
    assert_eq!(hung.requests().len(), 1);
}

fn now() -> u64 {
    std::time::UNIX_EPOCH.elapsed().unwrap().as_millis() as u64
}

#[tokio::test]
async fn an_outage_fires_once_it_has_lasted() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!("rules.notify_after = '200ms'\nalertmanager.url = '{}'", receiver.url);
    let gateway = Gateway::in_memory().config(&config).start().await;
    eventually("the alert", async || {
        gateway.send([outage("acme")]).await;
        receiver
            .requests()
            .iter()
            .any(|request| request.alert("acme", None).is_some())
    })
    .await;
    assert_eq!(receiver.gets_alert("acme", None).await["labels"]["severity"], "warning");
    gateway.send([outcome(OutcomeKind::Reconnected, "acme")]).await;
    receiver.gets_alert("acme", Some("reconnected")).await;
}

#[tokio::test]
async fn a_resolution_that_a_killed_owner_could_not_send_comes_from_the_next_one() {
    let (nats, receiver) = (Nats::start().await, Receiver::start(Answer::Accept).await);
    let config = format!("[alertmanager]\nurl = '{}'\nrefresh = '1h'", receiver.url);
    let owner = Gateway::on(&nats).config(&config).start().await;
    let second = Gateway::on(&nats).config(&config).start().await;
    let mut feed = second.feed().await;
    nats.send([block("healed"), block("kept")]).await;
    let fired = receiver.gets_alert("healed", None).await;
    receiver.gets_alert("kept", None).await;
    journaled(&owner).await;
    receiver.answer(Answer::Refuse(503));
    nats.send([outcome(OutcomeKind::Recovered, "healed")]).await;
    feed.until("word of Alertmanager", |feed| {
        trouble(feed).starts_with("alertmanager/1 fails: it answers 503")
    })
    .await;

    drop(owner);
    let before = receiver.requests().len();
    receiver.answer(Answer::Accept);
    assert_eq!(
        receiver.gets_alert("healed", Some("recovered")).await["labels"],
        fired["labels"]
    );
    let all = receiver
        .until("a refresh", |all| {
            all[before..].iter().any(|one| one.alert("kept", None).is_some())
        })
        .await;
    assert!(
        all[before..]
            .iter()
            .all(|request| request.alert("healed", None).is_none())
    );
    feed.until("the trouble to end", |feed| trouble(feed).is_empty()).await;
}

fn on_the_database(environment: &str, failure: Failure) -> Failure {
    Failure {
        dependency: "orders-db:5432".into(),
        environment: environment.into(),
        ..failure
    }
}

impl Receiver {
    fn alerts(&self) -> Vec<Value> {
        self.requests().iter().flat_map(Request::alerts).cloned().collect()
    }
}

#[tokio::test]
async fn both_outputs_name_the_dependency_and_environment_and_filter_by_them() {
    let alertmanager = Receiver::start(Answer::Accept).await;
    let hook = Receiver::start(Answer::Accept).await;
    let filter = "filter = { dependencies = ['Orders-DB:5432'], environments = ['production'] }";
    let config = format!(
        "[alertmanager]\nurl = '{}'\n{filter}\n{}",
        alertmanager.url,
        webhook("pager", &hook, filter)
    );
    let gateway = Gateway::in_memory().config(&config).start().await;
    let elsewhere = Failure {
        environment: "production".into(),
        ..block("hidden")
    };
    gateway
        .send([elsewhere, on_the_database("staging", block("hidden"))])
        .await;
    gateway.send([on_the_database("production", block("acme"))]).await;

    let alert = alertmanager.gets_alert("acme", None).await;
    assert_eq!(alert["labels"]["dependency"], "orders-db:5432");
    assert_eq!(alert["labels"]["environment"], "production");
    let summary = alert["annotations"]["summary"].as_str().unwrap();
    assert!(
        summary.starts_with("orders-db:5432") && summary.ends_with(" (production)"),
        "{summary}"
    );
    let named = r#""dependency":"orders-db:5432","environment":"production""#;
    let mentions = |request: &Request, text| String::from_utf8_lossy(&request.bytes).contains(text);
    hook.gets("the block", |request| mentions(request, named)).await;
    for request in alertmanager.requests().iter().chain(&hook.requests()) {
        assert!(!mentions(request, "hidden"), "{request:?}");
    }
}

#[tokio::test]
async fn the_alerts_of_an_incident_share_a_label_that_is_the_same_in_the_next_incident() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!("alertmanager.url = '{}'", receiver.url);
    let gateway = Gateway::in_memory().config(&config).start().await;
    let blocked = |scope| on_the_database("production", block(scope));
    gateway.send([blocked("acme"), blocked("zeta")]).await;
    let first = receiver.gets_alert("acme", None).await;
    let other = receiver.gets_alert("zeta", None).await;
    let id = &first["annotations"]["incident_id"];
    assert_eq!(first["labels"]["incident"], "block: orders-db:5432 (production)");
    assert_eq!(other["labels"]["incident"], first["labels"]["incident"]);
    assert_eq!(&other["annotations"]["incident_id"], id);

    let dismiss = format!("/v1/incidents/{}/dismiss", id.as_str().unwrap());
    assert_eq!(gateway.post(&dismiss, "{}").await.0, 200);
    for scope in ["acme", "zeta"] {
        receiver.gets_alert(scope, Some("dismissed")).await;
    }

    gateway.send([blocked("acme")]).await;
    let is_of_the_next = |alert: &Value| &alert["annotations"]["incident_id"] != id;
    let request = receiver
        .gets("the next incident", |request| {
            request.alert("acme", None).is_some_and(is_of_the_next)
        })
        .await;
    assert_eq!(request.alert("acme", None).unwrap()["labels"], first["labels"]);
}

#[tokio::test]
async fn a_muted_block_is_no_alert_and_is_left_out_of_the_gauge_of_pages() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!("alertmanager.url = '{}'", receiver.url);
    let gateway = Gateway::in_memory().config(&config).start().await;
    gateway
        .send([Failure {
            notify: Some(false),
            ..block("branch")
        }])
        .await;
    gateway.send([block("main")]).await;
    receiver.gets_alert("main", None).await;
    assert!(receiver.alerts().iter().all(|alert| alert["labels"]["scope"] == "main"));
    gateway.metric_reaches("faultgate_conditions", 2.0).await;
    assert_eq!(gateway.metric("faultgate_notify_conditions").await, 1.0);
}

#[tokio::test]
async fn a_muted_block_that_starts_to_page_replaces_its_alert() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!(
        "[alertmanager]\nurl = '{}'\nrefresh = '1h'\nfilter.min_loudness = 'status'",
        receiver.url
    );
    let gateway = Gateway::in_memory().config(&config).start().await;
    gateway
        .send([Failure {
            notify: Some(false),
            ..block("acme")
        }])
        .await;
    let quiet = receiver.gets_alert("acme", None).await;
    assert_eq!(quiet["labels"]["severity"], "info");

    gateway.send([block("acme")]).await;
    let replaced = receiver.gets_alert("acme", Some("replaced")).await;
    assert_eq!(replaced["labels"], quiet["labels"]);
    assert!(ends_at(&replaced) <= now());
    let is_critical = |alert: &Value| alert["labels"]["severity"] == "critical";
    receiver
        .gets("the page", |request| {
            request.alert("acme", None).is_some_and(is_critical)
        })
        .await;
}

#[tokio::test]
async fn a_surge_is_an_alert_that_names_its_error() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!("rules.notify_after = '4s'\nalertmanager.url = '{}'", receiver.url);
    let gateway = Gateway::in_memory().config(&config).start().await;
    let bug = Failure {
        error_type: "TypeError".into(),
        message: "Cannot read properties of undefined (reading 'total')".into(),
        ..Failure::default()
    };
    eventually("the alert", async || {
        gateway.send(vec![bug.clone(); 50]).await;
        !receiver.alerts().is_empty()
    })
    .await;
    let alert = &receiver.alerts()[0];
    let labels = &alert["labels"];
    assert_eq!(
        json!([labels["alertname"], labels["tier"], labels["severity"]]),
        json!(["ERROR_SURGE", "C", "warning"])
    );
    assert_eq!(alert["annotations"]["summary"], "One error is surging: TypeError");
    let description = alert["annotations"]["description"].as_str().unwrap();
    assert!(description.ends_with(&bug.message), "{description}");
    gateway.metric_reaches("faultgate_notify_conditions", 1.0).await;
}

#[tokio::test]
async fn an_outage_in_which_every_request_gives_up_is_one_steady_alert() {
    let receiver = Receiver::start(Answer::Accept).await;
    let config = format!(
        "rules.notify_after = '500ms'\n[alertmanager]\nurl = '{}'\nrefresh = '1s'",
        receiver.url
    );
    let gateway = Gateway::in_memory().config(&config).start().await;
    let requests = std::cell::Cell::new(0);
    eventually("the alert and two refreshes", async || {
        let number = requests.replace(requests.get() + 1);
        let attempt = |attempt| Failure {
            correlation_id: number.to_string(),
            retry: Some(Retry {
                attempt,
                max_attempts: 2,
                ..Retry::default()
            }),
            ..on_the_database("production", outage(&format!("acme/{number}")))
        };
        gateway.send([attempt(1), attempt(2)]).await;
        receiver.alerts().len() >= 3
    })
    .await;
    let alerts = receiver.alerts();
    assert_eq!(alerts[0]["labels"]["dependency"], "orders-db:5432");
    for alert in &alerts {
        assert_eq!(alert["labels"], alerts[0]["labels"]);
        assert_eq!(alert["startsAt"], alerts[0]["startsAt"]);
        assert_eq!(alert["annotations"]["end_reason"], Value::Null);
    }
}
