//! What the feed says stands on one dependency, and the holds among it.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet},
};

use faultgate_proto::v1::Condition;
use tokio::time::Instant;

use super::hold::{EventTime, Hold};
use crate::scope;

/// For each dependency. Further conditions hold nothing.
const CONDITIONS_MAX: usize = 10_000;

#[derive(Debug, Default)]
pub(super) struct Standing {
    /// The scope of each standing condition, by its id.
    scopes: HashMap<String, String>,
    /// By scope. A hold stays here after its end, until calls have returned.
    holds: HashMap<String, Vec<Hold>>,
}

impl Standing {
    pub(super) fn has_conditions(&self) -> bool {
        !self.scopes.is_empty()
    }

    /// Takes note of a condition that stands. `credit` is for [`Hold::new`].
    pub(super) fn set(&mut self, condition: Condition, time: EventTime, credit: f64) {
        // A folded condition can move to a wider scope.
        let has_moved = self.scopes.get(&condition.id).is_some_and(|it| *it != condition.scope);
        if has_moved || !condition.hold {
            self.end(&condition.id, time.now);
        }
        if self.scopes.len() >= CONDITIONS_MAX && !self.scopes.contains_key(&condition.id) {
            return;
        }
        self.scopes.insert(condition.id.clone(), condition.scope.clone());
        if !condition.hold {
            return;
        }
        let holds = self.holds.entry(condition.scope.clone()).or_default();
        let hold = Hold::new(condition, time, credit);
        match holds.iter_mut().find(|known| known.condition_id == hold.condition_id) {
            Some(known) => known.update(hold),
            None => holds.push(hold),
        }
    }

    pub(super) fn end(&mut self, condition_id: &str, now: Instant) {
        if let Some(hold) = self.hold_of(condition_id) {
            hold.end(now);
        }
        self.scopes.remove(condition_id);
    }

    pub(super) fn end_all_but(&mut self, kept_ids: &HashSet<&str>, now: Instant) {
        let ids = self.scopes.keys().filter(|id| !kept_ids.contains(id.as_str()));
        for id in ids.cloned().collect::<Vec<_>>() {
            self.end(&id, now);
        }
    }

    /// The hold of a condition that still stands.
    pub(super) fn hold_of(&mut self, condition_id: &str) -> Option<&mut Hold> {
        let holds = self.holds.get_mut(self.scopes.get(condition_id)?)?;
        holds.iter_mut().find(|hold| hold.condition_id == condition_id)
    }

    /// The hold that decides on a call in `scope`: the worst of those in force, or else the last to have ended.
    pub(super) fn hold_over(&mut self, scope: &str, now: Instant) -> Option<&mut Hold> {
        if self.holds.is_empty() {
            return None;
        }
        let scope = scope::tidy(scope);
        let holds_at = |scope| {
            let holds = self.holds.get(scope).into_iter().flatten();
            holds.enumerate().map(move |(index, hold)| (hold, scope, index))
        };
        let (_, scope, index) = scope::at_and_above(&scope)
            .flat_map(holds_at)
            .filter(|(hold, ..)| !hold.is_over(now))
            .min_by_key(|(hold, ..)| {
                let time_since_end = hold.ends_at.and_then(|end| now.checked_duration_since(end));
                // Of two alike, the one that lasts longer says when the call can be made.
                (time_since_end, hold.kind, hold.ends_at.map(Reverse))
            })?;
        self.holds.get_mut(scope)?.get_mut(index)
    }

    pub(super) fn retain_holds(&mut self, keep: impl Fn(&Hold) -> bool) {
        self.holds.retain(|_, holds| {
            holds.retain(&keep);
            !holds.is_empty()
        });
    }
}
