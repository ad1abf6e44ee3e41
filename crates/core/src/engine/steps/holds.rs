//! A condition begins or ceases to hold calls, and a circuit opens and pages.
//!
//! A probe that worked ends every hold at and above its scope, so tenants that share a key are each freed by a probe
//! of their own. A flapping condition only stops holding, and stands until it has been quiet. No operation counts as
//! recovered by a probe.

use faultgate_proto::{
    journal::ConditionKind,
    v1::{EndReason, Loudness, NoticeKind},
};

use crate::{
    engine::{
        Engine,
        conditions::{Key, hold},
    },
    model::names::{ConditionNumber, Scope},
    state::Entry,
};

impl Engine {
    /// Tells subscribers if a condition's hold is no longer what they were told.
    pub(super) fn update_hold(&mut self, number: ConditionNumber) {
        let now = self.now();
        let Some(entry) = self.conditions.get(number) else {
            return;
        };
        let holds = hold::applies(entry, now, &self.policy.rules);
        // Guards let a rate limit lapse at the time that they were told, though it has been extended since.
        let told_until = entry.description.timing.unwrap_or_default().reset_at;
        let has_lapsed_early = holds && entry.description.kind() == ConditionKind::Outage && told_until <= now;
        if holds != entry.description.hold {
            self.conditions
                .change_description(number, |description| description.hold = holds);
            self.conditions.reschedule(number, &self.policy.rules);
        } else if !has_lapsed_early {
            return;
        }
        self.outbox.enqueue(number, NoticeKind::Changed, now);
    }

    /// Something has worked in spite of a condition, so a block stops holding.
    pub(super) fn note_working(&mut self, number: ConditionNumber) {
        self.conditions.note_working(number, self.summary.time);
        self.update_hold(number);
    }

    /// A probe has worked. It passed all of these holds, so they are all over.
    pub(super) fn release(&mut self, holding: &[ConditionNumber]) {
        for &number in holding {
            if self.kind_of(number) == Some(ConditionKind::Outage) {
                self.conditions.forget_waits(number, true, &self.policy.rules);
            }
            self.end_unless_flapping(number, EndReason::Recovered);
        }
    }

    /// A new circuit holds, and takes the place of those below it, so that the fleet has one probe to make.
    pub(super) fn start_circuit(&mut self, number: ConditionNumber, key: &Key<'_>) {
        let pages_at = self.now() + self.policy.rules.notify_after.0;
        self.conditions
            .set_overdue_at(number, Some(pages_at), &self.policy.rules);
        self.update_hold(number);

        let is_below =
            |other: &&Entry| other.number() != number && key.scope.contains(Scope::stored(&other.description.scope));
        let below: Vec<_> = self.conditions.circuits_of(key).filter(is_below).collect();
        let had_paged = below.iter().any(|narrower| is_loud(narrower));
        for narrower in below.into_iter().map(Entry::number).collect::<Vec<_>>() {
            self.end(narrower, EndReason::Escalated);
        }
        if had_paged {
            self.page_with_circuit(number, key);
        }
    }

    /// A circuit has been open for long enough to page. If its outage has a page, it asks again later.
    pub(super) fn escalate_circuit(&mut self, number: ConditionNumber, key: &Key<'_>) {
        let (detectors, context) = self.detectors();
        if detectors.outages.has_a_page(key, &context) || context.conditions.circuits_of(key).any(is_loud) {
            let later = context.now + context.rules.notify_after.0.max(1);
            self.conditions.set_overdue_at(number, Some(later), &self.policy.rules);
        } else {
            self.page_with_circuit(number, key);
        }
    }

    pub(super) fn page_with_circuit(&mut self, number: ConditionNumber, key: &Key<'_>) {
        self.make_loud(number);
        self.detectors.outages.note_page(key, number);
    }

    /// The circuit that holds the calls of `scope` to the dependency of `key`.
    pub(super) fn circuit_over(&self, key: &Key<'_>, scope: Scope<&str>) -> Option<ConditionNumber> {
        let mut circuits = self.conditions.circuits_of(key);
        let over = circuits.find(|circuit| Scope::stored(&circuit.description.scope).contains(scope));
        over.map(Entry::number)
    }

    pub(super) fn is_circuit(&self, number: ConditionNumber) -> bool {
        self.kind_of(number) == Some(ConditionKind::Circuit)
    }

    fn kind_of(&self, number: ConditionNumber) -> Option<ConditionKind> {
        self.conditions.get(number).map(|entry| entry.description.kind())
    }
}

fn is_loud(entry: &Entry) -> bool {
    entry.description.loudness() == Loudness::Notify
}
