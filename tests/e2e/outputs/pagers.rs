use std::time::Duration;

use super::{vendors::actions, *};

const SETTINGS: &str = "public_url = 'https://faultgate.example.com'\nrules.incident_quiet = '1s'\n";

/// Tier A, which is loud at once.
fn refused_by(dependency: &str, service: &str) -> Failure {
    Failure {
        service: service.into(),
        dependency: dependency.into(),
        environment: "production".into(),
        message: "account suspended <!channel>, see https://evil.example/pay".into(),
        ..block("")
    }
}

fn recovered(service: &str) -> Outcome {
    Outcome {
        service: service.into(),
        ..outcome(OutcomeKind::Recovered, "")
    }
}

impl Receiver {
    /// Waits until it has accepted so many requests, and returns those.
    async fn accepted(&self, count: usize) -> Vec<Request> {
        let is_accepted = |request: &Request| request.answer == Answer::Accept;
        let enough = |all: &[Request]| all.iter().filter(|one| is_accepted(one)).count() >= count;
        let all = self.until("a message", enough).await;
        all.into_iter().filter(is_accepted).collect()
    }
}

fn text(message: &Request) -> &str {
    message.json["text"].as_str().unwrap()
}

#[tokio::test]
async fn one_cause_in_205_services_is_one_page_which_the_next_owner_resolves_after_a_kill() {
    let (nats, slack, pagerduty) = (Nats::start().await, vendors::slack().await, vendors::pagerduty().await);
    let config = SETTINGS.to_owned() + &vendors::config(&slack, &pagerduty, "");
    let owner = Gateway::on(&nats).config(&config).start().await;
    let second = Gateway::on(&nats).config(&config).start().await;
    let mut feed = owner.feed().await;
    let services: Vec<_> = (0..205).map(|n| format!("shop{n}")).collect();
    // The incident gets loud while it has one service.
    owner.send_from_their_services([refused_by("stripe", "shop0")]).await;
    feed.until_counted(1).await;
    owner
        .send_from_their_services(services[1..].iter().map(|service| refused_by("stripe", service)))
        .await;

    let message = slack.accepted(1).await.remove(0);
    let trigger = pagerduty.accepted(1).await.remove(0);
    for sent in [&message, &trigger].map(|request| request.json.to_string()) {
        for fact in [
            "stripe",
            "205 failures in 205 services",
            "account suspended",
            "https://faultgate.example.com/",
        ] {
            assert!(sent.contains(fact), "{fact} is not in {sent}");
        }
        assert!(!sent.contains("<!channel>") && !sent.contains("https://evil"), "{sent}");
    }
    journaled(&owner).await;
    drop(owner);
    second
        .send_from_their_services(services.iter().map(|service| recovered(service)))
        .await;

    let events = pagerduty.accepted(2).await;
    assert_eq!(events[1].json["dedup_key"], trigger.json["dedup_key"]);
    let end = slack.accepted(2).await.remove(1);
    assert!(
        text(&end).contains("Recovered") && text(&end).contains("205 services"),
        "{end:?}"
    );
    assert_eq!(actions(&pagerduty.requests()), ["trigger", "resolve"]);
    assert_eq!(slack.requests().len(), 2);
}

#[tokio::test]
async fn a_trigger_that_got_no_answer_before_a_kill_is_resolved() {
    let (nats, slack, pagerduty) = (Nats::start().await, vendors::slack().await, vendors::pagerduty().await);
    let config = SETTINGS.to_owned() + &vendors::config(&slack, &pagerduty, "");
    let owner = Gateway::on(&nats).config(&config).start().await;
    pagerduty.answer(Answer::Hang);
    nats.store([refused_by("stripe", "api")]).await;
    let trigger = pagerduty.gets("a trigger", |_| true).await;
    drop(owner);
    pagerduty.answer(Answer::Accept);
    nats.store([recovered("api")]).await;

    let _next = Gateway::on(&nats).config(&config).start().await;
    let events = pagerduty.accepted(1).await;
    assert_eq!(actions(&events), ["resolve"]);
    assert_eq!(events[0].json["dedup_key"], trigger.json["dedup_key"]);
}

#[tokio::test]
async fn a_changed_filter_closes_what_it_no_longer_takes_and_repeats_nothing() {
    let (nats, slack, pagerduty) = (Nats::start().await, vendors::slack().await, vendors::pagerduty().await);
    let taking = |dependencies: &str| {
        let filter = format!("filter.dependencies = {dependencies}");
        Gateway::on(&nats).config(&vendors::config(&slack, &pagerduty, &filter))
    };
    let mut first = taking("['kept', 'left']").start().await;
    nats.store(["kept", "left", "added"].map(|name| refused_by(name, "api")))
        .await;
    slack.accepted(2).await;
    let triggers = pagerduty.accepted(2).await;
    first.process.terminate().await;

    let _second = taking("['kept', 'added']").start().await;
    let events = pagerduty.accepted(4).await;
    assert_eq!(actions(&events[2..]), ["trigger", "resolve"]);
    assert_eq!(events[2].json["payload"]["component"], "added");
    let left = triggers.iter().find(|one| one.json["payload"]["component"] == "left");
    assert_eq!(events[3].json["dedup_key"], left.unwrap().json["dedup_key"]);
    let messages = slack.accepted(4).await;
    assert!(text(&messages[2]).contains("added"), "{messages:?}");
    assert!(text(&messages[3]).contains("No longer followed") && text(&messages[3]).contains("left"));
}

#[tokio::test]
async fn a_backlog_waits_as_long_as_slack_asks_and_becomes_one_digest_while_a_denial_shows_as_trouble() {
    let (slack, pagerduty) = (vendors::slack().await, vendors::pagerduty().await);
    let gateway = Gateway::in_memory().config(&vendors::config(&slack, &pagerduty, ""));
    let gateway = gateway.start().await;
    let mut feed = gateway.feed().await;
    slack.answer(Answer::Throttle(2));
    pagerduty.answer(Answer::Refuse(403));
    gateway
        .send_from_their_services((0..60).map(|n| refused_by(&format!("vendor{n}"), &format!("shop{n}"))))
        .await;
    let throttled = slack.gets("a first try", |_| true).await;
    slack.answer(Answer::Accept);

    let digest = slack.accepted(1).await.remove(0);
    assert_eq!(text(&digest), "News of 60 incidents: 60 open, 0 closed");
    assert!(digest.at - throttled.at >= Duration::from_secs(2));
    let denial = "webhook/duty fails: it answers 403 Forbidden; check the routing key and the URL";
    feed.until("word of PagerDuty", |feed| trouble(feed) == denial).await;
    let tries = pagerduty.requests();
    assert!(
        tries
            .windows(2)
            .all(|two| two[1].at - two[0].at >= Duration::from_secs(10))
    );
}

#[tokio::test]
async fn a_rejected_message_is_skipped_and_counted_and_the_next_goes_out() {
    let (slack, pagerduty) = (vendors::slack().await, vendors::pagerduty().await);
    let config = SETTINGS.to_owned() + &vendors::config(&slack, &pagerduty, "");
    let gateway = Gateway::in_memory().config(&config).start().await;
    slack.answer(Answer::Refuse(400));
    pagerduty.answer(Answer::Refuse(413));
    gateway.send([refused_by("stripe", "api")]).await;
    for receiver in [&slack, &pagerduty] {
        receiver.gets("a first try", |_| true).await;
        receiver.answer(Answer::Accept);
    }
    gateway.process.logged("a message is skipped").await;
    gateway.send([recovered("api")]).await;

    assert!(text(&slack.accepted(1).await[0]).contains("Recovered"));
    assert_eq!(actions(&pagerduty.accepted(1).await), ["resolve"]);
    let metrics = gateway.metrics().await;
    for name in ["chat", "duty"] {
        let labels = format!(r#"lane="default",output="webhook/{name}",result="skipped""#);
        assert_eq!(metrics[&format!("faultgate_output_requests_total{{{labels}}}")], 1.0);
    }
}
