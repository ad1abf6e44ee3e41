//! A gateway's way into a NATS server that is locked.

use async_nats::ConnectOptions;
use futures_util::StreamExt;
use nkeys::KeyPair;
use prost::Message;

use super::*;

/// Checks that the server takes the gateway with `settings` and not without, and that `secret` stays unsaid.
async fn gets_in(server: &str, settings: &[(&str, &str)], secret: &str) {
    let nats = GuardedNats::start(server).await;
    let check = format!("check --bus nats --nats {}", nats.address);
    let (without, with) = tokio::join!(run(&check, &[], b""), run(&check, settings, b""));
    without.refused("; check ");

    let gateway = Gateway::with(&["--bus", "nats", "--log-level", "debug", "--nats", &nats.address]);
    let gateway = settings
        .iter()
        .fold(gateway, |gateway, (name, value)| gateway.env(name, value))
        .start()
        .await;
    let said = format!("{}{}", with.output(), gateway.process.transcript());
    assert!(said.contains("connected to NATS") && !said.contains(secret), "{said}");
}

#[tokio::test]
async fn by_password_or_token() {
    let file = Files::new();
    let (server, path) = (
        "authorization { user: gw, password: hunter2 }",
        file.write("secret", "hunter2\n"),
    );
    gets_in(
        server,
        &[("FAULTGATE_NATS_USER", "gw"), ("FAULTGATE_NATS_PASSWORD_FILE", &path)],
        "hunter2",
    )
    .await;
    gets_in(
        "authorization { token: hunter2 }",
        &[("FAULTGATE_NATS_TOKEN", "hunter2")],
        "hunter2",
    )
    .await;

    let nats = GuardedNats::start(server).await;
    let wrong = run(&format!("check --nats nats://gw:hunter3@{}", nats.address), &[], b"").await;
    wrong.refused("check the credentials");
    assert!(!format!("{wrong:?}").contains("hunter3"));
}

#[tokio::test]
async fn by_nkey() {
    let (files, user) = (Files::new(), KeyPair::new_user());
    let server = format!("authorization {{ users: [{{ nkey: {} }}] }}", user.public_key());
    let seed = user.seed().unwrap();
    gets_in(
        &server,
        &[("FAULTGATE_NATS_NKEY_FILE", &files.write("seed", &seed))],
        &seed,
    )
    .await;
}

#[tokio::test]
async fn by_credentials_file() {
    let (operator, account, user) = (KeyPair::new_operator(), KeyPair::new_account(), KeyPair::new_user());
    let issue = |issuer: &KeyPair, subject: &KeyPair, mut nats: Value| {
        nats["version"] = 2.into();
        let claims =
            json!({"iss": issuer.public_key(), "sub": subject.public_key(), "iat": 1, "jti": "test", "nats": nats});
        sign(&json!({"typ": "JWT", "alg": "ed25519-nkey"}), &claims, |message| {
            issuer.sign(message).unwrap()
        })
    };
    let limits = json!({"subs": -1, "data": -1, "payload": -1, "conn": -1, "wildcards": true});
    let server = format!(
        "operator: {}\nresolver: MEMORY\nresolver_preload: {{ {}: {} }}",
        issue(&operator, &operator, json!({"type": "operator"})),
        account.public_key(),
        issue(&operator, &account, json!({"type": "account", "limits": limits})),
    );
    let jwt = issue(
        &account,
        &user,
        json!({"type": "user", "subs": -1, "data": -1, "payload": -1}),
    );
    let (files, seed) = (Files::new(), user.seed().unwrap());
    let block = |name: &str, text: &str| format!("-----BEGIN {name}-----\n{text}\n------END {name}------\n\n");
    let creds = files.write(
        "user.creds",
        block("NATS USER JWT", &jwt) + &block("USER NKEY SEED", &seed),
    );
    gets_in(&server, &[("FAULTGATE_NATS_CREDENTIALS_FILE", &creds)], &seed).await;
}

#[tokio::test]
async fn by_tls_with_a_client_certificate() {
    let (files, pki) = (Files::new(), Pki::new());
    let [ca, cert, key] = pki.write(&files, "nats");
    let server =
        format!("tls {{ cert_file: {cert:?}, key_file: {key:?}, ca_file: {ca:?}, verify: true, timeout: 30 }}");
    let settings = [
        ("FAULTGATE_NATS_CA_FILE", &*ca),
        ("FAULTGATE_NATS_CERT_FILE", &cert),
        ("FAULTGATE_NATS_KEY_FILE", &key),
    ];
    gets_in(&server, &settings, pki.key.lines().nth(1).unwrap()).await;
}

#[tokio::test]
async fn the_printed_streams_and_permissions_are_enough() {
    let settings = "lanes = ['chat']\nlimits = { state_bytes = '256KiB', history_bytes = '16KiB' }\n\
         nats = { inbox_prefix = '_GW', journal_max_bytes = '1088KiB' }";
    let files = Files::new();
    let print = async |what| {
        run(
            &format!("check --config {} --print {what}", files.write("config", settings)),
            &[],
            b"",
        )
        .await
        .output()
    };
    let users = ["GATEWAY", "FOLLOWER", "PRODUCER"]
        .map(|role| format!("{{ user: {role}, password: pw, permissions: $FAULTGATE_{role} }}"));
    let permissions = print("permissions").await.replace("SERVICE", "api");
    let server = format!(
        "jetstream {{}}\n{permissions}\nauthorization {{ users: [{}, {{ user: admin, password: pw }}] }}",
        users.join(", ")
    );
    let nats = GuardedNats::start(&server).await;
    let connect = async |user: &str| {
        ConnectOptions::with_user_and_password(user.into(), "pw".into())
            .connect(&nats.address)
            .await
            .unwrap()
    };
    let (admin, producer) = (connect("admin").await, connect("PRODUCER").await);
    for stream in print("streams").await.lines() {
        let subject = format!(
            "$JS.API.STREAM.CREATE.{}",
            serde_json::from_str::<Value>(stream).unwrap()["name"].as_str().unwrap()
        );
        let answer = admin.request(subject, stream.to_owned().into()).await.unwrap().payload;
        assert_eq!(serde_json::from_slice::<Value>(&answer).unwrap()["error"], Value::Null);
    }

    let start = async |user: &str, flags: &[&str]| {
        Gateway::with(&["--nats", &format!("nats://{user}:pw@{}", nats.address)])
            .flags(flags)
            .config(settings)
            .start()
            .await
    };
    let (owner, _standby) = (start("GATEWAY", &[]).await, start("GATEWAY", &[]).await);
    let follower = start("FOLLOWER", &["--follow"]).await;
    let (mut feed, mut actions) = (
        follower.feed().await,
        producer.subscribe("faultgate.chat.actions.api").await.unwrap(),
    );
    let report = async |failures: Vec<Failure>| {
        producer
            .request("faultgate.chat.records.api", batch(failures).encode_to_vec().into())
            .await
            .unwrap();
    };
    // Enough for a checkpoint, and so for a purge.
    report(
        (0..30)
            .map(|n| Failure {
                detail: "word ".repeat(600),
                ..outage(&n.to_string())
            })
            .collect(),
    )
    .await;
    let id = feed.until_counted(30).await.latest().id;
    follower
        .grpc()
        .relay_action(RelayActionRequest {
            id: id.clone(),
            action_id: "retry".into(),
            ..Default::default()
        })
        .await
        .unwrap();
    assert_eq!(
        RelayedAction::decode(within("the action", actions.next()).await.unwrap().payload)
            .unwrap()
            .condition_id,
        id
    );
    owner.metric_reaches("faultgate_checkpoints_total", 2.0).await;

    drop(owner);
    follower.send([block("acme")]).await;
    feed.until_counted(31).await;
    assert!(
        !nats.process.transcript().contains("Violation"),
        "{}",
        nats.process.transcript()
    );

    producer.publish("faultgate.chat.control", "".into()).await.unwrap();
    nats.process.logged("Violation").await;
}

#[tokio::test]
async fn an_owner_that_may_not_read_the_input_says_so_everywhere_and_hands_over() {
    let server = r#"jetstream {}
        authorization { users: [
            { user: sound, password: pw }
            { user: barred, password: pw, permissions: { publish: { deny: [
                "$JS.API.CONSUMER.CREATE.FAULTGATE_DEFAULT_INPUT", "$JS.API.CONSUMER.CREATE.FAULTGATE_DEFAULT_INPUT.>"
            ] } } }
        ] }"#;
    let nats = GuardedNats::start(server).await;
    let gateway = |user: &str| Gateway::with(&["--nats", &format!("nats://{user}:pw@{}", nats.address)]);
    let barred = gateway("barred").spawn().await;
    barred.process.logged("now owns the lane").await;
    let sound = gateway("sound").spawn().await;
    let mut feed = sound.feed().await;
    sound.send([block("acme")]).await;

    let says_so = |beat: &FeedHeartbeat| {
        beat.stale
            && beat
                .troubles
                .iter()
                .any(|trouble| trouble.message.contains("cannot read its input"))
    };
    feed.until("word of the unread input", |feed| {
        feed.heartbeat.as_ref().is_some_and(says_so)
    })
    .await;
    assert_eq!(feed.until_counted(1).await.told(), ["opened A UNPAID @acme x1"]);
    sound.process.logged("now owns the lane").await;
    sound.ready().await;
    barred.ready().await;
}
