//! The rate limit on notices. It never limits counts.
//!
//! Keys form a tree: the lane, its services, their categories and codes, and what splits a code: fingerprints,
//! environments and dependencies.
//! Every new key starts with a full burst, so each node also limits how fast it gets children.

use std::{hash::BuildHasher, num::NonZeroU32, time::Duration};

use governor::{
    Quota, RateLimiter,
    clock::FakeRelativeClock,
    middleware::NoOpMiddleware,
    nanos::Nanos,
    state::{InMemoryState, NotKeyed},
};

use crate::{
    Millis,
    engine::conditions::Key,
    model::{names::Code, settings::Limits},
};

/// Stands for the services of a flood.
pub(crate) const OTHER_SERVICE: &str = "_other";
/// Stands for the codes of a flood.
pub(crate) const OTHER_CODE: Code<&str> = Code::stored("_OTHER");

/// When there are this many nodes, new keys are treated as a flood until some fall idle.
const NODES_MAX: usize = 16_384;
const COLLECT_EVERY: Millis = 10_000;
const TEN: NonZeroU32 = NonZeroU32::new(10).unwrap();

type Bucket = RateLimiter<NotKeyed, InMemoryState, FakeRelativeClock, NoOpMiddleware<Nanos>>;

#[derive(Debug)]
struct Node {
    bucket: Bucket,
    /// How long an unused bucket takes to fill, after which forgetting it changes nothing.
    refill: Millis,
    used_at: Millis,
}

#[derive(Debug)]
pub(super) struct Limiter {
    /// Driven by the engine's time, so that a backlog is not taken for a storm.
    clock: FakeRelativeClock,
    now: Millis,
    collected_at: Millis,
    nodes: foldhash::HashMap<u64, Node>,
    hasher: foldhash::quality::RandomState,
    own_scope: Bucket,
}

impl Limiter {
    pub(super) fn new(limits: &Limits, now: Millis) -> Self {
        let clock = FakeRelativeClock::default();
        let own_scope = RateLimiter::direct_with_clock(Quota::per_second(limits.own_scope_rate), clock.clone());
        Self {
            clock,
            now,
            collected_at: now,
            nodes: Default::default(),
            hasher: Default::default(),
            own_scope,
        }
    }

    /// Spends one notice of `key`'s allowance. If there is none, returns the key to count under,
    /// which lacks whatever part is flooding.
    pub(super) fn check<'a>(&mut self, key: &Key<'a>, limits: &Limits, now: Millis) -> Result<(), Key<'a>> {
        self.advance(now);
        let Key {
            service,
            category,
            code,
            fingerprint,
            environment,
            dependency,
            ..
        } = *key;
        let leaf = self
            .hasher
            .hash_one((3, service, category, code, fingerprint, environment, dependency));
        if !self.nodes.contains_key(&leaf) {
            let fresh = (limits.new_key_rate, limits.new_key_rate.saturating_mul(TEN));
            let lane = self.hasher.hash_one(0);
            let of_service = self.hasher.hash_one((1, service));
            let of_code = self.hasher.hash_one((2, service, category, code));
            self.create(lane, (fresh.0.saturating_mul(TEN), fresh.1.saturating_mul(TEN)));
            let levels = [
                (
                    lane,
                    of_service,
                    fresh,
                    Key {
                        service: OTHER_SERVICE,
                        code: OTHER_CODE,
                        ..key.unsplit()
                    },
                ),
                (
                    of_service,
                    of_code,
                    fresh,
                    Key {
                        code: OTHER_CODE,
                        ..key.unsplit()
                    },
                ),
                (
                    of_code,
                    leaf,
                    limits.allowance(service, category, code.as_str()),
                    key.unsplit(),
                ),
            ];
            for (parent, child, allowance, flood) in levels {
                // What splits a code gets only half, so that a flood of them leaves room for new codes.
                let nodes_max = if child == leaf && *key != key.unsplit() {
                    NODES_MAX / 2
                } else {
                    NODES_MAX
                };
                if !self.nodes.contains_key(&child) && (self.nodes.len() >= nodes_max || !self.spend(parent)) {
                    return Err(flood);
                }
                self.create(child, allowance);
            }
        }
        if self.spend(leaf) { Ok(()) } else { Err(*key) }
    }

    /// Spends one of the notices that only subscribers of exactly its scope get.
    pub(super) fn check_own_scope(&mut self) -> bool {
        self.own_scope.check().is_ok()
    }

    fn create(&mut self, node: u64, (rate, burst): (NonZeroU32, NonZeroU32)) {
        self.nodes.entry(node).or_insert_with(|| Node {
            bucket: RateLimiter::direct_with_clock(Quota::per_second(rate).allow_burst(burst), self.clock.clone()),
            refill: u64::from(burst.get()) * 1000 / u64::from(rate.get()),
            used_at: self.now,
        });
    }

    fn spend(&mut self, node: u64) -> bool {
        self.nodes.get_mut(&node).is_some_and(|node| {
            node.used_at = self.now;
            node.bucket.check().is_ok()
        })
    }

    fn advance(&mut self, now: Millis) {
        if now <= self.now {
            return;
        }
        // A day fills any bucket that matters, and keeps the clock's nanoseconds far from overflow.
        self.clock
            .advance(Duration::from_millis((now - self.now).min(86_400_000)));
        self.now = now;
        if now - self.collected_at >= COLLECT_EVERY {
            self.collected_at = now;
            self.nodes
                .retain(|_, node| now - node.used_at <= node.refill.max(COLLECT_EVERY));
            self.nodes.shrink_to_fit();
        }
    }
}
