//! The replicas of one deployment.

use std::ffi::OsStr;

use tokio::sync::watch;
use tonic::transport::Channel;

use super::*;

pub(crate) struct Fleet {
    pub gateways: Vec<Gateway>,
    /// Where subscribers may connect, as a load balancer would know it.
    channels: watch::Sender<Vec<Channel>>,
    url: String,
    config: String,
    started: usize,
}

impl Fleet {
    pub(crate) fn new(url: &str, config: &str) -> Self {
        let (gateways, channels, started) = Default::default();
        Self {
            gateways,
            channels,
            url: url.into(),
            config: config.into(),
            started,
        }
    }

    /// Returns once it listens.
    pub(crate) async fn add(&mut self, flags: &[&str]) -> &Gateway {
        self.add_of(&Gateway::program(), flags, &[]).await
    }

    /// Like `add`, with any build of `faultgate` and with these variables.
    pub(crate) async fn add_of(&mut self, program: &OsStr, flags: &[&str], variables: &[(&str, &str)]) -> &Gateway {
        self.started += 1;
        let mut builder = Gateway::of(program, &["--nats", &self.url])
            .flags(flags)
            .config(&self.config);
        for (name, value) in variables {
            builder = builder.env(name, value);
        }
        let gateway = builder
            .env("FAULTGATE_INSTANCE", &format!("gateway-{}", self.started))
            .spawn()
            .await;
        self.channels
            .send_modify(|channels| channels.push(gateway.channel.clone()));
        self.gateways.push(gateway);
        self.gateways.last().unwrap()
    }

    /// It gets no new subscribers, but keeps those that it has.
    pub(crate) fn remove(&mut self, index: usize) -> Gateway {
        self.channels.send_modify(|channels| drop(channels.remove(index)));
        self.gateways.remove(index)
    }

    pub(crate) fn kill(&mut self, index: usize) {
        drop(self.remove(index));
    }

    /// The index of a gateway that owns a lane.
    pub(crate) async fn owner(&self) -> usize {
        let mut owner = None;
        eventually("an owner", async || {
            owner = self.each("faultgate_owner").await.iter().position(|&lanes| lanes > 0.0);
            owner.is_some()
        })
        .await;
        owner.unwrap()
    }

    pub(crate) async fn each(&self, metric: &str) -> Vec<f64> {
        futures_util::future::join_all(self.gateways.iter().map(|gateway| gateway.metric(metric))).await
    }

    pub(crate) async fn metric(&self, name: &str) -> f64 {
        self.each(name).await.iter().sum()
    }

    /// A subscriber that resumes on any gateway of the fleet.
    pub(crate) async fn ledger(&self, lane: &str) -> Ledger {
        let ledger = Ledger::open(
            self.channels.subscribe(),
            SubscribeRequest {
                lane: lane.into(),
                ..everything()
            },
        );
        ledger.until("a snapshot", |book| book.snapshots > 0).await;
        ledger
    }
}
