//! One service's share of an open incident, as the engine keeps it at hand for counting.
//!
//! A failure adds only to these numbers. They move into the rows when the batch closes.

use faultgate_proto::{
    journal::{HitCount, HitKind, ServiceKey},
    v1::Tier,
};

use crate::Millis;

/// The scopes, and the instances, that are told apart for one service in one incident.
pub(super) const NAMES_MAX: usize = 2000;
/// Once half of those are taken, the rest are for tenants that have fewer than this.
const NAMES_OF_A_SMALL_TENANT: usize = 10;

/// A hash of the incident's number and the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ShareId(pub(super) u64);

#[derive(Debug, Default)]
pub(super) struct Share {
    pub key: ServiceKey,
    /// The same as in its row.
    pub codes: Vec<String>,
    pub fresh: Count,
    pub fresh_by_tier: ByTier,
    pub scopes: Names,
    pub instances: Names,
}

impl Share {
    pub(super) fn names(&mut self, kind: HitKind) -> &mut Names {
        match kind {
            HitKind::Instance => &mut self.instances,
            HitKind::Scope | HitKind::Unspecified => &mut self.scopes,
        }
    }
}

/// Some failures, with the times of the first and the last.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Count {
    pub failures: u64,
    pub first_seen: Millis,
    pub last_seen: Millis,
}

impl Count {
    pub(crate) fn at(time: Millis, failures: u64) -> Self {
        Self {
            failures,
            first_seen: time,
            last_seen: time,
        }
    }

    pub(super) fn add_one(&mut self, now: Millis) {
        if self.failures == 0 {
            self.first_seen = now;
        }
        self.failures += 1;
        self.last_seen = now;
    }

    /// Adds it to the same three figures of a row.
    pub(super) fn add_to(self, total: &mut u64, first_seen: &mut Millis, last_seen: &mut Millis) {
        *total += self.failures;
        *first_seen = self.first_seen.min(*first_seen);
        *last_seen = self.last_seen.max(*last_seen);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ByTier {
    pub a: u64,
    pub b: u64,
    pub c: u64,
}

impl ByTier {
    pub(super) fn add(&mut self, tier: Tier, failures: u64) {
        match tier {
            Tier::A => self.a += failures,
            Tier::B => self.b += failures,
            Tier::C | Tier::Unspecified => self.c += failures,
        }
    }
}

/// The scopes or the instances that have a row, each with its failures that the row lacks.
#[derive(Debug, Default)]
pub(super) struct Names {
    pub fresh: foldhash::HashMap<Box<str>, Count>,
    /// The same as in the service's row.
    pub count: HitCount,
    by_tenant: foldhash::HashMap<Box<str>, usize>,
}

impl Names {
    pub(super) fn has_room_for(&self, name: &str) -> bool {
        let is_small = || self.by_tenant.get(tenant_of(name)).copied().unwrap_or(0) < NAMES_OF_A_SMALL_TENANT;
        !self.count.full && self.fresh.len() < NAMES_MAX && (self.fresh.len() < NAMES_MAX / 2 || is_small())
    }

    pub(super) fn insert(&mut self, name: &str) {
        self.fresh.insert(name.into(), Count::default());
        *self.by_tenant.entry(tenant_of(name).into()).or_default() += 1;
    }

    /// Its row has made way. No name gets a row after that, since one that came back would be counted twice.
    pub(super) fn remove(&mut self, name: &str) {
        self.fresh.remove(name);
        self.count.full = true;
        self.by_tenant = Default::default();
        if self.fresh.len() < self.fresh.capacity() / 4 {
            self.fresh.shrink_to_fit();
        }
    }
}

/// The widest part of a scope.
pub(super) fn tenant_of(scope: &str) -> &str {
    scope.split('/').next().unwrap_or_default()
}
