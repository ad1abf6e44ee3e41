//! Gives Prometheus Alertmanager the same failures over its API.

use std::process::Command;

use bytes::Bytes;
use faultgate_proto::Named;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    harness::*,
    table::{ROUNDS, median},
    usage,
    workload::Workload,
};

/// The gateway's two windows, and a receiver that sends nothing.
const CONFIG: &str = "
route:
  receiver: nobody
  group_by: [service, category, code]
  group_wait: 100ms
  group_interval: 1s
receivers:
  - name: nobody
";

pub(crate) struct Alertmanager {
    process: Process,
    url: String,
    http: reqwest::Client,
    _store: TempDir,
}

/// The median CPU seconds for each record.
pub(crate) async fn measure(workload: Workload) -> f64 {
    let body = |(service, failures): (String, Vec<Failure>)| {
        Bytes::from(
            failures
                .iter()
                .map(|failure| alert(&service, failure))
                .collect::<Value>()
                .to_string(),
        )
    };
    let bodies: Vec<_> = workload.batches().map(body).collect();
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        rounds.push(Alertmanager::start().await.cpu_for(&bodies, workload.records).await / workload.records as f64);
    }
    median(rounds)
}

/// Such as `0.33.1`.
pub(crate) fn version() -> String {
    let output = program().arg("--version").output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    // It starts with "alertmanager, version 0.33.1".
    text.split(' ').nth(2).unwrap().into()
}

fn program() -> Command {
    Command::new(std::env::var_os("ALERTMANAGER").unwrap_or("prometheus-alertmanager".into()))
}

/// What identifies a condition is in labels, so Alertmanager holds one alert for each.
fn alert(service: &str, failure: &Failure) -> Value {
    json!({
        "labels": {
            "service": service,
            "scope": failure.scope,
            "category": failure.category().name(),
            "code": failure.code,
        },
        "annotations": { "message": failure.message, "correlation_id": failure.correlation_id },
    })
}

impl Alertmanager {
    pub(crate) async fn start() -> Self {
        let store = TempDir::new().unwrap();
        let config = store.path().join("alertmanager.yml");
        std::fs::write(&config, CONFIG).unwrap();
        let mut command = program();
        command.args([
            "--web.listen-address=127.0.0.1:0",
            "--cluster.listen-address=",
            "--log.format=json",
        ]);
        let process = spawn(
            command
                .arg("--config.file")
                .arg(config)
                .arg("--storage.path")
                .arg(store.path()),
        );
        let line: Value = serde_json::from_str(&process.logged("Listening on").await).unwrap();
        let url = format!("http://{}", line["address"].as_str().unwrap());
        Self {
            process,
            url,
            http: reqwest::Client::builder().no_proxy().build().unwrap(),
            _store: store,
        }
    }

    pub(crate) fn rss(&self) -> f64 {
        usage::rss(self.process.id())
    }

    async fn cpu_for(&self, bodies: &[Bytes], records: usize) -> f64 {
        let before = usage::cpu(self.process.id());
        for body in bodies {
            let request = self.http.post(format!("{}/api/v2/alerts", self.url)).body(body.clone());
            let response = within(
                "Alertmanager",
                request.header("content-type", "application/json").send(),
            )
            .await;
            response.unwrap().error_for_status().unwrap();
        }
        // Read before the checks, so that it is not charged for them.
        let cpu = usage::cpu(self.process.id()) - before;
        assert_eq!(self.metric("alertmanager_alerts_received_total").await, records as f64);
        assert_eq!(self.metric("alertmanager_alerts_invalid_total").await, 0.0);
        cpu
    }

    async fn metric(&self, name: &str) -> f64 {
        let response = within("Alertmanager", self.http.get(format!("{}/metrics", self.url)).send()).await;
        let text = response.unwrap().text().await.unwrap();
        let series = text.lines().filter(|line| line.starts_with(name));
        series
            .map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap())
            .sum()
    }
}
