//! The ways in which operations are found. All of it is derived from the table of operations.
//!
//! A storm has many operations that differ in nothing but their id. They share one group, and only
//! groups are filed by scope and label.

use std::collections::BTreeSet;

use faultgate_proto::journal::{ConditionKind, Description, Operation, OperationKey};

use super::{attempt::Named, whereabouts};
use crate::{
    engine::{
        conditions,
        lookup::{Filing, Finder, Labels, ScopePath, Shelf},
    },
    model::{
        names::{ConditionNumber, Scope},
        work,
    },
    state::Row,
};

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

    fn of(operation: &Operation, kind: ConditionKind) -> Self {
        match kind {
            _ if operation.settled => Self::Settled,
            ConditionKind::Outage => Self::FailingInAnOutage,
            _ => Self::FailingOtherwise,
        }
    }
}

/// A hash of what the operations of a group share: their condition, scope, stage and being settled or not.
type GroupId = u64;

#[derive(Clone, Debug)]
pub(super) struct Group {
    pub condition: ConditionNumber,
    pub kind: ConditionKind,
    pub state: Shelved,
    pub filing: Filing,
    scope_hash: u64,
    size: u32,
}

impl Group {
    /// The group for operations like `operation`, in the condition `description`.
    fn empty(operation: &Operation, description: &Description) -> Self {
        let state = Shelved::of(operation, description.kind());
        let scope = ScopePath::of(Scope::stored(
            whereabouts::scope(operation).unwrap_or(&description.scope),
        ));
        let labels = conditions::labels(description, whereabouts::stage(operation));
        Self {
            condition: ConditionNumber(description.number),
            kind: description.kind(),
            state,
            filing: Filing {
                shelf: Shelf::new(&description.service, state),
                scope,
                labels,
            },
            scope_hash: operation.key().scope,
            size: 0,
        }
    }
}

/// One operation's part in one condition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Part<'a> {
    pub key: OperationKey,
    pub group: &'a Group,
}

impl Part<'_> {
    pub(super) fn operation(self) -> Named {
        Named {
            environment: self.group.filing.labels.environment,
            scope: self.group.filing.scope.clone(),
            id: self.key.id,
        }
    }
}

/// How many operations a condition has.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Counts {
    pub all: u32,
    pub failing: u32,
}

#[derive(Debug, Default)]
pub(super) struct Index {
    groups: foldhash::HashMap<GroupId, Group>,
    finder: Finder<GroupId>,
    /// Each group with the id of each of its operations.
    members: BTreeSet<(GroupId, u64)>,
    by_id: BTreeSet<(u64, Shelved, ScopePath, GroupId)>,
    /// Every key again, so that a storm's untracked operations are turned away without a search.
    keys: foldhash::HashSet<u64>,
    counts: foldhash::HashMap<ConditionNumber, Counts>,
}

impl Index {
    pub(super) fn contains(&self, key: OperationKey) -> bool {
        self.keys.contains(&digest(key))
    }

    pub(super) fn counts(&self, condition: ConditionNumber) -> Counts {
        self.counts.get(&condition).copied().unwrap_or_default()
    }

    pub(super) fn group_of(&self, operation: &Operation) -> Option<&Group> {
        self.groups.get(&group_id(operation))
    }

    /// `description` is that of the operation's condition.
    pub(super) fn add(&mut self, operation: &Operation, description: &Description) {
        work::step();
        let key = operation.key();
        let group_id = group_id(operation);
        let group = self
            .groups
            .entry(group_id)
            .or_insert_with(|| Group::empty(operation, description));
        if group.size == 0 {
            self.finder.add(&group.filing, &group_id);
        }
        group.size += 1;
        self.members.insert((group_id, key.id));
        self.by_id
            .insert((key.id, group.state, group.filing.scope.clone(), group_id));
        self.keys.insert(digest(key));
        let counts = self.counts.entry(group.condition).or_default();
        counts.all += 1;
        counts.failing += u32::from(!operation.settled);
    }

    pub(super) fn remove(&mut self, operation: &Operation) {
        let key = operation.key();
        let group_id = group_id(operation);
        let Some(group) = self.groups.get_mut(&group_id) else {
            return;
        };
        work::step();
        self.members.remove(&(group_id, key.id));
        self.by_id
            .remove(&(key.id, group.state, group.filing.scope.clone(), group_id));
        self.keys.remove(&digest(key));
        let counts = self.counts.entry(group.condition).or_default();
        counts.all -= 1;
        counts.failing -= u32::from(!operation.settled);
        if counts.all == 0 {
            self.counts.remove(&group.condition);
        }
        group.size -= 1;
        if group.size == 0 {
            self.finder.remove(&group.filing, &group_id);
            self.groups.remove(&group_id);
        }
    }

    /// The operations of `service` in `state`, at or below `scope`, that have all of `labels`.
    pub(super) fn in_scope(
        &self,
        service: &str,
        state: Shelved,
        scope: &ScopePath,
        labels: Labels,
    ) -> impl Iterator<Item = Part<'_>> {
        let groups = self.finder.find(Shelf::new(service, state), scope, labels);
        let members = groups.flat_map(|(_, group_id)| self.members.range((group_id, 0)..=(group_id, u64::MAX)));
        members.filter_map(|&(group_id, id)| self.part(group_id, id))
    }

    /// The operations with this id in `state`, at or below `scope`. Those of `scope` itself come first.
    pub(super) fn with_id(&self, id: u64, state: Shelved, scope: &ScopePath) -> impl Iterator<Item = Part<'_>> {
        let from_scope = self.by_id.range((id, state, scope.clone(), 0)..);
        let within = from_scope.take_while(move |found| found.0 == id && found.1 == state && scope.contains(&found.2));
        within.filter_map(move |found| self.part(found.3, id))
    }

    fn part(&self, group_id: GroupId, id: u64) -> Option<Part<'_>> {
        work::step();
        let group = self.groups.get(&group_id)?;
        Some(Part {
            key: OperationKey {
                condition: group.condition.0,
                scope: group.scope_hash,
                id,
            },
            group,
        })
    }
}

fn group_id(operation: &Operation) -> GroupId {
    let key = operation.key();
    let shared = [
        key.condition,
        key.scope,
        whereabouts::stage(operation),
        operation.settled.into(),
    ];
    xxhash_rust::xxh3::xxh3_64(shared.map(u64::to_le_bytes).as_flattened())
}

/// Its parts are salted hashes already, so this collides no more often than they do.
fn digest(key: OperationKey) -> u64 {
    key.id ^ key.scope.rotate_left(32) ^ key.condition
}
