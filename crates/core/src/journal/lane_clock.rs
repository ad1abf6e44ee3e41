//! A lane's time: the timestamps that NATS gives to stored messages, running on by a steady clock.
//!
//! No replica's wall clock enters into it. `steady` is always a reading of one monotonic clock, which may
//! start anywhere.
//!
//! The engine's time is the timestamp of the message in hand, and runs on by itself only when nothing is left to read.
//! The owner checks the steady clock against the timestamp of its first frame, and of another every 10 s. If the lane
//! is ahead of NATS, it writes one frame with every stored time moved back.

use std::{collections::BTreeMap, mem::take};

use faultgate_proto::journal::{ConditionKind, CountedMinute, Frame, MinuteKey, MinuteRow, Timing, TrackerKind};

use crate::{
    Millis,
    state::{counts::minute_of, operation_groups},
};

/// The two streams may be on servers whose clocks differ. Input may take the lane this far ahead of the journal.
const INPUT_LEAD_MAX: i64 = 1_000;
/// A lane that is further ahead of NATS than this is set back. A smaller lead is kept, so that jitter sets nothing back.
const LEAD_MAX: i64 = 2_000;

/// What a replica knows of NATS's clock.
#[derive(Clone, Copy, Debug)]
pub struct LaneClock {
    /// The lane's time, less the steady clock's.
    offset: i64,
    /// The most that input may raise `offset` to.
    offset_max: i64,
}

/// A timestamp of the journal's, and the readings of the steady clock between which NATS made it.
#[derive(Clone, Copy, Debug)]
pub struct Stamp {
    /// What NATS's clock showed.
    pub time: Millis,
    /// Before the message was sent.
    pub earliest: Millis,
    /// After it was known to be stored.
    pub latest: Millis,
}

impl LaneClock {
    /// A clock that shows `time` at `steady`.
    pub fn showing(time: Millis, steady: Millis) -> Self {
        let offset = difference(time, steady);
        Self {
            offset,
            offset_max: offset,
        }
    }

    /// The lane's time.
    pub fn now(&self, steady: Millis) -> Millis {
        steady.saturating_add_signed(self.offset)
    }

    /// Moves the clock as little as it takes to agree with `stamp`. It goes back only if it is surely ahead.
    pub fn correct(&mut self, stamp: Stamp) {
        let lowest = difference(stamp.time, stamp.latest);
        let highest = difference(stamp.time, stamp.earliest);
        if self.offset > highest.saturating_add(LEAD_MAX) {
            self.offset = highest;
        }
        self.offset = self.offset.max(lowest);
        // After a slow write the clock may be behind by as long as that took, and input is trusted to make that up.
        self.offset_max = self.offset.max(lowest.saturating_add(INPUT_LEAD_MAX)).max(highest);
    }

    /// The time at which to count an input message with the timestamp `time`. The clock runs on from there.
    pub fn admit(&mut self, time: Millis, steady: Millis) -> Millis {
        self.offset = self.offset.max(difference(time, steady).min(self.offset_max));
        time.min(self.now(steady))
    }
}

fn difference(time: Millis, steady: Millis) -> i64 {
    let signed = |millis| i64::try_from(millis).unwrap_or(i64::MAX);
    signed(time) - signed(steady)
}

/// The frame that takes a checkpoint's state whose time is ahead back to `now`.
///
/// A deadline keeps the time that it had left, and what is dated after `now` is taken to have happened now.
/// The time at which a block or a quota resets stays, since its producer may have named it. So nothing ends early.
pub fn set_back(checkpoint: Frame, now: Millis) -> Frame {
    let lead = checkpoint.summary.unwrap_or_default().time.saturating_sub(now);
    let shift = |time: &mut Millis| *time = time.saturating_sub(lead).max(now.min(*time));
    let shift_timing = |timing: &mut Option<Timing>, is_pause: bool| {
        let Some(timing) = timing else { return };
        shift(&mut timing.retry_at);
        if is_pause || timing.throttled {
            shift(&mut timing.reset_at);
        }
    };

    let mut frame = checkpoint;
    if let Some(summary) = &mut frame.summary {
        shift(&mut summary.time);
        shift(&mut summary.full_at);
        shift(&mut summary.rates_since);
    }
    for (description, progress) in frame.descriptions.iter_mut().zip(&mut frame.progress) {
        let is_pause = description.kind() == ConditionKind::Pause;
        shift(&mut description.first_seen);
        for note in &mut description.notes {
            shift(&mut note.failed_at);
        }
        shift_timing(&mut description.timing, is_pause);
        shift_timing(&mut progress.timing, is_pause);
        shift(&mut progress.last_seen);
        shift(&mut progress.pending_since);
        shift(&mut progress.noticed_at);
        shift(&mut progress.ending_since);
        shift(&mut progress.ends_at);
        shift(&mut progress.overdue_at);
        shift(&mut progress.worked_at);
        shift(&mut progress.released_at);
        if let Some(calls) = &mut progress.calls {
            shift(&mut calls.recent_since);
            shift(&mut calls.failed_at);
        }
        if let Some(untracked) = &mut progress.untracked {
            shift(&mut untracked.active_until);
        }
    }
    for group in &mut frame.operation_groups {
        operation_groups::change_times(group, shift);
    }
    for pending_counts in &mut frame.pending_counts {
        shift(&mut pending_counts.due);
    }
    for tracker in &mut frame.trackers {
        if tracker.key.as_ref().is_none_or(|key| key.kind() != TrackerKind::Quota) {
            shift(&mut tracker.due);
        }
        tracker.reopened.iter_mut().for_each(shift);
        shift(&mut tracker.ended_at);
    }
    for outage in &mut frame.outages {
        shift(&mut outage.first_failed);
        shift(&mut outage.last_failed);
        shift(&mut outage.active_until);
        shift(&mut outage.last_occasion);
        shift(&mut outage.last_elsewhere);
        shift(&mut outage.halved_at);
        if let Some(early) = &mut outage.early {
            shift(&mut early.first_seen);
            shift(&mut early.last_seen);
        }
    }
    for rate in &mut frame.error_rates {
        shift(&mut rate.last_failed);
        shift(&mut rate.period_started);
    }
    for counts in &mut frame.counts {
        shift(&mut counts.complete_since);
        shift(&mut counts.others_complete_since);
        merge_minutes_after(&mut counts.minutes, now);
    }
    for entry in &mut frame.history {
        shift(&mut entry.first_seen);
        shift(&mut entry.last_seen);
    }
    for open in &mut frame.open_suggestions {
        shift(&mut open.suggested_at);
    }
    for sender in &mut frame.senders {
        shift(&mut sender.last_seen);
    }
    set_back_incidents(&mut frame, now, shift);
    frame
}

/// Moves the failures of the minutes after `now` into the minute of `now`.
fn merge_minutes_after(minutes: &mut Vec<CountedMinute>, now: Millis) {
    let start = minute_of(now);
    let later = minutes.split_off(minutes.partition_point(|minute| minute.start < start));
    if !later.is_empty() {
        minutes.push(CountedMinute {
            start,
            tier_a: later.iter().map(|minute| minute.tier_a).sum(),
            tier_b: later.iter().map(|minute| minute.tier_b).sum(),
            tier_c: later.iter().map(|minute| minute.tier_c).sum(),
        });
    }
}

fn set_back_incidents(frame: &mut Frame, now: Millis, shift: impl Fn(&mut Millis)) {
    for incident in &mut frame.incidents {
        shift(&mut incident.started_at);
        shift(&mut incident.last_seen);
        shift(&mut incident.paged_at);
        shift(&mut incident.quiet_since);
        shift(&mut incident.noticed_at);
        if let Some(end) = &mut incident.last_end {
            shift(&mut end.at);
        }
    }
    for service in &mut frame.incident_services {
        shift(&mut service.first_seen);
        shift(&mut service.last_seen);
        shift(&mut service.paged_at);
    }
    for hit in &mut frame.incident_hits {
        shift(&mut hit.first_seen);
        shift(&mut hit.last_seen);
    }
    for ended in &mut frame.ended_conditions {
        shift(&mut ended.ended_at);
        if let (Some(description), Some(progress)) = (&mut ended.description, &mut ended.progress) {
            shift(&mut description.first_seen);
            shift(&mut progress.last_seen);
        }
    }

    // The failures of minutes that are yet to come go to this one.
    let this_minute = minute_of(now);
    let mut minutes: BTreeMap<MinuteKey, MinuteRow> = BTreeMap::new();
    for row in take(&mut frame.incident_minutes) {
        let mut key = row.key.unwrap_or_default();
        if key.time > this_minute {
            frame.dropped_incident_minutes.push(key.clone());
            key.time = this_minute;
        }
        let sum = minutes.entry(key.clone()).or_default();
        sum.key = Some(key);
        sum.tier_a += row.tier_a;
        sum.tier_b += row.tier_b;
        sum.tier_c += row.tier_c;
    }
    frame.incident_minutes = minutes.into_values().collect();
}

#[cfg(test)]
mod tests {
    use faultgate_proto::journal::{Description, Progress, Summary, Tracker, TrackerKey};

    use super::*;
    use crate::state::State;

    const NOON: Millis = 1_800_000_000_000;
    const HOUR: Millis = 3_600_000;

    /// A clock that showed `stored` until a message was stored at noon, between steady 100 and 110.
    fn corrected(stored: Millis) -> LaneClock {
        let mut clock = LaneClock::showing(stored, 110);
        clock.correct(Stamp {
            time: NOON,
            earliest: 100,
            latest: 110,
        });
        clock
    }

    #[test]
    fn a_stamp_sets_the_clock_and_only_a_small_lead_is_kept() {
        assert_eq!(corrected(0).now(610), NOON + 500);
        assert_eq!(corrected(NOON - HOUR).now(110), NOON);
        assert_eq!(corrected(NOON + 1_500).now(110), NOON + 1_500);
        assert_eq!(corrected(NOON + HOUR).now(110), NOON + 10);
        assert_eq!(corrected(Millis::MAX).now(110), NOON + 10);
    }

    #[test]
    fn input_keeps_its_time_after_a_slow_write() {
        let mut clock = LaneClock::showing(0, 5_000);
        clock.correct(Stamp {
            time: NOON,
            earliest: 0,
            latest: 5_000,
        });
        assert_eq!(clock.admit(NOON + 4_900, 5_000), NOON + 4_900);
        assert_eq!(clock.admit(NOON + HOUR, 5_000), NOON + 5_000);
    }

    #[test]
    fn a_slow_write_sets_nothing_back() {
        let mut clock = LaneClock::showing(NOON + 20_000, 20_000);
        clock.correct(Stamp {
            time: NOON,
            earliest: 0,
            latest: 20_000,
        });
        assert_eq!(clock.now(20_000), NOON + 20_000);
    }

    #[test]
    fn input_keeps_its_own_time_unless_that_is_in_the_future() {
        let mut clock = corrected(0);
        assert_eq!(clock.admit(NOON - HOUR, 110), NOON - HOUR);
        assert_eq!(clock.admit(NOON + 7, 110), NOON + 7);
        assert_eq!(clock.now(120), NOON + 17);
        assert_eq!(clock.admit(NOON + HOUR, 110), NOON + 1_000);

        // Input from a server that stays ahead must not make the lane go back and forth.
        clock.correct(Stamp {
            time: NOON + 4_995,
            earliest: 5_110,
            latest: 5_110,
        });
        assert_eq!(clock.admit(NOON + HOUR, 5_110), NOON + 6_000);
    }

    #[test]
    fn setting_back_keeps_the_time_that_was_left_and_ends_nothing_early() {
        let ahead = NOON + HOUR;
        let timing = Some(Timing {
            retry_at: ahead + 5,
            reset_at: ahead + 9,
            ..Timing::default()
        });
        let description = |number, kind: ConditionKind| Description {
            number,
            kind: kind.into(),
            first_seen: NOON - 3,
            timing,
            ..Description::default()
        };
        let beat = TrackerKey {
            kind: TrackerKind::Beat.into(),
            ..TrackerKey::default()
        };
        let mut state = State::default();
        state.apply(&Frame {
            summary: Some(Summary {
                time: ahead,
                ..Summary::default()
            }),
            descriptions: vec![
                description(1, ConditionKind::Block),
                description(2, ConditionKind::Pause),
            ],
            progress: vec![Progress {
                number: 1,
                last_seen: ahead - 60,
                ..Progress::default()
            }],
            trackers: vec![Tracker {
                key: Some(beat),
                due: ahead + 90,
                ..Tracker::default()
            }],
            ..Frame::default()
        });

        state.apply(&set_back(state.checkpoint(), NOON));
        let after = state.checkpoint();
        assert_eq!((state.summary.time, state.summary.full_at), (NOON, 0));
        assert_eq!(
            (after.descriptions[0].first_seen, after.progress[0].last_seen),
            (NOON - 3, NOON)
        );
        let [block, pause] = [0, 1].map(|at| after.descriptions[at].timing.unwrap());
        assert_eq!(
            (block.retry_at, block.reset_at, pause.reset_at),
            (NOON + 5, ahead + 9, NOON + 9)
        );
        assert_eq!(after.trackers[0].due, NOON + 90);
    }
}
