//! What a lane tells the metrics.

use std::sync::Arc;

use faultgate_core::model::tally::{StandingChanges, Tally};
use faultgate_proto::Named;
use faultgate_proto::v1::{GapReason, NoticeKind, Tier, TroubleKind};
use parking_lot::Mutex;

use super::series::{Series, tier_label};
use super::table;

/// The metrics of one lane. Clones share their series; without a recorder, nothing is recorded.
#[derive(Clone)]
pub(crate) struct LaneMetrics(Arc<Mutex<Series>>);

impl LaneMetrics {
    /// Registers the gateway's own series for `lane`, at zero.
    pub(crate) fn new(lane: &str, services_max: usize) -> Self {
        let mut series = Series::new(lane, services_max);
        for metric in [
            table::FRAMES,
            table::JOURNAL_BYTES,
            table::CHECKPOINTS,
            table::HANDOVERS,
            table::UNTRACKED,
            table::ESTIMATED,
            table::REFUSED_RECORDS,
            table::INPUT_DUPLICATES,
        ] {
            series.add(metric, &[], 0.0);
        }
        for metric in [
            table::INPUT_LAG,
            table::BUS_CONNECTED,
            table::SUBSCRIBERS,
            table::STATE_BYTES,
        ] {
            series.set(metric, &[], 0.0);
        }
        for reason in [
            GapReason::InputEvicted,
            GapReason::InputReset,
            GapReason::SdkDropped,
            GapReason::SpoolLost,
        ] {
            series.add(table::INPUT_LOST, &[&reason.name()], 0.0);
        }
        for reason in [GapReason::CursorExpired, GapReason::JournalReset, GapReason::TooSlow] {
            series.add(table::SUBSCRIBER_RESETS, &[&reason.name()], 0.0);
        }
        NoticeKind::all().for_each(|kind| series.add(table::NOTICES, &[&kind.name()], 0.0));
        Tier::all().for_each(|tier| series.add(table::EVICTIONS, &[tier_label(tier)], 0.0));
        TroubleKind::all().for_each(|kind| series.set(table::TROUBLE, &[&kind.name()], 0.0));
        Self(Arc::new(Mutex::new(series)))
    }

    /// Counts a stored frame's tally. An empty one still ages the recovery ratio.
    pub(crate) fn record(&self, tally: &Tally, now_ms: u64) {
        let mut series = self.0.lock();
        for (counter, &amount) in &tally.counts {
            if amount.is_finite() && amount >= 0.0 {
                series.count(counter, amount, now_ms);
            }
        }
        for ((service, category), times) in &tally.recoveries {
            for &took_ms in times {
                series.recovered(service, *category, took_ms);
            }
        }
        series.age_ratios(now_ms);
    }

    /// Brings the gauges of what stands up to date.
    pub(crate) fn change_standing(&self, changes: &StandingChanges) {
        self.0.lock().change_standing(changes);
    }

    /// Says that the next changes are those of a new engine, which counts from zero.
    pub(crate) fn forget_standing(&self) {
        self.0.lock().forget_standing();
    }

    /// Says whether this replica owns the lane. One that does not stops reporting what only the owner
    /// knows, so that a sum over replicas stays true.
    pub(crate) fn owner(&self, owner: bool) {
        let mut series = self.0.lock();
        series.set(table::OWNER, &[], owner.into());
        if !owner {
            series.set(table::INPUT_LAG, &[], 0.0);
            series.set(table::STATE_BYTES, &[], 0.0);
            series.hide_standing();
            series.forget_ratios();
        }
    }

    /// Counts a handover to another replica.
    pub(crate) fn handover(&self) {
        self.0.lock().add(table::HANDOVERS, &[], 1.0);
    }

    /// Counts a frame written to the journal.
    pub(crate) fn frame(&self, bytes: usize) {
        let mut series = self.0.lock();
        series.add(table::FRAMES, &[], 1.0);
        series.add(table::JOURNAL_BYTES, &[], bytes as f64);
    }

    /// Counts a checkpoint written to the journal.
    pub(crate) fn checkpoint(&self) {
        self.0.lock().add(table::CHECKPOINTS, &[], 1.0);
    }

    /// Sets how many input messages wait to be read.
    pub(crate) fn input_lag(&self, messages: u64) {
        self.0.lock().set(table::INPUT_LAG, &[], messages as f64);
    }

    /// Sets the size of the lane's state.
    pub(crate) fn state_bytes(&self, bytes: usize) {
        self.0.lock().set(table::STATE_BYTES, &[], bytes as f64);
    }

    /// Says whether the bus can be reached.
    pub(crate) fn bus_connected(&self, connected: bool) {
        self.0.lock().set(table::BUS_CONNECTED, &[], connected.into());
    }

    /// Sets how many subscribers are connected.
    pub(crate) fn subscribers(&self, count: usize) {
        self.0.lock().set(table::SUBSCRIBERS, &[], count as f64);
    }

    /// Counts a subscriber that had to start again from a snapshot.
    pub(crate) fn reset(&self, reason: GapReason) {
        self.0.lock().add(table::SUBSCRIBER_RESETS, &[&reason.name()], 1.0);
    }

    /// Says whether the gateway has this kind of trouble.
    pub(crate) fn trouble(&self, kind: TroubleKind, present: bool) {
        self.0.lock().set(table::TROUBLE, &[&kind.name()], present.into());
    }
}
