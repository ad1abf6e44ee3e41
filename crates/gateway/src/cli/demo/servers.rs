//! The demo's children: a private nats-server, if one is installed, and a gateway.

use std::{
    env, io,
    net::{SocketAddr, TcpListener},
    process::Stdio,
    time::Duration,
};

use futures_util::future::select_all;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStderr, Command},
};

use super::error::ServerError;
use crate::cli::connection::ADDRESS_DEFAULT;

pub(super) const START_TIMEOUT: Duration = Duration::from_secs(30);
pub(super) const OPS_ADDRESS_DEFAULT: &str = "127.0.0.1:9477";
/// Settings that are meant for the user's real gateway.
const FOREIGN_VARIABLES: [&str; 4] = ["FAULTGATE_", "NATS_", "OTEL_", "RUST_LOG"];

/// Where the servers listen.
pub(super) struct Addresses {
    /// Absent on the memory bus.
    pub(super) nats: Option<String>,
    pub(super) api: SocketAddr,
    pub(super) ops: SocketAddr,
}

/// Whatever has been started so far. It outlives a start that is interrupted, so that it can be stopped.
#[derive(Default)]
pub(super) struct Servers {
    running: Vec<Server>,
    store: Option<TempDir>,
}

impl Servers {
    pub(super) async fn start(&mut self) -> Result<Addresses, ServerError> {
        let nats = self.start_nats().await?;
        let program = env::current_exe().map_err(ServerError::OwnBinary)?;
        let mut command = Command::new(program);
        command.arg("serve");
        match &nats {
            Some(url) => command.args(["--nats", url]),
            None => command.args(["--bus", "memory"]),
        };
        command.args(["--listen", or_any_port(ADDRESS_DEFAULT)]);
        command.args(["--ops-listen", or_any_port(OPS_ADDRESS_DEFAULT)]);
        command.args(["--log-format", "json"]);
        for (name, _) in env::vars_os() {
            let text = name.to_string_lossy();
            if FOREIGN_VARIABLES.iter().any(|start| text.starts_with(start)) {
                command.env_remove(&name);
            }
        }
        command.env("FAULTGATE_API_SAMPLE_CHAT", "true");
        // So that the story need not wait 2 min for a page, and 10 s for an outage to end.
        command.env("FAULTGATE_RULES_NOTIFY_AFTER", "3s");
        command.env("FAULTGATE_RULES_SUCCESS_QUIET", "2s");
        let gateway = self.spawn("the gateway", command).map_err(ServerError::StartGateway)?;
        let (api, ops) = gateway.await_line(listening).await?;
        Ok(Addresses { nats, api, ops })
    }

    /// Returns its URL, or nothing if none is installed.
    async fn start_nats(&mut self) -> Result<Option<String>, ServerError> {
        let chosen = env::var_os("NATS_SERVER").filter(|path| !path.is_empty());
        let program = chosen.clone().unwrap_or("nats-server".into());
        let store = TempDir::with_prefix("faultgate-demo-").map_err(ServerError::TemporaryFolder)?;
        let mut command = Command::new(&program);
        command
            .args(["--addr", "127.0.0.1", "--port", "-1", "--jetstream", "--store_dir"])
            .arg(store.path());
        self.store = Some(store);
        match self.spawn("nats-server", command) {
            Ok(server) => server.await_line(nats_url).await.map(Some),
            Err(error) if error.kind() == io::ErrorKind::NotFound && chosen.is_none() => Ok(None),
            Err(source) => Err(ServerError::StartNats { program, source }),
        }
    }

    fn spawn(&mut self, name: &'static str, mut command: Command) -> io::Result<&mut Server> {
        let mut child = command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()?;
        let log = BufReader::new(child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?).lines();
        let index = self.running.len();
        self.running.push(Server {
            name,
            child,
            log,
            last_line: String::new(),
        });
        Ok(&mut self.running[index])
    }

    /// Drains the logs, so that no server blocks on a full pipe, until one of them exits.
    pub(super) async fn exited(&mut self) -> ServerError {
        let exits = self.running.iter_mut().map(|server| {
            Box::pin(async {
                loop {
                    if let Err(why) = server.next_line().await {
                        return why;
                    }
                }
            })
        });
        select_all(exits).await.0
    }

    /// Kills the servers, since nothing they hold is worth a flush, and then removes the store.
    pub(super) async fn stop(mut self) {
        for server in self.running.iter_mut().rev() {
            let _ = server.child.kill().await;
        }
    }
}

struct Server {
    name: &'static str,
    child: Child,
    log: Lines<BufReader<ChildStderr>>,
    last_line: String,
}

impl Server {
    async fn next_line(&mut self) -> Result<&str, ServerError> {
        match self.log.next_line().await {
            Ok(Some(line)) => self.last_line = line,
            _ => {
                return Err(ServerError::Stopped {
                    name: self.name,
                    last_line: self.last_line.clone(),
                });
            }
        }
        Ok(&self.last_line)
    }

    async fn await_line<T>(&mut self, read: impl Fn(&str) -> Option<T>) -> Result<T, ServerError> {
        let search = async {
            loop {
                if let Some(found) = read(self.next_line().await?) {
                    return Ok(found);
                }
            }
        };
        let found = tokio::time::timeout(START_TIMEOUT, search).await;
        found.unwrap_or_else(|_| {
            Err(ServerError::SlowStart {
                name: self.name,
                last_line: self.last_line.clone(),
            })
        })
    }
}

fn or_any_port(address: &str) -> &str {
    if TcpListener::bind(address).is_ok() {
        address
    } else {
        "127.0.0.1:0"
    }
}

/// The address in the line that nats-server logs once it listens.
fn nats_url(line: &str) -> Option<String> {
    let (_, address) = line.split_once("client connections on ")?;
    Some(format!("nats://{}", address.trim()))
}

/// The addresses in the gateway's `listening` log line.
fn listening(line: &str) -> Option<(SocketAddr, SocketAddr)> {
    let line: serde_json::Value = serde_json::from_str(line).ok()?;
    let address = |name: &str| line[name].as_str()?.parse().ok();
    address("api")
        .zip(address("ops"))
        .filter(|_| line["message"] == "listening")
}
