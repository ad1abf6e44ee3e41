//! The failures that one replica has lately taken from SDKs.
//!
//! The lane's state has them only a moment later, and knows when they arrived but not when they happened.

use std::collections::BTreeMap;

use faultgate_proto::v1::{Calls, Failure, Record, Tier, record::Kind};

use super::{
    call::CallResult,
    trouble::{Standing, Target, Trouble},
};
use crate::{
    Millis,
    model::{scope, text},
    triage::{Evidence, Policy, tier},
};

/// How long a failure is remembered. After that, only what stands is a reason to count calls.
const LATELY: Millis = 30_000;
/// Past this many targets and scopes, new ones are known by their conditions alone.
const REMEMBERED_MAX: usize = 4096;
/// A failure reaches the input stream within this long. One that got there later came by another way.
const TRANSIT: Millis = 1000;
/// A failure is dated no further ahead, or one wrong clock would outdate the successes of a whole fleet.
const CLOCK_AHEAD_MAX: Millis = 10_000;
/// By this age of a condition, the successes from before it began have all been exported.
const LASTING_AFTER: Millis = 10_000;
const LOOKUP_FAILED: &str = "DNS_FAILURE";

/// A failure that may stand on a dependency.
#[derive(Debug)]
pub struct FailedCall {
    target: Target,
    scope: String,
    happened: Option<Millis>,
    is_lookup: bool,
    result: CallResult,
}

/// By target and scope.
#[derive(Debug, Default)]
pub struct RecentFailures {
    by_place: BTreeMap<(Target, String), Remembered>,
    swept_at: Millis,
}

#[derive(Clone, Copy, Debug)]
struct Remembered {
    trouble: Trouble,
    arrived: Millis,
    /// The failed calls that failures told of, less those that were counted.
    uncounted: i64,
}

impl FailedCall {
    /// Judges a failure as the lane's owner will. `None` for tier C, and for one without a dependency.
    pub fn of(service: &str, scope: &str, failure: &Failure, policy: &Policy) -> Option<Self> {
        let Policy { triage, rules, .. } = policy;
        let evidence = Evidence::of(failure);
        let verdict = triage.judge(service, &evidence);
        if tier::derive(&verdict, false, rules) == Tier::C {
            return None;
        }
        let dependency = triage.dependency_of(&evidence, &verdict);
        (!dependency.is_empty()).then(|| Self {
            target: Target {
                service: service.into(),
                environment: triage.safe_name(&failure.environment, text::environment).into(),
                dependency: dependency.into(),
            },
            scope: text::scope(scope).into(),
            happened: failure.occurred_at.map(|time| time.millis()),
            is_lookup: verdict.code == LOOKUP_FAILED,
            result: CallResult::of_verdict(&verdict),
        })
    }
}

impl RecentFailures {
    /// Remembers a failure that arrives now.
    pub fn note(&mut self, failed: FailedCall, now: Millis) {
        self.sweep(now);
        let happened = failed.happened.unwrap_or(now).min(now + CLOCK_AHEAD_MAX);
        let mut trouble = Trouble {
            first_failed: happened,
            last_failed: happened,
            is_lasting: false,
            is_lookup: failed.is_lookup,
        };
        let mut uncounted = i64::from(failed.result == CallResult::Failed);
        let place = (failed.target, failed.scope);
        match self.by_place.get(&place) {
            Some(earlier) => {
                trouble = trouble.and(earlier.trouble);
                uncounted += earlier.uncounted;
            }
            None if self.by_place.len() >= REMEMBERED_MAX => return,
            None => {}
        }
        self.by_place.insert(
            place,
            Remembered {
                trouble,
                arrived: now,
                uncounted,
            },
        );
    }

    /// Whether any dependency has lately failed this service.
    pub fn has_service(&mut self, service: &str, now: Millis) -> bool {
        self.sweep(now);
        let first = Target {
            service: service.into(),
            ..Target::default()
        };
        let next = self.by_place.range((first, String::new())..).next();
        next.is_some_and(|((target, _), _)| target.service == service)
    }

    /// What bears on calls to `target` in `scope`, if anything does.
    /// `standing` has the conditions at and above the scope, or else one of tier B from elsewhere.
    pub fn trouble(&self, target: &Target, scope: &str, standing: &[Standing<'_>], now: Millis) -> Option<Trouble> {
        let remembered = |scope: &str| self.by_place.get(&(target.clone(), scope.into()));
        let of_condition = |condition: &Standing<'_>| {
            let known = remembered(condition.scope).filter(|known| condition.last_seen <= known.arrived + TRANSIT);
            Trouble {
                first_failed: condition.first_seen,
                last_failed: known.map_or(condition.last_seen, |known| known.trouble.last_failed),
                is_lasting: condition.is_tier_b && condition.first_seen + LASTING_AFTER <= now,
                is_lookup: condition.code == LOOKUP_FAILED,
            }
        };
        let over_scope = standing.iter().filter(|one| scope::contains(one.scope, scope));
        let stands = over_scope.map(of_condition).reduce(Trouble::and);
        let failed = scope::at_and_above(scope).filter_map(remembered).map(|known| Trouble {
            is_lasting: stands.is_some(),
            ..known.trouble
        });
        failed.chain(stands).reduce(Trouble::and).or_else(|| {
            // These calls can end no condition, but they bear on whether an outage in another scope pages.
            let next = self.by_place.range((target.clone(), String::new())..).next();
            let elsewhere = next.filter(|((other, _), _)| other == target);
            let elsewhere = elsewhere.map(|(_, known)| known.trouble);
            standing.first().map(of_condition).or(elsewhere)
        })
    }

    /// Puts before `records` the failed calls to their targets, `within` a scope, that only failures told of.
    ///
    /// Sentry's Python SDK sends no span for a call that could not connect. By its spans alone, no call would ever fail.
    pub fn with_uncounted(&mut self, records: Vec<Record>, within: &str) -> Vec<Record> {
        let mut failed_by_target = BTreeMap::<Target, i64>::new();
        for record in &records {
            if let Some(Kind::Calls(calls)) = &record.kind {
                let target = Target {
                    service: calls.service.clone(),
                    environment: calls.environment.clone(),
                    dependency: calls.dependency.clone(),
                };
                *failed_by_target.entry(target).or_default() += i64::from(calls.failed);
            }
        }
        let mut all = Vec::new();
        for (target, mut counted) in failed_by_target {
            let places = self.by_place.range_mut((target.clone(), String::new())..);
            let of_target = places.take_while(|((other, _), _)| *other == target);
            for ((_, scope), known) in of_target.filter(|((_, scope), _)| scope::contains(within, scope)) {
                known.uncounted -= std::mem::take(&mut counted);
                if let Ok(failed @ 1..) = u32::try_from(known.uncounted) {
                    known.uncounted = 0;
                    let calls = Calls {
                        failed,
                        ..target.no_calls(scope)
                    };
                    all.push(Record {
                        kind: Some(Kind::Calls(calls)),
                        ..Record::default()
                    });
                }
            }
        }
        all.extend(records);
        all
    }

    /// Forgets what is old, at most once a second.
    fn sweep(&mut self, now: Millis) {
        if now.abs_diff(self.swept_at) >= 1000 {
            self.by_place.retain(|_, known| now.abs_diff(known.arrived) < LATELY);
            self.swept_at = now;
        }
    }
}
