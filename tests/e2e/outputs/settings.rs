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
