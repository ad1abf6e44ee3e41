//! The commands, as a user runs them.

use serde_json::Value;

use crate::harness::*;

#[tokio::test]
async fn what_send_reports_shows_in_status_and_tail() {
    let gateway = Gateway::in_memory().start().await;
    let at = [("FAULTGATE_GATEWAY", gateway.api.as_str())];
    let mut feed = gateway.feed().await;
    let start = run("tail --json --exit-after 0", &at, b"").await.output();
    let cursor = serde_json::from_str::<SubscribeResponse>(&start).unwrap().cursor;

    run("send --service chat --scope acme --code QUOTA_EXHAUSTED", &at, b"")
        .await
        .output();
    run(
        "send --service chat",
        &at,
        b"null\n{\"message\": \"\\u001b[2Jfetch failed: ECONNREFUSED\"}\n",
    )
    .await
    .output();
    feed.until_counted(3).await;

    let tail = run(&format!("tail --cursor {cursor} --exit-after 3"), &at, b"")
        .await
        .output();
    for expected in [
        "A opened",
        "QUOTA_EXHAUSTED",
        "B opened",
        "CONNECTION_REFUSED",
        "UNKNOWN_INBOUND",
    ] {
        assert!(
            tail.contains(expected) && !tail.contains('\x1b'),
            "{expected} in {tail}"
        );
    }
    let status: Value = serde_json::from_str(&run("status --json", &at, b"").await.output()).unwrap();
    assert_eq!(status["status"]["level"], "STATUS_LEVEL_BLOCKED");
    assert_eq!(status["conditions"].as_array().unwrap().len(), 2);
    assert_eq!(
        run(&format!("health --ready --ops {}", &gateway.ops[7..]), &[], b"")
            .await
            .output(),
        "ready\n"
    );
}

#[tokio::test]
async fn classify_answers_each_line_however_the_file_was_saved() {
    let lines =
        "{\"message\": \"timeout after 5000ms\"}\r\n\r\nnull\r\n{\"httpStatus\": \"402\", \"message\": \"no\"}\r\n";
    let utf16: Vec<_> = format!("\u{feff}{lines}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for input in [lines.as_bytes(), &utf16] {
        let output = run("classify --json", &[], input).await.output();
        let results: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let tiers: Vec<_> = results
            .iter()
            .map(|result| (result["tier"].as_str().unwrap(), result["retryable"] == true))
            .collect();
        assert_eq!(tiers, [("TIER_B", true), ("TIER_C", false), ("TIER_A", false)]);
        assert!(results.iter().all(|result| {
            ["category", "code", "fingerprint"]
                .iter()
                .all(|key| result[key].is_string())
        }));
    }
    let explained = run("classify connect ECONNREFUSED", &[], b"").await.output();
    assert!(
        explained.contains("CONNECTION_REFUSED") && explained.contains("because"),
        "{explained}"
    );
}

#[tokio::test]
async fn a_door_redacts_before_the_input_stream_and_the_engine_before_the_feed() {
    let (nats, gateway) = stack().await;
    let (mut feed, mut input) = (
        gateway.feed().await,
        nats.subscribe("faultgate.default.records.>").await,
    );
    let leaky = |scope| Failure {
        message: "cannot reach postgres://app:hunter2@db/app".into(),
        ..outage(scope)
    };
    gateway.send([leaky("door")]).await;
    let stored = within("the record", futures_util::StreamExt::next(&mut input))
        .await
        .unwrap()
        .payload;
    assert!(String::from_utf8_lossy(&stored).contains("app:[redacted:url_password]@db"));

    nats.send([leaky("nats")]).await;
    for (_, condition) in feed.until_counted(2).await.notices() {
        assert_eq!(
            condition.sample.as_ref().unwrap().message,
            "cannot reach postgres://app:[redacted:url_password]@db/app"
        );
    }
}
