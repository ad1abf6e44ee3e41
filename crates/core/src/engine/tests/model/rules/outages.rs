//! The outage clock, which outlasts the tier B conditions that come and go, and decides when one of them pages.

use faultgate_proto::v1::{Calls, EndReason};

use super::{
    Model, NOTIFY_AFTER, SECOND, SUCCESS_QUIET, TIER_B_QUIET, Time,
    calls::Counts,
    conditions::{Key, Kind},
    failures::Attempt,
    scopes::{is_within, overlap, shared},
};

const NOTIFY_FAILURES: usize = 3;
const FAILURES_APART: Time = 10 * SECOND;
/// With this many failures that count, an outage is established in its scope. It takes as many elsewhere to widen it.
const ESTABLISHED: usize = 3;
/// From this many operations up, their counts are halved so often.
const HALVED_FROM: u64 = 16;
const HALVED_EVERY: Time = 30 * SECOND;
/// If the operation that was to page has ended, the next is looked for no sooner than this.
const LOOK_AGAIN_AFTER: Time = SECOND;

/// What a clock runs for.
#[derive(Clone, Default, PartialEq)]
struct Cause {
    service: String,
    environment: String,
    dependency: String,
    /// Empty if there is a dependency.
    code: String,
}

impl Cause {
    fn of(key: &Key) -> Self {
        Self {
            service: key.service.clone(),
            environment: key.environment.clone(),
            dependency: key.dependency.clone(),
            code: if key.dependency.is_empty() {
                key.code.clone()
            } else {
                String::new()
            },
        }
    }
}

#[derive(Clone, Default, PartialEq)]
enum Page {
    #[default]
    NotYet,
    Standing(Key),
    Ended,
}

#[derive(Clone, Default)]
pub(super) struct Outage {
    cause: Cause,
    /// The closest scope that its failures share.
    scope: String,
    /// The times of the failures that count, being well apart. The first is when it began.
    counted: Vec<Time>,
    /// The same for the failures outside its scope that it has left out.
    elsewhere: Vec<Time>,
    halved_at: Time,
    last_failed: Time,
    /// When it last failed, or when a retry is due if that is later.
    active_until: Time,
    first_attempts: u64,
    last_attempts: u64,
    recovered: u64,
    /// Something has worked since it last failed.
    has_worked: bool,
    calls: Counts,
    page: Page,
}

fn count_if_well_apart(times: &mut Vec<Time>, now: Time) {
    if times.last().is_none_or(|last| now >= last + FAILURES_APART) {
        times.push(now);
    }
}

impl Outage {
    /// Some producers report only last attempts, and some never say that an attempt was the last.
    fn operations(&self) -> u64 {
        self.first_attempts.max(self.last_attempts)
    }

    /// Whether it is more than one request's trouble, so that its page outlasts each of them.
    fn has_several_operations(&self) -> bool {
        self.operations() >= 3 || self.last_attempts >= 2
    }

    /// Widens it for a failure in `scope`, unless that is a stray one outside an established outage.
    fn takes_in(&mut self, scope: &str, now: Time) -> bool {
        if is_within(scope, &self.scope) {
            return true;
        }
        if self.counted.len() >= ESTABLISHED {
            count_if_well_apart(&mut self.elsewhere, now);
            if self.elsewhere.len() < ESTABLISHED {
                return false;
            }
        }
        self.scope = shared(&self.scope, scope);
        self.elsewhere.clear();
        true
    }

    /// Lets the recent operations decide. Says whether it was time for that.
    fn halve_if_due(&mut self, now: Time) -> bool {
        if self.operations() < HALVED_FROM || now < self.halved_at + HALVED_EVERY {
            return false;
        }
        self.first_attempts /= 2;
        self.last_attempts /= 2;
        self.recovered /= 2;
        self.halved_at = now;
        true
    }

    fn keeps_failing(&self, now: Time) -> bool {
        self.counted.len() >= NOTIFY_FAILURES && now >= self.counted[0] + NOTIFY_AFTER
    }

    /// When its clock stops if no failure comes.
    pub(super) fn stops_at(&self) -> Time {
        match self.page {
            _ if self.has_worked => self.last_failed + SUCCESS_QUIET,
            Page::NotYet => self.last_failed + TIER_B_QUIET,
            _ => self.active_until + TIER_B_QUIET,
        }
    }
}

impl Model {
    fn outage(&mut self, cause: &Cause) -> Option<&mut Outage> {
        self.outages.iter_mut().find(|outage| outage.cause == *cause)
    }

    /// Counts a failure that is tier B under `key`, or would be if it were not the last attempt.
    pub(super) fn count_in_outage(&mut self, key: &Key, attempt: &Attempt, starts_an_operation: bool) {
        let now = self.now;
        let cause = Cause::of(key);
        if self.outage(&cause).is_some_and(|outage| outage.page == Page::Ended) {
            self.note("outage: the clock starts again once its page has ended");
            self.outages.retain(|outage| outage.cause != cause);
        }
        if self.outage(&cause).is_none() {
            self.outages.push(Outage {
                cause: cause.clone(),
                scope: key.scope.clone(),
                halved_at: now,
                ..Outage::default()
            });
        }

        let outage = self.outage(&cause).unwrap();
        if !outage.takes_in(&key.scope, now) {
            return self.note("outage: a stray failure elsewhere is left out");
        }
        if outage.halve_if_due(now) {
            self.note("outage: its counts are halved");
        }
        let outage = self.outage(&cause).unwrap();
        outage.last_failed = now;
        outage.active_until = outage.active_until.max(attempt.active_until);
        outage.has_worked = false;
        outage.first_attempts += u64::from(starts_an_operation);
        outage.last_attempts += u64::from(attempt.ends_as.is_some());
        count_if_well_apart(&mut outage.counted, now);

        let outage = outage.clone();
        if let Page::Standing(page) = &outage.page
            && (page.folded || is_within(&key.scope, &page.scope))
        {
            self.keep_page(page, &key.scope);
        } else if outage.keeps_failing(now) {
            if let Page::Standing(narrower) = &outage.page
                && narrower.kind != Kind::Circuit
            {
                self.note("page: a wider one takes its place");
                self.end(narrower, EndReason::Escalated);
            }
            self.note("page: an outage keeps failing");
            // After a last attempt there may be no tier B, and then the page opens one with this failure as its sample.
            let is_new = self.find(key).is_none();
            self.page(key, &outage.scope);
            if let Some(opened) = self.find(key).filter(|_| is_new) {
                opened.stage.clone_from(&attempt.stage);
                opened.waits.throttled = attempt.waits.throttled;
            }
        } else if now >= outage.counted[0] + NOTIFY_AFTER {
            self.note("page: two failures are not enough");
        }
    }

    /// A failure in `scope` keeps its outage's page standing, and a fold widens to take it in.
    fn keep_page(&mut self, page: &Key, scope: &str) {
        // Only calls keep a circuit open.
        if page.kind == Kind::Circuit {
            return;
        }
        let widened = Key {
            scope: shared(&page.scope, scope),
            ..page.clone()
        };
        if widened != *page {
            self.note("page: its fold widens");
        }
        self.open_or_renew(page).key = widened.clone();
        self.set_page(widened);
    }

    /// Pages with the circuit over `scope`, with the tier B `key`, or with a fold at `scope` if the outage is wider than that.
    fn page(&mut self, key: &Key, scope: &str) {
        if let Some(circuit) = self.circuit_over(key, scope) {
            self.note("circuit: it is the page of its outage");
            return self.page_with_circuit(&circuit);
        }
        let mut page = key.clone();
        if scope != key.scope {
            self.note("page: a fold at the scope that the failures share");
            page.scope = scope.into();
            page.folded = true;
        }
        self.open_or_renew(&page).pages = true;
        self.set_page(page);
    }

    pub(super) fn has_a_page(&mut self, key: &Key) -> bool {
        self.outage(&Cause::of(key))
            .is_some_and(|outage| matches!(outage.page, Page::Standing(_)))
    }

    pub(super) fn set_page(&mut self, page: Key) {
        let Some(outage) = self.outage(&Cause::of(&page)) else {
            return;
        };
        outage.page = Page::Standing(page.clone());
        let retries_due = outage.active_until;
        if page.folded {
            self.find(&page).unwrap().retries_due = retries_due;
        }
    }

    /// Pages if an operation of the tier B `key` has been retrying for two minutes, unless its outage has paged.
    pub(super) fn page_if_overdue(&mut self, key: &Key) {
        let now = self.now;
        let outage = self.outage(&Cause::of(key)).cloned().unwrap_or_default();
        let condition = self.find(key).unwrap();
        condition.overdue_at = None;
        if matches!(outage.page, Page::Standing(_)) {
            return self.note("page: an outage pages only once");
        }
        match condition
            .operations
            .iter()
            .filter_map(|operation| operation.overdue_at())
            .min()
        {
            None => {}
            Some(later) if later > now => condition.overdue_at = Some(later.max(now + LOOK_AGAIN_AFTER)),
            Some(_) => {
                self.note("page: one operation is still retrying");
                let is_shared = outage.has_several_operations() && outage.keeps_failing(now);
                self.page(key, if is_shared { &outage.scope } else { &key.scope });
            }
        }
    }

    /// Whether the condition is a page that stays though no operation is failing in it.
    pub(super) fn is_steady_page(&self, key: &Key) -> bool {
        let page = Page::Standing(key.clone());
        self.outages
            .iter()
            .any(|outage| outage.page == page && outage.has_several_operations())
    }

    /// The condition ends because its work is over. If it is a page, the outage may go on, and so does its clock.
    pub(super) fn give_up_page(&mut self, key: &Key) {
        if let Some(outage) = self.outage(&Cause::of(key))
            && outage.page == Page::Standing(key.clone())
        {
            outage.page = Page::NotYet;
            self.note("outage: the clock outlasts a page that gave up");
        }
    }

    pub(super) fn note_end_of_page(&mut self, key: &Key) {
        for outage in &mut self.outages {
            if outage.page == Page::Standing(key.clone()) {
                outage.page = Page::Ended;
            }
        }
    }

    /// So many `operations` have recovered or reconnected in the condition `key`. It may be none.
    pub(super) fn count_recoveries_in_outage(&mut self, key: &Key, operations: u64, reason: EndReason) {
        let cause = Cause::of(key);
        let Some(outage) = self.outage(&cause) else { return };
        if !overlap(&outage.scope, &key.scope) {
            outage.elsewhere.clear();
            return self.note("outage: a success in another scope does not count");
        }
        // Work that failed in another way is none of its operations, though its success is a good sign.
        if key.kind == Kind::Outage {
            outage.recovered += operations;
        }
        outage.has_worked = true;
        if 4 * outage.recovered >= 3 * outage.operations() {
            // If the outcome is about the page itself, it ends the page as it would any other condition.
            if outage.page == Page::Standing(key.clone()) {
                outage.page = Page::Ended;
            }
            self.stop_clock(&cause, reason, "outage: three in four have recovered");
        }
    }

    pub(super) fn count_calls_in_outage(&mut self, service: &str, calls: &Calls) {
        let now = self.now;
        let cause = Cause {
            service: service.into(),
            environment: calls.environment.clone(),
            dependency: calls.dependency.clone(),
            code: String::new(),
        };
        let Some(outage) = self.outage(&cause) else { return };
        // Calls of a wider scope can keep an outage from paging, but do not end a narrower page.
        let is_evidence = match outage.page {
            Page::NotYet => overlap(&calls.scope, &outage.scope),
            _ => is_within(&calls.scope, &outage.scope),
        };
        if !is_evidence {
            let mut counts = Counts::default();
            counts.add(calls);
            if calls.failed == 0 || counts.fail_rarely() {
                outage.elsewhere.clear();
            }
            return;
        }
        outage.calls.add(calls);
        outage.has_worked = calls.failed == 0;
        if calls.failed > 0 {
            outage.last_failed = now;
        }
        if outage.calls.fail_rarely() {
            self.stop_clock(&cause, EndReason::Recovered, "outage: under 1% of calls fail");
        }
    }

    pub(super) fn stop_quiet_clocks(&mut self) {
        for outage in self.outages.clone() {
            if outage.stops_at() > self.now {
                continue;
            }
            if outage.has_worked {
                self.stop_clock(
                    &outage.cause,
                    EndReason::Recovered,
                    "outage: something has worked, and it is quiet",
                );
            } else {
                // Nothing says that it has recovered, so its page is left to expire.
                self.note("outage: it is quiet for five minutes");
                self.outages.retain(|other| other.cause != outage.cause);
            }
        }
    }

    /// The outage is over, so its page ends unless an operation is still failing in it.
    fn stop_clock(&mut self, cause: &Cause, reason: EndReason, rule: &'static str) {
        self.note(rule);
        let outage = self
            .outages
            .extract_if(.., |outage| outage.cause == *cause)
            .next()
            .unwrap();
        if let Page::Standing(page) = outage.page
            && page.kind != Kind::Circuit
            && !self.find(&page).unwrap().has_failing_operations()
        {
            self.note("page: it ends with its outage");
            self.end_unless_flapping(&page, reason);
        }
    }
}
