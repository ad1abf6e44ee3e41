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
async fn the_api_redacts_before_the_input_stream_and_the_engine_before_the_feed() {
    let (nats, gateway) = stack().await;
    let (mut feed, mut input) = (
        gateway.feed().await,
        nats.subscribe("faultgate.default.records.>").await,
    );
    let leaky = |scope| Failure {
        message: "cannot reach postgres://app:hunter2@db/app".into(),
        ..outage(scope)
    };
    gateway.send([leaky("endpoint")]).await;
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

#[tokio::test]
async fn dependencies_and_environments_are_sent_shown_filtered_and_ended_apart() {
    let config = "[rules]\nsuccess_quiet = \"200ms\"";
    let gateway = Gateway::in_memory().config(config).start().await;
    let at = [
        ("FAULTGATE_GATEWAY", gateway.api.as_str()),
        ("FAULTGATE_ENVIRONMENT", "prod"),
    ];
    let output = async |arguments: &str| run(arguments, &at, b"").await.output();
    let send = async |flags: &str| output(&format!("send --service shop {flags}")).await;
    let mut feed = gateway.feed().await;
    for flags in [
        "db",
        "db --environment staging",
        "cache",
        "queue --fingerprint one",
        "queue --fingerprint two",
    ] {
        send(&format!("--code CONNECTION_REFUSED --dependency {flags}")).await;
    }
    feed.until_counted(5).await;

    for command in ["status", "tail --exit-after 0"] {
        let on_db = output(&format!("{command} --dependency db")).await;
        assert_eq!(on_db.matches("CONNECTION_REFUSED on").count(), 2, "{on_db}");
        assert!(
            on_db.contains("on db in prod") && on_db.contains("on db in staging"),
            "{on_db}"
        );
        let in_staging = output(&format!("{command} --environment staging")).await;
        assert_eq!(in_staging.matches("CONNECTION_REFUSED on").count(), 1, "{in_staging}");
    }

    send("--outcome recovered --dependency db").await;
    send("--outcome fell_back --fingerprint one").await;
    send("--dependency cache --calls-ok 3").await;
    let three_ended = |feed: &Feed| feed.notices().filter(|(_, it)| it.ended_at.is_some()).count() == 3;
    feed.until("three ends", three_ended).await;
    let standing = gateway.conditions().await;
    let mut left: Vec<_> = standing
        .iter()
        .map(|it| format!("{} {} {}", it.dependency, it.environment, it.fingerprint))
        .collect();
    left.sort();
    assert_eq!(left, ["db staging ", "queue prod two"]);

    for (flags, cause) in [
        ("--calls-ok 3", "--dependency"),
        ("--dependency db --calls-failed 10000001", "10000000"),
        (
            "--dependency db --calls-ok 3 --outcome recovered",
            "cannot be used with",
        ),
        ("--outcome recovered --dependency=", "a value is required"),
    ] {
        run(&format!("send {flags}"), &at, b"").await.refused(cause);
    }
}

#[tokio::test]
async fn status_shows_a_surge_with_the_error_that_it_names() {
    let config = "[rules]\nnotify_after = \"4s\"";
    let gateway = Gateway::in_memory().config(config).start().await;
    let bug = Failure {
        message: "TypeError: cart.total is not a function".into(),
        ..Failure::default()
    };
    eventually("a surge", async || {
        gateway.send(vec![bug.clone(); 20]).await;
        !gateway.conditions().await.is_empty()
    })
    .await;
    let status = run("status", &[("FAULTGATE_GATEWAY", &gateway.api)], b"")
        .await
        .output();
    let surge = status.lines().find(|line| line.contains("C standing")).unwrap();
    for part in ["ERROR_SURGE", &bug.message, "(notify)"] {
        assert!(surge.contains(part), "{part} in {status}");
    }
}

#[tokio::test]
async fn classify_works_with_the_variables_of_the_image() {
    let variables = [("FAULTGATE_LISTEN", "0.0.0.0:7477")];
    let output = run("classify connect ECONNREFUSED", &variables, b"").await.output();
    assert!(output.contains("CONNECTION_REFUSED"), "{output}");
}

#[tokio::test]
async fn classify_names_the_dependency() {
    let error = "connect ECONNREFUSED orders-db:5432";
    let json = run(&format!("classify --json {error}"), &[], b"").await.output();
    let json: Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["dependency"], "orders-db:5432");
    let plain = run(&format!("classify {error}"), &[], b"").await.output();
    assert!(plain.contains("\ndependency   orders-db:5432\n"), "{plain}");
}

#[tokio::test]
async fn the_demo_shows_an_outage_that_holds_calls_pages_once_and_ends_by_itself() {
    let story = run("demo", &[("PATH", "")], b"").await.output();
    for expected in [
        "so guards hold them back. (holds calls)",
        "CONNECTION_REFUSED on orders-db:5432  recovered after 7,000 failures",
        "CIRCUIT_OPEN on orders-db:5432  recovered\n",
        "10,000 in 3 services",
        "10,000  orders-db:5432\n  └ 3 services: ",
        "ranking falls back to keywords",
    ] {
        assert!(story.contains(expected), "{expected} in {story}");
    }
    let pages = |line: &&str| line.contains("orders-db") && line.contains("(notify");
    assert_eq!(story.lines().filter(pages).count(), 1, "{story}");
}
