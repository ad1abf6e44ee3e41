//! The ways in which operations are found. All of it is derived from the table of operations.
//!
//! Only groups are filed by scope and label. An operation has one entry of 8 bytes, which leads from its id to its group.

use faultgate_proto::journal::{ConditionKind, Description};
use xxhash_rust::xxh3::xxh3_64;

use super::attempt::Service;
use crate::{
    engine::{
        conditions,
        lookup::{Filing, Finder, Labels, ScopePath, Shelf},
    },
    model::{
        names::{ConditionNumber, Scope},
        work,
    },
    state::{GroupKey, OperationTable, PackedMap, Tracked},
};

/// An entry of `by_id` has this half of an id, and the number of a group in the other.
const ID_HALF: u64 = u64::MAX << 32;
/// An id that more groups have, as when every chat counts from 1, is quicker to find by its scope.
const GROUPS_OF_AN_ID_MAX: usize = 8;

/// The states by which operations are shelved, so that an outcome looks only at those that it can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Shelved {
    FailingInAnOutage,
    FailingOtherwise,
    /// Its outcome is counted, and it is kept so that a later recovery finds its condition.
    Settled,
}

impl Shelved {
    pub(super) const ALL: &[Self] = &[Self::FailingInAnOutage, Self::FailingOtherwise, Self::Settled];
    pub(super) const FAILING: &[Self] = &[Self::FailingInAnOutage, Self::FailingOtherwise];

    fn of(group: GroupKey, kind: ConditionKind) -> Self {
        match kind {
            _ if group.settled => Self::Settled,
            ConditionKind::Outage => Self::FailingInAnOutage,
            _ => Self::FailingOtherwise,
        }
    }

    fn shelf(self, service: Service) -> Shelf {
        Shelf::new("", (service, self))
    }
}

type GroupNumber = u32;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub key: GroupKey,
    pub service: Service,
    pub kind: ConditionKind,
    pub state: Shelved,
    pub filing: Filing,
    size: u32,
}

impl Group {
    fn empty(key: GroupKey, own_scope: Option<&str>, description: &Description) -> Self {
        let service = Service::of(&description.service);
        let state = Shelved::of(key, description.kind());
        Self {
            key,
            service,
            kind: description.kind(),
            state,
            filing: Filing {
                shelf: state.shelf(service),
                scope: ScopePath::of(Scope::stored(own_scope.unwrap_or(&description.scope))),
                labels: conditions::labels(description, key.stage),
            },
            size: 0,
        }
    }

    /// Whether an outcome of its operations is to be expected.
    pub(super) fn is_awaited(&self) -> bool {
        !self.key.settled && awaits_outcome(self.kind, self.key.retrying)
    }
}

/// Whether an outcome is to be expected of an operation that is failing in a condition of `kind`.
pub(crate) fn awaits_outcome(kind: ConditionKind, retrying: bool) -> bool {
    retrying || matches!(kind, ConditionKind::Outage | ConditionKind::Block)
}

/// One operation's part in one condition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part<'a> {
    pub row: Tracked,
    pub group: &'a Group,
}

/// How many operations a condition has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub all: u32,
    pub failing: u32,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    numbers: foldhash::HashMap<GroupKey, GroupNumber>,
    /// Boxed, since a map whose keys come and go is mostly empty places.
    groups: foldhash::HashMap<GroupNumber, Box<Group>>,
    finder: Finder<GroupNumber>,
    by_id: PackedMap<()>,
    counts: foldhash::HashMap<ConditionNumber, Counts>,
    /// The operations of which no outcome is expected.
    pub unawaited: usize,
}

impl Index {
    pub(super) fn counts(&self, condition: ConditionNumber) -> Counts {
        self.counts.get(&condition).copied().unwrap_or_default()
    }

    /// How many conditions have operations.
    pub(super) fn conditions(&self) -> usize {
        self.counts.len()
    }

    pub(super) fn group(&self, key: GroupKey) -> Option<&Group> {
        self.numbered(*self.numbers.get(&key)?)
    }

    fn numbered(&self, number: GroupNumber) -> Option<&Group> {
        self.groups.get(&number).map(Box::as_ref)
    }

    /// In no order.
    pub(super) fn groups(&self) -> impl Iterator<Item = &Group> {
        self.groups.values().map(Box::as_ref)
    }

    /// The conditions that have more than one operation, oldest first.
    pub(super) fn conditions_with_several(&self) -> Vec<ConditionNumber> {
        let with_several = self.counts.iter().filter(|(_, counts)| counts.all > 1);
        let mut numbers: Vec<_> = with_several.map(|(&number, _)| number).collect();
        numbers.sort_unstable();
        numbers
    }

    /// Takes in an operation that `table` has. `description` is that of its condition.
    pub(super) fn add(&mut self, key: GroupKey, id: u64, description: &Description, table: &OperationTable) {
        work::step();
        let number = *self.numbers.entry(key).or_insert_with(|| {
            // From a hash, so that a new owner finds groups in the same order.
            let mut number = hash(key);
            while self.groups.contains_key(&number) {
                number = number.wrapping_add(1);
            }
            number
        });
        let group = self
            .groups
            .entry(number)
            .or_insert_with(|| Group::empty(key, table.own_scope(key), description).into());
        if group.size == 0 {
            self.finder.add(&group.filing, &number);
        }
        group.size += 1;
        self.unawaited += usize::from(!group.is_awaited());
        self.by_id.insert(entry(id, number), ());
        let counts = self.counts.entry(key.condition).or_default();
        counts.all += 1;
        counts.failing += u32::from(!key.settled);
    }

    /// Lets go of an operation that `table` no longer has.
    pub(super) fn remove(&mut self, key: GroupKey, id: u64, table: &OperationTable) {
        let Some(&number) = self.numbers.get(&key) else {
            return;
        };
        let Some(group) = self.groups.get_mut(&number) else {
            return;
        };
        work::step();
        if !table.has_id_within(key, (id & ID_HALF)..=(id | !ID_HALF)) {
            self.by_id.remove(entry(id, number));
        }
        let counts = self.counts.entry(key.condition).or_default();
        counts.all -= 1;
        counts.failing -= u32::from(!key.settled);
        if counts.all == 0 {
            self.counts.remove(&key.condition);
        }
        self.unawaited -= usize::from(!group.is_awaited());
        group.size -= 1;
        if group.size == 0 {
            self.finder.remove(&group.filing, &number);
            self.groups.remove(&number);
            self.numbers.remove(&key);
        }
    }

    /// Files a group under the labels that its condition has now.
    pub(super) fn relabel(&mut self, key: GroupKey, description: &Description) {
        if let Some(number) = self.numbers.get(&key)
            && let Some(group) = self.groups.get_mut(number)
        {
            self.finder.remove(&group.filing, number);
            group.filing.labels = conditions::labels(description, key.stage);
            self.finder.add(&group.filing, number);
        }
    }

    /// The groups of `service` in `state`, at or below `scope`, that have all of `labels`. Those of `scope` come first.
    pub(super) fn in_scope(
        &self,
        service: Service,
        state: Shelved,
        scope: &ScopePath,
        labels: Labels,
    ) -> impl Iterator<Item = &Group> {
        let numbers = self.finder.find(state.shelf(service), scope, labels);
        numbers.filter_map(|(_, number)| self.numbered(number))
    }

    /// The groups that may have an operation with this id. `None` if they are too many to look through.
    pub(super) fn with_id(&self, id: u64) -> Option<Vec<&Group>> {
        work::step();
        let entries = self.by_id.starting_at(id & ID_HALF);
        let of_id = entries.take_while(|(entry, ())| entry & ID_HALF == id & ID_HALF);
        let groups = of_id.filter_map(|(entry, ())| self.numbered(entry as GroupNumber));
        Some(groups.take(GROUPS_OF_AN_ID_MAX + 1).collect::<Vec<_>>()).filter(|all| all.len() <= GROUPS_OF_AN_ID_MAX)
    }
}

fn entry(id: u64, group: GroupNumber) -> u64 {
    (id & ID_HALF) | u64::from(group)
}

fn hash(key: GroupKey) -> GroupNumber {
    let shared = [
        key.condition.0,
        key.scope,
        key.stage,
        key.settled.into(),
        key.retrying.into(),
    ];
    xxh3_64(shared.map(u64::to_le_bytes).as_flattened()) as GroupNumber
}
