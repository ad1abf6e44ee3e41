//! Calls are weighed as evidence for what stands on their dependency.

use faultgate_proto::{
    journal::{CallCounts, Timing},
    v1::{self, EndReason},
};

use crate::{
    engine::{
        Disposition, Engine,
        conditions::{
            Key,
            calls::{Calls, Shown},
            hold,
        },
    },
    model::{
        names::{ConditionNumber, Scope},
        tally::Counter,
        text,
    },
    state,
    triage::Triage,
};

impl Engine {
    pub(in crate::engine) fn handle_calls(
        &mut self,
        service: &str,
        record: &v1::Calls,
        triage: &Triage,
    ) -> Disposition {
        let scope = Scope::new(&record.scope);
        let calls = Calls {
            service,
            scope: scope.borrowed(),
            environment: &triage.safe_name(&record.environment, text::environment),
            dependency: &triage.dependency_name(&record.dependency),
            counts: CallCounts {
                ok: record.ok.into(),
                failed: record.failed.into(),
            },
        };
        if calls.dependency.is_empty() || calls.counts == CallCounts::default() {
            return Disposition::Unmatched;
        }
        for (ok, count) in [(true, record.ok), (false, record.failed)] {
            let counter = Counter::DependencyCalls {
                service: service.into(),
                dependency: calls.dependency.into(),
                ok,
            };
            self.outbox.count(counter, count.into());
        }

        if record.failed > 0 && !record.instance.is_empty() {
            self.note_failed_calls(&calls, &record.instance);
        }
        let standing = self.conditions.standing_on(&calls);
        if !record.sampled {
            let is_held = standing.iter().any(|&number| self.is_circuit(number));
            let (detectors, context) = self.detectors();
            detectors
                .circuits
                .note_calls(&calls, &record.instance, is_held, &context);
        }
        let disproved = self.disproved_by_probe(record, &standing);
        for number in standing {
            self.weigh(number, &calls);
        }
        self.release(&disproved);
        let outage_over = self
            .detectors
            .outages
            .note_calls(&calls, self.summary.time, &self.policy.rules);
        self.act_on(outage_over);
        let pauses_over = self.detectors.runaway.note_calls(&calls);
        self.act_on(pauses_over);
        Disposition::Observed
    }

    /// The holds among `standing`, if the record is a probe of one of them that worked.
    fn disproved_by_probe(&self, record: &v1::Calls, standing: &[ConditionNumber]) -> Vec<ConditionNumber> {
        let probed = state::number_of_id(&record.condition_id, self.summary.salt).map(ConditionNumber);
        if record.failed > 0 || !probed.is_some_and(|probed| standing.contains(&probed)) {
            return Vec::new();
        }
        let holds = |number: &ConditionNumber| self.conditions.get(*number).is_some_and(|entry| entry.description.hold);
        standing.iter().copied().filter(holds).collect()
    }

    /// Whether the condition is a circuit that is about to end, and whose failed calls are just sick instances'.
    fn is_disputed(&mut self, number: ConditionNumber) -> bool {
        let is_circuit = self.is_circuit(number);
        let (detectors, context) = self.detectors();
        let ending = context
            .conditions
            .get(number)
            .filter(|entry| is_circuit && entry.progress.ending != 0);
        ending.is_some_and(|circuit| detectors.circuits.is_disputed(&Key::of(&circuit.description), &context))
    }

    /// The operations of a condition that ends this way are not known to have recovered, so they are not counted.
    fn weigh(&mut self, number: ConditionNumber, calls: &Calls<'_>) {
        let now = self.now();
        if calls.counts.failed > 0 && self.is_disputed(number) {
            return;
        }
        let is_heeded = |entry| hold::heeds_a_success(entry, now);
        if calls.counts.ok > 0 && self.conditions.get(number).is_some_and(is_heeded) {
            self.note_working(number);
        }
        let ending = self.conditions.get(number).map(|entry| entry.progress.ending());
        let was_about_to_recover = ending == Some(EndReason::Recovered);
        match self.conditions.weigh(number, calls, now, &self.policy.rules) {
            Some(Shown::NeverDown(at) | Shown::Working(at)) if at <= now => {
                self.end_as_recovered(number, EndReason::Recovered)
            }
            Some(Shown::NeverDown(at) | Shown::Working(at)) => {
                self.conditions
                    .end_at(number, EndReason::Recovered, at, now, &self.policy.rules);
            }
            Some(Shown::Failing) if self.is_circuit(number) => {
                self.conditions
                    .renew(number, Timing::default(), now, &self.policy.rules);
            }
            Some(Shown::Failing) if was_about_to_recover => {
                self.conditions.call_off_end(number);
                // Its reset or its page may have fallen due while it was waiting to end.
                self.conditions.reschedule(number, &self.policy.rules);
            }
            Some(Shown::Failing) | None => {}
        }
    }
}
