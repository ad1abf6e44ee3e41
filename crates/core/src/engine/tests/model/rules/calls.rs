//! Calls, as evidence for what stands on their dependency.

use faultgate_proto::v1::{Calls, EndReason};

use super::{
    Model, SECOND, SUCCESS_QUIET, Time,
    conditions::{Condition, Key, Kind},
    holds::LATE_SUCCESSES,
    scopes::is_within,
};

/// The first calls of an outage are mostly successes from just before it, so no ratio ends a younger condition.
const YOUNGEST_TO_END: Time = 2 * SECOND;
const STRETCH: Time = 10 * SECOND;

#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    all: u64,
    failed: u64,
}

impl Counts {
    pub(super) fn add(&mut self, calls: &Calls) {
        self.all += u64::from(calls.ok) + u64::from(calls.failed);
        self.failed += u64::from(calls.failed);
    }

    /// Under 1% failing, of at least 100.
    pub(super) fn fail_rarely(self) -> bool {
        self.all >= 100 && 100 * self.failed < self.all
    }
}

/// What calls have shown of one condition.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    since_opening: Counts,
    /// A stretch ends with the first record that comes 10 s or more after its start.
    stretch: Counts,
    stretch_began: Time,
    last_failed: Time,
}

impl Condition {
    pub(super) fn was_never_down(&self) -> bool {
        self.key.kind == Kind::Outage && self.calls.is_some_and(|calls| calls.since_opening.fail_rarely())
    }
}

/// Calls speak for their own service, environment and dependency, at their scope and above it.
pub(super) fn speak_for(service: &str, calls: &Calls, key: &Key) -> bool {
    key.service == service
        && key.environment == calls.environment
        && key.dependency == calls.dependency
        && is_within(&calls.scope, &key.scope)
}

impl Model {
    pub(super) fn receive_calls(&mut self, service: &str, calls: &Calls) {
        if calls.ok == 0 && calls.failed == 0 {
            return;
        }
        self.count_towards_circuit(service, calls);
        let disproved = self.disproved_by(service, calls);
        let can_end = |key: &Key| [Kind::Block, Kind::Outage, Kind::Degraded, Kind::Circuit].contains(&key.kind);
        for key in self.keys_where(|condition| can_end(&condition.key) && speak_for(service, calls, &condition.key)) {
            if key.scope != calls.scope {
                self.note("calls: they speak for a scope above");
            }
            self.weigh(&key, calls);
        }
        for key in &disproved {
            self.release(key);
        }
        self.count_calls_in_outage(service, calls);
        if calls.ok > 0 {
            self.reset_guards_where("guard: a call that worked resets it", |pause| {
                speak_for(service, calls, pause)
            });
        }
    }

    fn weigh(&mut self, key: &Key, calls: &Calls) {
        let now = self.now;
        let is_about_to_end = self.find(key).unwrap().delayed_end.is_some();
        if key.kind == Kind::Circuit && is_about_to_end && calls.failed > 0 && self.is_disputed(key) {
            return self.note("circuit: a sick instance does not keep it open");
        }
        let condition = self.find(key).unwrap();
        if calls.ok > 0 && (condition.flap_quiet.is_some() || now >= condition.opened_at + LATE_SUCCESSES) {
            self.note_working(key, "hold: calls work in spite of a block");
        }
        let condition = self.find(key).unwrap();
        let evidence = condition.calls.get_or_insert(Evidence {
            stretch_began: now,
            ..Evidence::default()
        });
        evidence.since_opening.add(calls);
        evidence.stretch.add(calls);
        if calls.failed > 0 {
            evidence.last_failed = now;
        }
        let mut had_a_good_stretch = false;
        if now >= evidence.stretch_began + STRETCH {
            had_a_good_stretch = evidence.stretch.fail_rarely();
            evidence.stretch = Counts::default();
            evidence.stretch_began = now;
        }

        let mut last_failed = evidence.last_failed.max(condition.last_seen);
        // A flapping block must be quiet while calls are being made.
        if condition.flap_quiet.is_some() {
            last_failed = last_failed.max(condition.released_at);
        }
        let flap_quiet = condition.flap_quiet.unwrap_or(0);
        let ratios_count = key.kind == Kind::Outage && condition.waits.throttled_until(now).is_none();
        let (rule, ends_at) = if ratios_count && condition.was_never_down() {
            (
                "calls: under 1% have failed since it opened",
                condition.opened_at + YOUNGEST_TO_END,
            )
        } else if ratios_count && had_a_good_stretch {
            (
                "calls: under 1% have failed in a stretch",
                condition.last_seen + flap_quiet,
            )
        } else if calls.failed == 0 {
            ("calls: all have worked", last_failed + SUCCESS_QUIET.max(flap_quiet))
        } else if key.kind == Kind::Circuit {
            self.open_or_renew(key);
            return;
        } else {
            let recovery = condition.delayed_end.take_if(|end| end.reason == EndReason::Recovered);
            if recovery.is_some() {
                self.note("calls: failed ones call off an end");
            }
            return;
        };
        if ends_at <= now {
            self.end_as_recovered(key, EndReason::Recovered);
        } else {
            condition.end_at(ends_at, EndReason::Recovered, now);
        }
        self.note(rule);
    }
}
