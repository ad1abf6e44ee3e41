//! Loads the outputs of a config, and runs them for each lane that this replica owns.

use std::{fmt::Display, sync::Arc, time::Duration};

use faultgate_proto::journal::{Lease, OutputStep};
use futures_util::future::join_all;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    error::{Mistake, OutputsError},
    format::Output,
    formats,
    outlet::{Outlet, Progress},
};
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

impl Outputs {
    /// Reads every file that the settings name, and sends nothing.
    pub(crate) fn load(config: &Config) -> Result<Self, OutputsError> {
        let mut outputs = Vec::new();
        let mut mistakes = Vec::new();
        for loaded in formats::load(config) {
            match loaded {
                Ok(output) => outputs.push(output),
                Err(mistake) => mistakes.push(mistake),
            }
        }
        if outputs.len() > OUTPUTS_MAX {
            mistakes.push(Mistake::TooMany { max: OUTPUTS_MAX });
        }
        if mistakes.is_empty() {
            Ok(Self(outputs))
        } else {
            Err(OutputsError(mistakes))
        }
    }

    pub(crate) fn names(&self) -> Vec<&str> {
        self.0.iter().map(|output| output.name.as_str()).collect()
    }

    /// Sends each output a test in the name of the first of `lanes` that it serves.
    /// Returns each output's name, with what it took or why it did not.
    pub(crate) async fn send_tests(&self, lanes: &[LaneName]) -> Vec<(&str, Result<&'static str, impl Display>)> {
        let tests = self.0.iter().map(|output| async move {
            let lane = lanes.iter().find(|lane| output.serves(&lane.0));
            let result = output.format.send_test(lane.map_or("", |lane| &lane.0)).await;
            (output.name.as_str(), result)
        });
        join_all(tests).await
    }
}

impl StartOutputs for Outputs {
    fn start(&self, lane: &Arc<Lane>) -> Box<dyn RunningOutputs> {
        let mut positions = lane
            .hub
            .read(|committed| committed.positions.0.clone())
            .unwrap_or_default();
        let mut tasks = JoinSet::new();
        let mut outputs = Vec::new();
        let finishing = CancellationToken::new();
        for output in self.0.iter().filter(|output| output.serves(lane.name())) {
            let position = positions.remove(&output.name).unwrap_or_default();
            let outlet = Outlet::new(lane, &output.name, position, finishing.clone());
            outputs.push(Arc::clone(&outlet.progress));
            tasks.spawn(Arc::clone(&output.format).run(outlet));
        }
        // The positions that are left may be those of a replica with a newer config, so they stay while there is room.
        let mut forgotten = Vec::new();
        if positions.len() > OUTPUTS_MAX {
            for output in positions.into_keys() {
                forgotten.push(OutputStep {
                    output,
                    forget: true,
                    ..OutputStep::default()
                });
            }
        }
        Box::new(Running {
            lane: Arc::clone(lane),
            tasks,
            outputs,
            finishing,
            forgotten,
        })
    }
}

/// A lane's outputs for as long as this replica owns it. Dropping it stops them.
struct Running {
    lane: Arc<Lane>,
    tasks: JoinSet<()>,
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
