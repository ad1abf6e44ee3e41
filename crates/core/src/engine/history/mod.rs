//! Writes history: counts of past failures, the suggestions that were shown, and the fixes that worked.
//!
//! It keeps to a budget of its own. Reports read it through [`crate::history`].

mod feedback;

use std::collections::BTreeSet;

use faultgate_proto::journal::{Case, Fix, Frame, Head, Past, PastKey};

pub(super) use self::feedback::Lesson;
use super::conditions::Pending;
use crate::{
    Millis, decode,
    history::{Subject, past_of},
    settings::Policy,
    state::Table,
};

#[derive(Debug)]
pub(super) struct History {
    pasts: Table<Past>,
    cases: Table<Case>,
    /// The services and correlation ids whose fix the message in hand has counted already.
    credited: BTreeSet<(String, String)>,
}

impl History {
    pub(super) fn new(pasts: Table<Past>, cases: Table<Case>) -> Self {
        Self { pasts, cases, credited: BTreeSet::new() }
    }

    pub(super) fn begin_message(&mut self) {
        self.credited.clear();
    }

    /// Counts failures of the condition `head`.
    pub(super) fn count(&mut self, head: &Head, failures: Pending, policy: &Policy, now: Millis) {
        // A fold has no failure's words, so only a fingerprint can say what it counts.
        if failures.count == 0 || (head.folded && head.fingerprint.is_empty()) {
            return;
        }
        let Subject { key, message, .. } = subject(head, policy);
        self.change_past(past_of(&key), policy, now, |past| {
            if past.count == 0 {
                past.first_seen = failures.first_seen;
            }
            past.count += failures.count;
            past.last_seen = past.last_seen.max(failures.last_seen);
            if !message.is_empty() || past.message.is_empty() {
                past.message = message;
                past.scope = key.scope;
            }
        });
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.pasts.write_all(&mut checkpoint.pasts);
        self.cases.write_all(&mut checkpoint.cases);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.pasts.write_changes(&mut frame.pasts, &mut frame.dropped_pasts);
        self.cases.write_changes(&mut frame.cases, &mut frame.dropped_cases);
    }

    fn change_past(&mut self, key: PastKey, policy: &Policy, now: Millis, change: impl FnOnce(&mut Past)) {
        let known = self.pasts.get(&key).cloned();
        let mut past = known.unwrap_or_else(|| Past { key: Some(key), last_seen: now, ..Past::default() });
        change(&mut past);
        self.pasts.put(past);

        // Suggestions have a quarter of the budget. The stalest rows go first, and those with a working fix last.
        let budget = usize::try_from(policy.limits.history_bytes.0).unwrap_or(usize::MAX);
        let has_working_fix = |past: &Past| past.fixes.iter().any(|fix| fix.worked > 0);
        self.pasts.trim(budget / 4 * 3, |past| (has_working_fix(past), past.last_seen));
        self.cases.trim(budget / 4, |case| case.suggested_at);
    }

    /// The fix with this id, for the failure `key` or another of its code.
    fn known_fix(&self, key: &PastKey, id: &str) -> Option<Fix> {
        let pasts = self.pasts.get(key).into_iter().chain(self.pasts.of_code(key));
        pasts.flat_map(|past| &past.fixes).find(|fix| fix.id == id).cloned()
    }
}

fn subject(head: &Head, policy: &Policy) -> Subject {
    Subject::of_sample(&policy.triage, &decode::failure(&head.sample), &head.scope, head.first_seen)
}
