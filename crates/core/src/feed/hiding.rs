//! Takes out of the feed the fields that a grant may not see. Its filter has chosen the items already.
//!
//! Incidents need nothing here: each view is made for its viewer in `incidents`.

use faultgate_proto::v1::{Condition, Failure, Lane, Notice, SubscribeResponse, Trouble, subscribe_response::Event};

use super::access::Grant;

impl Grant {
    /// Cuts an event down to what this caller may see.
    pub fn show_event(&self, response: &mut SubscribeResponse) {
        match &mut response.event {
            Some(Event::Snapshot(snapshot)) => {
                for condition in &mut snapshot.conditions {
                    self.show(condition);
                }
            }
            Some(Event::Update(update)) => {
                for notice in &mut update.notices {
                    self.show_notice(notice);
                }
                for entry in &mut update.suppressed {
                    if !self.reads_details(&entry.scope) {
                        entry.dependency.clear();
                    }
                }
            }
            Some(Event::Heartbeat(heartbeat)) => self.show_troubles(&mut heartbeat.troubles),
            Some(Event::Gap(gap)) if self.is_partial() => {
                gap.lost_messages = 0;
                gap.message = "some of the feed may be missing".into();
            }
            Some(Event::Gap(_)) | None => {}
        }
    }

    /// The same for one condition.
    pub fn show(&self, condition: &mut Condition) {
        if self.reads_details(&condition.scope) {
            return;
        }
        let is_own = self.owns(condition);
        *condition = without_details(std::mem::take(condition));
        // A condition above the caller's scope counts the failures of other tenants too.
        if !is_own {
            condition.total = 0;
            condition.operations.clear();
            condition.sample.get_or_insert_default().correlation_id.clear();
        }
    }

    /// The same for a lane, whose counts are everyone's.
    pub fn show_lane(&self, lane: &mut Lane) {
        self.show_troubles(&mut lane.troubles);
        if self.is_partial() {
            lane.owner.clear();
            lane.lag = 0;
            lane.subscribers = 0;
            lane.totals = None;
            lane.figures_hidden = true;
        }
    }

    fn show_notice(&self, notice: &mut Notice) {
        let Some(condition) = &mut notice.condition else { return };
        if !self.owns(condition) {
            notice.count = 0;
            notice.first_seen = None;
            notice.last_seen = None;
            notice.correlation_ids.clear();
        }
        self.show(condition);
    }

    fn show_troubles(&self, troubles: &mut [Trouble]) {
        if self.is_partial() {
            for trouble in troubles {
                trouble.message.clear();
            }
        }
    }
}

/// Names every field, so that whoever adds one must decide here whether end users may see it.
fn without_details(whole: Condition) -> Condition {
    Condition {
        sample: Some(sample_without_details(whole.sample.unwrap_or_default())),
        fingerprint: String::new(),
        dependency: String::new(),
        dismissed_by: String::new(),
        wasted: Default::default(),

        id: whole.id,
        service: whole.service,
        scope: whole.scope,
        environment: whole.environment,
        category: whole.category,
        code: whole.code,
        tier: whole.tier,
        loudness: whole.loudness,
        standing: whole.standing,
        total: whole.total,
        actions: whole.actions,
        first_seen: whole.first_seen,
        last_seen: whole.last_seen,
        retry_at: whole.retry_at,
        reset_at: whole.reset_at,
        attempt: whole.attempt,
        max_attempts: whole.max_attempts,
        auto_retry: whole.auto_retry,
        status: whole.status,
        folded: whole.folded,
        flapping: whole.flapping,
        ended_at: whole.ended_at,
        end_reason: whole.end_reason,
        incident_id: whole.incident_id,
        hold: whole.hold,
        lane: whole.lane,
        operations: whole.operations,
    }
}

/// Copies only the fields that are meant for end users, so that one added later is hidden until it is listed here.
fn sample_without_details(whole: Failure) -> Failure {
    Failure {
        service: whole.service,
        scope: whole.scope,
        environment: whole.environment,
        category: whole.category,
        code: whole.code,
        severity: whole.severity,
        retryable: whole.retryable,
        title: whole.title,
        user_message: whole.user_message,
        warning: whole.warning,
        correlation_id: whole.correlation_id,
        ..Failure::default()
    }
}
