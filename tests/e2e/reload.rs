//! Changing the config of a running gateway.

use crate::harness::*;

const SEATS: &str = "[[matches]]\ncontains = 'no seats'\ncode = 'QUOTA_EXHAUSTED'\n";

fn no_seats(scope: &str) -> [Failure; 1] {
    [Failure {
        message: "no seats".into(),
        scope: scope.into(),
        ..Failure::default()
    }]
}

#[tokio::test]
async fn a_changed_file_takes_effect_and_a_bad_one_is_refused() {
    let files = Files::new();
    let gateway = Gateway::in_memory()
        .flags(&["--config", &files.write("config.toml", "")])
        .start()
        .await;
    let mut feed = gateway.feed().await;
    gateway.send([block("kept")]).await;
    gateway.send(no_seats("before")).await;
    feed.until_told("opened C UNKNOWN_INBOUND @before x1").await;

    files.write("config.toml", SEATS);
    gateway.process.logged("reloaded the rules").await;
    gateway.send(no_seats("after")).await;
    feed.until_told("opened A QUOTA_EXHAUSTED @after x1").await;

    files.write("config.toml", "[limits]\nrte = 1\n");
    gateway.process.signal("HUP");
    let troubles = |feed: &Feed| feed.heartbeat.clone().unwrap_or_default().troubles;
    feed.until("the refusal", |feed| !troubles(feed).is_empty()).await;
    let refusal = troubles(&feed).remove(0);
    assert_eq!(refusal.kind(), TroubleKind::ConfigRefused);
    assert!(
        refusal
            .message
            .ends_with("line 2: unknown key `rte`; did you mean `rate`?"),
        "{refusal:?}"
    );
    gateway.send(no_seats("still")).await;
    feed.until_told("opened A QUOTA_EXHAUSTED @still x1").await;

    files.write("config.toml", SEATS);
    feed.until("the refusal to end", |feed| troubles(feed).is_empty()).await;
    assert_eq!(name(&gateway.conditions().await[0]), "A UNPAID @kept");
}

#[tokio::test]
async fn a_reload_names_dependencies_and_shortens_the_quiet_after_calls_that_work() {
    let files = Files::new();
    let config = files.write("config.toml", "rules.success_quiet = '1h'");
    let gateway = Gateway::in_memory().flags(&["--config", &config]).start().await;
    let mut feed = gateway.feed().await;
    let changed = "rules.success_quiet = '100ms'\ndependencies = [{ name = 'orders-db', hosts = ['10.2.0.0/16'] }]";
    files.write("config.toml", changed);
    gateway.process.logged("reloaded the rules").await;

    let dependency = "10.2.0.7:5432";
    gateway
        .send([Failure {
            dependency: dependency.into(),
            ..block("acme")
        }])
        .await;
    feed.until_told("opened A UNPAID @acme x1").await;
    assert_eq!(gateway.conditions().await[0].dependency, "orders-db");
    let calls = Calls {
        dependency: dependency.into(),
        scope: "acme".into(),
        ok: 7,
        ..Calls::default()
    };
    gateway.send([calls]).await;
    feed.until_told("recovered A UNPAID @acme").await;

    gateway.metric_reaches("faultgate_dependency_calls_total", 7.0).await;
    let series = r#"faultgate_dependency_failures_total{dependency="orders-db",lane="default",producer="api"}"#;
    assert_eq!(gateway.metrics().await[series], 1.0);
}
