//! The tier of a failure, and what it does to its condition. Every failure here is fully typed.

use std::sync::LazyLock;

use faultgate_proto::v1::{Category, Failure, OutcomeKind, Severity, Tier};

use super::{
    LONGEST_WAIT, Model, Time,
    conditions::{Key, Kind, Waits},
    operations::Name,
};
use crate::triage::{Evidence, Triage};

fn is_warning(failure: &Failure) -> bool {
    failure.warning || failure.fallback.is_some()
}

fn has_no_attempts_left(failure: &Failure) -> bool {
    let retry = failure.retry.unwrap_or_default();
    retry.max_attempts > 0 && retry.attempt >= retry.max_attempts
}

fn is_last_attempt(failure: &Failure) -> bool {
    has_no_attempts_left(failure) && !is_warning(failure)
}

/// Whether it is tier B on any attempt but the last.
fn is_retried_infrastructure(failure: &Failure) -> bool {
    failure.retryable() && [Category::Network, Category::System].contains(&failure.category())
}

fn tier(failure: &Failure) -> Tier {
    use Category::{Auth, System, Usage};
    let critical = failure.severity() == Severity::Critical && !is_warning(failure);
    if !failure.retryable() && critical && [Usage, Auth, System].contains(&failure.category()) {
        Tier::A
    } else if is_retried_infrastructure(failure) && !is_last_attempt(failure) {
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

/// The producer's, or else that of its words if it is tier C on every attempt.
fn fingerprint(failure: &Failure) -> String {
    static TRIAGE: LazyLock<Triage> = LazyLock::new(|| Triage::new(&Default::default()).unwrap());
    let is_split = tier(failure) == Tier::C && !is_retried_infrastructure(failure) && !failure.message.is_empty();
    if is_split && failure.fingerprint.is_empty() {
        TRIAGE.fingerprint(&Evidence::of(failure))
    } else {
        failure.fingerprint.clone()
    }
}

fn key(service: &str, failure: &Failure) -> Key {
    // Each component's fallback is a condition of its own.
    let fingerprint = match &failure.fallback {
        Some(fallback) if failure.fingerprint.is_empty() => fallback.component.clone(),
        _ => fingerprint(failure),
    };
    Key {
        service: service.into(),
        scope: failure.scope.clone(),
        category: failure.category(),
        code: failure.code.clone(),
        fingerprint,
        tier: tier(failure),
        kind: kind(failure),
        silent: failure.severity() == Severity::Low,
        environment: failure.environment.clone(),
        dependency: failure.dependency.clone(),
        folded: false,
    }
}

fn is_safe_to_retry(failure: &Failure) -> bool {
    failure.retryable() && !is_last_attempt(failure) && !failure.partial_output && !failure.may_still_be_running
}

/// A rate limit lifts after the wait that it names. A retry is due after its wait, or else at the reset.
fn waits(failure: &Failure, now: Time) -> Waits {
    let retry = failure.retry.unwrap_or_default();
    let throttled = failure.retryable() && failure.http_status == 429;
    let after_wait = retry.after.map(|after| now + after.millis());
    let reset_at = retry
        .reset_at
        .map(|time| time.millis())
        .or(after_wait.filter(|_| throttled));
    let reset_at = reset_at.map(|at| if throttled { at.min(now + LONGEST_WAIT) } else { at });
    let retry_at = after_wait.or(reset_at).filter(|_| is_safe_to_retry(failure));
    Waits {
        retry_at: retry_at.map(|at| at.clamp(now, now + LONGEST_WAIT)),
        reset_at,
        throttled,
    }
}

/// A failure, as one try of its operation.
#[derive(Default)]
pub(super) struct Attempt {
    pub name: Name,
    pub stage: String,
    /// As the producer numbered it, or zero.
    pub number: u32,
    pub promises_retry: bool,
    pub waits: Waits,
    /// When its retry is due, or else now.
    pub active_until: Time,
    /// The outcome that it amounts to, if it is the last.
    pub ends_as: Option<OutcomeKind>,
    /// Its operation has had its outcome already.
    pub is_counted: bool,
}

impl Model {
    pub(super) fn receive_failure(&mut self, service: &str, failure: &Failure) {
        self.totals.failures += 1;
        if failure.fallback.is_some() {
            self.totals.fallbacks += 1;
        }
        let key = key(service, failure);
        let attempt = self.attempt(&key, failure);
        self.count_in_condition(&key, failure, &attempt);
        self.find(&key).unwrap().add_note(&failure.correlation_id);
        // After a warning the work carried on, so no outcome will follow. One does follow a fallback.
        if failure.warning && failure.fallback.is_none() {
            return;
        }

        let was_known = self.places_of(&attempt.name).iter().any(|(place, _)| *place == key);
        let operation = self.track(&key, &attempt);
        let is_infrastructure = is_retried_infrastructure(failure) && !is_warning(failure);
        if failure.notify == Some(false) {
            if key.kind == Kind::Block || is_infrastructure {
                self.note("page: a failure asks for none");
            }
        } else if key.kind == Kind::Block {
            self.find(&key).unwrap().pages = true;
        } else if is_infrastructure && !key.silent {
            let is_new = !was_known || failure.correlation_id.is_empty();
            self.count_in_outage(&key.as_outage(), &attempt, is_new && attempt.number <= 1);
            if let Some(at) = operation
                .overdue_at()
                .filter(|_| attempt.promises_retry && attempt.ends_as.is_none())
            {
                let overdue_at = &mut self.find(&key).unwrap().overdue_at;
                *overdue_at = Some(overdue_at.map_or(at, |earlier| earlier.min(at)));
            }
        } else if !is_warning(failure) && !key.silent && !key.is_the_users_doing() {
            self.count_towards_surge(&key);
        }

        if failure.fallback.is_some() {
            self.reset_guard_of(&key);
        }
        if attempt.is_counted {
            self.note("guard: a fallback takes back a give-up");
            for (place, _) in self.places_of(&attempt.name) {
                self.reset_guard_of(&place);
            }
        }
        if let Some(outcome) = attempt.ends_as {
            let mut reached = self.finish(&attempt.name, outcome, |_| true);
            if is_infrastructure && attempt.waits.throttled_until(self.now).is_some() {
                self.throttle(&key.as_outage(), &attempt);
                reached.push(key.as_outage());
            }
            for key in self.keys_where(|condition| reached.contains(&condition.key)) {
                self.end_if_nothing_fails(&key, outcome);
            }
        }
    }

    fn attempt(&self, key: &Key, failure: &Failure) -> Attempt {
        let retry = failure.retry.unwrap_or_default();
        let stage = failure.work.clone().unwrap_or_default().stage;
        let waits = waits(failure, self.now);
        let ends_as = match failure.fallback {
            _ if !has_no_attempts_left(failure) => None,
            Some(_) => Some(OutcomeKind::FellBack),
            None => Some(OutcomeKind::GaveUp),
        };
        // A last attempt belongs with the attempts before it, which named no fallback.
        let mut named_by = key.clone();
        if ends_as.is_some() {
            named_by.fingerprint = fingerprint(failure);
        }
        let name = Name::of(&named_by, &failure.correlation_id, &stage);
        let places = self.places_of(&name);
        let is_over = !places.is_empty() && places.iter().all(|(_, operation)| !operation.failing);
        Attempt {
            name,
            stage,
            number: retry.attempt,
            promises_retry: retry.attempt > 0 || retry.after.is_some(),
            waits,
            active_until: waits.retry_at.unwrap_or(self.now),
            ends_as,
            is_counted: is_over && failure.fallback.is_some() && !failure.correlation_id.is_empty(),
        }
    }

    /// The failure becomes its condition's sample. It moves no time to resume that is still ahead earlier.
    fn count_in_condition(&mut self, key: &Key, failure: &Failure, attempt: &Attempt) {
        let now = self.now;
        let condition = self.open_or_renew(key);
        condition.failures += 1;
        condition.stage.clone_from(&attempt.stage);
        let earlier = condition.waits;
        let mut waits = attempt.waits;
        if earlier.reset_at > Some(now) {
            waits.reset_at = waits.reset_at.max(earlier.reset_at);
            waits.throttled |= earlier.throttled;
        }
        if earlier.retry_at > Some(now) && is_safe_to_retry(failure) {
            waits.retry_at = waits.retry_at.max(earlier.retry_at);
        }
        condition.waits = waits;
        if key.kind == Kind::Outage && waits.throttled && !attempt.waits.throttled {
            self.note("throttle: it lasts until its reset");
        }
    }

    /// A last attempt met a rate limit, so the tier B `key` stands until that lifts.
    fn throttle(&mut self, key: &Key, attempt: &Attempt) {
        if self.find(key).is_none() {
            self.note("throttle: a last attempt opens tier B");
            self.open_or_renew(key).stage.clone_from(&attempt.stage);
        }
        let waits = &mut self.open_or_renew(key).waits;
        waits.throttled = true;
        if waits.reset_at > attempt.waits.reset_at {
            self.note("throttle: a shorter wait changes nothing");
        } else {
            waits.reset_at = attempt.waits.reset_at;
        }
    }
}
