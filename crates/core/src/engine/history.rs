//! Counts failures into history, and keeps history within its budget.

use faultgate_proto::journal::{Fix, Head, Past, PastKey};

use super::Engine;
use crate::{
    Millis, decode,
    history::{Subject, past_of},
};

impl Engine {
    /// Counts `count` failures of a condition, which came from `first` to `last`.
    pub(super) fn remember(&mut self, number: u64, count: u64, first: Millis, last: Millis) {
        let Some(head) = self.state.get(number).map(|entry| &entry.head) else { return };
        // A fold has no failure's words, so only a fingerprint can say what it counts.
        if count == 0 || (head.folded && head.fingerprint.is_empty()) {
            return;
        }
        let Subject { key, message, .. } = self.subject(head);
        self.change_past(past_of(&key), |past| {
            if past.count == 0 {
                past.first_seen = first;
            }
            (past.count, past.last_seen) = (past.count + count, past.last_seen.max(last));
            if !message.is_empty() || past.message.is_empty() {
                (past.message, past.scope) = (message, key.scope);
            }
        });
    }

    pub(super) fn subject(&self, head: &Head) -> Subject {
        Subject::of_sample(&self.policy.triage, &decode::failure(&head.sample), &head.scope, head.first_seen)
    }

    pub(super) fn change_past(&mut self, key: PastKey, change: impl FnOnce(&mut Past)) {
        let known = self.state.pasts.get(&key).cloned();
        let mut past = known.unwrap_or_else(|| Past { key: Some(key), last_seen: self.now(), ..Past::default() });
        change(&mut past);
        self.state.pasts.put(past);
        self.make_room_in_history();
    }

    /// Cases have a quarter of the budget. The stalest go first, and pasts with a working fix last.
    fn make_room_in_history(&mut self) {
        let budget = usize::try_from(self.policy.limits.history_bytes.0).unwrap_or(usize::MAX);
        let has_working_fix = |past: &Past| past.fixes.iter().any(|fix| fix.worked > 0);
        self.state.pasts.trim(budget / 4 * 3, |past| (has_working_fix(past), past.last_seen));
        self.state.cases.trim(budget / 4, |case| case.suggested_at);
    }

    /// The fix with this id, in the past `key` or another of its code.
    pub(super) fn known_fix(&self, key: &PastKey, id: &str) -> Option<Fix> {
        let pasts = self.state.pasts.get(key).into_iter().chain(self.state.pasts.of_code(key));
        pasts.flat_map(|past| &past.fixes).find(|fix| fix.id == id).cloned()
    }
}
