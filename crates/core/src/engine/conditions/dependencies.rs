//! The dependencies that open conditions name: how many there may be, and what stands on each.

use std::{collections::BTreeSet, hash::BuildHasher};

use faultgate_proto::journal::ConditionKind;

use super::{calls::Calls, key::Key};
use crate::model::{names::ConditionNumber, scope, work};

/// A crawler fails against thousands of hosts. Past this many for one service and code, the rest share a condition.
const PER_CODE_MAX: usize = 20;
/// The most that a lane knows. The last of them are kept for the worse tiers, so that a flood takes no block's name.
const PER_LANE_MAX: usize = 1000;
const PER_LANE_BELOW_TIER_A_MAX: usize = 900;
const PER_LANE_TIER_C_MAX: usize = 500;

/// How many conditions name each dependency, by its hash.
type Named = foldhash::HashMap<u64, u32>;

#[derive(Debug, Default)]
pub(super) struct Dependencies {
    hasher: foldhash::quality::RandomState,
    in_lane: Named,
    /// By a hash of service and code, and by whether the conditions stand. Tier C stays for a day, so
    /// it must not use up the names of what is failing now.
    by_code: foldhash::HashMap<(u64, bool), Named>,
    /// Conditions that calls can end, under a hash of their service, environment, dependency and scope.
    standing: BTreeSet<(u64, ConditionNumber)>,
    /// Open circuits, under a hash of their service, environment and dependency.
    circuits: BTreeSet<(u64, ConditionNumber)>,
}

impl Dependencies {
    pub(super) fn has_room_for(&self, key: &Key<'_>) -> bool {
        let dependency = self.hasher.hash_one(key.dependency);
        let (code, stands) = self.code_of(key);
        let standing = self.by_code.get(&(code, true));
        // A last attempt keeps the name that its earlier attempts had.
        let own = if stands {
            standing
        } else {
            self.by_code.get(&(code, false))
        };
        if [own, standing]
            .into_iter()
            .flatten()
            .any(|named| named.contains_key(&dependency))
        {
            return true;
        }
        let lane_max = match key.kind {
            ConditionKind::Block => PER_LANE_MAX,
            ConditionKind::Passing => PER_LANE_TIER_C_MAX,
            _ => PER_LANE_BELOW_TIER_A_MAX,
        };
        own.map_or(0, Named::len) < PER_CODE_MAX
            && (self.in_lane.len() < lane_max || self.in_lane.contains_key(&dependency))
    }

    /// Those at and above the scope of the calls.
    pub(super) fn standing_on(&self, calls: &Calls<'_>) -> impl Iterator<Item = ConditionNumber> {
        scope::at_and_above(calls.scope.as_str()).flat_map(|scope| {
            work::step();
            let place = self
                .hasher
                .hash_one((calls.service, calls.environment, calls.dependency, scope));
            let at_place = self
                .standing
                .range((place, ConditionNumber(0))..=(place, ConditionNumber(u64::MAX)));
            at_place.map(|&(_, number)| number)
        })
    }

    pub(super) fn circuits_of(&self, key: &Key<'_>) -> impl Iterator<Item = ConditionNumber> + use<'_> {
        let target = self.target_of(key);
        let of_target = self
            .circuits
            .range((target, ConditionNumber(0))..=(target, ConditionNumber(u64::MAX)));
        of_target.map(|&(_, number)| number)
    }

    pub(super) fn add(&mut self, key: &Key<'_>, number: ConditionNumber) {
        if !key.names_a_dependency() {
            return;
        }
        let dependency = self.hasher.hash_one(key.dependency);
        *self.in_lane.entry(dependency).or_default() += 1;
        *self
            .by_code
            .entry(self.code_of(key))
            .or_default()
            .entry(dependency)
            .or_default() += 1;
        if matches!(
            key.kind,
            ConditionKind::Block | ConditionKind::Outage | ConditionKind::Degraded | ConditionKind::Circuit
        ) {
            self.standing.insert((self.place_of(key), number));
        }
        if key.kind == ConditionKind::Circuit {
            self.circuits.insert((self.target_of(key), number));
        }
    }

    pub(super) fn remove(&mut self, key: &Key<'_>, number: ConditionNumber) {
        if !key.names_a_dependency() {
            return;
        }
        let dependency = self.hasher.hash_one(key.dependency);
        let code = self.code_of(key);
        release(&mut self.in_lane, dependency);
        if let Some(named) = self.by_code.get_mut(&code) {
            release(named, dependency);
            if named.is_empty() {
                self.by_code.remove(&code);
            }
        }
        self.standing.remove(&(self.place_of(key), number));
        self.circuits.remove(&(self.target_of(key), number));
    }

    fn code_of(&self, key: &Key<'_>) -> (u64, bool) {
        (
            self.hasher.hash_one((key.service, key.code)),
            key.kind != ConditionKind::Passing,
        )
    }

    fn target_of(&self, key: &Key<'_>) -> u64 {
        self.hasher.hash_one((key.service, key.environment, key.dependency))
    }

    fn place_of(&self, key: &Key<'_>) -> u64 {
        self.hasher
            .hash_one((key.service, key.environment, key.dependency, key.scope.as_str()))
    }
}

fn release(named: &mut Named, dependency: u64) {
    if let Some(count @ 2..) = named.remove(&dependency) {
        named.insert(dependency, count - 1);
    }
}
