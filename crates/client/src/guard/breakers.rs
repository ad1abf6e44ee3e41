//! The client's own breakers, one for each dependency and scope. They rule while there is no live feed.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use crate::{calls::NAMES_BYTES_MAX, held::Held, scope};

const FAILURES_TO_OPEN: u32 = 5;
const TRY_EVERY: Duration = Duration::from_secs(5);
/// When there are this many, the one that failed longest ago is forgotten.
const BREAKERS_MAX: usize = 1000;

#[derive(Debug, Default)]
pub(super) struct Breakers(BTreeMap<Callee, Breaker>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Callee {
    dependency: String,
    scope: String,
}

impl Callee {
    fn new(dependency: &str, scope: &str) -> Self {
        Self {
            dependency: dependency.into(),
            scope: scope::tidy(scope).into(),
        }
    }
}

/// It exists from a failed call until one works.
#[derive(Debug)]
struct Breaker {
    failures_in_a_row: u32,
    /// If it is open, the next call passes then.
    try_at: Instant,
}

impl Breakers {
    /// `None` lets the call pass.
    pub(super) fn hold(&mut self, dependency: &str, scope: &str, now: Instant) -> Option<Box<Held>> {
        if self.0.is_empty() {
            return None;
        }
        let breaker = self.0.get_mut(&Callee::new(dependency, scope))?;
        if breaker.failures_in_a_row < FAILURES_TO_OPEN {
            return None;
        }
        if now >= breaker.try_at {
            breaker.try_at = now + TRY_EVERY;
            return None;
        }
        Some(Box::new(Held {
            code: "CIRCUIT_OPEN".into(),
            until: Some(breaker.try_at.into_std()),
            actions: Vec::new(),
            dependency: dependency.into(),
            user_message: String::new(),
            condition_id: None,
        }))
    }

    pub(super) fn count_success(&mut self, dependency: &str, scope: &str) {
        if !self.0.is_empty() {
            self.0.remove(&Callee::new(dependency, scope));
        }
    }

    pub(super) fn count_failure(&mut self, dependency: &str, scope: &str, now: Instant) {
        if dependency.len() + scope.len() > NAMES_BYTES_MAX {
            return;
        }
        let callee = Callee::new(dependency, scope);
        if self.0.len() >= BREAKERS_MAX && !self.0.contains_key(&callee) {
            self.forget_oldest();
        }
        let breaker = self.0.entry(callee).or_insert(Breaker {
            failures_in_a_row: 0,
            try_at: now,
        });
        // Once it is open, the tries keep their pace however slowly they fail.
        if breaker.failures_in_a_row < FAILURES_TO_OPEN {
            breaker.failures_in_a_row += 1;
            breaker.try_at = now + TRY_EVERY;
        }
    }

    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn forget_oldest(&mut self) {
        let oldest = self.0.iter().min_by_key(|(_, breaker)| breaker.try_at);
        if let Some(callee) = oldest.map(|(callee, _)| callee.clone()) {
            self.0.remove(&callee);
        }
    }
}
