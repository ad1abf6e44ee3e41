//! Finds what an outcome is about, with work that follows what matches rather than what is stored.
//!
//! An item is filed on a shelf, in the order of its scope, and once more for each label that it has.
//! A search reads only the stretch of a scope, and only under the labels that it asks for.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, Hash},
    ops::Bound,
    sync::{Arc, LazyLock},
};

use crate::model::{
    names::{Code, Scope},
    scope, work,
};

fn hash(value: impl Hash) -> u64 {
    static HASHER: LazyLock<foldhash::quality::RandomState> = LazyLock::new(Default::default);
    HASHER.hash_one(value)
}

/// A scope in a form that sorts just before those below it, and is cheap to copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ScopePath(Arc<str>);

impl ScopePath {
    pub(crate) fn of(scope: Scope<&str>) -> Self {
        Self(scope::as_prefix(scope.as_str()).into())
    }

    pub(crate) fn scope(&self) -> Scope<&str> {
        Scope::stored(self.0.strip_suffix('/').unwrap_or(&self.0))
    }

    pub(crate) fn contains(&self, inner: &Self) -> bool {
        inner.0.starts_with(&*self.0)
    }
}

/// The items of one service that are in the same state, such as its outages that are still failing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Shelf(u64);

impl Shelf {
    pub(crate) fn new(service: &str, state: impl Hash) -> Self {
        Self(hash((service, state)))
    }
}

/// A hash of one thing that an outcome can be narrowed by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Label(u64);

impl Label {
    pub(crate) fn code(code: Code<&str>) -> Self {
        Self(hash(("code", code)))
    }

    /// `None` for an empty value, which narrows nothing.
    fn text(field: &'static str, value: &str) -> Option<Self> {
        (!value.is_empty()).then(|| Self(hash((field, value))))
    }

    /// From the hash that an operation stores, in which zero means no stage.
    pub(crate) fn stage(stage: u64) -> Option<Self> {
        (stage != 0).then(|| Self(hash(("stage", stage))))
    }
}

/// What an item has, or what a search asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Labels {
    pub code: Option<Label>,
    pub stage: Option<Label>,
    pub fingerprint: Option<Label>,
    pub environment: Option<Label>,
    pub dependency: Option<Label>,
}

impl Labels {
    /// The labels for these three, each of which may be empty.
    pub(crate) fn of_source(fingerprint: &str, environment: &str, dependency: &str) -> Self {
        Self {
            fingerprint: Label::text("fingerprint", fingerprint),
            environment: Label::text("environment", environment),
            dependency: Label::text("dependency", dependency),
            ..Self::default()
        }
    }

    /// Without the code and the stage.
    pub(crate) fn source(self) -> Self {
        Self {
            code: None,
            stage: None,
            ..self
        }
    }

    /// Whether they have every label of `wanted`.
    pub(crate) fn satisfy(self, wanted: Self) -> bool {
        wanted.each().all(|label| self.each().any(|own| own == label))
    }

    fn each(self) -> impl Iterator<Item = Label> {
        [
            self.code,
            self.stage,
            self.fingerprint,
            self.environment,
            self.dependency,
        ]
        .into_iter()
        .flatten()
    }
}

/// Where an item is filed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Filing {
    pub shelf: Shelf,
    pub scope: ScopePath,
    pub labels: Labels,
}

impl Filing {
    fn lists(&self) -> impl Iterator<Item = u64> {
        let labelled = self.labels.each().map(|label| self.shelf.0 ^ label.0);
        labelled.chain([self.shelf.0])
    }
}

#[derive(Debug)]
pub(crate) struct Finder<Item> {
    /// Sorted lists, each named by a hash of a shelf and at most one label.
    lists: BTreeSet<(u64, ScopePath, Item)>,
}

impl<Item> Default for Finder<Item> {
    fn default() -> Self {
        Self { lists: BTreeSet::new() }
    }
}

impl<Item: Clone + Ord + Default> Finder<Item> {
    pub(crate) fn add(&mut self, filing: &Filing, item: &Item) {
        for list in filing.lists() {
            work::step();
            self.lists.insert((list, filing.scope.clone(), item.clone()));
        }
    }

    pub(crate) fn remove(&mut self, filing: &Filing, item: &Item) {
        for list in filing.lists() {
            work::step();
            self.lists.remove(&(list, filing.scope.clone(), item.clone()));
        }
    }

    /// The items on `shelf` at or below `scope` that have all of `labels`, in the order of their scopes.
    pub(crate) fn find(
        &self,
        shelf: Shelf,
        scope: &ScopePath,
        labels: Labels,
    ) -> impl Iterator<Item = (ScopePath, Item)> {
        let mut lists: Vec<_> = labels.each().map(|label| shelf.0 ^ label.0).collect();
        if lists.is_empty() {
            lists.push(shelf.0);
        }
        let mut from = Bound::Included((scope.clone(), Item::default()));
        std::iter::from_fn(move || {
            let found = self.first_in_all(&lists, from.clone(), scope)?;
            from = Bound::Excluded(found.clone());
            Some(found)
        })
    }

    /// Each list in turn skips ahead to where the one before stopped, until they all agree.
    fn first_in_all(
        &self,
        lists: &[u64],
        mut from: Bound<(ScopePath, Item)>,
        within: &ScopePath,
    ) -> Option<(ScopePath, Item)> {
        let mut agreeing = 0;
        for &list in lists.iter().cycle() {
            work::step();
            let start = from.clone().map(|(scope, item)| (list, scope, item));
            let (found_in, scope, item) = self.lists.range((start, Bound::Unbounded)).next()?;
            if *found_in != list || !within.contains(scope) {
                return None;
            }
            let found = (scope.clone(), item.clone());
            agreeing = if from.as_ref() == Bound::Included(&found) {
                agreeing + 1
            } else {
                1
            };
            if agreeing == lists.len() {
                return Some(found);
            }
            from = Bound::Included(found);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filing(scope: &str, code: &str, stage: u64) -> Filing {
        let code = (!code.is_empty()).then(|| Label::code(Code::stored(code)));
        let labels = Labels {
            code,
            stage: Label::stage(stage),
            ..Labels::default()
        };
        Filing {
            shelf: Shelf::new("api", ()),
            scope: ScopePath::of(Scope::stored(scope)),
            labels,
        }
    }

    fn found(finder: &Finder<u32>, search: &Filing) -> Vec<u32> {
        finder
            .find(search.shelf, &search.scope, search.labels)
            .map(|(_, item)| item)
            .collect()
    }

    #[test]
    fn a_search_takes_a_scope_and_those_below_with_every_label_asked_for() {
        let mut finder = Finder::default();
        let items = [
            ("acme", "DOWN", 1),
            ("acme/7", "DOWN", 2),
            ("acme/7", "TYPO", 2),
            ("acme2", "DOWN", 2),
        ];
        for (item, (scope, code, stage)) in (0..).zip(items) {
            finder.add(&filing(scope, code, stage), &item);
        }
        assert_eq!(found(&finder, &filing("", "", 0)), [0, 1, 2, 3]);
        assert_eq!(found(&finder, &filing("acme", "DOWN", 0)), [0, 1]);
        assert_eq!(found(&finder, &filing("acme", "DOWN", 2)), [1]);
        assert_eq!(found(&finder, &filing("acme", "TYPO", 1)), [0; 0]);
        assert_eq!(
            found(
                &finder,
                &Filing {
                    shelf: Shelf::new("web", ()),
                    ..filing("", "", 0)
                }
            ),
            [0; 0]
        );
        finder.remove(&filing("acme/7", "DOWN", 2), &1);
        assert_eq!(found(&finder, &filing("", "DOWN", 2)), [3]);
    }
}
