//! The ways in which the engine finds conditions and operations. All of it is derived from the state.

use std::collections::{BTreeMap, BTreeSet};

use faultgate_proto::{
    journal::{Head, Nature, OperationKey},
    v1::{Category, Loudness, Tier},
};

use crate::{
    scope,
    state::{OPERATION_BYTES, Row, State, head_bytes},
};

/// What makes failures one condition.
#[derive(Clone, Copy, Debug)]
pub(super) struct Key<'a> {
    pub service: &'a str,
    /// Not part of a folded condition's identity, since it widens.
    pub scope: &'a str,
    pub category: Category,
    pub code: &'a str,
    pub fingerprint: &'a str,
    pub tier: Tier,
    pub nature: Nature,
    pub silent: bool,
    pub folded: bool,
}

impl<'a> Key<'a> {
    pub(super) fn of(head: &'a Head) -> Self {
        Self {
            service: &head.service,
            scope: &head.scope,
            category: head.category(),
            code: &head.code,
            fingerprint: &head.fingerprint,
            tier: head.tier(),
            nature: head.nature(),
            silent: head.loudness() == Loudness::Silent,
            folded: head.folded,
        }
    }

    fn write<'b>(&self, bytes: &'b mut Vec<u8>) -> &'b [u8] {
        bytes.clear();
        bytes.extend([self.category as u8, self.tier as u8, self.nature as u8, self.silent as u8, self.folded as u8]);
        for part in [self.service, if self.folded { "" } else { self.scope }, self.code, self.fingerprint] {
            bytes.extend_from_slice(part.as_bytes());
            bytes.push(0);
        }
        bytes
    }
}

#[derive(Debug, Default)]
pub(super) struct Index {
    by_key: foldhash::HashMap<Box<[u8]>, u64>,
    scratch: Vec<u8>,
    by_place: BTreeSet<(Box<str>, u64)>,
    /// In the order of eviction.
    by_worth: BTreeSet<(Nature, u64)>,
    /// Operations as (id, scope, condition).
    by_id: BTreeSet<(u64, u64, u64)>,
    pub blocks: Blocks,
}

impl Index {
    pub(super) fn of(state: &State) -> Self {
        let mut index = Self::default();
        state.entries(0).for_each(|entry| index.add(&entry.head));
        state.operations.range(..).for_each(|operation| index.link(operation.key()));
        index
    }

    pub(super) fn find(&mut self, key: &Key<'_>) -> Option<u64> {
        self.by_key.get(key.write(&mut self.scratch)).copied()
    }

    pub(super) fn add(&mut self, head: &Head) {
        self.by_key.insert(Key::of(head).write(&mut self.scratch).into(), head.number);
        self.by_place.insert((place_of(head), head.number));
        match head.nature() {
            Nature::Block => self.blocks.count(head, true),
            nature => drop(self.by_worth.insert((nature, head.number))),
        }
    }

    pub(super) fn remove(&mut self, head: &Head) {
        self.by_key.remove(Key::of(head).write(&mut self.scratch));
        self.by_place.remove(&(place_of(head), head.number));
        match head.nature() {
            Nature::Block => self.blocks.count(head, false),
            nature => drop(self.by_worth.remove(&(nature, head.number))),
        }
    }

    /// The conditions of `service` at or below `scope`; without a scope, its folded ones.
    pub(super) fn within(&self, service: &str, scope: Option<&str>) -> impl Iterator<Item = u64> {
        let prefix = place(service, scope);
        let found = self.by_place.range((prefix.clone(), 0)..);
        found.take_while(move |(place, _)| place.starts_with(&*prefix)).map(|&(_, number)| number)
    }

    /// The condition to evict first. Never tier A.
    pub(super) fn cheapest(&self) -> Option<(Nature, u64)> {
        self.by_worth.first().copied()
    }

    pub(super) fn link(&mut self, key: OperationKey) {
        self.by_id.insert((key.id, key.scope, key.condition));
    }

    pub(super) fn unlink(&mut self, key: OperationKey) {
        self.by_id.remove(&(key.id, key.scope, key.condition));
    }

    /// Where the operation `id` is failing, in one scope or in any.
    pub(super) fn links(&self, id: u64, scope: Option<u64>) -> impl Iterator<Item = OperationKey> {
        let found = self.by_id.range((id, scope.unwrap_or(0), 0)..=(id, scope.unwrap_or(!0), !0));
        found.map(|&(id, scope, condition)| OperationKey { condition, scope, id })
    }
}

fn place(service: &str, scope: Option<&str>) -> Box<str> {
    scope.map_or_else(|| format!("{service}\u{1}"), |scope| format!("{service}\0{}", scope::as_prefix(scope))).into()
}

fn place_of(head: &Head) -> Box<str> {
    place(&head.service, (!head.folded).then_some(&head.scope))
}

/// Who holds how many tier A conditions. Overflow conditions count only in `bytes`.
#[derive(Debug, Default)]
pub(super) struct Blocks {
    /// With the first operation of each, which is never shed.
    pub bytes: usize,
    by_service: BTreeMap<String, (BTreeSet<u64>, BTreeMap<String, u32>)>,
    /// Each service's count and newest condition.
    largest: BTreeSet<(usize, u64)>,
}

impl Blocks {
    fn count(&mut self, head: &Head, add: bool) {
        let bytes = head_bytes(head) + OPERATION_BYTES;
        self.bytes = if add { self.bytes + bytes } else { self.bytes - bytes };
        if head.folded {
            return;
        }
        let (mut numbers, mut codes) = self.by_service.remove(&head.service).unwrap_or_default();
        self.largest.remove(&(numbers.len(), numbers.last().copied().unwrap_or(0)));
        let of_code = codes.remove(&head.code).unwrap_or(0);
        let of_code = if add {
            numbers.insert(head.number);
            of_code + 1
        } else {
            numbers.remove(&head.number);
            of_code - 1
        };
        codes.extend((of_code > 0).then(|| (head.code.clone(), of_code)));
        if let Some(&newest) = numbers.last() {
            self.largest.insert((numbers.len(), newest));
            self.by_service.insert(head.service.clone(), (numbers, codes));
        }
    }

    /// How many `service` has in all, and how many of `code`.
    pub(super) fn held_by(&self, service: &str, code: &str) -> (usize, u32) {
        self.by_service.get(service).map_or((0, 0), |(all, codes)| (all.len(), codes.get(code).copied().unwrap_or(0)))
    }

    /// The count and the newest condition of the service that has the most.
    pub(super) fn largest(&self) -> Option<(usize, u64)> {
        self.largest.last().copied()
    }
}
