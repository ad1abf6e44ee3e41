//! What the passing of time does: expiry, resets, and the escalation to `notify`.

use faultgate_proto::v1::EndReason;

use super::{
    DAY, LONGEST_WAIT, Model, NOTIFY_AFTER, SECOND, TIER_B_QUIET, Time,
    conditions::{Condition, Key, Kind},
};

const TIER_A_QUIET: Time = 30 * DAY;
const TIER_C_QUIET: Time = DAY;
/// Quiet operations are looked for on each half minute of the clock.
const LOOK_EVERY: Time = 30 * SECOND;

impl Condition {
    /// When it may next be tried, or else when it last failed.
    fn active_until(&self) -> Time {
        let limit_lifts_at = self
            .waits
            .reset_at
            .filter(|_| self.waits.throttled && self.key.kind == Kind::Outage);
        let next_try = self.waits.retry_at.max(limit_lifts_at).unwrap_or(0);
        next_try.clamp(self.last_seen, self.last_seen + LONGEST_WAIT)
    }

    /// When and how it ends if nothing more is heard.
    fn natural_end(&self) -> (Time, EndReason) {
        if let Some(end) = self.delayed_end {
            return (end.at, end.reason);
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
        let reset_at = self.waits.reset_at?;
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
            Kind::Degraded if self.waits.reset_at.is_some() => self.active_until() + TIER_A_QUIET,
            Kind::Outage | Kind::Circuit => {
                let retries = self.operations.iter().map(|operation| operation.active_until);
                retries.fold(self.active_until().max(self.retries_due), Time::max) + TIER_B_QUIET
            }
            Kind::Silence | Kind::Pause | Kind::Degraded | Kind::Surge | Kind::OneOff => {
                self.active_until() + TIER_C_QUIET
            }
        }
    }

    /// When a silence or a circuit pages, or when an outage's operations are looked at for one that is overdue.
    fn may_page_at(&self) -> Option<Time> {
        match self.key.kind {
            _ if self.pages || self.delayed_end.is_some() => None,
            Kind::Outage | Kind::Circuit => self.overdue_at,
            Kind::Silence => Some(self.opened_at + NOTIFY_AFTER),
            _ => None,
        }
    }

    fn due_at(&self) -> Time {
        self.natural_end().0.min(self.may_page_at().unwrap_or(Time::MAX))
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
            deadlines.push(condition.due_at());
            for operation in &condition.operations {
                let forgotten_at = operation.forgotten_at(condition.key.kind);
                deadlines.extend(forgotten_at.map(|at| at.next_multiple_of(LOOK_EVERY)));
            }
        }
        deadlines.extend(self.components.iter().map(|component| component.silent_at));
        deadlines.extend(self.guards.iter().map(|guard| guard.forgotten_at));
        deadlines.extend(self.comebacks.iter().map(|comebacks| comebacks.forgotten_at));
        deadlines.extend(self.quotas.iter().map(|quota| quota.forgotten_at));
        deadlines.extend(self.outages.iter().map(|outage| outage.stops_at()));
        deadlines.extend(self.rates.iter().map(|rate| rate.due_at()));
        deadlines.extend(self.watches.iter().filter_map(|watch| watch.review_at));
        deadlines
    }

    fn end_or_page(&mut self, key: &Key) {
        let condition = self.find(key).unwrap();
        let (ends_at, reason) = condition.natural_end();
        if condition.due_at() < ends_at && key.kind == Kind::Silence {
            condition.pages = true;
            self.note("page: a long silence");
        } else if condition.due_at() < ends_at && key.kind == Kind::Circuit {
            self.page_if_first(key);
        } else if condition.due_at() < ends_at {
            self.page_if_overdue(key);
        } else if [EndReason::Recovered, EndReason::Reconnected].contains(&reason) {
            self.end_as_recovered(key, reason);
        } else {
            self.end(key, reason);
        }
    }

    fn do_what_is_due(&mut self) {
        let now = self.now;
        while let Some(first) = self.conditions.iter().min_by_key(|condition| condition.due_at())
            && first.due_at() <= now
        {
            self.end_or_page(&first.key.clone());
        }
        self.review_circuits();
        self.stop_quiet_clocks();
        self.review_surges();
        self.guards.retain(|guard| guard.forgotten_at > now);
        self.comebacks.retain(|comebacks| comebacks.forgotten_at > now);
        self.quotas.retain(|quota| quota.forgotten_at > now);
        self.report_silent_components();
        if now.is_multiple_of(LOOK_EVERY) {
            self.forget_quiet_operations();
        }
    }
}
