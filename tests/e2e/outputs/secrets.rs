//! A secret in any field of any record reaches nobody. The fields come from the proto descriptor, so a
//! new one is covered without a change here.

use std::collections::BTreeSet;

use futures_util::{FutureExt, StreamExt};
use prost::Message;
use prost_types::{DescriptorProto, FileDescriptorSet, field_descriptor_proto::Label, field_descriptor_proto::Type};
use serde_json::{Value, json};

use super::*;

/// Names that route records, and are documented as never masked.
const NEVER_MASKED: [&str; 2] = ["service", "scope"];
/// Every secret starts with this and the number of its plant, so that even a part of one is found.
const MARK: &str = "zq7x";

/// A record with a secret in one field.
struct Plant {
    /// For example `failure.work.stage`.
    path: String,
    /// Its own, so that no plant is folded with another.
    service: String,
    records: Vec<Record>,
}

/// A string inside a message: its path, and the message as JSON with `SECRET` in that place.
type Place = (String, Value);

fn message_named(full_name: &str) -> DescriptorProto {
    let files = FileDescriptorSet::decode(faultgate_proto::DESCRIPTORS).unwrap().file;
    let ours = files
        .into_iter()
        .filter(|file| file.package() == "faultgate.v1")
        .flat_map(|file| file.message_type);
    let mut candidates: Vec<_> = ours.collect();
    let mut found = DescriptorProto::default();
    for name in full_name.trim_start_matches(".faultgate.v1.").split('.') {
        found = candidates.into_iter().find(|message| message.name() == name).unwrap();
        candidates = found.nested_type.clone();
    }
    found
}

fn places_in(message: &DescriptorProto) -> Vec<Place> {
    let mut places = Vec::new();
    for field in &message.field {
        let is_ours = field.r#type() == Type::Message && field.type_name().starts_with(".faultgate.");
        let inner = is_ours.then(|| message_named(field.type_name()));
        let is_map = inner
            .iter()
            .flat_map(|inner| &inner.options)
            .any(|options| options.map_entry());
        let inside = match &inner {
            Some(entry) if is_map => places_in_map(entry),
            Some(inner) => places_in(inner),
            None if field.r#type() == Type::String => vec![(String::new(), json!("SECRET"))],
            None => Vec::new(),
        };
        for (path, value) in inside {
            let value = if field.label() == Label::Repeated && !is_map {
                json!([value])
            } else {
                value
            };
            places.push((format!(".{}{path}", field.name()), json!({ field.name(): value })));
        }
    }
    places
}

fn places_in_map(entry: &DescriptorProto) -> Vec<Place> {
    match entry.field[1].r#type() {
        Type::String => {
            vec![
                (".key".into(), json!({"SECRET": "plain"})),
                (".value".into(), json!({"plain": "SECRET"})),
            ]
        }
        Type::Double => vec![(".key".into(), json!({"SECRET": 1}))],
        other => panic!("say how to plant a secret in a map of {other:?}"),
    }
}

/// Records that make the gateway speak of `planted`, which is a record's JSON with one field.
fn story(service: &str, planted: &Value) -> Vec<Record> {
    let record = |kind: &str, mut body: Value| {
        body["service"] = service.into();
        for (name, value) in planted[kind].as_object().into_iter().flatten() {
            body[name] = value.clone();
        }
        serde_json::from_value::<Record>(json!({ kind: body })).unwrap()
    };
    let block = json!({"code": "DISK_FULL", "message": "no space left"});
    match planted.as_object().unwrap().keys().next().unwrap().as_str() {
        // The second is a repeat, and the third is classified and gets a fingerprint of ours.
        "failure" => [block.clone(), block, json!({"message": "odd"})]
            .map(|body| record("failure", body))
            .into(),
        "outcome" => {
            let recovered = record(
                "outcome",
                json!({"kind": "OUTCOME_KIND_RECOVERED", "note": "freed space"}),
            );
            vec![record("failure", block.clone()), recovered, record("failure", block)]
        }
        "quota" => vec![record("quota", json!({"used": 1, "limit": 1}))],
        "heartbeat" => vec![record("heartbeat", json!({"interval": "0.1s"}))],
        "calls" => vec![
            record("failure", block),
            record("calls", json!({"dependency": "db", "ok": 1})),
        ],
        other => panic!("say what makes the gateway speak of a {other}"),
    }
}

fn plants() -> Vec<Plant> {
    let mut plants = Vec::new();
    for (path, template) in places_in(&message_named("Record")) {
        if matches!(path.split('.').collect::<Vec<_>>()[..], ["", _, name] if NEVER_MASKED.contains(&name)) {
            continue;
        }
        for shape in ["postgres://app:SECRET@db:5432/shop", "sk-SECRET"] {
            let number = plants.len();
            let secret = shape.replace("SECRET", &format!("{MARK}{number:03}Kd83hF02mQp7Lw5Rt9Vb"));
            let planted = serde_json::from_str(&template.to_string().replace("SECRET", &secret)).unwrap();
            let service = format!("service{number}");
            plants.push(Plant {
                path: path[1..].into(),
                records: story(&service, &planted),
                service,
            });
        }
    }
    plants
}

async fn publish(nats: &Nats, gateway: &Gateway, through_api: bool, service: &str, records: Vec<Record>) {
    if through_api {
        let request = PublishRequest {
            records,
            service: service.into(),
            ..Default::default()
        };
        gateway.grpc().publish(request).await.unwrap();
    } else {
        let payload = RecordBatch { records }.encode_to_vec();
        nats.client
            .request(format!("faultgate.default.records.{service}"), payload.into())
            .await
            .unwrap();
    }
}

/// The reports on every condition, and on every planted failure.
async fn reports(gateway: &Gateway, plants: &[Plant]) -> String {
    let ids = gateway
        .conditions()
        .await
        .into_iter()
        .map(|condition| json!({"id": condition.id}));
    let failures = plants
        .iter()
        .filter_map(|plant| json!(plant.records[0]).get("failure").cloned());
    let mut reports = String::new();
    for request in ids.chain(failures.map(|failure| json!({"failure": failure, "reported": true}))) {
        let (status, report) = gateway.post("/v1/explain", request).await;
        assert_eq!(status, 200, "{report}");
        reports += &report.to_string();
    }
    reports
}

async fn no_secret_comes_out(through_api: bool) {
    let plants = plants();
    for path in [
        "failure.fallback.component",
        "failure.wasted.key",
        "outcome.correlation_ids",
        "quota.name",
    ] {
        assert!(
            plants.iter().any(|plant| plant.path == path),
            "nothing is planted in {path}"
        );
    }
    let nats = Nats::start().await;
    let mut bus = nats.subscribe("faultgate.>").await;
    let hook = Receiver::start(Answer::Accept).await;
    let alertmanager = Receiver::start(Answer::Accept).await;
    let config = format!(
        "[rules]\nnotify_after = '1s'\n{}",
        webhook("all", &hook, "filter.min_loudness = 'silent'")
    );
    let gateway = Gateway::on(&nats)
        .config(&config)
        .env("FAULTGATE_ALERTMANAGER_URL", &alertmanager.url);
    let gateway = gateway.flags(&["--log-level", "debug"]).start().await;
    let mut feed = gateway.feed().await;

    for plant in &plants {
        publish(&nats, &gateway, through_api, &plant.service, plant.records.clone()).await;
    }
    feed.until("a notice of every plant, and a page for each silence", |feed| {
        let is_told = |(_, condition): &(&Notice, &Condition)| {
            condition.code != "PRODUCER_SILENT" || condition.loudness() == Loudness::Notify
        };
        let told: BTreeSet<_> = feed
            .notices()
            .filter(is_told)
            .map(|(_, condition)| &condition.service)
            .collect();
        plants.iter().all(|plant| told.contains(&plant.service))
    })
    .await;
    let reports = reports(&gateway, &plants).await;

    // Each output keeps the order of the feed, so it has had everything once it has had this.
    publish(
        &nats,
        &gateway,
        through_api,
        "api",
        vec![block("the-end").into_record()],
    )
    .await;
    feed.until_told("opened A UNPAID @the-end x1").await;
    let has_the_end = |request: &Request| request.json.to_string().contains("the-end");
    hook.gets("the end", has_the_end).await;
    alertmanager.gets("the end", has_the_end).await;
    journaled(&gateway).await;
    let mut on_the_bus = String::new();
    while let Some(Some(message)) = tokio::task::unconstrained(bus.next()).now_or_never() {
        // The input stream holds what producers sent.
        if !message.subject.starts_with("faultgate.default.records.") {
            on_the_bus += &String::from_utf8_lossy(&message.payload);
        }
    }

    let bodies = |receiver: &Receiver| {
        receiver
            .requests()
            .iter()
            .map(|request| request.json.to_string())
            .collect()
    };
    let outputs: [(&str, String, &str); 8] = [
        ("the feed", format!("{:?}", feed.updates), "[redacted:"),
        ("the listing", format!("{:?}", gateway.conditions().await), "[redacted:"),
        ("a report", reports, "[redacted:"),
        ("the journal", on_the_bus, "[redacted:"),
        ("the metrics", gateway.probe("/metrics").await.1, "[redacted:"),
        ("the webhook", bodies(&hook), "[redacted:"),
        ("Alertmanager", bodies(&alertmanager), "[redacted:"),
        ("the log", gateway.process.transcript(), "listening"),
    ];
    let mut leaks = BTreeSet::new();
    for (output, text, expected) in outputs {
        assert!(text.contains(expected), "{output} was not captured");
        // A code is upper-cased.
        let text = text.to_lowercase();
        for (number, plant) in plants.iter().enumerate() {
            if text.contains(&format!("{MARK}{number:03}")) {
                leaks.insert(format!("{} in {output}", plant.path));
            }
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[tokio::test]
async fn no_secret_that_is_published_to_nats_comes_out() {
    no_secret_comes_out(false).await;
}

#[tokio::test]
async fn no_secret_that_is_sent_to_the_api_comes_out() {
    no_secret_comes_out(true).await;
}

#[tokio::test]
async fn names_that_are_masked_alike_stay_apart() {
    let gateway = Gateway::in_memory().start().await;
    let mut feed = gateway.feed().await;
    let [ann, bob] = ["ann@example.com", "bob@example.com"];
    let beat = |component: &str, stopping| {
        let beat = json!({"component": component, "interval": "0.1s", "stopping": stopping});
        serde_json::from_value::<Record>(json!({ "heartbeat": beat })).unwrap()
    };
    let failed = |id: &str| {
        Failure {
            correlation_id: id.into(),
            ..block("acme")
        }
        .into_record()
    };
    let recovered = |id: &str| Outcome {
        correlation_ids: vec![id.into()],
        ..outcome(OutcomeKind::Recovered, "acme")
    };
    let records = vec![
        failed(ann),
        failed(bob),
        recovered(ann).into_record(),
        beat(ann, false),
        beat(bob, false),
        beat(bob, true),
    ];
    let request = PublishRequest {
        records,
        service: "api".into(),
        ..Default::default()
    };
    gateway.grpc().publish(request).await.unwrap();

    feed.until_told("opened B PRODUCER_SILENT @").await;
    let codes: BTreeSet<_> = gateway
        .conditions()
        .await
        .into_iter()
        .map(|condition| condition.code)
        .collect();
    assert_eq!(codes, ["PRODUCER_SILENT".to_owned(), "UNPAID".to_owned()].into());
}
