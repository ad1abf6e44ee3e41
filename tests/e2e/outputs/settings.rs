use super::*;

#[tokio::test]
async fn check_names_the_outputs_and_sends_them_nothing() {
    let (receiver, files) = (Receiver::start(Answer::Accept).await, Files::new());
    let config = format!(
        "alertmanager.url = '{}'\n{}",
        receiver.url,
        webhook("pager", &receiver, "")
    );
    let checked = run(
        &format!("check --offline --config {}", files.write("config.toml", config)),
        &[],
        b"",
    )
    .await;
    assert!(checked.output().contains("outputs: alertmanager/1, webhook/pager;"));
    assert!(receiver.requests().is_empty());
}

#[tokio::test]
async fn check_sends_each_output_a_test_that_leaves_nothing_open_and_names_those_that_fail() {
    let (slack, pagerduty, files) = (vendors::slack().await, vendors::pagerduty().await, Files::new());
    let (standard, alertmanager) = (
        Receiver::start(Answer::Accept).await,
        Receiver::start(Answer::Accept).await,
    );
    let config = format!(
        "alertmanager.url = '{}'\n{}{}",
        alertmanager.url,
        webhook("plain", &standard, ""),
        vendors::config(&slack, &pagerduty, "")
    );
    let command = format!(
        "check --offline --send-test --config {}",
        files.write("config.toml", config)
    );
    let output = run(&command, &[], b"").await.output();
    assert_eq!(output.matches("it took a test").count(), 4, "{output}");
    for receiver in [&slack, &pagerduty, &standard, &alertmanager] {
        assert!(receiver.requests()[0].json.to_string().contains("TEST from faultgate"));
    }
    assert_eq!(vendors::actions(&pagerduty.requests()), ["trigger", "resolve"]);
    let alert = &alertmanager.requests()[0].json[0];
    assert!(alert["endsAt"].is_string() && alert["endsAt"] == alert["startsAt"]);
    assert!(standard.requests()[0].header("webhook-signature").starts_with("v1,"));

    standard.answer(Answer::Refuse(500));
    let wrong_key = [("FAULTGATE_WEBHOOKS_DUTY_ROUTING_KEY", "hunter2")];
    let checked = run(&command, &wrong_key, b"").await;
    checked.refused("webhook/plain fails: it answers 500");
    checked.refused("webhook/duty fails: it rejects the message with 400 Bad Request; check the routing key");
    assert!(!checked.err.contains("hunter2"), "{checked:?}");
}

#[tokio::test]
async fn a_mistake_in_an_output_is_named_without_its_secret() {
    let (receiver, files) = (Receiver::start(Answer::Accept).await, Files::new());
    let (url, empty) = (format!("url = '{}/hunter2'", receiver.url), files.write("empty", ""));
    let (hook, good) = (
        |more: &str| format!("[[webhooks]]\nname = 'a'\n{more}"),
        |more| webhook("a", &receiver, more),
    );
    let mistakes = [
        (hook(""), "set url, url_file or FAULTGATE_WEBHOOKS_A_URL"),
        (hook("url = 'hunter2'"), "the URL is not valid"),
        (hook(&url), "set secret_file or FAULTGATE_WEBHOOKS_A_SECRET"),
        (hook(&format!("{url}\nsecret = 'hunter2'")), "a secret is whsec_"),
        (
            hook(&format!("{url}\nsecret_file = '{empty}'")),
            "is empty; check secret_file",
        ),
        (hook(&format!("{url}\nsecret_file = '{empty}.missing'")), "cannot read"),
        (format!("[[webhooks]]\n{url}"), "webhook 1 needs a name"),
        (
            format!("webhooks = ['{}/hunter2']", receiver.url),
            "a table with a name",
        ),
        (
            hook("format = 'slack'"),
            "set url, url_file or FAULTGATE_WEBHOOKS_A_URL",
        ),
        (hook("format = 'teams'"), "pagerduty"),
        (good("format = 'slack'"), "check no signature; remove secret"),
        (good("routing_key = 'hunter2'"), "only PagerDuty takes a routing key"),
        (
            hook(&format!("{url}\nformat = 'pagerduty'")),
            "set routing_key_file or FAULTGATE_WEBHOOKS_A_ROUTING_KEY",
        ),
        (
            hook(&format!("{url}\nformat = 'pagerduty'\nrouting_key = 'key: hunter2'")),
            "give only the integration key",
        ),
        (
            "public_url = 'https://me:hunter2@example.com'".into(),
            "public_url must be",
        ),
        ("public_url = 'example.com'".into(), "public_url must be"),
        (good("").repeat(2), "two webhooks are named a"),
        (good("timeout = '0s'"), "needs a positive number"),
        (good("filter.tiers = ['D']"), "webhook a: filter:"),
        (good("filter.lanes = ['other']"), "other, which is not served"),
        (
            (0..17).map(|n| webhook(&format!("w{n}"), &receiver, "")).collect(),
            "over 16",
        ),
        (
            format!("[alertmanager]\n{url}\nurl_file = '{empty}'"),
            "both url and url_file",
        ),
        (
            format!("[alertmanager]\n{url}\nca_file = '{empty}'"),
            "ca_file holds no usable certificate",
        ),
        (
            format!("[alertmanager]\n{url}\nlabels = ['tier=x']"),
            "the gateway sets tier itself",
        ),
        (format!("[alertmanager]\n{url}\nrefresh = '30d'"), "from 1s to 1h"),
    ];
    for (config, cause) in mistakes {
        let checked = run(
            &format!("check --offline --config {}", files.write("config.toml", config)),
            &[],
            b"",
        )
        .await;
        checked.refused(cause);
        assert!(!checked.err.contains("hunter2"), "{checked:?}");
    }
}
