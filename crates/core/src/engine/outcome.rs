//! Finds what an outcome is about, and ends it.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{Head, Nature, OperationKey, Timing},
    v1::{EndReason, Outcome, OutcomeKind, Tier},
};

use super::{Engine, index::Key, lifecycle, operations::Identity};
use crate::{scope, state::Row, text};

/// How many scopes' operations of one id an outcome from a wider scope looks through.
const SCOPES_PER_ID_MAX: usize = 1000;

/// The operations that an outcome names, and the conditions that it covers whole.
#[derive(Default)]
struct Reach {
    operations: BTreeSet<Identity>,
    conditions: BTreeSet<u64>,
}

impl Engine {
    pub(super) fn handle_outcome(&mut self, service: &str, outcome: &Outcome) {
        let (kind, scope, code) = (outcome.kind(), text::scope(&outcome.scope), text::code(&outcome.code));
        let stage = text::name(&outcome.stage);
        let concerns = |head: &Head| {
            (code.is_empty() || head.code == code)
                && (stage.is_empty() || head.stage == stage)
                && (kind != OutcomeKind::Reconnected || head.nature() == Nature::Outage)
        };
        let whole_scope = outcome.correlation_ids.is_empty();
        let reach = match whole_scope {
            true => self.reach_of_scope(service, &scope, concerns),
            false => self.reach_of_ids(service, &scope, &outcome.correlation_ids, concerns),
        };

        let settled: BTreeSet<_> = reach.operations.iter().flat_map(|&identity| self.settle(identity, kind)).collect();
        let reached = settled.union(&reach.conditions).filter_map(|&number| self.state.get(number));
        let reached: Vec<_> = reached.filter(|entry| !entry.head.folded).cloned().collect();
        self.learn(service, outcome, &reached);
        for &number in &reach.conditions {
            self.end_by_outcome(number, kind);
        }
        self.conclude(settled, kind);

        match kind {
            OutcomeKind::GaveUp => {
                let outages = reached.iter().map(|entry| &entry.head).filter(|head| head.nature() == Nature::Outage);
                outages.for_each(|head| self.graduate(head, &outcome.correlation_ids));
            }
            OutcomeKind::Recovered => reached.iter().for_each(|entry| self.reset_guard(&entry.head)),
            _ => {}
        }
        if whole_scope && stage.is_empty() {
            self.forget_trackers(service, &scope, &code, kind);
        }
    }

    /// Ends those of `conditions` in which nothing is failing any more. A fold outlasts its operations.
    pub(super) fn conclude(&mut self, conditions: BTreeSet<u64>, kind: OutcomeKind) {
        for number in conditions {
            let folded = self.state.get(number).is_some_and(|entry| entry.head.folded);
            if !folded && self.state.operations.of(number).all(|operation| operation.settled) {
                self.end_by_outcome(number, kind);
            }
        }
    }

    fn end_by_outcome(&mut self, number: u64, kind: OutcomeKind) {
        match lifecycle::on_outcome(self.nature(number), kind) {
            Some(reason @ (EndReason::Closed | EndReason::GaveUp)) => self.end(number, reason),
            Some(reason) => self.end_unless_flapping(number, reason),
            None => {}
        }
    }

    fn reach_of_scope(&self, service: &str, scope: &str, concerns: impl Fn(&Head) -> bool) -> Reach {
        let own = Identity::named(service, scope, "", self.state.summary.salt).scope;
        let found = self.index.within(service, Some(scope)).chain(self.index.within(service, None));
        let mut reach = Reach::default();
        for head in
            found.filter_map(|number| self.state.get(number)).map(|entry| &entry.head).filter(|head| concerns(head))
        {
            let key = |scope, id| OperationKey { condition: head.number, scope, id };
            // Of a wider fold, the outcome reaches only the operations of its own scope.
            let mut keys = key(own, 0)..=key(own, !0);
            if scope::contains(scope, &head.scope) {
                reach.conditions.insert(head.number);
                keys = key(0, 0)..=key(!0, !0);
            }
            reach.operations.extend(self.state.operations.range(keys).map(|link| Identity::from(link.key())));
        }
        reach
    }

    fn reach_of_ids(&self, service: &str, scope: &str, ids: &[String], concerns: impl Fn(&Head) -> bool) -> Reach {
        let head = |link: &OperationKey| self.state.get(link.condition).map(|entry| &entry.head);
        let mut reach = Reach::default();
        for id in ids {
            let identity = Identity::named(service, scope, id, self.state.summary.salt);
            let mut links: Vec<_> = self.index.links(identity.id, Some(identity.scope)).collect();
            if links.is_empty() {
                let anywhere = self.index.links(identity.id, None).take(SCOPES_PER_ID_MAX);
                links
                    .extend(anywhere.filter(|link| head(link).is_some_and(|head| scope::contains(scope, &head.scope))));
            }
            reach
                .operations
                .extend(links.into_iter().filter(|link| head(link).is_some_and(&concerns)).map(Identity::from));
        }
        reach
    }

    /// Retries ran out, so what was everyone's wait becomes this request's failure.
    fn graduate(&mut self, outage: &Head, correlation_ids: &[String]) {
        let key = Key { tier: Tier::C, nature: Nature::Passing, ..Key::of(outage) };
        let ended = self.state.get(outage.number).is_none();
        if ended || self.limiter.check(&key, &self.policy.limits, self.state.summary.time).is_ok() {
            let timing = Timing { retry_at: 0, auto_retry: false, ..outage.timing.unwrap_or_default() };
            let number = self.raise(&key, crate::decode::failure(&outage.sample), timing);
            correlation_ids.iter().for_each(|id| self.locals.entry(number).or_default().remember(id));
        }
    }
}
