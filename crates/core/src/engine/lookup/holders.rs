//! Who holds how much of something scarce, so that whoever floods is the one who gives way.
//!
//! Holders form a tree: the lane, its services, and the segments of their scopes. What a scope holds
//! itself, rather than through a narrower one, belongs to one more holder below it.

use std::collections::BTreeSet;

use xxhash_rust::xxh3::xxh3_64_with_seed as xxh3;

use crate::model::{names::Scope, work};

/// A hash of a path in the tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Holder(u64);

impl Holder {
    const LAST: Self = Self(u64::MAX);

    fn child(self, name: &str) -> Self {
        Self(xxh3(name.as_bytes(), self.0))
    }
}

/// A holder among its siblings. The largest sorts last, and among equals the one with the newest item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    parent: Holder,
    count: usize,
    newest: u64,
    holder: Holder,
}

/// Items are numbers, and a higher one is newer.
#[derive(Debug, Default)]
pub(crate) struct Holders {
    lane: Holder,
    ranks: foldhash::HashMap<Holder, Rank>,
    ranking: BTreeSet<Rank>,
    /// Each item under every holder on its path.
    items: BTreeSet<(Holder, u64)>,
    services: usize,
}

impl Holders {
    /// `salt` keeps producers from choosing names whose hashes collide.
    pub(crate) fn new(salt: u64) -> Self {
        Self {
            lane: Holder(salt),
            ..Self::default()
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    pub(crate) fn add(&mut self, service: &str, scope: Scope<&str>, item: u64) {
        self.items.insert((self.lane, item));
        for (parent, holder) in path(self.lane, service, scope) {
            self.items.insert((holder, item));
            self.rank(parent, holder, self.count(holder) + 1);
        }
    }

    pub(crate) fn remove(&mut self, service: &str, scope: Scope<&str>, item: u64) {
        if !self.items.remove(&(self.lane, item)) {
            return;
        }
        for (parent, holder) in path(self.lane, service, scope) {
            self.items.remove(&(holder, item));
            self.rank(parent, holder, self.count(holder).saturating_sub(1));
        }
    }

    /// How many items the widest scope above `scope` has, short of the whole service.
    pub(crate) fn held_by_tenant(&self, service: &str, scope: Scope<&str>) -> usize {
        path(self.lane, service, scope)
            .nth(1)
            .map_or(0, |(_, tenant)| self.count(tenant))
    }

    /// The oldest item of whoever holds the most.
    pub(crate) fn oldest_of_largest(&self) -> Option<u64> {
        self.items_of(self.largest_within(self.lane)).next()
    }

    /// The oldest item of the largest service, or of a scope that holds most of that service's. Unlike
    /// [`oldest_of_largest`](Self::oldest_of_largest), it spares newcomers where all scopes hold about the same.
    pub(crate) fn oldest_unless_one_floods(&self) -> Option<u64> {
        let mut rank = self.largest_child(self.lane, usize::MAX)?;
        while let Some(child) = self.largest_child(rank.holder, usize::MAX)
            && child.count * 2 > rank.count
        {
            rank = child;
        }
        self.items_of(rank.holder).next()
    }

    /// The newest item of whoever holds the most within `holder`.
    pub(crate) fn newest_within(&self, holder: Holder) -> Option<u64> {
        self.items_of(self.largest_within(holder)).next_back()
    }

    /// A service that holds more than twice as much as `service`. Where there are more services than
    /// the largest has items, the flood is one of services, and those with one item count as one holder.
    pub(crate) fn larger_service(&self, service: &str) -> Option<Holder> {
        let largest = self.largest_child(self.lane, usize::MAX)?;
        let newest_single = self
            .largest_child(self.lane, 1)
            .filter(|_| self.services > largest.count);
        let (count, holder) = match newest_single {
            Some(single) => (self.services, single.holder),
            None => (largest.count, largest.holder),
        };
        (count > 2 * self.count(self.lane.child(service))).then_some(holder)
    }

    /// A scope of `service` that holds `at_least` items, and clearly more than its sibling on the way to `scope`.
    pub(crate) fn larger_scope(&self, service: &str, scope: Scope<&str>, at_least: usize) -> Option<Holder> {
        path(self.lane, service, scope).skip(1).find_map(|(parent, own)| {
            let largest = self.largest_child(parent, usize::MAX)?;
            let outweighs = largest.count >= at_least && largest.count > self.count(own) + 1;
            outweighs.then_some(largest.holder)
        })
    }

    /// Goes down to the largest holder at each level, for as long as one has more than a single item.
    fn largest_within(&self, mut holder: Holder) -> Holder {
        while let Some(child) = self.largest_child(holder, usize::MAX).filter(|child| child.count > 1) {
            holder = child.holder;
        }
        holder
    }

    fn largest_child(&self, parent: Holder, count_max: usize) -> Option<Rank> {
        work::step();
        let last = Rank {
            parent,
            count: count_max,
            newest: u64::MAX,
            holder: Holder::LAST,
        };
        self.ranking
            .range(
                Rank {
                    parent,
                    ..Rank::default()
                }..=last,
            )
            .next_back()
            .copied()
    }

    fn count(&self, holder: Holder) -> usize {
        self.ranks.get(&holder).map_or(0, |rank| rank.count)
    }

    fn items_of(&self, holder: Holder) -> impl DoubleEndedIterator<Item = u64> {
        self.items
            .range((holder, 0)..=(holder, u64::MAX))
            .map(|&(_, item)| item)
    }

    fn rank(&mut self, parent: Holder, holder: Holder, count: usize) {
        work::step();
        let is_service = usize::from(parent == self.lane);
        if let Some(old) = self.ranks.remove(&holder) {
            self.ranking.remove(&old);
            self.services -= is_service;
        }
        let newest = self.items_of(holder).next_back();
        if let Some(newest) = newest {
            let rank = Rank {
                parent,
                count,
                newest,
                holder,
            };
            self.ranks.insert(holder, rank);
            self.ranking.insert(rank);
            self.services += is_service;
        }
    }
}

/// Each holder from the service down, with its parent.
fn path<'a>(lane: Holder, service: &'a str, scope: Scope<&'a str>) -> impl Iterator<Item = (Holder, Holder)> + 'a {
    let names = [service].into_iter().chain(scope.segments()).chain([""]);
    names.scan(lane, |current, name| {
        let parent = *current;
        *current = parent.child(name);
        Some((parent, *current))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holding(scopes: &[&str]) -> Holders {
        let mut holders = Holders::new(7);
        for (item, scope) in (0..).zip(scopes) {
            holders.add("api", Scope::stored(scope), item);
        }
        holders
    }

    #[test]
    fn the_largest_holder_gives_way_and_among_equals_the_oldest_item() {
        assert_eq!(holding(&["a", "b", "c"]).oldest_of_largest(), Some(0));
        let mut holders = holding(&["a", "org/b", "org/c/1", "org/c/2"]);
        assert_eq!(holders.oldest_of_largest(), Some(2));
        holders.remove("api", Scope::stored("org/c/1"), 2);
        assert_eq!(holders.oldest_of_largest(), Some(1));
    }

    #[test]
    fn a_scope_is_outweighed_by_a_sibling_at_any_depth_but_not_by_itself() {
        let holders = holding(&["org/flood/1", "org/flood/2", "org/flood/3"]);
        let victim = |scope| holders.larger_scope("api", Scope::stored(scope), 3);
        for scope in ["", "other", "org", "org/other/1"] {
            assert_eq!(
                victim(scope).and_then(|holder| holders.newest_within(holder)),
                Some(2),
                "{scope}"
            );
        }
        assert_eq!(victim("org/flood/4"), None);
        assert_eq!(holders.larger_scope("api", Scope::stored("other"), 4), None);
    }
}
