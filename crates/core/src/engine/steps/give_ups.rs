//! What follows a give-up: a tier C notice for the request, and a count towards a pause.

use faultgate_proto::{
    journal::{ConditionKind, Description, Timing},
    v1::Tier,
};

use crate::{
    Millis,
    engine::{
        Engine,
        admission::Allowance,
        conditions::{Key, sample},
        notes::NewNote,
        operations::{Attempt, Identity, Places},
        reach::Reach,
    },
    ingest,
    model::names::{ConditionNumber, Scope},
};

impl Engine {
    pub(super) fn note_give_up(&mut self, key: &Key<'_>, first_failed: Millis) {
        let (detectors, context) = self.detectors();
        let finding = detectors.runaway.note_give_up(key, first_failed, &context);
        self.act_on(finding);
    }

    /// Work in `scope` that failed in the condition `number` got done after all.
    pub(super) fn note_success_in(&mut self, number: ConditionNumber, scope: Scope<&str>) {
        if let Some(entry) = self.conditions.get(number) {
            let finding = self.detectors.runaway.note_success(&Key {
                scope,
                ..Key::of(&entry.description)
            });
            self.act_on(finding);
        }
    }

    /// A fallback has done the work of these operations, which may have given up on the primary before.
    pub(super) fn excuse_give_ups(&mut self, reach: &Reach<'_>) {
        for place in self.operations.places_within(reach).collect::<Vec<_>>() {
            self.note_success_in(place.condition, place.scope.scope());
        }
    }

    /// Copies of the outages among `places`, each at the scope of its operations, with their correlation ids.
    pub(super) fn outages_at<'a>(&self, places: &'a Places<'a>) -> Vec<(Description, &'a [&'a str])> {
        let mut outages = Vec::new();
        for (place, correlation_ids) in places {
            let description = self.conditions.get(place.condition).map(|entry| &entry.description);
            if let Some(outage) = description.filter(|description| description.kind() == ConditionKind::Outage) {
                let scope = place.scope.scope().as_str().into();
                outages.push((
                    Description {
                        scope,
                        ..outage.clone()
                    },
                    &correlation_ids[..],
                ));
            }
        }
        outages
    }

    /// Retries ran out, so what was everyone's wait becomes the tier C failure of these requests.
    pub(super) fn graduate(&mut self, outage: &Description, correlation_ids: &[&str]) {
        let key = Key {
            tier: Tier::C,
            kind: ConditionKind::Passing,
            folded: false,
            ..Key::of(outage)
        };
        let Some(number) = self.open_or_renew_after(outage, &key) else {
            return;
        };
        for id in correlation_ids {
            self.conditions.mention(number, id);
            let identity = Identity::of(&key, id, 0, self.summary.salt);
            // An outcome has no words for the user, so it must not replace those of a last attempt.
            if !self.notes_of(number).any(|note| note.operation == identity.id) {
                let note = NewNote {
                    correlation_id: id,
                    ..NewNote::default()
                };
                self.add_note(number, &key, note);
            }
            // Remembered as counted, in case it is later said to have recovered.
            let attempt = Attempt {
                identity,
                scope: key.scope,
                stage: sample::stage_hash(&outage.stage, self.summary.salt),
                has_correlation_id: true,
                number: 0,
                ends_as: None,
                is_counted: true,
                retrying: false,
                active_until: self.now(),
            };
            self.track(number, &attempt);
        }
    }

    /// `None` if the rate limit refuses it.
    fn open_or_renew_after(&mut self, outage: &Description, key: &Key<'_>) -> Option<ConditionNumber> {
        let now = self.now();
        let outage_has_ended = self.conditions.get(ConditionNumber(outage.number)).is_none();
        let allowance = if outage_has_ended && !outage.folded {
            Allowance::Everyone
        } else {
            self.admission.allow(key, &self.policy.limits, now)
        };
        let existing = self.conditions.find(key).and_then(|number| self.conditions.get(number));
        // A fold has only the catalog's words, which must not replace a failure's own.
        let shown = existing
            .filter(|_| outage.folded)
            .map_or(outage, |entry| &entry.description);
        let sample = ingest::failure(&shown.sample);
        let timing = Timing {
            retry_at: 0,
            auto_retry: false,
            ..outage.timing.unwrap_or_default()
        };
        match allowance {
            Allowance::Everyone => Some(self.raise(key, sample, timing)),
            Allowance::OwnScope if existing.is_none() => {
                let number = self.open(Description {
                    announced: false,
                    ..sample::raised(&self.policy, key, sample)
                });
                self.conditions.renew(number, timing, now, &self.policy.rules);
                Some(number)
            }
            Allowance::OwnScope | Allowance::Nobody(_) => None,
        }
    }
}
