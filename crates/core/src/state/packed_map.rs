//! A sorted map that takes little more memory than its entries. A `BTreeMap` or a hash map takes up to twice as much.
//!
//! Its keys are hashes, which are spread evenly. So a key's size tells about where it is, and a search that starts
//! there reads little memory. Other keys only take longer.

/// A full block is split in two. This bounds what one insertion moves.
const BLOCK_MAX: usize = 128;
/// A block grows by at most this many entries at a time, and gives back what it has beyond twice as many.
const SPARE: usize = 4;

#[derive(Clone, Debug, Default)]
pub(crate) struct PackedMap<V> {
    /// In the order of their keys. None is empty.
    blocks: Vec<Block<V>>,
}

#[derive(Clone, Debug)]
struct Block<V> {
    /// Lower keys belong to an earlier block, if there is one.
    from: u64,
    entries: Vec<(u64, V)>,
}

impl<V: Copy + PartialEq> PartialEq for PackedMap<V> {
    fn eq(&self, other: &Self) -> bool {
        self.starting_at(0).eq(other.starting_at(0))
    }
}

impl<V: Copy> PackedMap<V> {
    pub(crate) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    pub(crate) fn get(&self, key: u64) -> Option<V> {
        let (place, position) = self.locate(key);
        let &(found, value) = self.blocks.get(place)?.entries.get(position)?;
        (found == key).then_some(value)
    }

    /// The entries from `key` on, in order.
    pub(crate) fn starting_at(&self, key: u64) -> impl Iterator<Item = (u64, V)> + '_ {
        let (place, position) = self.locate(key);
        let first = self.blocks.get(place).map(|block| &block.entries[position..]);
        let later = self.blocks.iter().skip(place + 1).flat_map(|block| &block.entries);
        first.into_iter().flatten().chain(later).copied()
    }

    /// Returns the value that it replaces.
    pub(crate) fn insert(&mut self, key: u64, value: V) -> Option<V> {
        let (place, position) = self.locate(key);
        let Some(block) = self.blocks.get_mut(place) else {
            let entries = vec![(key, value)];
            self.blocks = vec![Block { from: 0, entries }];
            return None;
        };
        if let Some(entry) = block.entries.get_mut(position).filter(|entry| entry.0 == key) {
            return Some(std::mem::replace(&mut entry.1, value));
        }
        if block.entries.len() == block.entries.capacity() {
            block.entries.reserve_exact(SPARE.min(block.entries.len()));
        }
        block.entries.insert(position, (key, value));
        if block.entries.len() == BLOCK_MAX {
            let entries = block.entries.split_off(BLOCK_MAX / 2);
            block.entries.shrink_to_fit();
            let from = entries[0].0;
            self.blocks.insert(place + 1, Block { from, entries });
        }
        None
    }

    pub(crate) fn remove(&mut self, key: u64) -> Option<V> {
        let (place, position) = self.locate(key);
        let block = self.blocks.get_mut(place)?;
        block.entries.get(position).filter(|entry| entry.0 == key)?;
        let (_, value) = block.entries.remove(position);
        if block.entries.is_empty() {
            self.blocks.remove(place);
        } else if block.entries.capacity() > block.entries.len() + 2 * SPARE {
            block.entries.shrink_to_fit();
        }
        Some(value)
    }

    /// The block that `key` belongs in, and how many lower keys that has.
    fn locate(&self, key: u64) -> (usize, usize) {
        let Some((_, later)) = self.blocks.split_first() else {
            return (0, 0);
        };
        let place = count_leading(later, share(key, 0, u64::MAX), |block| block.from <= key);
        let block = &self.blocks[place];
        let until = later.get(place).map_or(u64::MAX, |next| next.from);
        let position = count_leading(&block.entries, share(key, block.from, until), |entry| entry.0 < key);
        (place, position)
    }
}

/// How far `key` is on the way from `from` to `until`, between 0 and 1.
fn share(key: u64, from: u64, until: u64) -> f32 {
    // The upper halves are exact enough, and quicker to convert.
    let distance = |to: u64| (to.saturating_sub(from) >> 32) as f32;
    distance(key) / (distance(until) + 1.0)
}

/// What `partition_point` gives, found in growing steps from a guess at the `share` of `items` that lead.
fn count_leading<T>(items: &[T], share: f32, leads: impl Fn(&T) -> bool) -> usize {
    let guess = ((items.len() as f32 * share) as usize).min(items.len());
    let mut low = guess;
    let mut high = guess;
    let mut step = 4;
    while low > 0 && !leads(&items[low - 1]) {
        high = low - 1;
        low = low.saturating_sub(step);
        step *= 2;
    }
    while high < items.len() && leads(&items[high]) {
        low = high + 1;
        high = (high + step).min(items.len());
        step *= 2;
    }
    low + items[low..high].partition_point(leads)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn random(n: u64) -> u64 {
        xxhash_rust::xxh3::xxh3_64(&n.to_le_bytes())
    }

    #[test]
    fn it_agrees_with_a_plain_map_while_it_fills_and_empties() {
        let spreads: [fn(u64) -> u64; 4] = [random, |n| n, |n| u64::MAX - n, |n| (n % 3) << 62 | n];
        for spread in spreads {
            let mut packed = PackedMap::default();
            let mut plain = BTreeMap::new();
            for round in 0..3 {
                for n in round * 3000..(round + 1) * 3000 {
                    let key = spread(random(n) % 2000);
                    assert_eq!(packed.insert(key, n), plain.insert(key, n));
                }
                for key in (0..1000 * round).map(spread) {
                    assert_eq!(packed.remove(key), plain.remove(&key));
                }
                for key in (0..2000).step_by(37).map(spread) {
                    assert_eq!(packed.get(key), plain.get(&key).copied());
                    let expected = plain.range(key..).map(|(&key, &value)| (key, value));
                    assert!(packed.starting_at(key).eq(expected));
                }
            }
            assert!(packed.is_empty());
        }
    }

    #[test]
    fn an_entry_of_16_bytes_takes_under_17() {
        let mut packed = PackedMap::default();
        for n in 0..20_000 {
            packed.insert(random(n), n);
        }
        let entries: usize = packed.blocks.iter().map(|block| block.entries.capacity()).sum();
        let bytes = entries * 16 + packed.blocks.capacity() * size_of::<Block<u64>>();
        assert!(bytes < 20_000 * 17, "{bytes}");
    }
}
