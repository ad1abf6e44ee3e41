//! Finds the operations that a failure or an outcome is about.

use std::collections::BTreeMap;

use faultgate_proto::{journal::OperationKey, v1::OutcomeKind};

use super::{
    Named, Operations, Place,
    attempt::Service,
    index::{Group, Part, Shelved},
};
use crate::{
    engine::{
        lookup::{Labels, ScopePath},
        reach::Reach,
    },
    state::Tracked,
};

/// A condition has more groups than this in one scope only if it has many stages. The id is then the quicker way.
const GROUPS_TRIED_MAX: usize = 4;

/// Whether a search takes the scopes below its own too.
#[derive(Clone, Copy, PartialEq)]
enum Depth {
    OwnScope,
    AndBelow,
}

impl Group {
    /// The operation of this group that has `id`.
    pub(super) fn named(&self, id: u64) -> Named {
        Named {
            service: self.service,
            environment: self.filing.labels.environment,
            scope: self.filing.scope.clone(),
            id,
        }
    }
}

impl Operations {
    /// The operations that an outcome would change, and the hashes of the ids that it names in vain.
    pub(crate) fn reached_by(&self, reach: &Reach<'_>) -> (impl Iterator<Item = Named> + use<>, Vec<u64>) {
        let states = match reach.kind {
            OutcomeKind::Recovered | OutcomeKind::Closed => Shelved::ALL,
            OutcomeKind::Reconnected => &[Shelved::FailingInAnOutage],
            _ => Shelved::FAILING,
        };
        // They may be all that the lane has, so each takes no more than its id here.
        let mut ids_by_place = BTreeMap::<Named, Vec<u64>>::new();
        for part in self.parts_within(reach, states) {
            ids_by_place.entry(part.group.named(0)).or_default().push(part.row.id);
        }
        let reached = ids_by_place.into_iter().flat_map(|(place, mut ids)| {
            ids.sort_unstable();
            ids.dedup();
            ids.into_iter().map(move |id| Named { id, ..place.clone() })
        });

        let service = Service::of(reach.service);
        let is_unknown = |id: &u64| {
            self.with_id(service, *id, Shelved::ALL, &reach.scope, Depth::AndBelow)
                .is_empty()
        };
        (reached, reach.ids.keys().copied().filter(is_unknown).collect())
    }

    /// Where the operations that an outcome is about have failed, whether or not it changes them.
    pub(crate) fn places_within<'a>(&'a self, reach: &'a Reach<'a>) -> impl Iterator<Item = Place> {
        let place = |part: Part<'_>| Place {
            condition: part.group.key.condition,
            scope: part.group.filing.scope.clone(),
        };
        self.parts_within(reach, Shelved::ALL).map(place)
    }

    /// The operation's row in one condition, if it is tracked there.
    pub(crate) fn find(&self, key: OperationKey) -> Option<Tracked> {
        let mut in_each_group = self.table.in_each_group(key);
        for _ in 0..GROUPS_TRIED_MAX {
            if let Some(row) = in_each_group.next()? {
                return Some(row);
            }
        }
        let Some(groups) = self.index.with_id(key.id) else {
            return self.table.find(key);
        };
        let keys = groups.into_iter().map(|group| group.key);
        keys.filter(|group| group.condition.0 == key.condition && group.scope == key.scope)
            .find_map(|group| self.table.get(group, key.id))
    }

    /// The parts of one operation that are in any of `states`.
    pub(super) fn parts(&self, operation: &Named, states: &[Shelved]) -> Vec<Part<'_>> {
        let Named { service, id, .. } = *operation;
        let mut parts = self.with_id(service, id, states, &operation.scope, Depth::OwnScope);
        parts.retain(|part| part.group.filing.labels.environment == operation.environment);
        parts
    }

    fn parts_within<'a>(&'a self, reach: &'a Reach<'a>, states: &'a [Shelved]) -> impl Iterator<Item = Part<'a>> {
        let service = Service::of(reach.service);
        let with_id = move |id| self.with_id(service, id, states, &reach.scope, Depth::AndBelow);
        let by_id = reach.ids.keys().copied().flat_map(with_id);
        let by_id = by_id.filter(|part| part.group.filing.labels.satisfy(reach.labels));

        let whole_states = if reach.names_operations() { &[] } else { states };
        let groups = whole_states
            .iter()
            .flat_map(move |&state| self.index.in_scope(service, state, &reach.scope, reach.labels));
        let members = move |group: &'a Group| self.table.members(group.key).map(move |row| Part { row, group });
        by_id.chain(groups.flat_map(members))
    }

    fn with_id(&self, service: Service, id: u64, states: &[Shelved], scope: &ScopePath, depth: Depth) -> Vec<Part<'_>> {
        let is_in_scope = |group: &Group| match depth {
            Depth::OwnScope => group.filing.scope == *scope,
            Depth::AndBelow => scope.contains(&group.filing.scope),
        };
        let mut groups = self.index.with_id(id).unwrap_or_else(|| {
            let mut groups = Vec::new();
            for &state in states {
                let at_and_below = self.index.in_scope(service, state, scope, Labels::default());
                groups.extend(at_and_below.take_while(|group| is_in_scope(group)));
            }
            groups
        });
        groups.retain(|group| states.contains(&group.state) && is_in_scope(group));
        groups.sort_by_key(|group| group.state);
        let mut parts = Vec::new();
        for group in groups {
            parts.extend(self.table.get(group.key, id).map(|row| Part { row, group }));
        }
        parts
    }
}
