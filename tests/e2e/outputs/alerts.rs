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
