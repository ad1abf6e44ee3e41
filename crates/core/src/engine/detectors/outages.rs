//! Decides when infrastructure failures have lasted long enough to page someone.
//!
//! Tier B conditions come and go with each request, and every scope has its own. So the clock runs here,
//! for a service, environment and dependency, or code if there is no dependency. One outage pages once.
//!
//! The page is the circuit over the outage, or else the tier B condition of the failure that caused it. An outage in
//! several scopes pages with a folded condition at the closest scope that they share, and a narrower page then ends
//! as escalated. Once three operations have failed, or two have reached their last attempt, the page stays through
//! their give-ups, so that a receiver has one steady alert.

use faultgate_proto::{
    journal::{EarlyFailures, Frame, Outage},
    v1::OutcomeKind,
};

use super::{
    context::Context,
    finding::Finding,
    outage_clock::{self as clock, due, has_lasted, page_of},
    watched::{Watched, key_of},
};
use crate::{
    Millis,
    engine::{
        conditions::{
            Key, OTHER_DEPENDENCY,
            calls::{self, Calls},
        },
        operations::Attempt,
    },
    model::{
        names::{ConditionNumber, Scope},
        settings::Rules,
    },
    state::{Entry, Table},
};

#[derive(Debug)]
pub(crate) struct Outages {
    watched: Watched<Outage>,
    salt: u64,
}

/// What an outage needs after a failure.
#[derive(Debug, PartialEq)]
pub(crate) enum Need {
    Nothing,
    /// It has lasted long enough.
    Page(Page),
    /// It has paged with this condition, which must stay.
    KeepPage(ConditionNumber),
}

#[derive(Debug, PartialEq)]
pub(crate) struct Page {
    /// The closest scope that the outage's failures share.
    pub scope: String,
    pub failures: u64,
    /// The page of one scope, which the outage has spread beyond.
    pub replaces: Option<ConditionNumber>,
}

impl Outages {
    pub(super) fn new(stored: Table<Outage>, salt: u64, rules: &Rules) -> Self {
        Self {
            watched: Watched::new(stored, |outage| due(outage, rules)),
            salt,
        }
    }

    /// Takes a failure that is tier B, or would be if it were not the last attempt. `is_new` says that its
    /// operation has not failed with it before, and `may_begin` that it is no part of a flood.
    pub(crate) fn note_failure(
        &mut self,
        key: &Key<'_>,
        attempt: &Attempt<'_>,
        is_new: bool,
        may_begin: impl FnOnce() -> bool,
        context: &Context<'_>,
    ) -> Need {
        let Context { now, rules, .. } = *context;
        let id = self.id_of(key);
        let outage = match self.watched.table.get_mut(&id) {
            // If its page was dismissed or was said to have recovered, the clock starts again.
            Some(outage) if page_of(outage).is_none_or(|page| context.conditions.get(page).is_some()) => outage,
            // The hosts past the cap have nothing in common, so their failures add up to no outage.
            _ if key.dependency == OTHER_DEPENDENCY || !may_begin() => return Need::Nothing,
            _ => {
                let outage = Outage {
                    key: id,
                    scope: key.scope.as_str().into(),
                    first_failed: now,
                    halved_at: now,
                    ..Outage::default()
                };
                let worth = |outage: &Outage| (outage.condition != 0, outage.occasions, outage.last_failed);
                self.watched
                    .add(outage, now + rules.tier_b_quiet.0, context.room.watched, worth);
                let Some(outage) = self.watched.table.get_mut(&id) else {
                    return Need::Nothing;
                };
                outage
            }
        };

        if !clock::takes_in(outage, key.scope, now, rules) {
            return Need::Nothing;
        }
        clock::count(outage, attempt, is_new, now, rules);

        let page = page_of(outage).and_then(|page| context.conditions.get(page));
        let speaks_for_it =
            |page: &Entry| page.description.folded || Scope::stored(&page.description.scope).contains(key.scope);
        match page {
            Some(page) if speaks_for_it(page) => Need::KeepPage(page.number()),
            _ if has_lasted(outage, now, rules) => Need::Page(Page {
                scope: outage.scope.clone(),
                failures: outage.failures,
                replaces: page.map(Entry::number),
            }),
            _ => Need::Nothing,
        }
    }

    /// Keeps count of a failure that no incident was open for, if it is part of an outage.
    pub(crate) fn note_early(&mut self, key: &Key<'_>, now: Millis) {
        if let Some(outage) = self.watched.table.get_mut(&self.id_of(key)) {
            clock::count_early(outage, key.scope, now);
        }
    }

    /// Hands those failures over to the incident that has opened.
    pub(crate) fn take_early(&mut self, key: &Key<'_>) -> Option<Box<EarlyFailures>> {
        let id = self.id_of(key);
        self.watched.table.get(&id)?.early.as_ref()?;
        self.watched.table.get_mut(&id)?.early.take()
    }

    /// One operation of the condition `key` has been retrying for long enough. That pages, unless the outage has.
    pub(crate) fn note_overdue(&self, key: &Key<'_>, context: &Context<'_>) -> Option<Page> {
        let own_scope = Page {
            scope: key.scope.as_str().into(),
            failures: 0,
            replaces: None,
        };
        let Some(outage) = self.watched.table.get(&self.id_of(key)) else {
            return Some(own_scope);
        };
        if self.has_a_page(key, context) {
            return None;
        }
        let is_shared = clock::has_several_operations(outage) && has_lasted(outage, context.now, context.rules);
        Some(if is_shared {
            Page {
                scope: outage.scope.clone(),
                failures: outage.failures,
                replaces: None,
            }
        } else {
            own_scope
        })
    }

    pub(crate) fn has_a_page(&self, key: &Key<'_>, context: &Context<'_>) -> bool {
        let page = self.watched.table.get(&self.id_of(key)).and_then(page_of);
        page.is_some_and(|page| context.conditions.get(page).is_some())
    }

    pub(crate) fn note_page(&mut self, key: &Key<'_>, page: ConditionNumber) {
        if let Some(outage) = self.watched.table.get_mut(&self.id_of(key)) {
            outage.condition = page.0;
        }
    }

    /// The page ends because its one operation gave up. The outage may go on, so its clock does.
    pub(crate) fn note_page_given_up(&mut self, key: &Key<'_>, page: ConditionNumber, rules: &Rules) {
        let id = self.id_of(key);
        if let Some(outage) = self.watched.table.get_mut(&id)
            && page_of(outage) == Some(page)
        {
            outage.condition = 0;
            // Without a page it waits for no retry, so it may be over sooner.
            self.watched.timers.set_no_later_than(id, due(outage, rules));
        }
    }

    /// When the last retry of the outage is due, if the condition is its page.
    pub(crate) fn active_until(&self, key: &Key<'_>, page: ConditionNumber) -> Option<Millis> {
        let outage = self.watched.table.get(&self.id_of(key))?;
        (page_of(outage) == Some(page)).then_some(outage.active_until)
    }

    /// Whether the condition is the page of an outage that goes on, though the operations in it have ended.
    pub(crate) fn needs(&self, key: &Key<'_>, number: ConditionNumber) -> bool {
        let outage = self.watched.table.get(&self.id_of(key));
        outage.is_some_and(|outage| page_of(outage) == Some(number) && clock::has_several_operations(outage))
    }

    /// Takes an outcome of `operations` that failed with `key`. They may be none, if only a condition was named.
    pub(crate) fn note_outcome(
        &mut self,
        key: &Key<'_>,
        outcome: OutcomeKind,
        operations: u64,
        rules: &Rules,
    ) -> Option<Finding> {
        if !matches!(outcome, OutcomeKind::Recovered | OutcomeKind::Reconnected) {
            return None;
        }
        let id = self.id_of(key);
        let outage = self.watched.table.get_mut(&id)?;
        if !clock::heeds_success_in(outage, key.scope) {
            return None;
        }
        outage.recovered += operations;
        if clock::retries_are_enough(outage) {
            return self.end(id);
        }
        outage.succeeded = true;
        self.watched.timers.set_no_later_than(id, due(outage, rules));
        None
    }

    pub(crate) fn note_calls(&mut self, calls: &Calls<'_>, now: Millis, rules: &Rules) -> Option<Finding> {
        let id = key_of([calls.service, calls.environment, calls.dependency, ""], self.salt);
        let outage = self.watched.table.get_mut(&id)?;
        // Calls of a wider scope can keep an outage from paging, but are no reason to end a narrower page.
        let is_within = Scope::stored(&outage.scope).contains(calls.scope);
        let is_evidence =
            is_within || (page_of(outage).is_none() && calls.scope.contains(Scope::stored(&outage.scope)));
        if !is_evidence {
            if calls.counts.failed == 0 || calls::fail_rarely(calls.counts) {
                outage.occasions_elsewhere = 0;
            }
            return None;
        }
        let all = calls::add(outage.calls, calls.counts);
        if calls::fail_rarely(all) {
            return self.end(id);
        }
        outage.calls = Some(all);
        outage.succeeded = calls.counts.failed == 0;
        if !outage.succeeded {
            outage.last_failed = now;
        }
        self.watched.timers.set_no_later_than(id, due(outage, rules));
        None
    }

    pub(super) fn bytes(&self) -> usize {
        self.watched.table.bytes()
    }

    pub(super) fn next_deadline(&self) -> Option<Millis> {
        self.watched.timers.next()
    }

    pub(super) fn on_due(&mut self, context: &Context<'_>) -> Option<Finding> {
        let id = self.watched.timers.pop(context.now)?;
        let outage = self.watched.table.get(&id)?;
        match due(outage, context.rules) {
            due if due > context.now => self.watched.timers.set(id, due),
            _ if outage.succeeded => return self.end(id),
            // Its page expires by itself, at the same time.
            _ => _ = self.watched.forget(id),
        }
        None
    }

    pub(super) fn write_all(&self, checkpoint: &mut Frame) {
        self.watched.table.write_all(&mut checkpoint.outages);
    }

    pub(super) fn write_changes(&mut self, frame: &mut Frame) {
        self.watched
            .table
            .write_changes(&mut frame.outages, &mut frame.dropped_outages);
    }

    fn end(&mut self, id: u64) -> Option<Finding> {
        page_of(&self.watched.forget(id)?).map(Finding::OutageOver)
    }

    fn id_of(&self, key: &Key<'_>) -> u64 {
        let code = if key.dependency.is_empty() {
            key.code.as_str()
        } else {
            ""
        };
        key_of([key.service, key.environment, key.dependency, code], self.salt)
    }
}
