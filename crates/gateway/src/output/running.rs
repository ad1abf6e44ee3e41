//! Runs the outputs of a lane that this replica owns, and follows a reload of their settings.
//!
//! A new output starts with what stands. A changed one keeps its place in the feed under its name. A change to a
//! `ca_file`, or to the number of URLs in `alertmanager.url_file`, takes a SIGHUP.

use std::{sync::Arc, time::Duration};

use faultgate_proto::journal::{Lease, OutputStep};
use futures_util::future::join_all;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    format::Output,
    outlet::{Outlet, Progress},
};
use crate::lanes::{Lane, RunningOutputs};

/// More are refused. The journal also keeps the positions of up to this many that the owner does not have.
pub(super) const OUTPUTS_MAX: usize = 16;
/// How long a stopping owner lets its outputs send what is left.
const FINISH: Duration = Duration::from_millis(800);
/// How long an output that a reload has retired may wait for an answer. Without one, its successor sends that again.
const RETIRE: Duration = Duration::from_secs(5);

/// A lane's outputs for as long as this replica owns it. Dropping it stops them.
pub(super) struct Running {
    lane: Arc<Lane>,
    wanted: watch::Receiver<Vec<Arc<Output>>>,
    tasks: Vec<Task>,
    forgotten: Vec<OutputStep>,
    is_stopping: bool,
}

struct Task {
    output: Arc<Output>,
    progress: Arc<Progress>,
    finishing: CancellationToken,
    handle: AbortOnDropHandle<()>,
}

impl Running {
    pub(super) fn start(lane: &Arc<Lane>, wanted: watch::Receiver<Vec<Arc<Output>>>) -> Self {
        let mut running = Self {
            lane: Arc::clone(lane),
            wanted,
            tasks: Vec::new(),
            forgotten: Vec::new(),
            is_stopping: false,
        };
        running.start_missing(&[]);
        running
    }

    /// The wanted outputs that have no task. One that has changed waits for the end of its predecessor's.
    fn missing(&self) -> Vec<Arc<Output>> {
        let mut missing = self.wanted.borrow().clone();
        missing.retain(|output| {
            let has_task = self.tasks.iter().any(|task| task.output.name == output.name);
            output.serves(self.lane.name()) && !has_task
        });
        missing
    }

    /// Starts each from its position in the journal, after the steps that are about to be stored.
    fn start_missing(&mut self, unstored: &[OutputStep]) {
        let stored = self.lane.hub.read(|committed| committed.positions.0.clone());
        let mut positions = stored.unwrap_or_default();
        for output in self.missing() {
            let mut position = positions.remove(&output.name).unwrap_or_default();
            for step in unstored.iter().filter(|step| step.output == output.name) {
                position.apply(step);
            }
            let outlet = Outlet::new(&self.lane, &output.name, position, output.retired.child_token());
            self.tasks.push(Task::spawn(output, outlet));
        }
        // The positions that are left may be those of a replica with a newer config, so they stay while there is room.
        for task in &self.tasks {
            positions.remove(&task.output.name);
        }
        if positions.len() > OUTPUTS_MAX {
            let forget = |output| OutputStep {
                output,
                forget: true,
                ..OutputStep::default()
            };
            self.forgotten = positions.into_keys().map(forget).collect();
        }
    }
}

impl Task {
    fn spawn(output: Arc<Output>, outlet: Outlet) -> Self {
        let progress = Arc::clone(&outlet.progress);
        let finishing = outlet.finishing.clone();
        let retired = output.retired.clone();
        let work = Arc::clone(&output.format).run(outlet);
        let handle = tokio::spawn(async move {
            let overdue = async {
                retired.cancelled().await;
                sleep(RETIRE).await;
            };
            tokio::select! {
                () = work => {}
                () = overdue => {}
            }
        });
        Self {
            output,
            progress,
            finishing,
            handle: AbortOnDropHandle::new(handle),
        }
    }

    fn has_retired(&self) -> bool {
        self.output.retired.is_cancelled() && self.handle.is_finished()
    }
}

#[async_trait::async_trait]
impl RunningOutputs for Running {
    fn is_empty(&self) -> bool {
        self.tasks.is_empty() && self.missing().is_empty()
    }

    fn report(&mut self, lease: &mut Lease) {
        let head = self
            .lane
            .hub
            .read(|committed| committed.cursor.frame.number)
            .unwrap_or(0);
        lease.output_steps.append(&mut self.forgotten);
        let mut troubles = Vec::new();
        self.tasks.retain(|task| {
            // Asked first, so that the steps which are then taken from a retired task are its last.
            let stays = !task.has_retired();
            let trouble = task.progress.report(head, &mut lease.output_steps);
            troubles.extend(trouble.filter(|_| stays));
            stays
        });
        lease.output_trouble = troubles.join(". ");
        if !self.is_stopping && !self.missing().is_empty() {
            self.start_missing(&lease.output_steps);
            lease.output_steps.append(&mut self.forgotten);
        }
    }

    async fn finish(&mut self) {
        self.is_stopping = true;
        for task in &self.tasks {
            task.finishing.cancel();
        }
        let unfinished = self.tasks.iter_mut().filter(|task| !task.handle.is_finished());
        let handles: Vec<_> = unfinished.map(|task| &mut task.handle).collect();
        let _ = timeout(FINISH, join_all(handles)).await;
        for task in &self.tasks {
            task.handle.abort();
        }
    }

    async fn halt(&mut self) {
        self.is_stopping = true;
        for task in self.tasks.iter_mut().filter(|task| !task.handle.is_finished()) {
            task.handle.abort();
            let _ = (&mut task.handle).await;
        }
    }
}
