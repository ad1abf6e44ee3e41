//! Alertmanager and webhooks: subscribers inside the gateway that run while it owns a lane.
//!
//! Each has a task of its own and reads the feed at its receiver's pace, so nothing is queued for it. The
//! owner puts their positions into its frames, and the next owner goes on from there.

mod alert;
mod alertmanager;
mod outlet;
mod receiver;
mod signature;
#[cfg(test)]
mod tests;
mod webhook;

use std::{sync::Arc, time::Duration};

use alertmanager::Alertmanager;
use faultgate_proto::journal::{Lease, OutputStep};
use outlet::{Outlet, Progress};
use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;
use webhook::Webhook;

use crate::{
    config::{Config, LaneName},
    lanes::{Lane, RunningOutputs, StartOutputs},
};

/// More are refused. The journal also keeps the positions of up to this many that the owner does not have.
const OUTPUTS_MAX: usize = 16;
/// How long a stopping owner lets its outputs send what is left.
const FINISH: Duration = Duration::from_millis(800);

/// The outputs in a config.
#[derive(Default)]
pub(crate) struct Outputs(Vec<Output>);

struct Output {
    /// Such as `webhook/pager` or `alertmanager/1`: its key in the journal, and its label in metrics.
    name: String,
    /// Every lane if empty.
    lanes: Vec<LaneName>,
    kind: Kind,
}

enum Kind {
    Alertmanager(Arc<Alertmanager>),
    Webhook(Arc<Webhook>),
}

impl Outputs {
    /// Reads every file that the settings name, and sends nothing. The error has a line for each faulty output.
    pub(crate) fn load(config: &Config) -> Result<Self, String> {
        let (mut outputs, mut mistakes) = (Vec::new(), Vec::new());
        match Alertmanager::load(&config.alertmanager) {
            Ok(cluster) => outputs.extend((1..).zip(cluster).map(|(number, member)| Output {
                name: format!("alertmanager/{number}"),
                lanes: config.alertmanager.filter.lanes.clone(),
                kind: Kind::Alertmanager(member.into()),
            })),
            Err(cause) => mistakes.push(format!("alertmanager: {cause}")),
        }
        for settings in &config.webhooks {
            let (name, lanes) = (format!("webhook/{}", settings.name), settings.filter.lanes.clone());
            match Webhook::load(settings) {
                Ok(webhook) => outputs.push(Output {
                    name,
                    lanes,
                    kind: Kind::Webhook(webhook.into()),
                }),
                Err(cause) => mistakes.push(format!("webhook {}: {cause}", settings.name)),
            }
        }
        if outputs.len() > OUTPUTS_MAX {
            mistakes.push(format!(
                "there are over {OUTPUTS_MAX} webhooks and Alertmanagers; let one receiver fan out"
            ));
        }
        if mistakes.is_empty() {
            Ok(Self(outputs))
        } else {
            Err(mistakes.join("\n"))
        }
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|output| output.name.as_str()).collect()
    }
}

impl StartOutputs for Outputs {
    fn start(&self, lane: &Arc<Lane>) -> Box<dyn RunningOutputs> {
        let mut positions = lane
            .hub
            .read(|committed| committed.positions.0.clone())
            .unwrap_or_default();
        let (mut tasks, mut outputs, finishing) = (JoinSet::new(), Vec::new(), CancellationToken::new());
        for Output { name, lanes, kind } in &self.0 {
            if lanes.is_empty() || lanes.iter().any(|own| own.0 == lane.name()) {
                let outlet = Outlet::new(
                    lane,
                    name,
                    positions.remove(name).unwrap_or_default(),
                    finishing.clone(),
                );
                outputs.push(Arc::clone(&outlet.progress));
                match kind {
                    Kind::Alertmanager(alertmanager) => tasks.spawn(Arc::clone(alertmanager).run(outlet)),
                    Kind::Webhook(webhook) => tasks.spawn(Arc::clone(webhook).run(outlet)),
                };
            }
        }
        // The others may be those of a replica with a newer config, so they stay while there is room.
        let crowded = positions.len() > OUTPUTS_MAX;
        let forget = |output| OutputStep {
            output,
            forget: true,
            ..OutputStep::default()
        };
        let forgotten = positions.into_keys().filter(|_| crowded).map(forget).collect();
        Box::new(Running {
            lane: Arc::clone(lane),
            tasks,
            outputs,
            finishing,
            forgotten,
        })
    }
}

/// A lane's outputs during one spell of ownership. Dropping it stops them.
struct Running {
    lane: Arc<Lane>,
    tasks: JoinSet<Option<()>>,
    outputs: Vec<Arc<Progress>>,
    finishing: CancellationToken,
    forgotten: Vec<OutputStep>,
}

#[async_trait::async_trait]
impl RunningOutputs for Running {
    fn is_empty(&self) -> bool {
        self.outputs.is_empty()
    }

    fn report(&mut self, lease: &mut Lease) {
        let head = self
            .lane
            .hub
            .read(|committed| committed.cursor.frame.number)
            .unwrap_or(0);
        lease.output_steps.append(&mut self.forgotten);
        let troubles = self
            .outputs
            .iter()
            .filter_map(|output| output.report(head, &mut lease.output_steps));
        lease.output_trouble = troubles.collect::<Vec<_>>().join(". ");
    }

    async fn finish(&mut self) {
        self.finishing.cancel();
        let _ = timeout(FINISH, async { while self.tasks.join_next().await.is_some() {} }).await;
        self.tasks.abort_all();
    }
}
