//! Finds the condition that sets a subscriber's status, without going through the others.

use std::{cmp::Reverse, collections::BTreeSet, hash::BuildHasher};

use faultgate_proto::{journal::Description, v1::StatusLevel};

use super::environment::Environment;
use crate::model::{
    names::{Code, ConditionNumber, Scope},
    scope, work,
};

/// A group of conditions whose worst can be looked up. `None` stands for any.
#[derive(Clone, Copy, Hash)]
struct Group<'a> {
    service: Option<&'a str>,
    scope: Option<&'a str>,
    environment: Option<Environment<'a>>,
}

/// The worst status sorts first, and then the oldest condition.
type Rank = (Reverse<i32>, ConditionNumber);

/// Lists each condition that has a status under every group that it belongs to.
#[derive(Clone, Debug, Default)]
pub(super) struct WorstIndex {
    /// By the hash of the group.
    ranks: BTreeSet<(u64, Rank)>,
    hasher: foldhash::quality::RandomState,
}

impl WorstIndex {
    pub(super) fn insert(&mut self, description: &Description) {
        for group in groups_of(description) {
            self.ranks.insert((self.hasher.hash_one(group), rank_of(description)));
        }
    }

    pub(super) fn remove(&mut self, description: &Description) {
        for group in groups_of(description) {
            self.ranks.remove(&(self.hasher.hash_one(group), rank_of(description)));
        }
    }

    /// The worst that stands at or above `scope`, or anywhere without one. An empty list stands for any.
    pub(super) fn find(
        &self,
        services: &[String],
        scope: Option<Scope<&str>>,
        environments: &[String],
    ) -> Option<ConditionNumber> {
        let worst = if services.is_empty() {
            self.worst_of_service(None, scope, environments)
        } else {
            let of_service = |service: &String| self.worst_of_service(Some(service), scope, environments);
            services.iter().filter_map(of_service).min()
        };
        worst.map(|(_, number)| number)
    }

    fn worst_of_service(
        &self,
        service: Option<&str>,
        scope: Option<Scope<&str>>,
        environments: &[String],
    ) -> Option<Rank> {
        let in_exactly = |scope| self.worst_in_scope(service, scope, environments);
        match scope {
            Some(scope) => scope::at_and_above(scope.as_str())
                .map(Some)
                .filter_map(in_exactly)
                .min(),
            None => in_exactly(None),
        }
    }

    fn worst_in_scope(&self, service: Option<&str>, scope: Option<&str>, environments: &[String]) -> Option<Rank> {
        let in_environment = |environment| {
            self.worst_of(Group {
                service,
                scope,
                environment,
            })
        };
        // Where nothing stands at all, this saves a lookup for each environment.
        let in_any = in_environment(None)?;
        if environments.is_empty() {
            return Some(in_any);
        }
        let named = environments.iter().map(|name| Environment::Named(name));
        let wanted = named.chain([Environment::Unknown]);
        wanted.map(Some).filter_map(in_environment).min()
    }

    fn worst_of(&self, group: Group<'_>) -> Option<Rank> {
        work::step();
        let hash = self.hasher.hash_one(group);
        let first_rank = (Reverse(i32::MAX), ConditionNumber(0));
        let &(found, rank) = self.ranks.range((hash, first_rank)..).next()?;
        (found == hash).then_some(rank)
    }
}

fn rank_of(description: &Description) -> Rank {
    (Reverse(description.status), ConditionNumber(description.number))
}

fn groups_of(description: &Description) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    if description.status() <= StatusLevel::Ok {
        return groups;
    }
    let own = Environment::of(
        &description.environment,
        Code::stored(&description.code),
        description.folded,
    );
    for service in [Some(description.service.as_str()), None] {
        for scope in [Some(description.scope.as_str()), None] {
            let group = |environment| Group {
                service,
                scope,
                environment,
            };
            groups.push(group(None));
            // No filter asks for the conditions without an environment.
            if own != Environment::Unnamed {
                groups.push(group(Some(own)));
            }
        }
    }
    groups
}
