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
