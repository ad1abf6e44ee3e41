//! Finds the conditions that an outcome is about.

use faultgate_proto::v1::OutcomeKind;

use super::{Conditions, index::Shelved, lifecycle::Awaiting};
use crate::{
    engine::{
        lookup::{ScopePath, Shelf},
        reach::Reach,
    },
    model::names::{ConditionNumber, Scope},
    state::Entry,
};

/// How many conditions with untracked operations an outcome with an unknown id is tried against.
const UNTRACKED_CANDIDATES_MAX: usize = 16;
/// How many conditions of its own scope an outcome looks through for the notes of its ids.
const NOTED_CANDIDATES_MAX: usize = 64;

impl Conditions {
    /// The conditions in an outcome's scope that match its narrowing, and that an outcome of `kind` can end.
    pub(crate) fn endable_by(&self, reach: &Reach<'_>, kind: OutcomeKind) -> impl Iterator<Item = ConditionNumber> {
        let ends_any_kind = matches!(kind, OutcomeKind::Recovered | OutcomeKind::Closed);
        let kinds = [true, false].into_iter().filter(move |&outage| outage || ends_any_kind);
        let shelves = kinds.flat_map(move |outage| {
            let changeable = Awaiting::ALL
                .into_iter()
                .filter(move |awaiting| awaiting.is_changed_by(kind));
            changeable.map(move |awaiting| Shelved::Condition { outage, awaiting })
        });
        shelves.flat_map(|shelf| self.shelved(reach, &reach.scope, shelf))
    }

    /// The conditions in exactly an outcome's scope that match its narrowing, and that do not stand.
    pub(crate) fn passing_at(&self, reach: &Reach<'_>) -> Vec<ConditionNumber> {
        let shelf = Shelved::Condition {
            outage: false,
            awaiting: Awaiting::AnOutcome,
        };
        let at_and_below = self
            .shelved(reach, &reach.scope, shelf)
            .take(NOTED_CANDIDATES_MAX)
            .filter_map(|number| self.get(number));
        let at = at_and_below.take_while(|entry| entry.description.scope == reach.scope.scope().as_str());
        at.filter(|entry| !entry.standing()).map(Entry::number).collect()
    }

    /// The conditions in an outcome's scope whose untracked operations it may be about.
    pub(crate) fn untracked_within(&self, reach: &Reach<'_>) -> impl Iterator<Item = ConditionNumber> {
        let states = [(true, false), (true, true), (false, false), (false, true)].into_iter();
        let states = states.filter(|&(outage, _)| outage || reach.kind != OutcomeKind::Reconnected);
        states.flat_map(|(outage, folded)| self.shelved(reach, &reach.scope, Shelved::Untracked { outage, folded }))
    }

    /// The likeliest condition of an operation that an outcome names and that is not tracked.
    pub(crate) fn likeliest_untracked(&self, reach: &Reach<'_>) -> Option<ConditionNumber> {
        let everywhere = ScopePath::of(Scope::WHOLE_SERVICE);
        let kinds = [true, false].into_iter();
        let kinds = kinds.filter(|&outage| outage || reach.kind != OutcomeKind::Reconnected);
        let shelves = kinds.map(|outage| Shelved::Untracked { outage, folded: true });
        let folds = shelves.flat_map(|shelf| self.shelved(reach, &everywhere, shelf));
        let folds = folds
            .take(UNTRACKED_CANDIDATES_MAX)
            .filter_map(|number| self.get(number));
        let folds_above = folds.filter(|fold| Scope::stored(&fold.description.scope).contains(reach.scope.scope()));
        let within = self
            .untracked_within(reach)
            .take(UNTRACKED_CANDIDATES_MAX)
            .filter_map(|number| self.get(number));
        let has_none_left = |entry: &&Entry| entry.progress.untracked.is_none_or(|untracked| untracked.count == 0);
        within.chain(folds_above).min_by_key(has_none_left).map(Entry::number)
    }

    fn shelved(&self, reach: &Reach<'_>, scope: &ScopePath, state: Shelved) -> impl Iterator<Item = ConditionNumber> {
        self.index
            .finder
            .find(Shelf::new(reach.service, state), scope, reach.labels)
            .map(|(_, number)| number)
    }
}
