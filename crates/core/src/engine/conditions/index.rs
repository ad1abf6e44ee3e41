//! The ways in which conditions are found. All of it is derived from the table of conditions.

use std::{collections::BTreeMap, hash::BuildHasher};

use faultgate_proto::{
    journal::{ConditionKind, Description},
    v1::Loudness,
};

use super::{dependencies::Dependencies, key::Key, lifecycle::Awaiting, sample};
use crate::{
    engine::lookup::{Filing, Finder, Holders, Label, Labels, ScopePath, Shelf},
    model::{
        names::{Code, ConditionNumber, Scope},
        tally::{Standing, StandingChanges},
    },
    state::{Entry, LONE_OPERATION_BYTES, description_bytes, note_bytes},
};

/// The states by which conditions are shelved, so that an outcome looks only at those that it can change.
#[derive(Clone, Copy, Debug, Hash)]
pub(super) enum Shelved {
    /// Every condition is on one of these shelves.
    Condition { outage: bool, awaiting: Awaiting },
    /// One that has untracked operations is on one of these too.
    Untracked { outage: bool, folded: bool },
}

#[derive(Debug)]
pub(super) struct Index {
    salt: u64,
    hasher: foldhash::quality::RandomState,
    by_key: foldhash::HashMap<u64, ConditionNumber>,
    pub finder: Finder<ConditionNumber>,
    /// For each kind but tier A, in the order in which the kinds are evicted.
    evictable: BTreeMap<ConditionKind, Holders>,
    /// Who holds tier A conditions. Overflow conditions are nobody's.
    pub blocks: Holders,
    /// With the first operation of each, which is never shed.
    pub block_bytes: usize,
    blocks_by_code: foldhash::HashMap<u64, u32>,
    /// Who holds conditions that have notes, and what all notes take.
    pub noted: Holders,
    pub note_bytes: usize,
    pub dependencies: Dependencies,
    /// How many conditions of format 1 have yet to learn their dependency.
    pub without_known_dependency: usize,
    /// How many outages have untracked operations.
    pub untracked_outages: usize,
    /// Since they were last taken, or since there were no conditions. None is zero.
    pub standing_changes: StandingChanges,
}

impl Index {
    pub(super) fn new(salt: u64) -> Self {
        Self {
            salt,
            hasher: Default::default(),
            by_key: Default::default(),
            finder: Finder::default(),
            evictable: BTreeMap::new(),
            blocks: Holders::new(salt),
            block_bytes: 0,
            blocks_by_code: Default::default(),
            noted: Holders::new(salt),
            note_bytes: 0,
            dependencies: Dependencies::default(),
            without_known_dependency: 0,
            untracked_outages: 0,
            standing_changes: StandingChanges::new(),
        }
    }

    pub(super) fn find(&self, key: &Key<'_>) -> Option<ConditionNumber> {
        self.by_key.get(&self.digest(key)).copied()
    }

    /// The condition to evict first, which is never tier A.
    pub(super) fn cheapest(&self) -> Option<ConditionNumber> {
        self.evictable
            .values()
            .find_map(Holders::oldest_of_largest)
            .map(ConditionNumber)
    }

    pub(super) fn has_any(&self, kind: ConditionKind) -> bool {
        self.evictable.get(&kind).is_some_and(|holders| !holders.is_empty())
    }

    pub(super) fn blocks_of_code(&self, key: &Key<'_>) -> u32 {
        self.blocks_by_code.get(&self.code_digest(key)).copied().unwrap_or(0)
    }

    pub(super) fn add(&mut self, entry: &Entry) {
        let key = Key::of(&entry.description);
        self.by_key.insert(self.digest(&key), entry.number());
        self.shelve(entry);
        self.dependencies.add(&key, entry.number());
        self.without_known_dependency += usize::from(!entry.description.knows_dependency);
        self.count_standing(entry, 1);
        self.block_bytes += block_bytes(&entry.description);
        self.count_notes(&entry.description, 0, note_bytes(&entry.description));
        if let Some(holders) = self.holders_of(&key) {
            holders.add(key.service, held_in(&key), entry.number().0);
        }
        if key.kind == ConditionKind::Block && !key.folded {
            *self.blocks_by_code.entry(self.code_digest(&key)).or_default() += 1;
        }
    }

    pub(super) fn remove(&mut self, entry: &Entry) {
        let key = Key::of(&entry.description);
        // Two conditions have one key if a replica of format 1 dropped what told them apart.
        if self.find(&key) == Some(entry.number()) {
            self.by_key.remove(&self.digest(&key));
        }
        self.unshelve(entry);
        self.dependencies.remove(&key, entry.number());
        self.without_known_dependency -= usize::from(!entry.description.knows_dependency);
        self.count_standing(entry, -1);
        self.block_bytes -= block_bytes(&entry.description);
        self.count_notes(&entry.description, note_bytes(&entry.description), 0);
        if let Some(holders) = self.holders_of(&key) {
            holders.remove(key.service, held_in(&key), entry.number().0);
        }
        if key.kind == ConditionKind::Block && !key.folded {
            let digest = self.code_digest(&key);
            if let Some(count @ 2..) = self.blocks_by_code.remove(&digest) {
                self.blocks_by_code.insert(digest, count - 1);
            }
        }
    }

    /// For a change of description that is not worth indexing anew, such as another sample of the same stage.
    pub(super) fn resize(&mut self, old: &Description, new: &Description) {
        self.block_bytes = self.block_bytes + block_bytes(new) - block_bytes(old);
        self.count_notes(new, note_bytes(old), note_bytes(new));
    }

    /// `sign` is 1 for a condition that comes, and -1 for one that goes.
    fn count_standing(&mut self, entry: &Entry, sign: i64) {
        if !entry.standing() {
            return;
        }
        let description = &entry.description;
        let service_and_tier = (description.service.clone(), description.tier());
        let mut change = self.standing_changes.remove(&service_and_tier).unwrap_or_default();
        change.conditions += sign;
        if description.loudness() == Loudness::Notify {
            change.notifying += sign;
        }
        if change != Standing::default() {
            self.standing_changes.insert(service_and_tier, change);
        }
    }

    /// The notes of a condition took `before` bytes, and now take `after`.
    fn count_notes(&mut self, description: &Description, before: usize, after: usize) {
        self.note_bytes = self.note_bytes + after - before;
        let scope = Scope::stored(&description.scope);
        match (before, after) {
            (0, 1..) => self.noted.add(&description.service, scope, description.number),
            (1.., 0) => self.noted.remove(&description.service, scope, description.number),
            _ => {}
        }
    }

    pub(super) fn shelve(&mut self, entry: &Entry) {
        self.untracked_outages += usize::from(is_untracked_outage(entry));
        for filing in self.filings(entry) {
            self.finder.add(&filing, &entry.number());
        }
    }

    pub(super) fn unshelve(&mut self, entry: &Entry) {
        self.untracked_outages -= usize::from(is_untracked_outage(entry));
        for filing in self.filings(entry) {
            self.finder.remove(&filing, &entry.number());
        }
    }

    fn filings(&self, entry: &Entry) -> Vec<Filing> {
        let Entry { description, progress } = entry;
        let outage = description.kind() == ConditionKind::Outage;
        let mut states = vec![Shelved::Condition {
            outage,
            awaiting: Awaiting::of(entry),
        }];
        if progress.untracked.is_some() {
            states.push(Shelved::Untracked {
                outage,
                folded: description.folded,
            });
        }
        let scope = ScopePath::of(Scope::stored(&description.scope));
        let labels = labels(description, sample::stage_hash(&description.stage, self.salt));
        let filing = |state| Filing {
            shelf: Shelf::new(&description.service, state),
            scope: scope.clone(),
            labels,
        };
        states.into_iter().map(filing).collect()
    }

    fn holders_of(&mut self, key: &Key<'_>) -> Option<&mut Holders> {
        match key.kind {
            ConditionKind::Block if key.folded => None,
            ConditionKind::Block => Some(&mut self.blocks),
            kind => Some(self.evictable.entry(kind).or_insert_with(|| Holders::new(self.salt))),
        }
    }

    fn digest(&self, key: &Key<'_>) -> u64 {
        self.hasher.hash_one(Key {
            scope: held_in(key),
            ..*key
        })
    }

    fn code_digest(&self, key: &Key<'_>) -> u64 {
        self.hasher.hash_one((key.service, key.code))
    }
}

/// What an outcome can name of a condition, or of its operations in `stage`.
pub(crate) fn labels(description: &Description, stage: u64) -> Labels {
    Labels {
        code: Some(Label::code(Code::stored(&description.code))),
        stage: Label::stage(stage),
        ..Labels::of_source(
            &description.fingerprint,
            &description.environment,
            &description.dependency,
        )
    }
}

/// A fold's scope widens, so it belongs to the whole service.
fn held_in<'a>(key: &Key<'a>) -> Scope<&'a str> {
    if key.folded { Scope::WHOLE_SERVICE } else { key.scope }
}

pub(super) fn is_untracked_outage(entry: &Entry) -> bool {
    entry.progress.untracked.is_some() && entry.description.kind() == ConditionKind::Outage
}

fn block_bytes(description: &Description) -> usize {
    if description.kind() == ConditionKind::Block {
        description_bytes(description) + LONE_OPERATION_BYTES
    } else {
        0
    }
}
