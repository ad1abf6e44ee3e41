//! The tier of a failure, and what it does to its condition. Every failure here is fully typed.

use faultgate_proto::v1::{Category, Failure, OutcomeKind, Severity, Tier};

use super::{
    DAY, Model, Time,
    conditions::{Key, Kind},
    operations::{Name, Operation},
};

const LONGEST_WAIT: Time = 31 * DAY;

fn is_warning(failure: &Failure) -> bool {
    failure.warning || failure.fallback.is_some()
}

fn is_last_attempt(failure: &Failure) -> bool {
    let retry = failure.retry.unwrap_or_default();
    !is_warning(failure) && retry.max_attempts > 0 && retry.attempt >= retry.max_attempts
}

fn tier(failure: &Failure) -> Tier {
    use Category::{Auth, Network, System, Usage};
    let critical = failure.severity() == Severity::Critical && !is_warning(failure);
    if !failure.retryable() && critical && [Usage, Auth, System].contains(&failure.category()) {
        Tier::A
    } else if failure.retryable() && [Network, System].contains(&failure.category()) && !is_last_attempt(failure) {
        Tier::B
    } else {
        Tier::C
    }
}

fn kind(failure: &Failure) -> Kind {
    match tier(failure) {
        _ if failure.fallback.is_some() => Kind::Degraded,
        _ if failure.warning => Kind::OneOff,
        Tier::A => Kind::Block,
        Tier::B => Kind::Outage,
        _ => Kind::OneOff,
    }
}

fn key(service: &str, failure: &Failure) -> Key {
    // Each component's fallback is a condition of its own.
    let fingerprint = match &failure.fallback {
        Some(fallback) if failure.fingerprint.is_empty() => &fallback.component,
        _ => &failure.fingerprint,
    };
    Key {
        service: service.into(),
        scope: failure.scope.clone(),
        category: failure.category(),
        code: failure.code.clone(),
        fingerprint: fingerprint.clone(),
        tier: tier(failure),
        kind: kind(failure),
        silent: failure.severity() == Severity::Low,
    }
}

fn reset_at(failure: &Failure) -> Option<Time> {
    Some(failure.retry?.reset_at?.millis())
}

/// When the next attempt is due: after the wait that the failure names, or else at its reset.
fn retry_at(failure: &Failure, now: Time) -> Option<Time> {
    let unsafe_to_retry = failure.partial_output || failure.may_still_be_running;
    if !failure.retryable() || unsafe_to_retry || is_last_attempt(failure) {
        return None;
    }
    let wait = match failure.retry?.after {
        Some(after) => after.millis(),
        None => reset_at(failure)?.saturating_sub(now),
    };
    Some(now + wait.min(LONGEST_WAIT))
}

impl Model {
    pub(super) fn receive_failure(&mut self, service: &str, failure: &Failure) {
        self.totals.failures += 1;
        if failure.fallback.is_some() {
            self.totals.fallbacks += 1;
        }

        let now = self.now;
        let key = key(service, failure);
        let stage = failure.work.clone().unwrap_or_default().stage;
        let rate_limited = failure.retryable() && failure.http_status == 429;
        let condition = self.open_or_renew(&key);
        let earlier_reset = condition.reset_at.filter(|&reset_at| reset_at > now);
        let still_throttled = condition.throttled && earlier_reset.is_some();
        condition.failures += 1;
        condition.stage.clone_from(&stage);
        condition.retry_at = retry_at(failure, now);
        condition.reset_at = reset_at(failure).or(earlier_reset);
        condition.throttled = rate_limited || still_throttled;
        if key.kind == Kind::Outage && still_throttled && !rate_limited {
            self.note("throttle: it lasts until its reset");
        }

        // After a warning the work carried on, so no outcome will follow. One does follow a fallback.
        if failure.warning && failure.fallback.is_none() {
            return;
        }
        let retry = failure.retry.unwrap_or_default();
        let name = Name::of(&key, &failure.correlation_id, &stage);
        let operation = Operation {
            name: name.clone(),
            stage,
            failing: true,
            promised_retry: retry.attempt > 0 || retry.after.is_some(),
            active_until: retry_at(failure, now).unwrap_or(now),
        };
        self.track(&key, operation, is_last_attempt(failure));
        if is_last_attempt(failure) {
            for key in self.finish(&name, OutcomeKind::GaveUp) {
                self.end_if_nothing_fails(&key, OutcomeKind::GaveUp);
            }
        }
    }
}
