//! What the passing of time does: expiry, resets, and the escalation to `notify`.

use faultgate_proto::v1::EndReason;

use super::{
    DAY, MINUTE, Model, SECOND, Time,
    conditions::{Condition, Kind},
};

const TIER_A_QUIET: Time = 30 * DAY;
const TIER_B_QUIET: Time = 5 * MINUTE;
const TIER_C_QUIET: Time = DAY;
const NOTIFY_AFTER: Time = 2 * MINUTE;
/// Quiet operations are looked for on each half minute of the clock.
const LOOK_EVERY: Time = 30 * SECOND;

impl Condition {
    /// When its latest failure's retry is due, or else when that failure came.
    fn active_until(&self) -> Time {
        self.retry_at.unwrap_or(self.last_seen)
    }

    /// When and how it ends if nothing more is heard.
    fn natural_end(&self) -> (Time, EndReason) {
        if let Some(end) = self.delayed_end {
            return end;
        }
        let expiry = self.expires_at();
        match self.resets_at() {
            Some(reset) if reset <= expiry => (reset, EndReason::Reset),
            _ => (expiry, EndReason::Expired),
        }
    }

    fn resets_at(&self) -> Option<Time> {
        if ![Kind::Block, Kind::Pause, Kind::Degraded].contains(&self.key.kind) {
            return None;
        }
        let reset_at = self.reset_at?;
        // Failures that go on past their reset stay one condition, until they stop for a second.
        Some(if reset_at <= self.last_seen {
            self.last_seen + SECOND
        } else {
            reset_at
        })
    }

    fn expires_at(&self) -> Time {
        match self.key.kind {
            Kind::Block => self.active_until() + TIER_A_QUIET,
            Kind::Degraded if self.reset_at.is_some() => self.active_until() + TIER_A_QUIET,
            Kind::Outage => {
                let retries = self.operations.iter().map(|operation| operation.active_until);
                retries.fold(self.active_until(), Time::max) + TIER_B_QUIET
            }
            Kind::Silence | Kind::Pause | Kind::Degraded | Kind::OneOff => self.active_until() + TIER_C_QUIET,
        }
    }

    /// Tier B becomes `notify` two minutes after it opened, given a sign that it is still failing then.
    fn notifies_at(&self) -> Option<Time> {
        let due = self.opened_at + NOTIFY_AFTER;
        let still_failing = match self.key.kind {
            Kind::Outage => self.active_until() >= due,
            Kind::Silence => true,
            _ => false,
        };
        let may_get_louder = !self.long_lasting && !self.key.silent && self.delayed_end.is_none();
        (still_failing && may_get_louder).then_some(due)
    }
}

impl Model {
    pub(crate) fn wait(&mut self, span: Time) {
        let until = self.now + span;
        while let Some(due) = self.deadlines().into_iter().filter(|&due| due <= until).min() {
            self.now = self.now.max(due);
            self.do_what_is_due();
        }
        self.now = until;
    }

    /// Every time at which something is due.
    fn deadlines(&self) -> Vec<Time> {
        let mut deadlines = Vec::new();
        for condition in &self.conditions {
            deadlines.push(condition.natural_end().0);
            deadlines.extend(condition.notifies_at());
            for operation in &condition.operations {
                let forgotten_at = operation.forgotten_at(condition.key.kind);
                deadlines.extend(forgotten_at.map(|at| at.next_multiple_of(LOOK_EVERY)));
            }
        }
        deadlines.extend(self.components.iter().map(|component| component.silent_at));
        deadlines.extend(self.guards.iter().map(|guard| guard.forgotten_at));
        deadlines.extend(self.comebacks.iter().map(|comebacks| comebacks.forgotten_at));
        deadlines.extend(self.quotas.iter().map(|quota| quota.forgotten_at));
        deadlines
    }

    fn do_what_is_due(&mut self) {
        let now = self.now;
        for key in self.keys_where(|condition| condition.natural_end().0 <= now) {
            let (_, reason) = self.find(&key).unwrap().natural_end();
            self.end(&key, reason);
        }
        for key in self.keys_where(|condition| condition.notifies_at().is_some_and(|at| at <= now)) {
            self.note(if key.kind == Kind::Outage {
                "notify: a long outage"
            } else {
                "notify: a long silence"
            });
            self.find(&key).unwrap().long_lasting = true;
        }
        self.guards.retain(|guard| guard.forgotten_at > now);
        self.comebacks.retain(|comebacks| comebacks.forgotten_at > now);
        self.quotas.retain(|quota| quota.forgotten_at > now);
        self.report_silent_components();
        if now.is_multiple_of(LOOK_EVERY) {
            self.forget_quiet_operations();
        }
    }
}
