//! `faultgate health`: asks the ops port, for probes in an image that has no curl.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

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

pub(super) async fn run(Args { ready, mut ops }: Args) -> Result<(), String> {
    if ops.ip().is_unspecified() {
        ops.set_ip(if ops.is_ipv4() {
            Ipv4Addr::LOCALHOST.into()
        } else {
            Ipv6Addr::LOCALHOST.into()
        });
    }
    let ask = async {
        // No roots: it is plain HTTP, and the image may have none to load.
        let client = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .timeout(Duration::from_secs(2))
            .build()?;
        let response = client
            .get(format!("http://{ops}/{}", if ready { "readyz" } else { "healthz" }))
            .send()
            .await?;
        reqwest::Result::Ok((response.status().is_success(), response.text().await?))
    };
    let (healthy, said) = ask
        .await
        .map_err(|_| format!("no gateway answers at {ops}; start one, or give --ops"))?;
    if !healthy {
        return Err(said.trim().escape_debug().to_string());
    }
    super::print(&said);
    Ok(())
}
