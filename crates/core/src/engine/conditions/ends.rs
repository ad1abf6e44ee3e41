//! When each condition ends or escalates, and what postpones or hastens that.

use faultgate_proto::{journal::Timing, v1::EndReason};

use super::{Conditions, lifecycle};
use crate::{
    Millis,
    model::{names::ConditionNumber, settings::Rules},
};

impl Conditions {
    /// Keeps a condition from expiring, and calls off an end that it was waiting for.
    pub(crate) fn renew(&mut self, number: ConditionNumber, timing: Timing, now: Millis, rules: &Rules) {
        let Some(progress) = self.progress_mut(number) else {
            return;
        };
        progress.last_seen = now;
        progress.timing = Some(timing);
        let quiet_since = (progress.ending != 0).then_some(progress.ending_since);
        if let Some(quiet_since) = quiet_since {
            self.note_return(number, now.saturating_sub(quiet_since), rules);
            self.call_off_end(number);
        }
        self.reschedule(number, rules);
    }

    /// A condition is back after a quiet of `gap`, so if it is flapping it needs more than that to end.
    pub(crate) fn note_return(&mut self, number: ConditionNumber, gap: Millis, rules: &Rules) {
        if self.get(number).is_some_and(|entry| entry.description.flapping)
            && let Some(progress) = self.progress_mut(number)
        {
            progress.flap_quiet = lifecycle::grown_quiet(progress.flap_quiet, gap, rules);
        }
    }

    /// Has a condition end at `at` unless it fails again. An earlier end that it is waiting for stays.
    pub(crate) fn end_at(
        &mut self,
        number: ConditionNumber,
        reason: EndReason,
        at: Millis,
        now: Millis,
        rules: &Rules,
    ) {
        let Some(entry) = self.get(number) else { return };
        let is_waiting = entry.progress.ending != 0;
        if is_waiting && lifecycle::escalation_or_end(entry, rules).0 <= at {
            return;
        }
        self.reshelve(number, |progress| {
            progress.set_ending(reason);
            progress.ends_at = at;
            if !is_waiting {
                progress.ending_since = now;
            }
        });
        self.reschedule(number, rules);
    }

    pub(crate) fn call_off_end(&mut self, number: ConditionNumber) {
        self.reshelve(number, |progress| {
            progress.ending = 0;
            progress.ends_at = 0;
            if let Some(calls) = &mut progress.calls {
                calls.show_recovery = false;
            }
        });
    }

    /// An operation has ended, and the retry that the condition shows may have been its own. After a
    /// success, the time at which a limit lifts may move earlier too.
    pub(crate) fn forget_waits(&mut self, number: ConditionNumber, after_success: bool, rules: &Rules) {
        if let Some(timing) = self.progress_mut(number).and_then(|progress| progress.timing.as_mut()) {
            timing.retry_at = 0;
            if after_success && timing.throttled {
                timing.reset_at = 0;
            }
        }
        self.reschedule(number, rules);
    }

    /// Sets when an operation of the condition will have been retrying for long enough to page.
    pub(crate) fn set_overdue_at(&mut self, number: ConditionNumber, at: Option<Millis>, rules: &Rules) {
        if let Some(progress) = self.progress_mut(number) {
            progress.overdue_at = at.unwrap_or(0);
        }
        self.reschedule(number, rules);
    }

    pub(crate) fn next_deadline(&self) -> Option<Millis> {
        self.timers.next()
    }

    /// A condition that may be due to escalate or end. Its timer is spent until it is scheduled again.
    pub(crate) fn pop_due(&mut self, now: Millis) -> Option<ConditionNumber> {
        self.timers.pop(now)
    }

    /// Makes sure that a condition's timer fires no later than its next transition.
    pub(crate) fn reschedule(&mut self, number: ConditionNumber, rules: &Rules) {
        if let Some(entry) = self.table.get(number) {
            let (due, _) = lifecycle::next(entry, rules);
            self.schedule(number, due);
        }
    }

    pub(crate) fn schedule(&mut self, number: ConditionNumber, due: Millis) {
        self.timers.set_no_later_than(number, due);
    }

    pub(crate) fn reschedule_all(&mut self, rules: &Rules) {
        for entry in self.table.all() {
            let (due, _) = lifecycle::next(entry, rules);
            self.timers.set_no_later_than(entry.number(), due);
        }
    }
}
