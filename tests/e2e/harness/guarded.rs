//! A private nats-server that does not let just anyone in.

use std::process::Command;

use tempfile::TempDir;

use super::{Files, process::Process};

pub(crate) struct GuardedNats {
    /// `127.0.0.1:PORT`
    pub address: String,
    pub process: Process,
    _files: (Files, TempDir),
}

impl GuardedNats {
    pub(crate) async fn start(config: &str) -> Self {
        let (files, store) = (Files::new(), TempDir::new().unwrap());
        let mut command = Command::new(std::env::var_os("NATS_SERVER").unwrap_or("nats-server".into()));
        command
            .args([
                "-a",
                "127.0.0.1",
                "-p",
                "-1",
                "-c",
                &files.write("nats.conf", config),
                "-sd",
            ])
            .arg(store.path());
        let process = Process::spawn(&mut command).expect("cannot run nats-server; `make test` fetches it");
        let line = process.logged("Listening for client connections on").await;
        process.logged("Server is ready").await;
        Self {
            address: line.rsplit(' ').next().unwrap().into(),
            process,
            _files: (files, store),
        }
    }
}
