//! The bare and the naive reader. They pull as the gateway's `bus/reader.rs` does, each in a process of its own.

use std::{collections::HashMap, process::Command};

use async_nats::jetstream::{
    self,
    consumer::{AckPolicy, DeliverPolicy, pull},
};
use futures_util::StreamExt;
use prost::Message as _;
use serde_json::{Value, json};

use crate::{backlog::Cost, harness::*, usage, workload::Message};

/// Runs `bare` or `naive` over an input stream that holds `messages`, and checks what it counted.
pub(crate) async fn measure(reader: &str, nats: &Nats, messages: &[Message], records: usize) -> Cost {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--read", reader, &nats.url, &messages.len().to_string()]);
    let started = Instant::now();
    let process = spawn(&mut command);
    let report: Value = serde_json::from_str(&process.logged("\"cpu\"").await).unwrap();
    let time = started.elapsed();

    let bytes: usize = messages.iter().map(|message| message.payload.len()).sum();
    assert_eq!(report["bytes"], bytes, "bytes that {reader} read");
    assert_eq!(
        report["records"],
        if reader == "naive" { records } else { 0 },
        "records that {reader} counted"
    );
    Cost::of(records, report["cpu"].as_f64().unwrap(), time)
}

/// The child's side.
pub(crate) async fn read(decode: bool, url: String, messages: u64) {
    let client = async_nats::connect(url).await.unwrap();
    let max_bytes = (1 << 20).max(client.server_info().max_payload) + (128 << 10);
    let config = pull::Config {
        deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: 1 },
        ack_policy: AckPolicy::None,
        memory_storage: true,
        num_replicas: 1,
        inactive_threshold: Duration::from_secs(15),
        ..pull::Config::default()
    };
    let context = jetstream::new(client);
    let consumer = context
        .create_consumer_on_stream(config, "FAULTGATE_DEFAULT_INPUT")
        .await
        .unwrap();
    let before = usage::cpu(std::process::id());
    let pulls = consumer
        .stream()
        .max_messages_per_batch(2048)
        .max_bytes_per_batch(max_bytes);
    let pulls = pulls
        .heartbeat(Duration::from_secs(2))
        .expires(Duration::from_secs(3600));
    let mut stream = pulls.messages().await.unwrap();

    let (mut bytes, mut services, mut counts) = (0, HashMap::new(), HashMap::<_, u64>::new());
    for sequence in 1..=messages {
        let message = stream.next().await.unwrap().unwrap();
        assert_eq!(message.info().unwrap().consumer_sequence, sequence);
        bytes += message.payload.len();
        if decode {
            let next = services.len();
            let service = *services.entry(message.subject.to_string()).or_insert(next);
            for record in RecordBatch::decode(&message.payload[..]).unwrap().records {
                if let Some(record::Kind::Failure(Failure {
                    scope, category, code, ..
                })) = record.kind
                {
                    *counts.entry((service, scope, category, code)).or_default() += 1;
                }
            }
        }
    }
    let cpu = usage::cpu(std::process::id()) - before;
    eprintln!(
        "{}",
        json!({ "cpu": cpu, "bytes": bytes, "records": counts.values().sum::<u64>() })
    );
}
