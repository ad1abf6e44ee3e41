//! A private nats-server, and a producer on it.

use std::process::Command;

use prost::Message;
use tempfile::TempDir;

use super::{process::Process, *};

pub(crate) struct Nats {
    pub url: String,
    pub client: async_nats::Client,
    _process: Process,
    _store: TempDir,
}

impl Nats {
    pub(crate) async fn start() -> Self {
        Self::with(&["-js"]).await
    }

    /// On a free port unless `flags` name one, and without JetStream unless they have `-js`.
    pub(crate) async fn with(flags: &[&str]) -> Self {
        let program = std::env::var_os("NATS_SERVER").unwrap_or("nats-server".into());
        let store = TempDir::new().unwrap();
        let mut command = Command::new(&program);
        command
            .args(["-a", "127.0.0.1", "-p", "-1", "-sd"])
            .arg(store.path())
            .args(flags);
        let process = Process::spawn(&mut command)
            .unwrap_or_else(|error| panic!("cannot run {program:?}: {error}; run `make test`, which fetches it"));
        let line = process.logged("Listening for client connections on").await;
        process.logged("Server is ready").await;
        let url = format!("nats://{}", line.rsplit(' ').next().unwrap());
        let client = async_nats::connect(&url).await.unwrap();
        Self {
            url,
            client,
            _process: process,
            _store: store,
        }
    }

    /// Sends a signal by its name, and waits for the server to end.
    #[cfg(feature = "chaos")]
    pub(crate) async fn stop(mut self, signal: &str) {
        self._process.stop(signal).await;
    }

    #[cfg(feature = "bench")]
    #[allow(dead_code, reason = "only the benchmark asks")]
    pub(crate) fn id(&self) -> u32 {
        self._process.id()
    }

    /// Publishes one batch as the service `api`.
    pub(crate) async fn send(&self, records: impl IntoIterator<Item: IntoRecord>) {
        self.send_bytes(batch(records).encode_to_vec()).await;
    }

    /// Needs no JetStream, like the plainest producer.
    pub(crate) async fn send_bytes(&self, payload: Vec<u8>) {
        self.client.publish(RECORDS, payload.into()).await.unwrap();
        self.client.flush().await.unwrap();
    }

    /// Like `send`, but returns only once the input stream has the batch.
    pub(crate) async fn store(&self, records: impl IntoIterator<Item: IntoRecord>) {
        let request = async_nats::Request::new()
            .timeout(None)
            .payload(batch(records).encode_to_vec().into());
        let ack = within("the input stream", self.client.send_request(RECORDS, request))
            .await
            .unwrap();
        let ack: serde_json::Value = serde_json::from_slice(&ack.payload).unwrap();
        assert!(ack["seq"].as_u64() > Some(0), "{ack}");
    }

    /// Returns once the server has the subscription.
    pub(crate) async fn subscribe(&self, subject: &'static str) -> async_nats::Subscriber {
        let subscriber = self.client.subscribe(subject).await.unwrap();
        // The server answers a connection's messages in order, here with "no responders".
        self.client.request("nobody", "".into()).await.unwrap_err();
        subscriber
    }
}

const RECORDS: &str = "faultgate.default.records.api";
