//! The rules that watch over time and raise conditions of their own.
//!
//! Each detector is a type in a file of its own, with [`Trackers`] for what it remembers, or
//! `Watched` rows if every failure changes that. It reads a
//! [`Context`] and returns [`Finding`]s, which the engine carries out.
//!
//! To add a detector:
//!
//! 1. Write its file, and add a `TrackerKind` for its state to `proto/faultgate/journal/v1/journal.proto`.
//! 2. Add it to [`Detectors`], `new`, `trackers`, `trackers_mut` and `note_raised`, so that its state is stored. Add it
//!    to `on_due` and `note_outcome_of_scope` if they apply.
//! 3. Call it from the step that has what it watches for, and pass its findings to `act_on`, as `steps/give_ups.rs`
//!    does.
//! 4. List its code in `triage/codes/infrastructure.toml`.

mod circuit;
mod circuit_reports;
mod context;
mod finding;
mod flapping;
mod heartbeat;
mod outage_clock;
mod outages;
mod quota;
mod rate;
mod runaway;
mod surges;
#[cfg(test)]
mod tests;
mod trackers;
mod watched;

use faultgate_proto::{
    journal::{ErrorRate, Frame, Outage, Tracker, TrackerKind},
    v1::{EndReason, OutcomeKind},
};

use self::{
    circuit::Circuits,
    finding::{Memory, raised_by},
    flapping::Flapping,
    heartbeat::Heartbeats,
    outages::Outages,
    quota::Quotas,
    runaway::Runaway,
    trackers::Trackers,
};
pub(super) use self::{
    context::Context,
    finding::{Alarm, Finding},
    outages::{Need, Page},
    surges::{Surges, Surging, Unwatched},
};
use super::{lookup::Labels, reach::Reach};
use crate::{
    Millis,
    model::{names::ConditionNumber, settings::Rules},
    state::{Row, Table},
};

#[derive(Debug)]
pub(super) struct Detectors {
    pub runaway: Runaway,
    pub flapping: Flapping,
    pub quotas: Quotas,
    pub heartbeats: Heartbeats,
    pub outages: Outages,
    pub surges: Surges,
    pub circuits: Circuits,
}

impl Detectors {
    pub(super) fn new(
        stored: &Table<Tracker>,
        outages: Table<Outage>,
        error_rates: Table<ErrorRate>,
        salt: u64,
        rules: &Rules,
    ) -> Self {
        Self {
            runaway: Runaway::new(stored, salt),
            flapping: Flapping::new(stored, salt),
            quotas: Quotas::new(stored, salt),
            heartbeats: Heartbeats::new(stored, salt),
            outages: Outages::new(outages, salt, rules),
            surges: Surges::new(error_rates, salt, rules),
            circuits: Circuits::new(salt),
        }
    }

    pub(super) fn tracker_bytes(&self) -> usize {
        self.trackers().into_iter().map(Trackers::bytes).sum()
    }

    pub(super) fn watched_bytes(&self) -> usize {
        self.outages.bytes() + self.surges.bytes()
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        let of_trackers = self.trackers().into_iter().map(Trackers::next_deadline);
        of_trackers
            .chain([
                self.outages.next_deadline(),
                self.surges.next_deadline(),
                self.circuits.next_deadline(),
            ])
            .flatten()
            .min()
    }

    /// Does one thing that is due.
    pub(super) fn on_due(&mut self, context: &Context<'_>) -> Vec<Finding> {
        if self.circuits.next_deadline().is_some_and(|due| due <= context.now) {
            return self.circuits.on_due(context);
        }
        Vec::from_iter(self.on_row_due(context))
    }

    /// Most trackers are just forgotten when they are due.
    fn on_row_due(&mut self, context: &Context<'_>) -> Option<Finding> {
        let is_due = |deadline: Option<Millis>| deadline.is_some_and(|deadline| deadline <= context.now);
        if is_due(self.outages.next_deadline()) {
            return self.outages.on_due(context);
        }
        if is_due(self.surges.next_deadline()) {
            return self.surges.on_due(context);
        }
        let tracker = self
            .trackers_mut()
            .into_iter()
            .find_map(|trackers| trackers.pop_due(context.now))?;
        match tracker.key().kind() {
            TrackerKind::Beat => self.heartbeats.on_due(tracker, context),
            _ => None,
        }
    }

    /// Has its detector remember that an alarm was raised as the condition `number`.
    pub(super) fn note_raised(
        &mut self,
        alarm: Alarm,
        number: ConditionNumber,
        context: &Context<'_>,
    ) -> Option<Finding> {
        let tracker = match alarm.memory {
            Memory::Tracker(tracker) => Tracker {
                condition: number.0,
                ..tracker
            },
            Memory::Nothing => return None,
            Memory::ErrorRate(key) => {
                self.surges.note_raised(key, number, context.rules);
                return None;
            }
        };
        match tracker.key().kind() {
            TrackerKind::Quota => return (!self.quotas.trackers.keep(tracker, context)).then_some(Finding::NoRoom),
            TrackerKind::Guard => _ = self.runaway.trackers.keep(tracker, context),
            TrackerKind::Beat => self.heartbeats.note_raised(tracker, context),
            TrackerKind::Flap | TrackerKind::Unspecified => {}
        }
        None
    }

    /// A scope that recovers starts afresh with the runaway guard. One that closes is forgotten altogether.
    pub(super) fn note_outcome_of_scope(&mut self, reach: &Reach<'_>) -> Vec<Finding> {
        let Reach { service, scope, .. } = reach;
        let everything = Labels::default();
        match reach.kind {
            OutcomeKind::Recovered | OutcomeKind::FellBack => self.runaway.forget_within(reach, EndReason::Recovered),
            OutcomeKind::Closed if reach.labels == everything => {
                let mut findings = self.runaway.forget_within(reach, EndReason::Closed);
                self.flapping.trackers.forget_within(service, scope, everything);
                let quotas = self.quotas.trackers.forget_within(service, scope, everything);
                findings.extend(
                    quotas
                        .iter()
                        .filter_map(raised_by)
                        .map(|low| Finding::End(low, EndReason::Closed)),
                );
                findings.extend(self.heartbeats.forget_within(service, scope));
                findings
            }
            _ => Vec::new(),
        }
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.trackers()
            .into_iter()
            .for_each(|trackers| trackers.write_all(checkpoint));
        self.outages.write_all(checkpoint);
        self.surges.write_all(checkpoint);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.trackers_mut()
            .into_iter()
            .for_each(|trackers| trackers.write_changes(frame));
        self.outages.write_changes(frame);
        self.surges.write_changes(frame);
    }

    /// In the order of `TrackerKind`, which is their order in the state.
    fn trackers(&self) -> [&Trackers; 4] {
        [
            &self.runaway.trackers,
            &self.flapping.trackers,
            &self.quotas.trackers,
            &self.heartbeats.trackers,
        ]
    }

    fn trackers_mut(&mut self) -> [&mut Trackers; 4] {
        [
            &mut self.runaway.trackers,
            &mut self.flapping.trackers,
            &mut self.quotas.trackers,
            &mut self.heartbeats.trackers,
        ]
    }
}
