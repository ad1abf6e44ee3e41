use ring::hmac;

use super::*;

impl Request {
    fn id(&self) -> &str {
        self.header("webhook-id")
    }

    fn update(&self) -> Update {
        serde_json::from_value(self.json["data"].clone()).unwrap()
    }

    /// An update's notices, `snapshot [names]` or `gap REASON`.
    fn lines(&self) -> Vec<String> {
        let data = self.json["data"].clone();
        match self.json["type"].as_str().unwrap() {
            "update" => told(&self.update()),
            "gap" => vec![format!("gap {}", data["reason"].as_str().unwrap())],
            kind => {
                let Snapshot { conditions, .. } = serde_json::from_value(data).unwrap();
                vec![format!(
                    "{kind} [{}]",
                    conditions.iter().map(name).collect::<Vec<_>>().join(", ")
                )]
            }
        }
    }

    fn says(&self, line: &str) -> bool {
        self.lines().iter().any(|own| own == line)
    }

    fn is_signed_with(&self, key: &[u8]) -> bool {
        let content = [
            format!("{}.{}.", self.id(), self.header("webhook-timestamp")).as_bytes(),
            &self.bytes,
        ]
        .concat();
        let signature = BASE64_STANDARD.encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), &content));
        self.header("webhook-signature")
            .split(' ')
            .any(|given| given == format!("v1,{signature}"))
    }
}

impl Receiver {
    async fn accepts(&self, line: &str) -> Request {
        self.gets(line, |request| request.answer == Answer::Accept && request.says(line))
            .await
    }

    /// The accepted messages, without those whose id had been accepted before.
    fn messages(&self) -> Vec<Request> {
        let (mut requests, mut ids) = (self.requests(), std::collections::BTreeSet::new());
        requests.retain(|request| request.answer == Answer::Accept && ids.insert(request.id().to_owned()));
        requests
    }

    fn story(&self) -> Vec<String> {
        self.messages().iter().flat_map(Request::lines).collect()
    }
}

#[tokio::test]
async fn a_webhook_gets_what_passes_its_filter_signed_with_the_secrets_that_its_file_has_now() {
    let (receiver, files) = (Receiver::start(Answer::Accept).await, Files::new());
    let config = format!(
        "[[webhooks]]\nname = 'pager'\nurl_file = '{}'\nsecret_file = '{}'\ntoken_file = '{}'\nfilter.tiers = ['A']",
        files.write("url", format!("{}/hook\n", receiver.url)),
        files.write("secret", secret(&KEY) + "\n"),
        files.write("token", "sesame\n"),
    );
    let gateway = Gateway::in_memory().config(&config).start().await;
    receiver.accepts("snapshot []").await;
    gateway.send([outage("acme"), mistake("acme"), block("acme")]).await;
    let opened = receiver.accepts("opened A UNPAID @acme x1").await;
    assert!(opened.is_signed_with(&KEY) && !opened.is_signed_with(&[8; 32]));
    assert_eq!(
        [&opened.path, opened.header("authorization")],
        ["/hook", "Bearer sesame"]
    );
    assert_eq!(
        (opened.header("content-type"), opened.json["lane"].as_str()),
        ("application/json", Some("default"))
    );

    files.write("secret", format!("{}\n{}\n", secret(&KEY), secret(&[8; 32])));
    gateway.send([outcome(OutcomeKind::Recovered, "acme")]).await;
    let ended = receiver.accepts("recovered A UNPAID @acme").await;
    assert!(ended.is_signed_with(&KEY) && ended.is_signed_with(&[8; 32]));
    assert_eq!(
        receiver.story(),
        ["snapshot []", "opened A UNPAID @acme x1", "recovered A UNPAID @acme"]
    );
}

#[tokio::test]
async fn dead_receivers_delay_nobody_show_everywhere_and_catch_up_in_order() {
    let [live, broken, hung] = [(); 3].map(|()| Receiver::start(Answer::Accept));
    let (live, broken, hung) = (live.await, broken.await, hung.await);
    let config =
        webhook("live", &live, "") + &webhook("broken", &broken, "") + &webhook("hung", &hung, "timeout = '1h'");
    let nats = Nats::start().await;
    let mut owner = Gateway::on(&nats).config(&config).start().await;
    let follower = Gateway::on(&nats).flags(&["--follow"]).start().await;
    let mut feed = follower.feed().await;
    for (receiver, answer) in [
        (&live, Answer::Accept),
        (&broken, Answer::Refuse(500)),
        (&hung, Answer::Hang),
    ] {
        receiver.accepts("snapshot []").await;
        receiver.answer(answer);
    }

    for scope in ["one", "two", "three"] {
        nats.send([block(scope)]).await;
        let line = format!("opened A UNPAID @{scope} x1");
        feed.until_told(&line).await;
        live.accepts(&line).await;
    }
    feed.until("word of the receiver", |feed| !trouble(feed).is_empty())
        .await;
    assert_eq!(
        trouble(&feed),
        "webhook/broken fails: it answers 500 Internal Server Error; see the receiver's log"
    );
    assert!(!feed.heartbeat.as_ref().unwrap().stale && owner.probe("/readyz").await.0 == 200);
    owner.process.logged("webhook/broken fails").await;
    let metrics = owner.metrics().await;
    let of = |name: &str, more: &str| metrics[&format!(r#"{name}{{lane="default",output="webhook/broken"{more}}}"#)];
    assert_eq!(of("faultgate_output_failing", ""), 1.0);
    assert!(of("faultgate_output_requests_total", r#",result="failed""#) >= 1.0);
    assert!(of("faultgate_output_lag_frames", "") >= 1.0);

    broken.until("a second try", |all| all.len() >= 3).await;
    broken.answer(Answer::Accept);
    broken.accepts("opened A UNPAID @three x1").await;
    assert_eq!(broken.story(), live.story());
    let tries: Vec<_> = broken
        .requests()
        .into_iter()
        .filter(|one| one.says("opened A UNPAID @one x1"))
        .collect();
    assert!(
        tries.len() >= 3
            && tries
                .iter()
                .all(|one| (one.id(), &one.bytes) == (tries[0].id(), &tries[0].bytes))
    );
    feed.until("the trouble to end", |feed| trouble(feed).is_empty()).await;
    owner.metric_reaches("faultgate_output_failing", 0.0).await;

    assert!(owner.process.terminate().await.success());
    owner.process.logged("released the lane").await;
    assert_eq!(hung.requests().len(), 2);
}

#[tokio::test]
async fn after_a_kill_the_next_owner_repeats_only_what_was_unanswered_and_under_the_same_id() {
    let (nats, receiver) = (Nats::start().await, Receiver::start(Answer::Accept).await);
    let replica = |token| Gateway::on(&nats).config(&webhook("pager", &receiver, &format!("token = '{token}'")));
    let owner = replica("first").start().await;
    let second = replica("second").start().await;
    let mut feed = second.feed().await;
    receiver.accepts("snapshot []").await;
    nats.send([block("before")]).await;
    receiver.accepts("opened A UNPAID @before x1").await;
    receiver.answer(Answer::Hang);
    nats.send([block("unanswered")]).await;
    let unanswered = receiver
        .gets("a request", |request| request.answer == Answer::Hang)
        .await;
    // Tier C is in no snapshot, so only the position can bring it.
    nats.send([mistake("unsent")]).await;
    feed.until_counted(3).await;
    journaled(&owner).await;
    assert!(
        receiver
            .requests()
            .iter()
            .all(|request| request.header("authorization") == "Bearer first")
    );

    drop(owner);
    receiver.answer(Answer::Accept);
    nats.store([outcome(OutcomeKind::Recovered, "before")]).await;
    receiver.accepts("recovered A UNPAID @before").await;
    let mut again = receiver.requests();
    again.retain(|request| request.header("authorization") == "Bearer second");
    let expected = [
        "opened A UNPAID @unanswered x1",
        "opened C TYPO @unsent x1",
        "recovered A UNPAID @before",
    ];
    assert_eq!(again.iter().flat_map(Request::lines).collect::<Vec<_>>(), expected);
    assert_eq!(
        (again[0].id(), &again[0].json["data"]),
        (unanswered.id(), &unanswered.json["data"])
    );
}

#[tokio::test]
async fn a_storm_across_a_kill_is_counted_once_by_a_receiver_that_drops_repeated_ids() {
    let (nats, receiver) = (Nats::start().await, Receiver::start(Answer::Accept).await);
    let config = webhook("all", &receiver, "filter.min_loudness = 'silent'");
    let owner = Gateway::on(&nats).config(&config).start().await;
    let second = Gateway::on(&nats).config(&config).start().await;
    let mut feed = second.feed().await;
    receiver.accepts("snapshot []").await;
    let storm = async || {
        for _ in 0..5 {
            nats.store((0..200).map(|n| mistake(&format!("tenant{n}")))).await;
        }
    };
    storm().await;
    receiver.until("part of the storm", |all| all.len() > 1).await;
    storm().await;
    drop(owner);
    storm().await;

    feed.until_counted(3000).await;
    nats.store([block("last")]).await;
    receiver.accepts("opened A UNPAID @last x1").await;
    assert_eq!(receiver.story()[1..], feed.until_counted(3001).await.told());
    let count = |update: Update| {
        update
            .notices
            .iter()
            .map(|notice| notice.count)
            .chain(update.suppressed.iter().map(|one| one.count))
            .sum::<u64>()
    };
    assert_eq!(
        receiver.messages()[1..]
            .iter()
            .map(Request::update)
            .map(count)
            .sum::<u64>(),
        3001
    );
}

#[tokio::test]
async fn an_end_follows_its_opening_past_a_changed_filter_and_a_stopping_owner_sends_its_last_news() {
    let (nats, receiver) = (Nats::start().await, Receiver::start(Answer::Accept).await);
    let scoped = |scope| Gateway::on(&nats).config(&webhook("pager", &receiver, &format!("filter.scope = '{scope}'")));
    let mut gateway = scoped("acme").start().await;
    receiver.accepts("snapshot []").await;
    nats.store([block("acme"), block("unheard")]).await;
    gateway.process.terminate().await;
    assert_eq!(receiver.story(), ["snapshot []", "opened A UNPAID @acme x1"]);

    let _gateway = scoped("beta").start().await;
    nats.store(["unheard", "acme"].map(|scope| outcome(OutcomeKind::Recovered, scope)))
        .await;
    receiver.accepts("recovered A UNPAID @acme").await;
    assert_eq!(receiver.story()[2..], ["recovered A UNPAID @acme"]);
}

#[tokio::test]
async fn a_receiver_that_falls_out_of_the_journal_gets_a_gap_the_ends_that_it_missed_and_a_snapshot() {
    let (nats, receiver) = (Nats::start().await, Receiver::start(Answer::Accept).await);
    let config = format!(
        "{}\n{}",
        crate::restarts::SMALL_JOURNAL,
        webhook("pager", &receiver, "")
    );
    let gateway = Gateway::on(&nats).config(&config).start().await;
    let mut feed = gateway.feed().await;
    receiver.accepts("snapshot []").await;
    nats.send([block("healed")]).await;
    let opened = receiver.accepts("opened A UNPAID @healed x1").await.update();
    receiver.answer(Answer::Refuse(503));
    nats.send([block("kept")]).await;
    receiver
        .gets("a request", |request| request.answer != Answer::Accept)
        .await;
    nats.send([outcome(OutcomeKind::Recovered, "healed")]).await;
    for round in 1..=5 {
        let wordy = |n| Failure {
            message: "word ".repeat(200),
            ..block(&format!("churn/{round}/{n}"))
        };
        nats.send((0..60).map(wordy)).await;
        feed.until_counted(2 + round * 60).await;
        nats.send([outcome(OutcomeKind::Recovered, "churn")]).await;
    }
    eventually("the last recoveries", async || gateway.totals().await.recovered == 301).await;

    // The next owner has the position from a checkpoint.
    drop(gateway);
    receiver.answer(Answer::Accept);
    let _gateway = Gateway::on(&nats).config(&config).start().await;
    receiver.accepts("snapshot [A UNPAID @kept]").await;
    let [_, _, gap, ends, _] = &receiver.messages()[..] else {
        panic!("{:?}", receiver.story())
    };
    assert_eq!(gap.lines(), ["gap GAP_REASON_CURSOR_EXPIRED"]);
    let ids = |update: &Update, kind| {
        let notices = update
            .notices
            .iter()
            .inspect(move |notice| assert_eq!(notice.kind(), kind));
        notices
            .map(|notice| notice.condition.clone().unwrap().id)
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(&ends.update(), NoticeKind::Ended), ids(&opened, NoticeKind::Opened));
    nats.send([outcome(OutcomeKind::Recovered, "kept")]).await;
    receiver.accepts("recovered A UNPAID @kept").await;
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_no_report_of_it_shows_a_secret() {
    let receiver = Receiver::start(Answer::Refuse(307)).await;
    let url = format!("{}/hunter2", receiver.url.replace("//", "//me:hunter2@"));
    let gateway = Gateway::in_memory().config("[[webhooks]]\nname = 'on-call'");
    let gateway = gateway
        .env("FAULTGATE_WEBHOOKS_ON_CALL_URL", &url)
        .flags(&["--log-level", "debug"]);
    let gateway = gateway
        .env("FAULTGATE_WEBHOOKS_ON_CALL_SECRET", &secret(&KEY))
        .start()
        .await;
    let mut feed = gateway.feed().await;
    feed.until("word of the receiver", |feed| {
        trouble(feed).contains("redirects are not followed")
    })
    .await;
    for request in receiver.until("a second try", |all| all.len() >= 2).await {
        assert_eq!(
            [&request.path, request.header("authorization")],
            ["/hunter2", "Basic bWU6aHVudGVyMg=="]
        );
    }
    let shown = [
        trouble(&feed),
        gateway.process.transcript(),
        gateway.probe("/metrics").await.1,
    ]
    .concat();
    assert!(!shown.contains("hunter2") && !shown.contains(&secret(&KEY)), "{shown}");
}
