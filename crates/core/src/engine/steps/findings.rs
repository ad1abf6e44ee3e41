//! The engine does what a detector found.

use faultgate_proto::{
    journal::{ConditionKind, Timing},
    v1::{EndReason, Failure, NoticeKind},
};

use crate::{
    engine::{
        Engine,
        conditions::{Key, lifecycle, sample},
        detectors::{Alarm, Context, Detectors, Finding},
    },
    model::names::ConditionNumber,
};

impl Engine {
    /// The detectors, and what they may look at.
    pub(in crate::engine) fn detectors(&mut self) -> (&mut Detectors, Context<'_>) {
        let context = Context::new(&self.summary, &self.policy, &self.conditions, self.budget());
        (&mut self.detectors, context)
    }

    pub(in crate::engine) fn act_on(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            match finding {
                Finding::Raise(alarm) => self.raise_alarm(*alarm),
                Finding::Renew(number, timing) => self.renew(number, timing),
                Finding::End(number, reason) => self.end(number, reason),
                Finding::OutageOver(number) => {
                    if !self.has_failing_operations(number) && !self.is_circuit(number) {
                        self.end_unless_flapping(number, EndReason::Recovered);
                    }
                }
                Finding::Recovered(number) => self.end_unless_flapping(number, EndReason::Recovered),
                Finding::NoRoom => self.note_full(),
            }
        }
    }

    /// Opens a condition of the gateway's own making, or renews it with a new sample.
    pub(super) fn raise(&mut self, key: &Key<'_>, sample: Failure, timing: Timing) -> ConditionNumber {
        let new = sample::raised(&self.policy, key, sample);
        let number = match self.conditions.find(key) {
            Some(number) => {
                // An opening that has yet to leave now goes to everyone.
                let is_opening = self.outbox.queued(number) == Some(NoticeKind::Opened);
                self.conditions.change_description(number, |description| {
                    description.sample = new.sample;
                    description.stage = new.stage;
                    description.announced |= is_opening;
                });
                self.outbox.enqueue(number, NoticeKind::Changed, self.summary.time);
                number
            }
            None => self.open(new),
        };
        self.conditions
            .renew(number, timing, self.summary.time, &self.policy.rules);
        number
    }

    /// An alarm that the limits refuse is dropped, unless it is a silence, of which nothing will remind us.
    fn raise_alarm(&mut self, alarm: Alarm) {
        let key = alarm.key();
        let admitted = match key.kind {
            ConditionKind::Block => self.admit_block(&key),
            _ => self.admission.spend(&key, &self.policy.limits, self.summary.time),
        };
        let number = match admitted {
            Ok(()) => {
                self.act_on(alarm.replaces.map(|milder| Finding::End(milder, EndReason::Escalated)));
                self.raise(&key, alarm.sample.clone(), alarm.timing)
            }
            Err(flood) if key.kind == ConditionKind::Silence => {
                let number = self.fold(&flood, |engine, key| {
                    sample::raised(&engine.policy, key, Failure::default())
                });
                self.renew(number, alarm.timing);
                number
            }
            Err(_) => return,
        };
        if key.kind == ConditionKind::Circuit {
            self.start_circuit(number, &key);
        }
        let (detectors, context) = self.detectors();
        let finding = detectors.note_raised(alarm, number, &context);
        self.act_on(finding);
    }

    fn renew(&mut self, number: ConditionNumber, timing: Timing) {
        self.conditions
            .renew(number, timing, self.summary.time, &self.policy.rules);
        if self
            .conditions
            .get(number)
            .is_some_and(|entry| entry.standing() && lifecycle::reset_moved(entry))
        {
            self.outbox.enqueue(number, NoticeKind::Changed, self.summary.time);
        }
    }
}
