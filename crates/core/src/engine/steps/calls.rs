//! Calls are weighed as evidence for what stands on their dependency.

use faultgate_proto::{
    journal::CallCounts,
    v1::{self, EndReason},
};

use crate::{
    engine::{
        Disposition, Engine,
        conditions::calls::{Calls, Shown},
    },
    model::{
        names::{ConditionNumber, Scope},
        tally::Counter,
        text,
    },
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
        for number in self.conditions.standing_on(&calls) {
            self.weigh(number, &calls);
        }
        let outage_over = self
            .detectors
            .outages
            .note_calls(&calls, self.summary.time, &self.policy.rules);
        self.act_on(outage_over);
        let pauses_over = self.detectors.runaway.note_calls(&calls);
        self.act_on(pauses_over);
        Disposition::Observed
    }

    /// The operations of a condition that ends this way are not known to have recovered, so they are not counted.
    fn weigh(&mut self, number: ConditionNumber, calls: &Calls<'_>) {
        let now = self.now();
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
            Some(Shown::Failing) if was_about_to_recover => {
                self.conditions.call_off_end(number);
                // Its reset or its page may have fallen due while it was waiting to end.
                self.conditions.reschedule(number, &self.policy.rules);
            }
            Some(Shown::Failing) | None => {}
        }
    }
}
