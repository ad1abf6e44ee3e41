//! The rules that watch over time and raise conditions of their own.
//!
//! Each detector is a type in a file of its own, with [`Trackers`] for what it remembers. It reads a
//! [`Context`] and returns [`Finding`]s, which the engine carries out. To add one, write that file,
//! give it a field in [`Detectors`], and call it from the step that has what it watches for.

mod context;
mod finding;
mod flapping;
mod heartbeat;
mod quota;
mod runaway;
#[cfg(test)]
mod tests;
mod trackers;

use faultgate_proto::{
    journal::{Frame, Tracker, TrackerKind},
    v1::{EndReason, OutcomeKind},
};

pub(super) use self::{
    context::Context,
    finding::{Alarm, Finding},
};
use self::{
    finding::raised_by, flapping::Flapping, heartbeat::Heartbeats, quota::Quotas, runaway::Runaway, trackers::Trackers,
};
use super::reach::Reach;
use crate::{
    Millis,
    state::{Row, Table},
};

#[derive(Debug)]
pub(super) struct Detectors {
    pub runaway: Runaway,
    pub flapping: Flapping,
    pub quotas: Quotas,
    pub heartbeats: Heartbeats,
}

impl Detectors {
    pub(super) fn new(stored: &Table<Tracker>, salt: u64) -> Self {
        Self {
            runaway: Runaway::new(stored, salt),
            flapping: Flapping::new(stored, salt),
            quotas: Quotas::new(stored, salt),
            heartbeats: Heartbeats::new(stored, salt),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.trackers().into_iter().map(Trackers::bytes).sum()
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.trackers().into_iter().filter_map(Trackers::next_deadline).min()
    }

    /// Takes the first tracker that is due. Most are just forgotten then.
    pub(super) fn on_due(&mut self, context: &Context<'_>) -> Option<Finding> {
        let tracker = self
            .trackers_mut()
            .into_iter()
            .find_map(|trackers| trackers.pop_due(context.now))?;
        match tracker.key().kind() {
            TrackerKind::Beat => self.heartbeats.on_due(tracker, context),
            _ => None,
        }
    }

    /// Takes the tracker of an alarm that was raised, which now names its condition.
    pub(super) fn note_raised(&mut self, tracker: Tracker, context: &Context<'_>) -> Option<Finding> {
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
        let Reach {
            service, scope, code, ..
        } = reach;
        match reach.kind {
            OutcomeKind::Recovered => self.runaway.forget_within(service, scope, *code, EndReason::Recovered),
            OutcomeKind::Closed if code.is_none() => {
                let mut findings = self.runaway.forget_within(service, scope, None, EndReason::Closed);
                self.flapping.trackers.forget_within(service, scope, None);
                let quotas = self.quotas.trackers.forget_within(service, scope, None);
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
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.trackers_mut()
            .into_iter()
            .for_each(|trackers| trackers.write_changes(frame));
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
