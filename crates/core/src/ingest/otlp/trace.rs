//! The failures of one service in one trace: which sightings are one failure, and which calls have recovered.
//!
//! An exception is the same failure as one that was raised from it, a log line that quotes it, and an error that was
//! raised for its call's HTTP status. Two attempts are two failures, and so is a bug in the code that handles one.
//!
//! A failed call has recovered if the same request to the same dependency then works in its trace. Requests are the
//! same if their span name, URL without its query, and database statement are.
//!
//! Replicas share only a hash of each failure's root cause. So if one trace reaches several, a log line without an
//! exception counts apart, equal attempts may count as one, and a retry may go unnoticed.

use faultgate_proto::v1::{Failure, Outcome, OutcomeKind, Record, Severity, record::Kind};
use prost::Message;
use xxhash_rust::xxh3::xxh3_128;

use super::{
    sighting::{Sighting, Signs, Success, failure_of, hash},
    unsent::{AT_ONCE, Unsent, can_gain_by_waiting},
};
use crate::Millis;

/// Each new sighting is compared with all of these.
const SIGHTINGS_MAX: usize = 128;

#[derive(Default)]
pub(super) struct Trace {
    failures: Vec<Counted>,
    /// The causes of the failures that were sent, one for each.
    causes_sent: Vec<u64>,
}

/// One failure, however often it shows.
struct Counted {
    /// The first is the one that knows most.
    sightings: Vec<Signs>,
    unsent: Option<Unsent>,
    /// Given when it is first sent.
    id: Option<u128>,
    attempt: Option<Attempt>,
}

/// A failed call that a retry may make good.
struct Attempt {
    operation: u64,
    correlation_id: String,
    scope: String,
    ended: u64,
    /// The span of that retry.
    recovered_by: Option<u64>,
}

impl Trace {
    /// Takes in a sighting, which may wait for a better one until `due`. Returns whether it repeats a failure.
    /// A trace that is full gives back a sighting that does not.
    pub(super) fn add(&mut self, sighting: Sighting, due: Millis) -> Result<bool, Box<Sighting>> {
        let signs = &sighting.signs;
        let mut unsent = Unsent {
            record: Record::default(),
            is_bare: signs.is_bare,
            due: if can_gain_by_waiting(signs) { due } else { AT_ONCE },
        };
        if let Some(known) = self.failures.iter_mut().find(|known| known.has(signs.identity)) {
            if known.unsent.is_some() {
                return Ok(true);
            }
            // The first try may have been refused. If it was not, the input stream knows the id.
            unsent.record = sighting.record;
            unsent.due = AT_ONCE;
            known.unsent = Some(unsent);
            return Ok(false);
        }
        let same = self.failures.iter().rposition(|known| known.is_shown_by(signs));
        if self.failures.iter().map(|known| known.sightings.len()).sum::<usize>() >= SIGHTINGS_MAX {
            return same.map(|_| true).ok_or_else(|| Box::new(sighting));
        }

        let Sighting { record, signs, .. } = sighting;
        unsent.record = record;
        let Some(same) = same else {
            self.failures.push(Counted {
                sightings: vec![signs],
                unsent: Some(unsent),
                id: None,
                attempt: None,
            });
            return Ok(false);
        };
        // Every attempt that got the same answer is explained by the words that came with the last.
        for earlier in &mut self.failures[..same] {
            let is_bare = earlier.unsent.as_ref().is_some_and(|unsent| unsent.is_bare);
            if is_bare
                && earlier.is_shown_by(&signs)
                && let Some(bare) = &mut earlier.unsent
            {
                bare.learn_from(&unsent);
            }
        }
        let is_call = signs.is_call();
        self.failures[same].merge(signs, unsent);
        if is_call {
            self.drop_echoes_of(same);
        }
        Ok(true)
    }

    /// What waits may have passed for several failures, until the call behind them all was known.
    fn drop_echoes_of(&mut self, call: usize) {
        let mut call = self.failures.remove(call);
        let is_echo = |other: &mut Counted| {
            other.id.is_none() && !other.sightings[0].is_call() && call.is_shown_by(&other.sightings[0])
        };
        let echoes: Vec<_> = self.failures.extract_if(.., is_echo).collect();
        call.sightings
            .extend(echoes.into_iter().flat_map(|echo| echo.sightings));
        self.failures.push(call);
    }

    /// The failures that wait no longer at `now`, each under an id that other replicas give it too.
    pub(super) fn take_due(&mut self, trace_id: u128, now: Millis) -> Vec<(u128, Record)> {
        let mut due = Vec::new();
        for index in 0..self.failures.len() {
            let Some(Unsent { mut record, .. }) = self.failures[index].unsent.take_if(|unsent| unsent.due <= now)
            else {
                continue;
            };
            if let Some(Kind::Failure(failure)) = &mut record.kind {
                self.name_operation(index, trace_id, failure);
            }
            let counted = &mut self.failures[index];
            let cause = counted.sightings[0].cause;
            let id = *counted.id.get_or_insert_with(|| {
                let earlier = self.causes_sent.iter().filter(|sent| **sent == cause).count() as u128;
                self.causes_sent.push(cause);
                xxh3_128([trace_id, cause.into(), earlier].map(u128::to_le_bytes).as_flattened())
            });
            due.push((id, record));
        }
        due
    }

    /// Gives the attempts at one request a correlation id, unless the service has.
    fn name_operation(&mut self, index: usize, trace_id: u128, failure: &mut Failure) {
        let call = &self.failures[index].sightings[0];
        if !call.is_call() || failure.dependency.is_empty() || failure.severity() == Severity::Low {
            return;
        }
        let operation = operation(call.place.request, failure);
        if failure.correlation_id.is_empty() {
            let attempts = self.failures.iter().filter_map(|counted| counted.attempt.as_ref());
            let mut open = attempts.filter(|attempt| attempt.operation == operation && attempt.recovered_by.is_none());
            failure.correlation_id = match self.failures[index].attempt.as_ref().or(open.next()) {
                Some(attempt) => attempt.correlation_id.clone(),
                None => format!("{trace_id:032x}-{:016x}", call.place.span_id),
            };
        }
        let attempt = Attempt {
            operation,
            correlation_id: failure.correlation_id.clone(),
            scope: failure.scope.clone(),
            ended: call.place.ended,
            recovered_by: None,
        };
        self.failures[index].attempt.get_or_insert(attempt);
    }

    /// If `success` is a retry of calls that failed, returns those that still wait, and then their outcome.
    pub(super) fn recover(&mut self, success: &Success) -> Vec<(u128, Record)> {
        let Some(called) = failure_of(&success.record) else {
            return Vec::new();
        };
        let Success { trace_id, place, .. } = success;
        for counted in &mut self.failures {
            let call = &counted.sightings[0];
            if let Some(unsent) = &mut counted.unsent
                && call.is_call()
                && call.place.request == place.request
            {
                unsent.due = AT_ONCE;
            }
        }
        let mut records = self.take_due(*trace_id, AT_ONCE);

        let operation = operation(place.request, called);
        let attempts = self.failures.iter_mut().filter_map(|counted| counted.attempt.as_mut());
        let attempts: Vec<_> = attempts
            .filter(|attempt| attempt.operation == operation)
            .filter(|attempt| attempt.recovered_by.is_none_or(|span_id| span_id == place.span_id))
            .collect();
        // A call that began before the last failure had ended is no retry of it.
        if attempts.iter().any(|attempt| attempt.ended > place.started) {
            return records;
        }
        for attempt in attempts {
            attempt.recovered_by = Some(place.span_id);
            let name = hash(&[&attempt.correlation_id, &attempt.scope]);
            let id = xxh3_128(
                [*trace_id, place.span_id.into(), name.into()]
                    .map(u128::to_le_bytes)
                    .as_flattened(),
            );
            if records.iter().all(|(taken, _)| *taken != id) {
                records.push((id, attempt.outcome(called)));
            }
        }
        records
    }

    pub(super) fn has_failed_call(&self) -> bool {
        self.failures.iter().any(|counted| counted.sightings[0].is_call())
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.failures.iter().any(|counted| counted.unsent.is_some())
    }

    /// About what it takes in memory.
    pub(super) fn bytes(&self) -> usize {
        let of_one = |counted: &Counted| {
            let record = counted.unsent.as_ref().map_or(0, |unsent| unsent.record.encoded_len());
            size_of::<Counted>() + record + counted.sightings.iter().map(Signs::bytes).sum::<usize>()
        };
        self.failures.iter().map(of_one).sum()
    }
}

impl Counted {
    fn has(&self, identity: u128) -> bool {
        self.sightings.iter().any(|known| known.identity == identity)
    }

    fn is_shown_by(&self, new: &Signs) -> bool {
        // Calls are counted by their spans. What is said of them elsewhere cannot make them more.
        let is_a_call = self.sightings[0].is_call();
        let mut deciding = self.sightings.iter().filter(|known| known.is_call() || !is_a_call);
        // Nor can it make two calls one.
        let mut alike = self
            .sightings
            .iter()
            .filter(|known| known.is_call() || !(is_a_call && new.is_call()));
        !deciding.any(|known| known.is_apart_from(new)) && alike.any(|known| known.is_like(new))
    }

    fn merge(&mut self, signs: Signs, mut other: Unsent) {
        // Of two calls, the inner one names the host.
        let rank = |signs: &Signs| {
            let is_exception = !signs.is_call() && signs.has_type();
            (
                signs.is_call(),
                signs.knows_dependency(),
                signs.place.source,
                is_exception,
            )
        };
        let best = &self.sightings[0];
        let is_inner = signs.is_call() && signs.place.parent_id == best.place.span_id;
        let is_better = rank(&signs) > rank(best) || (rank(&signs) == rank(best) && is_inner);
        let Some(kept) = &mut self.unsent else {
            let position = if is_better { 0 } else { self.sightings.len() };
            return self.sightings.insert(position, signs);
        };
        if is_better {
            other.due = other.due.min(kept.due);
            std::mem::swap(kept, &mut other);
            self.sightings.insert(0, signs);
        } else {
            self.sightings.push(signs);
        }
        kept.learn_from(&other);
    }
}

impl Attempt {
    fn outcome(&self, called: &Failure) -> Record {
        let outcome = Outcome {
            service: called.service.clone(),
            scope: self.scope.clone(),
            kind: OutcomeKind::Recovered.into(),
            correlation_ids: vec![self.correlation_id.clone()],
            dependency: called.dependency.clone(),
            ..Outcome::default()
        };
        Record {
            kind: Some(Kind::Outcome(outcome)),
            ..Record::default()
        }
    }
}

/// A success with another request proves nothing: a full disk still lets a transaction roll back.
fn operation(request: u64, call: &Failure) -> u64 {
    request ^ hash(&[&call.dependency, &call.environment])
}
