//! The previous release's commands against a gateway of this build.

use super::*;

#[tokio::test]
async fn old_commands_work_against_a_new_gateway() {
    let (_nats, gateway) = stack().await;
    let at = [("FAULTGATE_GATEWAY", gateway.api.as_str())];
    let old = async |arguments: &str| run_program(&old_program(), arguments, &at, b"").await.output();
    let start: SubscribeResponse = serde_json::from_str(&old("tail --json --exit-after 0").await).unwrap();
    let mut feed = gateway.feed().await;

    assert_eq!(
        old("send --service chat --scope acme --code QUOTA_EXHAUSTED").await,
        "stored 1 record\n"
    );
    feed.until_counted(1).await;
    let tail = old(&format!("tail --cursor {} --exit-after 1", start.cursor)).await;
    assert!(tail.contains("A opened") && tail.contains("QUOTA_EXHAUSTED"), "{tail}");
    let status: Value = serde_json::from_str(&old("status --json").await).unwrap();
    assert_eq!(status["status"]["level"], "STATUS_LEVEL_BLOCKED");
    assert_eq!(status["conditions"][0]["id"], feed.latest().id);

    old("send --service chat --scope acme --outcome recovered").await;
    feed.until_told("recovered A QUOTA_EXHAUSTED @acme").await;
    let status: Value = serde_json::from_str(&old("status --json").await).unwrap();
    assert_eq!(status["status"]["level"], "STATUS_LEVEL_OK");
}
