//! The open conditions: how they are found, counted, changed and timed.
//!
//! This part says nothing to subscribers. It keeps each condition's state, and knows what has changed
//! since the last frame.

pub(super) mod calls;
mod dependencies;
mod ends;
mod gathered;
pub(super) mod hold;
mod index;
mod key;
pub(super) mod lifecycle;
pub(super) mod sample;
mod search;
#[cfg(test)]
mod tests;
pub(super) mod timing;
pub(super) mod untracked;

use std::{
    collections::{BTreeSet, HashMap},
    mem::take,
};

use faultgate_proto::journal::{ConditionKind, Description, Frame, Progress, Timing, Untracked};

pub(super) use self::{
    gathered::Gathered,
    index::labels,
    key::{Key, OTHER_DEPENDENCY},
    untracked::UntrackedOperation,
};
use self::{gathered::Gathering, index::Index};
use super::{lookup::Holders, timers::Timers};
use crate::{
    Millis,
    model::{
        names::ConditionNumber,
        settings::Rules,
        tally::{Ending, StandingChanges},
    },
    state::{ConditionTable, Entry},
};

const WASTED_UNITS_MAX: usize = 8;
#[derive(Debug)]
pub(super) struct Conditions {
    table: ConditionTable,
    index: Index,
    gathering: Gathering,
    /// When each condition may next escalate or end.
    timers: Timers<ConditionNumber>,
    changed_descriptions: BTreeSet<ConditionNumber>,
    /// Those whose progress has changed, each with its failures that the metrics have yet to count.
    changed_progress: HashMap<ConditionNumber, u64, foldhash::fast::RandomState>,
    /// Those that the last frame had.
    last_written: Vec<ConditionNumber>,
}

/// One failure, as its condition counts it.
pub(super) struct Occurrence<'a> {
    pub timing: Timing,
    /// The encoded failure and its correlation id. `None` in a fold, which shows no scope's own words.
    pub words: Option<(&'a [u8], &'a str)>,
    pub wasted: &'a [(String, f64)],
}

/// Failures that were waiting for a notice.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pending {
    pub count: u64,
    pub first_seen: Millis,
    pub last_seen: Millis,
}

impl Conditions {
    pub(super) fn new(table: ConditionTable, salt: u64, rules: &Rules) -> Self {
        let mut index = Index::new(salt);
        table.all().for_each(|entry| index.add(entry));
        let mut conditions = Self {
            table,
            index,
            gathering: Gathering::default(),
            timers: Timers::default(),
            changed_descriptions: BTreeSet::new(),
            changed_progress: HashMap::default(),
            last_written: Vec::new(),
        };
        conditions.reschedule_all(rules);
        conditions
    }

    pub(super) fn get(&self, number: ConditionNumber) -> Option<&Entry> {
        self.table.get(number)
    }

    pub(super) fn find(&self, key: &Key<'_>) -> Option<ConditionNumber> {
        self.index.find(key)
    }

    pub(super) fn all(&self) -> impl Iterator<Item = &Entry> {
        self.table.all()
    }

    pub(super) fn take_standing_changes(&mut self) -> StandingChanges {
        take(&mut self.index.standing_changes)
    }

    /// Whether a new condition may name the dependency of `key`, or must share the one for the rest.
    pub(super) fn has_room_for_dependency(&self, key: &Key<'_>) -> bool {
        self.index.dependencies.has_room_for(key)
    }

    /// The condition of format 1 that a failure with `key` would have been counted in.
    pub(super) fn find_without_dependency(&self, key: &Key<'_>) -> Option<ConditionNumber> {
        if self.index.without_known_dependency == 0 {
            return None;
        }
        let number = self.find(&Key {
            environment: "",
            dependency: "",
            ..*key
        })?;
        self.get(number)
            .filter(|entry| !entry.description.knows_dependency)
            .map(Entry::number)
    }

    /// The standing conditions that these calls are evidence for.
    pub(super) fn standing_on(&self, calls: &calls::Calls<'_>) -> Vec<ConditionNumber> {
        self.index.dependencies.standing_on(calls).collect()
    }

    /// Adds calls to what a condition knows of its dependency, and says what they show.
    pub(super) fn weigh(
        &mut self,
        number: ConditionNumber,
        calls: &calls::Calls<'_>,
        now: Millis,
        rules: &Rules,
    ) -> Option<calls::Shown> {
        let (evidence, shown) = calls::weigh(self.get(number)?, calls.counts, now, rules);
        self.progress_mut(number)?.calls = Some(evidence);
        Some(shown)
    }

    pub(super) fn len(&self) -> usize {
        self.table.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.table.bytes()
    }

    /// The condition to evict first, which is never tier A.
    pub(super) fn cheapest(&self) -> Option<ConditionNumber> {
        self.index.cheapest()
    }

    /// Whether there is a tier C or a one-off warning, which can be evicted at little cost.
    pub(super) fn has_passing(&self) -> bool {
        self.index.has_any(ConditionKind::Passing)
    }

    pub(super) fn block_holders(&self) -> &Holders {
        &self.index.blocks
    }

    pub(super) fn block_bytes(&self) -> usize {
        self.index.block_bytes
    }

    pub(super) fn note_bytes(&self) -> usize {
        self.index.note_bytes
    }

    /// The condition whose notes go first.
    pub(super) fn with_cheapest_notes(&self) -> Option<ConditionNumber> {
        self.index.noted.oldest_unless_one_floods().map(ConditionNumber)
    }

    /// How many tier A conditions have the service and the code of `key`.
    pub(super) fn blocks_of_code(&self, key: &Key<'_>) -> u32 {
        self.index.blocks_of_code(key)
    }

    pub(super) fn open(&mut self, description: Description) {
        let number = ConditionNumber(description.number);
        self.table.put(description);
        self.changed_descriptions.insert(number);
        if let Some(entry) = self.table.get(number) {
            self.index.add(entry);
        }
    }

    /// Returns the condition, and its failures that the metrics have yet to count.
    pub(super) fn remove(&mut self, number: ConditionNumber) -> Option<(Entry, u64)> {
        let entry = self.table.remove(number)?;
        self.index.remove(&entry);
        self.timers.cancel(&number);
        self.gathering.take(number);
        self.changed_descriptions.insert(number);
        Some((entry, self.changed_progress.remove(&number).unwrap_or(0)))
    }

    pub(super) fn change_description(&mut self, number: ConditionNumber, change: impl FnOnce(&mut Description)) {
        let Some(old) = self.table.get(number) else { return };
        let mut description = old.description.clone();
        change(&mut description);
        let is_indexed_alike = Key::of(&description) == Key::of(&old.description)
            && description.stage == old.description.stage
            && description.loudness == old.description.loudness
            && description.knows_dependency == old.description.knows_dependency;
        if is_indexed_alike {
            self.index.resize(&old.description, &description);
            self.table.put(description);
            self.changed_descriptions.insert(number);
        } else {
            self.index.remove(old);
            self.open(description);
        }
    }

    /// The whole cost of a repeat. Returns whether it is the first failure since the condition's last notice.
    pub(super) fn count(
        &mut self,
        number: ConditionNumber,
        failure: &Occurrence<'_>,
        now: Millis,
        rules: &Rules,
    ) -> bool {
        let Some(progress) = self.table.progress_mut(number) else {
            return false;
        };
        *self.changed_progress.entry(number).or_default() += 1;
        let is_first_ever = progress.last_seen == 0;
        let is_first_pending = progress.pending == 0;
        if is_first_pending {
            progress.pending_since = now;
        }
        progress.pending += 1;
        add_wasted(progress, failure.wasted);

        // A fold weighs on many scopes, so one of them must not set the others' wait for good.
        let earlier = progress.timing.filter(|_| failure.words.is_some()).unwrap_or_default();
        let timing = timing::merged(earlier, failure.timing, now);
        // More of the same only postpones the condition's end, for which its timer need not move.
        let more_of_the_same = !is_first_ever && progress.timing == Some(timing) && progress.ending == 0;
        progress.last_seen = now;
        if !more_of_the_same {
            self.renew(number, timing, now, rules);
        }
        if let Some((encoded, correlation_id)) = failure.words {
            // The first failure is the sample already.
            self.gathering
                .add(number, correlation_id, (!is_first_ever).then_some(encoded));
        }
        is_first_pending
    }

    /// Lists an operation in the condition's next notice.
    pub(super) fn mention(&mut self, number: ConditionNumber, correlation_id: &str) {
        self.gathering.add(number, correlation_id, None);
    }

    pub(super) fn take_gathered(&mut self, number: ConditionNumber) -> Gathered {
        self.gathering.take(number)
    }

    /// Moves the failures that were waiting for a notice into the condition's total.
    pub(super) fn take_pending(&mut self, number: ConditionNumber, now: Millis) -> Pending {
        let Some(progress) = self.progress_mut(number) else {
            return Pending::default();
        };
        let count = take(&mut progress.pending);
        progress.total += count;
        progress.noticed_at = now;
        let last_seen = if count > 0 { progress.last_seen } else { 0 };
        Pending {
            count,
            first_seen: take(&mut progress.pending_since),
            last_seen,
        }
    }

    pub(super) fn add_untracked(&mut self, number: ConditionNumber, operation: UntrackedOperation) {
        match self
            .progress_mut(number)
            .and_then(|progress| progress.untracked.as_mut())
        {
            Some(untracked) => untracked::add(untracked, operation),
            None => self.reshelve(number, |progress| {
                untracked::add(progress.untracked.insert(Untracked::default()), operation)
            }),
        }
    }

    /// Takes the outcome of an id that may be an untracked operation's. Returns whether it counts in the rate.
    pub(super) fn settle_untracked(&mut self, number: ConditionNumber, id: u64, outcome: Option<Ending>) -> bool {
        let Some(untracked) = self
            .progress_mut(number)
            .and_then(|progress| progress.untracked.as_mut())
        else {
            return false;
        };
        let counts = untracked::settle(untracked, id, outcome);
        if untracked::all_settled(untracked) {
            self.take_untracked(number);
        }
        counts
    }

    /// `None` if the condition has no untracked operations.
    pub(super) fn change_untracked<T>(
        &mut self,
        number: ConditionNumber,
        change: impl FnOnce(&mut Untracked) -> T,
    ) -> Option<T> {
        self.get(number)?.progress.untracked?;
        self.progress_mut(number)?.untracked.as_mut().map(change)
    }

    /// Whether any outage has untracked operations.
    pub(super) fn has_untracked_outage(&self) -> bool {
        debug_assert_eq!(
            self.index.untracked_outages,
            self.table
                .all()
                .filter(|entry| index::is_untracked_outage(entry))
                .count()
        );
        self.index.untracked_outages > 0
    }

    pub(super) fn take_untracked(&mut self, number: ConditionNumber) -> Option<Untracked> {
        let untracked = self.get(number)?.progress.untracked?;
        self.reshelve(number, |progress| progress.untracked = None);
        Some(untracked)
    }

    /// When the untracked operations of a condition have been quiet for too long to be failing still.
    pub(super) fn untracked_quiet_at(&self, number: ConditionNumber, rules: &Rules) -> Option<Millis> {
        let entry = self.get(number)?;
        Some(untracked::quiet_at(
            &entry.progress.untracked?,
            entry.description.kind(),
            rules,
        ))
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.table.write_all(checkpoint);
    }

    /// Calls `tally` with each condition's failures since the last call.
    pub(super) fn take_failures(&mut self, mut tally: impl FnMut(&Description, u64)) {
        for (&number, failures) in &mut self.changed_progress {
            if let Some(entry) = self.table.get(number) {
                tally(&entry.description, take(failures));
            }
        }
    }

    /// Adds what has changed to `frame`. Take the failures first.
    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        for number in take(&mut self.changed_descriptions) {
            match self.table.get(number) {
                Some(entry) => frame.descriptions.push(entry.description.clone()),
                None => frame.ended.push(number.0),
            }
        }
        let mut changed = Vec::from_iter(self.changed_progress.drain());
        changed.sort_unstable();
        for (number, _) in changed {
            if let Some(entry) = self.table.get(number) {
                frame.progress.push(entry.progress.clone());
            }
        }
        let described = frame.descriptions.iter().map(|description| description.number);
        let progressed = frame.progress.iter().map(|progress| progress.number);
        self.last_written = described.chain(progressed).map(ConditionNumber).collect();
    }

    pub(super) fn share_last_written(&mut self, stored: &ConditionTable) {
        for number in take(&mut self.last_written) {
            self.table.share(number, stored);
        }
    }

    /// The conditions that have something gathered for a notice, and the bytes of their samples.
    #[cfg(test)]
    pub(super) fn gathered(&self) -> (Vec<ConditionNumber>, usize) {
        self.gathering.size()
    }

    /// A condition's progress, marked for the next frame.
    fn progress_mut(&mut self, number: ConditionNumber) -> Option<&mut Progress> {
        let progress = self.table.progress_mut(number)?;
        self.changed_progress.entry(number).or_default();
        Some(progress)
    }

    /// Makes a change to a condition's progress that decides which outcomes look at it.
    fn reshelve(&mut self, number: ConditionNumber, change: impl FnOnce(&mut Progress)) {
        if let Some(entry) = self.table.get(number) {
            self.index.unshelve(entry);
        }
        if let Some(progress) = self.progress_mut(number) {
            change(progress);
        }
        if let Some(entry) = self.table.get(number) {
            self.index.shelve(entry);
        }
    }
}

fn add_wasted(progress: &mut Progress, wasted: &[(String, f64)]) {
    for (unit, amount) in wasted {
        if progress.wasted.len() < WASTED_UNITS_MAX || progress.wasted.contains_key(unit) {
            let sum = progress.wasted.entry(unit.clone()).or_default();
            *sum = (*sum + amount).min(f64::MAX);
        }
    }
}
