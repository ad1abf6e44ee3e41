//! The table of operations. An outage has very many that differ only in their id and their times, so all else
//! is stored once for their group, and each takes 16 bytes.

use std::{collections::BTreeMap, ops::RangeInclusive};

use faultgate_proto::journal::{Frame, Operation, OperationGroup, OperationKey, Whereabouts};
use xxhash_rust::xxh3::xxh3_64_with_seed as xxh3;

use super::{operation_groups as stored, packed_map::PackedMap};
use crate::{
    Millis,
    model::{names::ConditionNumber, text, work},
};

/// The memory that an operation takes: 16 bytes, and half of the 8 that only one of the owner's two copies adds.
const OPERATION_BYTES: usize = 20;
/// The same for one that is alone in its group.
pub(crate) const LONE_OPERATION_BYTES: usize = OPERATION_BYTES + GROUP_BYTES;
const GROUP_BYTES: usize = 124;
/// What a group in a fold takes besides, since it is indexed under a scope of its own.
const OWN_SCOPE_BYTES: usize = 144;
const LONG_TIMES_BYTES: usize = 96;

/// An operation's two times share a word: when it first failed, and in this many bits for how long it is active.
const SPAN_BITS: u32 = 22;
/// In place of times that do not fit in a word, as when an operation is active for over an hour.
const LONG: u64 = u64::MAX;

/// The id of the operations of `service` that have this correlation id. It is in the journal, so it must never change.
pub(crate) fn operation_id(service: &str, correlation_id: &str, salt: u64) -> u64 {
    xxh3(text::name(correlation_id).as_bytes(), xxh3(service.as_bytes(), salt))
}

/// What the operations of a group share. The journal's `Operation` explains each field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct GroupKey {
    pub condition: ConditionNumber,
    pub scope: u64,
    pub stage: u64,
    pub retrying: bool,
    pub settled: bool,
    pub knows_whereabouts: bool,
}

/// An operation's part in one condition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tracked {
    pub group: GroupKey,
    pub id: u64,
    pub first_failed: Millis,
    pub active_until: Millis,
}

impl Tracked {
    fn packed_times(&self) -> u64 {
        let fits = |span: &u64| span >> SPAN_BITS == 0 && self.first_failed.leading_zeros() >= SPAN_BITS;
        let span = self.active_until.checked_sub(self.first_failed).filter(fits);
        span.map_or(LONG, |span| (self.first_failed << SPAN_BITS) | span)
    }
}

#[derive(Clone, Debug, PartialEq)]
struct Group {
    /// Set if its condition is folded.
    own_scope: Option<Box<str>>,
    times_by_id: PackedMap<u64>,
}

impl Group {
    fn bytes(&self) -> usize {
        let own_scope = self.own_scope.as_ref();
        GROUP_BYTES + own_scope.map_or(0, |scope| OWN_SCOPE_BYTES + 2 * scope.len())
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct OperationTable {
    groups: BTreeMap<GroupKey, Group>,
    long_times: BTreeMap<(GroupKey, u64), (Millis, Millis)>,
    len: usize,
    group_bytes: usize,
}

impl OperationTable {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn bytes(&self) -> usize {
        self.len * OPERATION_BYTES + self.group_bytes + self.long_times.len() * LONG_TIMES_BYTES
    }

    pub(crate) fn get(&self, group: GroupKey, id: u64) -> Option<Tracked> {
        work::step();
        let times = self.groups.get(&group)?.times_by_id.get(id)?;
        Some(self.unpack(group, id, times))
    }

    /// The same without knowing its group, so it looks in each group of its condition and scope.
    pub(crate) fn find(&self, key: OperationKey) -> Option<Tracked> {
        self.in_each_group(key).flatten().next()
    }

    /// For each group of the condition and scope in `key`, the operation if that group has it.
    pub(crate) fn in_each_group(&self, key: OperationKey) -> impl Iterator<Item = Option<Tracked>> + '_ {
        let first = GroupKey {
            condition: ConditionNumber(key.condition),
            scope: key.scope,
            ..GroupKey::default()
        };
        let groups = self.groups.range(first..);
        groups
            .take_while(move |(group, _)| group.condition == first.condition && group.scope == first.scope)
            .map(move |(&group, members)| {
                work::step();
                Some(self.unpack(group, key.id, members.times_by_id.get(key.id)?))
            })
    }

    pub(crate) fn has_id_within(&self, group: GroupKey, ids: RangeInclusive<u64>) -> bool {
        let group = self.groups.get(&group);
        let next = group.and_then(|group| group.times_by_id.starting_at(*ids.start()).next());
        next.is_some_and(|(id, _)| ids.contains(&id))
    }

    pub(crate) fn groups(&self) -> impl Iterator<Item = GroupKey> + '_ {
        self.groups.keys().copied()
    }

    pub(crate) fn groups_starting_at(&self, first: GroupKey) -> impl Iterator<Item = GroupKey> + '_ {
        self.groups.range(first..).map(|(&key, _)| key)
    }

    pub(crate) fn groups_of(&self, condition: ConditionNumber) -> impl Iterator<Item = GroupKey> + '_ {
        let first = GroupKey {
            condition,
            ..GroupKey::default()
        };
        let keys = self.groups_starting_at(first);
        keys.take_while(move |key| key.condition == condition)
    }

    pub(crate) fn own_scope(&self, group: GroupKey) -> Option<&str> {
        self.groups.get(&group)?.own_scope.as_deref()
    }

    /// The operations of one condition.
    pub(crate) fn of(&self, condition: ConditionNumber) -> impl Iterator<Item = Tracked> + '_ {
        self.groups_of(condition).flat_map(|group| self.members(group))
    }

    /// The operations of a group in the order of their ids.
    pub(crate) fn members(&self, group: GroupKey) -> impl Iterator<Item = Tracked> + '_ {
        let found = self.groups.get(&group).into_iter();
        let entries = found.flat_map(|found| found.times_by_id.starting_at(0));
        entries.map(move |(id, times)| {
            work::step();
            self.unpack(group, id, times)
        })
    }

    /// Adds or replaces an operation, which must not be in another group.
    pub(crate) fn insert(&mut self, operation: Tracked, own_scope: Option<&str>) {
        work::step();
        let group = self.groups.entry(operation.group).or_insert_with(|| {
            let group = Group {
                own_scope: own_scope.map(Box::from),
                times_by_id: PackedMap::default(),
            };
            self.group_bytes += group.bytes();
            group
        });
        let times = operation.packed_times();
        let key = (operation.group, operation.id);
        match group.times_by_id.insert(operation.id, times) {
            None => self.len += 1,
            Some(LONG) => _ = self.long_times.remove(&key),
            Some(_) => {}
        }
        if times == LONG {
            self.long_times
                .insert(key, (operation.first_failed, operation.active_until));
        }
    }

    pub(crate) fn remove(&mut self, key: GroupKey, id: u64) {
        work::step();
        let Some(group) = self.groups.get_mut(&key) else {
            return;
        };
        if group.times_by_id.remove(id).is_some() {
            self.len -= 1;
            self.long_times.remove(&(key, id));
        }
        if group.times_by_id.is_empty() {
            self.group_bytes -= group.bytes();
            self.groups.remove(&key);
        }
    }

    pub(crate) fn write_all(&self, checkpoint: &mut Frame) {
        for group in self.groups() {
            let mut written = self.empty_group(group);
            for operation in self.members(group) {
                stored::push(
                    &mut written,
                    operation.id,
                    operation.first_failed,
                    operation.active_until,
                );
            }
            checkpoint.operation_groups.push(written);
        }
    }

    /// Adds to a frame what has become of these ids of a group.
    pub(crate) fn write_changes(&self, group: GroupKey, ids: &[u64], frame: &mut Frame) {
        let mut written = self.empty_group(group);
        let members = self.groups.get(&group).map(|members| &members.times_by_id);
        for &id in ids {
            let times = members.and_then(|members| members.get(id));
            match times.map(|times| self.unpack(group, id, times)) {
                Some(operation) => stored::push(&mut written, id, operation.first_failed, operation.active_until),
                None => written.dropped.push(id),
            }
        }
        frame.operation_groups.push(written);
    }

    pub(super) fn apply(&mut self, frame: &Frame) {
        self.apply_first_format(frame);
        for written in &frame.operation_groups {
            let Some(shared) = &written.shared else { continue };
            let group = group_of(shared);
            for &id in &written.dropped {
                self.remove(group, id);
            }
            for (id, first_failed, active_until) in stored::members(written) {
                let operation = Tracked {
                    group,
                    id,
                    first_failed,
                    active_until,
                };
                self.insert(operation, own_scope_of(shared));
            }
        }
    }

    /// Format 1 has a message for each operation, and does not say which group one has left.
    fn apply_first_format(&mut self, frame: &Frame) {
        let replaced = frame.operations.iter().filter_map(|written| written.key);
        for key in frame.dropped_operations.iter().copied().chain(replaced) {
            if let Some(old) = self.find(key) {
                self.remove(old.group, old.id);
            }
        }
        for written in &frame.operations {
            let operation = Tracked {
                group: group_of(written),
                id: written.key.unwrap_or_default().id,
                first_failed: written.first_failed,
                active_until: written.active_until,
            };
            self.insert(operation, own_scope_of(written));
        }
    }

    fn unpack(&self, group: GroupKey, id: u64, times: u64) -> Tracked {
        let (first_failed, active_until) = if times == LONG {
            self.long_times.get(&(group, id)).copied().unwrap_or_default()
        } else {
            let first_failed = times >> SPAN_BITS;
            (first_failed, first_failed + times % (1 << SPAN_BITS))
        };
        Tracked {
            group,
            id,
            first_failed,
            active_until,
        }
    }

    fn empty_group(&self, group: GroupKey) -> OperationGroup {
        let whereabouts = Whereabouts {
            stage: group.stage,
            scope: self.own_scope(group).map(String::from),
        };
        let shared = Operation {
            key: Some(OperationKey {
                condition: group.condition.0,
                scope: group.scope,
                id: 0,
            }),
            retrying: group.retrying,
            settled: group.settled,
            whereabouts: (whereabouts != Whereabouts::default()).then(|| Box::new(whereabouts)),
            knows_whereabouts: group.knows_whereabouts,
            ..Operation::default()
        };
        OperationGroup {
            shared: Some(shared),
            ..OperationGroup::default()
        }
    }
}

fn group_of(operation: &Operation) -> GroupKey {
    let key = operation.key.unwrap_or_default();
    GroupKey {
        condition: ConditionNumber(key.condition),
        scope: key.scope,
        stage: operation.whereabouts.as_ref().map_or(0, |known| known.stage),
        retrying: operation.retrying,
        settled: operation.settled,
        knows_whereabouts: operation.knows_whereabouts,
    }
}

fn own_scope_of(operation: &Operation) -> Option<&str> {
    operation.whereabouts.as_ref()?.scope.as_deref()
}
