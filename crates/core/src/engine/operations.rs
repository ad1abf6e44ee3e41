//! Tracks operations from their first failure to their outcome, so that each is counted once.
//!
//! An operation that fails with several codes has a link to each of their conditions.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{Head, Nature, Operation, OperationKey, Timing},
    v1::{EndReason, OutcomeKind},
};
use xxhash_rust::xxh3::xxh3_64_with_seed as xxh3;

use super::{Engine, index::Key, timers::Timer};
use crate::{
    Millis,
    decode::FailureView,
    state::Row,
    tally::{Counter, Ending},
    text,
};

const SWEEP_EVERY: Millis = 30_000;

/// Which operation it is, whatever it fails with. The hashes are stored, so they must never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Identity {
    pub scope: u64,
    pub id: u64,
}

impl Identity {
    pub(super) fn named(service: &str, scope: &str, correlation_id: &str, salt: u64) -> Self {
        let seed = xxh3(service.as_bytes(), salt);
        Self { scope: xxh3(scope.as_bytes(), seed), id: xxh3(text::name(correlation_id).as_bytes(), seed) }
    }

    pub(super) fn of(key: &Key<'_>, correlation_id: &str, salt: u64) -> Self {
        let mut identity = Self::named(key.service, key.scope, correlation_id, salt);
        if correlation_id.is_empty() {
            identity.id =
                xxh3(key.fingerprint.as_bytes(), xxh3(key.code.as_bytes(), identity.id ^ key.category as u64));
        }
        identity
    }

    pub(super) fn in_condition(self, condition: u64) -> OperationKey {
        OperationKey { condition, scope: self.scope, id: self.id }
    }
}

impl From<OperationKey> for Identity {
    fn from(key: OperationKey) -> Self {
        Self { scope: key.scope, id: key.id }
    }
}

impl Engine {
    pub(super) fn track(&mut self, key: OperationKey, failure: &FailureView<'_>, timing: Timing, last_attempt: bool) {
        let now = self.now();
        let fresh = Operation { key: Some(key), first_failed: now, ..Operation::default() };
        let known = self.index.is_linked(key).then(|| self.state.operations.get(&key).cloned()).flatten();
        let mut operation = match known.clone() {
            // The same last attempt, reported again.
            Some(known) if known.settled && last_attempt && !failure.correlation_id.is_empty() => return,
            Some(known) if !known.settled => known,
            Some(_) => fresh,
            None if self.has_room_for_operation(key.condition) => {
                if self.state.operations.bytes() == 0 {
                    self.timers.set(next_sweep(now), Timer::Sweep);
                }
                self.index.link(key);
                fresh
            }
            None => return self.draft.untracked += 1,
        };
        operation.active_until = now.max(timing.retry_at);
        operation.retrying |= failure.retry.is_some_and(|retry| retry.attempt > 0 || retry.after.is_some());
        if known.as_ref() != Some(&operation) {
            self.state.operations.put(operation);
        }
    }

    /// Ends an operation and counts it, unless that was done before. Returns the conditions that it was in.
    pub(super) fn settle(&mut self, identity: Identity, kind: OutcomeKind) -> BTreeSet<u64> {
        let (ending, sticks) = match kind {
            OutcomeKind::Recovered => (Ending::Recovered, false),
            OutcomeKind::Closed => (Ending::Closed, false),
            OutcomeKind::Reconnected => (Ending::Reconnected, false),
            OutcomeKind::GaveUp => (Ending::GaveUp, true),
            OutcomeKind::Interrupted | OutcomeKind::Unspecified => (Ending::Interrupted, true),
        };
        let is_outage = |link: &Operation| self.nature(link.key().condition) == Nature::Outage;
        let links: Vec<_> = self.links(identity).map(|link| (is_outage(&link), link)).collect();
        let (reached, spared): (Vec<_>, Vec<_>) =
            links.into_iter().partition(|&(outage, _)| outage || ending != Ending::Reconnected);

        let failing = || reached.iter().filter(|(_, link)| !link.settled);
        let first_failed = failing().map(|(_, link)| link.first_failed).min().unwrap_or(0);
        let latest = failing().max_by_key(|(outage, link)| (*outage, link.active_until));
        if let Some((_, link)) = latest.filter(|_| spared.iter().all(|(_, link)| link.settled)) {
            self.count_ending(link.key().condition, ending, first_failed);
        }
        for (outage, link) in &reached {
            // A link that stays lets a later recovery find its condition, without counting again.
            if sticks && !outage {
                self.state.operations.put(Operation { settled: true, ..link.clone() });
            } else {
                self.forget(link.key());
            }
        }
        reached.iter().map(|(_, link)| link.key().condition).collect()
    }

    pub(super) fn drop_operations(&mut self, condition: u64, reason: EndReason) {
        for link in self.state.operations.of(condition).cloned().collect::<Vec<_>>() {
            if reason == EndReason::Expired { self.expire(link) } else { self.forget(link.key()) }
        }
    }

    /// The earliest time at which tier B may expire. It shows only its latest failure's retry, and
    /// another of its operations may be waiting for longer.
    pub(super) fn awaited_until(&self, head: &Head) -> Millis {
        if head.nature() != Nature::Outage || head.folded {
            return 0;
        }
        let quiet_at = |link: &Operation| link.active_until + self.policy.rules.tier_b_quiet.0;
        self.state.operations.of(head.number).map(quiet_at).max().unwrap_or(0)
    }

    pub(super) fn arm_sweep(&mut self, after: Millis) {
        if self.state.operations.bytes() > 0 {
            self.timers.set(next_sweep(after), Timer::Sweep);
        }
    }

    /// Lets go of quiet operations in conditions that others keep alive.
    pub(super) fn sweep_operations(&mut self) {
        let (rules, now) = (&self.policy.rules, self.now());
        // No operation that fails from now on can be due sooner than this.
        let (mut quiet, mut next_due) = (Vec::new(), now + rules.tier_b_quiet.min(rules.tier_c_quiet).0);
        for link in self.state.operations.range(..) {
            let patience = match self.nature(link.key().condition) {
                Nature::Block => continue,
                // Work on a fallback goes on, however it came there.
                Nature::Degraded => rules.tier_c_quiet,
                _ if link.retrying && !link.settled => rules.tier_b_quiet,
                _ => rules.tier_c_quiet,
            };
            match link.active_until + patience.0 {
                due if due <= now => quiet.push(link.clone()),
                due => next_due = next_due.min(due),
            }
        }
        for link in quiet {
            self.expire(link);
            self.open_batch(self.policy.rules.batch_window.0);
        }
        self.arm_sweep(next_due);
    }

    /// Drops the older half of the operations of each condition that has its share or more.
    pub(super) fn shed_operations(&mut self) {
        self.shed_at = self.now();
        let mut links: Vec<_> = self.state.operations.range(..).map(|link| (link.key(), link.active_until)).collect();
        let same = |one: &(OperationKey, _), other: &(OperationKey, _)| one.0.condition == other.0.condition;
        let share = links.len() / links.chunk_by(same).count().max(1);
        for group in links.chunk_by_mut(same).filter(|group| group.len() >= share) {
            group.sort_by_key(|&(_, active_until)| active_until);
            let older = &group[..group.len() / 2];
            older.iter().for_each(|&(key, _)| self.forget(key));
            self.draft.untracked += older.len();
        }
    }

    fn expire(&mut self, link: Operation) {
        self.forget(link.key());
        let overdue = link.retrying && !link.settled && link.active_until <= self.now();
        if overdue && self.links(link.key().into()).all(|other| other.settled) {
            self.count_ending(link.key().condition, Ending::Abandoned, link.first_failed);
        }
    }

    fn forget(&mut self, key: OperationKey) {
        self.state.operations.take(&key);
        self.index.unlink(key);
    }

    fn links(&self, identity: Identity) -> impl Iterator<Item = Operation> {
        self.index.links(identity.id, Some(identity.scope)).filter_map(|key| self.state.operations.get(&key).cloned())
    }

    pub(super) fn nature(&self, condition: u64) -> Nature {
        self.state.get(condition).map_or(Nature::Unspecified, |entry| entry.head.nature())
    }

    fn count_ending(&mut self, condition: u64, outcome: Ending, first_failed: Millis) {
        let Some(head) = self.state.get(condition).map(|entry| entry.head.clone()) else { return };
        let (service, category, tier) = (head.service.clone(), head.category(), head.tier());
        match outcome {
            Ending::Recovered => {
                self.totals().recovered += 1;
                let took = self.now().saturating_sub(first_failed);
                self.draft.tally.recoveries.push((service.clone(), category, took));
            }
            Ending::GaveUp => {
                self.totals().gave_up += 1;
                self.note_give_up(&head);
            }
            Ending::Abandoned => self.totals().abandoned += 1,
            Ending::Interrupted | Ending::Reconnected | Ending::Closed => {}
        }
        self.draft.tally.add(Counter::Outcomes { service, category, tier, outcome }, 1.0);
    }
}

/// On a fixed grid, so that setting the timer twice sets it once.
fn next_sweep(now: Millis) -> Millis {
    (now / SWEEP_EVERY + 1) * SWEEP_EVERY
}
