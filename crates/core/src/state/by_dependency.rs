//! Finds the conditions that stand on a service's dependencies, without going through the others.

use std::{collections::BTreeSet, hash::BuildHasher};

use faultgate_proto::journal::{ConditionKind, Description};

use crate::{
    ingest::calls::Target,
    model::{names::ConditionNumber, scope},
};

/// The hashes of a service and of its environment and dependency, whether the kind is an outage, and the scope's hash.
type Place = (u64, u64, bool, u64);

#[derive(Clone, Debug, Default)]
pub(super) struct DependencyIndex {
    places: BTreeSet<(Place, ConditionNumber)>,
    hasher: foldhash::quality::RandomState,
}

impl DependencyIndex {
    pub(super) fn insert(&mut self, description: &Description) {
        if !description.dependency.is_empty() {
            self.places.insert(self.row_of(description));
        }
    }

    pub(super) fn remove(&mut self, description: &Description) {
        if !description.dependency.is_empty() {
            self.places.remove(&self.row_of(description));
        }
    }

    pub(super) fn has_service(&self, service: &str) -> bool {
        let service = self.hasher.hash_one(service);
        let mut all = self.between((service, 0, false, 0), (service, u64::MAX, true, u64::MAX));
        all.next().is_some()
    }

    /// Those at and above `scope`, or else one outage from any other scope.
    pub(super) fn bearing_on(&self, target: &Target, scope: &str) -> Vec<ConditionNumber> {
        let service = self.hasher.hash_one(&target.service);
        let dependency = self.hasher.hash_one((&target.environment, &target.dependency));
        let places = scope::at_and_above(scope).flat_map(|scope| {
            [false, true].map(|is_outage| (service, dependency, is_outage, self.hasher.hash_one(scope)))
        });
        let mut found: Vec<_> = places.flat_map(|place| self.between(place, place)).collect();
        if found.is_empty() {
            let mut outages = self.between((service, dependency, true, 0), (service, dependency, true, u64::MAX));
            found.extend(outages.next());
        }
        found
    }

    fn between(&self, first: Place, last: Place) -> impl Iterator<Item = ConditionNumber> {
        let rows = (first, ConditionNumber(0))..=(last, ConditionNumber(u64::MAX));
        self.places.range(rows).map(|&(_, number)| number)
    }

    fn row_of(&self, description: &Description) -> (Place, ConditionNumber) {
        let place = (
            self.hasher.hash_one(&description.service),
            self.hasher
                .hash_one((&description.environment, &description.dependency)),
            description.kind() == ConditionKind::Outage,
            self.hasher.hash_one(&description.scope),
        );
        (place, ConditionNumber(description.number))
    }
}
