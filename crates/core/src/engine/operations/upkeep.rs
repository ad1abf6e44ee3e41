//! Lets go of operations that will get no outcome: those that have gone quiet, and those that there is no room for.

use faultgate_proto::journal::ConditionKind;

use super::{
    Operations, Sample, as_untracked,
    index::{Group, Shelved},
    next_sweep,
};
use crate::{
    Millis,
    engine::conditions::UntrackedOperation,
    model::{names::ConditionNumber, settings::Rules},
    state::{GroupKey, Tracked},
};

impl Operations {
    /// Forgets the operations of a condition that has gone quiet. Returns how many of them were abandoned.
    pub(crate) fn expire_all_in(&mut self, condition: ConditionNumber, now: Millis) -> u64 {
        let mut abandoned = 0;
        for group in self.table.groups_of(condition).collect::<Vec<_>>() {
            for id in self.ids_in(group, |_| true) {
                abandoned += u64::from(self.expire(group, id, now));
            }
        }
        abandoned
    }

    /// When the last of a condition's operations failed, or is due to try again.
    pub(crate) fn active_until(&self, condition: ConditionNumber) -> Millis {
        self.table
            .of(condition)
            .map(|operation| operation.active_until)
            .max()
            .unwrap_or(0)
    }

    pub(crate) fn next_deadline(&self) -> Option<Millis> {
        self.sweep_at
    }

    /// Lets go of quiet operations in conditions that others keep alive. Returns `None` if there were none,
    /// and otherwise the condition and the id of each that was abandoned, in the order of the conditions.
    pub(crate) fn sweep(&mut self, rules: &Rules, now: Millis) -> Option<Vec<(ConditionNumber, u64)>> {
        // No operation that fails from now on can be due sooner than this.
        let mut next_due = now + rules.tier_b_quiet.min(rules.tier_c_quiet).0;
        let mut abandoned = None;
        for group in self.table.groups().collect::<Vec<_>>() {
            let patience = match self.index.group(group).map(|group| group.kind) {
                Some(ConditionKind::Block) => continue,
                // Work on a fallback goes on, however it came there.
                Some(ConditionKind::Degraded) => rules.tier_c_quiet,
                _ if group.retrying && !group.settled => rules.tier_b_quiet,
                _ => rules.tier_c_quiet,
            };
            let quiet = self.ids_in(group, |operation| {
                let due = operation.active_until + patience.0;
                if due > now {
                    next_due = next_due.min(due);
                }
                due <= now
            });
            for id in quiet {
                let abandoned = abandoned.get_or_insert_with(Vec::new);
                if self.expire(group, id, now) {
                    abandoned.push((group.condition, id));
                }
            }
        }
        self.sweep_at = (self.table.len() > 0).then(|| next_sweep(next_due));
        abandoned
    }

    /// Whether a good part of the table is taken by operations of which no outcome is expected.
    pub(crate) fn has_many_unawaited(&self) -> bool {
        self.index.unawaited > self.table.len() / 16
    }

    /// Makes room, if it can at the cost of operations of which no outcome is expected. It spares `sample`, which it
    /// halves if that takes over half of the table. Returns how many it dropped, and passes on those still failing.
    pub(crate) fn shed(
        &mut self,
        sample: &mut Sample,
        mut untrack: impl FnMut(ConditionNumber, UntrackedOperation),
    ) -> usize {
        // Each try looks at the whole table.
        if self.stores_until_shed > 0 {
            return 0;
        }
        let before = self.table.len();
        let too_few = before / 64;
        if self.has_many_unawaited() {
            self.drop_older_halves(|group, _| !group.is_awaited(), &mut untrack);
        }
        if before - self.table.len() <= too_few {
            while self.size_of(*sample) > self.table.len() / 2 {
                sample.0 += 1;
            }
            let is_outside = |group: &Group, id| group.state != Shelved::FailingInAnOutage || !sample.has(id);
            self.drop_older_halves(is_outside, &mut untrack);
        }
        let dropped = before - self.table.len();
        if dropped <= too_few {
            self.stores_until_shed = before / 16;
        }
        dropped
    }

    fn size_of(&self, sample: Sample) -> usize {
        let groups = self.index.groups();
        let of_outages = groups.filter(|group| group.state == Shelved::FailingInAnOutage);
        let operations = of_outages.flat_map(|group| self.table.members(group.key));
        operations.filter(|operation| sample.has(operation.id)).count()
    }

    /// Of the operations that `may_go`, drops the older half in each condition that has half the average of them or more.
    fn drop_older_halves(
        &mut self,
        may_go: impl Fn(&Group, u64) -> bool,
        untrack: &mut impl FnMut(ConditionNumber, UntrackedOperation),
    ) {
        // A condition keeps its last operation, and in a flood of conditions most have no other.
        let conditions = self.index.conditions_with_several().into_iter();
        let keys: Vec<_> = conditions.flat_map(|number| self.table.groups_of(number)).collect();
        let sizes: Vec<_> = keys
            .chunk_by(|one, other| one.condition == other.condition)
            .map(|keys| (keys, self.candidates(keys, &may_go).count()))
            .filter(|&(_, size)| size > 0)
            .collect();
        let average = sizes.iter().map(|(_, size)| size).sum::<usize>() / sizes.len().max(1);
        for (keys, size) in sizes.into_iter().filter(|&(_, size)| 2 * size >= average) {
            let mut candidates = Vec::with_capacity(size);
            candidates.extend(self.candidates(keys, &may_go));
            let (older, ..) = candidates.select_nth_unstable(size / 2);
            for &(_, id, place) in &*older {
                let group = keys[place];
                if let Some(operation) = self.table.get(group, id).and_then(as_untracked) {
                    untrack(group.condition, operation);
                }
                self.forget(group, id);
            }
        }
    }

    /// The last activity and the id of each operation that `may_go`, and the place of its group in `keys`.
    fn candidates<'a>(
        &'a self,
        keys: &'a [GroupKey],
        may_go: &'a impl Fn(&Group, u64) -> bool,
    ) -> impl Iterator<Item = (Millis, u64, usize)> {
        let places = keys.iter().enumerate();
        let groups = places.filter_map(move |(place, &key)| Some((place, self.index.group(key)?)));
        groups.flat_map(move |(place, group)| {
            let members = self.table.members(group.key).filter(move |row| may_go(group, row.id));
            members.map(move |row| (row.active_until, row.id, place))
        })
    }

    pub(super) fn ids_in(&self, group: GroupKey, is_wanted: impl FnMut(&Tracked) -> bool) -> Vec<u64> {
        let wanted = self.table.members(group).filter(is_wanted);
        wanted.map(|operation| operation.id).collect()
    }

    /// Forgets a quiet operation, and says whether it was abandoned: its retry is overdue, and it fails nowhere else.
    fn expire(&mut self, group: GroupKey, id: u64, now: Millis) -> bool {
        let named = self.index.group(group).map(|group| group.named(id));
        let is_due = self.table.get(group, id).is_some_and(|row| row.active_until <= now);
        self.forget(group, id);
        let overdue = group.retrying && !group.settled && is_due;
        overdue && named.is_some_and(|named| self.parts(&named, Shelved::FAILING).is_empty())
    }
}
