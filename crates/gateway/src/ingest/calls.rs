//! Sends `Calls` on behalf of SDKs, from their outgoing spans, while a dependency of theirs is in trouble.
//!
//! That is while something stands on it, or for 30 s after a tier A or B failure at this replica, so healthy traffic
//! puts nothing on NATS. A span also counts under its URL's host and its peer's address, since an error's text may
//! have given those. Sentry's Python SDK sends no span for a call that could not connect, so its event stands in for
//! one. Calls outside the token's grant are dropped, and so are all calls while NATS is down.

use std::time::Duration;

use faultgate_core::{
    feed::access::Grant,
    ingest::{
        calls::{self, Call, FailedCall, RecentFailures},
        otlp::ClientSpans,
        sentry::OutgoingSpans,
    },
    triage::Policy,
};
use faultgate_proto::v1::{self, Record, record::Kind};
use futures_util::future::join_all;
use parking_lot::Mutex;
use tokio::time::timeout;
use xxhash_rust::xxh3::xxh3_128;

use super::{batch::Batch, message::InputMessage};
use crate::lanes::Lane;

/// How long an answer waits for its calls to be stored. They are not tried again: late, they would mislead.
const PATIENCE: Duration = Duration::from_millis(500);

/// Counts the calls of one request.
pub(super) struct CallCounter<'a> {
    recent: &'a Mutex<RecentFailures>,
    grant: &'a Grant,
    lane: &'a Lane,
    policy: &'a Policy,
    /// The service that the request's address names, if any.
    named_service: &'a str,
}

/// Calls that are ready for the input stream.
#[must_use]
#[derive(Default)]
pub(super) struct CountedCalls(Vec<InputMessage>);

impl<'a> CallCounter<'a> {
    pub(super) fn new(
        recent: &'a Mutex<RecentFailures>,
        grant: &'a Grant,
        lane: &'a Lane,
        policy: &'a Policy,
        named_service: &'a str,
    ) -> Self {
        Self {
            recent,
            grant,
            lane,
            policy,
            named_service,
        }
    }

    /// Takes note of the request's failures. That comes first, since its calls may be the end of them.
    pub(super) fn note_failures<'r>(&self, records: impl IntoIterator<Item = &'r Record>) {
        for record in records {
            if let Some(Kind::Failure(failure)) = &record.kind
                && let Some((service, scope)) = self.claim(&failure.service, &failure.scope)
                && let Some(failed) = FailedCall::of(&service, &scope, failure, self.policy)
            {
                let now = self.lane.time();
                self.recent.lock().note(failed, now);
            }
        }
    }

    pub(super) fn count_otlp(&self, spans: ClientSpans, body: &[u8]) -> CountedCalls {
        let calls = spans.calls(&self.policy.triage, |service| self.is_in_trouble(service));
        self.pack(self.count(calls), body)
    }

    pub(super) fn count_sentry(&self, spans: &OutgoingSpans, body: &[u8]) -> CountedCalls {
        // If the address names no service, each span may name its own.
        if spans.is_empty() || !(self.named_service.is_empty() || self.is_in_trouble("")) {
            return CountedCalls::default();
        }
        let records = self.count(spans.calls());
        let records = self.recent.lock().with_uncounted(records, &self.grant.scope);
        self.pack(records, body)
    }

    fn is_in_trouble(&self, service: &str) -> bool {
        let Some((service, _)) = self.claim(service, "") else {
            return false;
        };
        let now = self.lane.time();
        let stands = self.lane.hub.read(|lane| lane.state.stands_on_a_dependency(&service));
        stands == Some(true) || self.recent.lock().has_service(&service, now)
    }

    fn count(&self, mut calls: Vec<Call>) -> Vec<Record> {
        // Calls outside the grant are dropped without a word, as any other span is that tells of no failure.
        calls.retain_mut(|call| {
            let claimed = self.claim(&call.service, &call.scope);
            claimed.map(|names| (call.service, call.scope) = names).is_some()
        });
        let now = self.lane.time();
        calls::count(&calls, &self.policy.triage, |target, scope| {
            let with_state = self.lane.hub.read(|lane| {
                let standing = lane.state.bearing_on_calls(target, scope);
                self.recent.lock().trouble(target, scope, &standing, now)
            });
            // A thin sidecar has no state, and goes by the failures that it has seen itself.
            with_state.unwrap_or_else(|| self.recent.lock().trouble(target, scope, &[], now))
        })
    }

    fn pack(&self, records: Vec<Record>, body: &[u8]) -> CountedCalls {
        if records.is_empty() {
            return CountedCalls::default();
        }
        // Under this id the input stream knows the calls of an export that is sent again, by any replica.
        let id = format!("calls-{:032x}", xxh3_128(body));
        let mut batch = Batch::new(&self.policy.triage, self.grant, self.lane);
        let admitted = batch.add(records, "", &id).and_then(|()| batch.finish());
        CountedCalls(admitted.map(|admitted| admitted.messages).unwrap_or_default())
    }

    /// The service and scope that a record with these would get, unless it lies outside the grant.
    fn claim(&self, service: &str, scope: &str) -> Option<(String, String)> {
        let calls = v1::Calls {
            service: service.into(),
            scope: scope.into(),
            ..v1::Calls::default()
        };
        let mut record = Record {
            kind: Some(Kind::Calls(calls)),
            ..Record::default()
        };
        let service = self.grant.claim(&mut record, self.named_service).ok()?;
        let (_, scope) = faultgate_core::ingest::service_and_scope(&record);
        Some((service, scope.into()))
    }
}

impl CountedCalls {
    /// Tries once, and not at all while the bus is down. It follows the request's failures, which the calls may end.
    pub(super) async fn send(self, lane: &Lane) {
        if self.0.is_empty() || lane.bus.outage.borrow().is_some() {
            return;
        }
        let appends = self.0.iter().map(|message| async move {
            let subject = lane.bus.layout.records(&message.service);
            lane.bus
                .input
                .append(&subject, message.payload.clone(), message.guard())
                .await
        });
        let _ = timeout(PATIENCE, join_all(appends)).await;
    }
}
