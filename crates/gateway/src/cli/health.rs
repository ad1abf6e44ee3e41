//! `faultgate health`: asks the ops port, for probes in an image that has no curl.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use super::output;
use crate::config::OPS_LISTEN;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Ask whether it is ready, which takes NATS and an owner for every lane
    #[arg(long)]
    ready: bool,
    /// The gateway's ops address
    #[arg(long, env = "FAULTGATE_OPS_LISTEN", default_value_t = OPS_LISTEN, value_name = "ADDR")]
    ops: SocketAddr,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum HealthError {
    #[error("no gateway answers at {0}; start one, or give --ops")]
    NoAnswer(SocketAddr),
    /// With the gateway's own words.
    #[error("{}", .0.trim().escape_debug())]
    Unhealthy(String),
}

struct Answer {
    healthy: bool,
    text: String,
}

pub(super) async fn run(Args { ready, mut ops }: Args) -> Result<(), HealthError> {
    if ops.ip().is_unspecified() {
        ops.set_ip(if ops.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let path = if ready { "readyz" } else { "healthz" };
    let answer = ask(ops, path).await.map_err(|_| HealthError::NoAnswer(ops))?;
    if !answer.healthy {
        return Err(HealthError::Unhealthy(answer.text));
    }
    output::say(&answer.text);
    Ok(())
}

async fn ask(ops: SocketAddr, path: &str) -> reqwest::Result<Answer> {
    // No root certificates: it is plain HTTP, and the image may have none to load.
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .timeout(Duration::from_secs(2))
        .build()?;
    let response = client.get(format!("http://{ops}/{path}")).send().await?;
    Ok(Answer {
        healthy: response.status().is_success(),
        text: response.text().await?,
    })
}
