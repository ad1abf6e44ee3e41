//! What the rules alone can say about one failure, and how to find that failure in a command's output.
//!
//! Start at [`draft`]. History adds past issues and fixes to a draft; [`without_history`] finishes
//! one where there is none to ask.

mod command;
mod error_line;
mod kind;
mod output;
mod pattern;
#[cfg(test)]
mod tests;

use faultgate_proto::v1::{CauseKind, Failure, Outcome, Report, Suggestion, SuggestionSource, WhatFailed, Why};

pub use self::{
    command::{Exit, failure_in},
    output::Output,
};
use crate::{
    explain::fix,
    model::text,
    triage::{Entry, Evidence, Policy, Triage, UNKNOWN_INBOUND, tier},
};

const SUGGESTIONS_MAX: usize = 3;
/// Said of a dependency when the code has no symptom. It does not claim that the dependency is at fault.
const SYMPTOM_UNKNOWN: &str = "was being called";

/// What failed and why, with every suggestion that applies: the stage's, then the code's and its
/// kind's. There are at least three. `failure` may be raw, or a sample.
pub fn draft(policy: &Policy, failure: &Failure) -> Report {
    let Policy { triage, rules, .. } = policy;
    let service = text::service(&failure.service);
    let evidence = Evidence::of(failure);
    let verdict = triage.judge(&service, &evidence);
    let mut sample = Failure {
        service: service.to_string(),
        code: verdict.code.to_string(),
        category: verdict.category.into(),
        severity: verdict.severity.into(),
        retryable: Some(verdict.retryable),
        ..failure.clone()
    };
    if sample.log.trim().is_empty() {
        sample.log.clone_from(&sample.detail);
    }
    if sample.message.trim().is_empty() && !sample.log.trim().is_empty() {
        let found = failure_in(triage, &service, &sample.log, None);
        sample.message = found.message;
        sample.log = found.log;
    }
    sample.dependency = triage.dependency_of(&Evidence::of(&sample), &verdict).into_owned();
    triage.complete(&mut sample);
    triage.sanitize(&mut sample);

    // A producer's own code says nothing to the rules, but its words may.
    let described = |code: &str| triage.entry(&service, code).filter(|entry| entry.category.is_some());
    let meaning = match described(&verdict.code) {
        Some(_) => verdict.code.clone(),
        None => triage.judge(&service, &Evidence { code: "", ..evidence }).code,
    };
    let kind = kind::of(&meaning, verdict.category, &sample.message);
    let entries = [&*verdict.code, &meaning, UNKNOWN_INBOUND].map(|code| triage.entry(&service, code));
    let entries: Vec<&Entry> = entries.into_iter().flatten().collect();
    let last_attempt = !evidence.warning
        && failure
            .retry
            .is_some_and(|retry| (1..=retry.attempt).contains(&retry.max_attempts));
    let stage = sample.work.as_ref().map_or("", |work| &work.stage);
    Report {
        suggestions: triage.suggestions.of(&service, stage, [&verdict.code, &meaning], kind),
        why: Some(Why {
            category: verdict.category.into(),
            code: sample.code,
            kind: kind.into(),
            title: sample.title.clone(),
            likely_cause: likely_cause(&entries, &sample.dependency),
            tier: tier::derive(&verdict, last_attempt, rules).into(),
        }),
        what_failed: Some(WhatFailed {
            service: sample.service,
            scope: text::scope(&failure.scope).into(),
            work: sample.work,
            message: if sample.message.trim().is_empty() {
                sample.title
            } else {
                sample.message
            },
            log: sample.log.lines().map(String::from).collect(),
            dependency: sample.dependency,
            environment: text::environment(&sample.environment).into(),
        }),
        ..Report::default()
    }
}

/// What the dependency does, if one is known, and then the cause. The first of `entries` that has each gives it.
fn likely_cause(entries: &[&Entry], dependency: &str) -> String {
    let first = |field: fn(&Entry) -> &str| entries.iter().map(|entry| field(entry)).find(|text| !text.is_empty());
    let cause = first(|entry| &entry.cause).unwrap_or_default();
    // A name such as `_other` stands for no one dependency.
    if dependency.is_empty() || dependency.starts_with('_') {
        return cause.to_owned();
    }
    let symptom = first(|entry| &entry.symptom).unwrap_or(SYMPTOM_UNKNOWN);
    format!("{dependency} {symptom}. {cause}").trim_end().to_owned()
}

/// Finishes a draft for which history could not be asked, for this `reason`.
pub fn without_history(mut draft: Report, reason: &str) -> Report {
    shortlist(&mut draft);
    Report {
        history_missing: reason.into(),
        ..draft
    }
}

/// Counts a fix that has just failed, which history has yet to hear of, and suggests it last.
pub fn tried_in_vain(triage: &Triage, report: &mut Report, attempt: &Outcome) {
    let noted = fix::note(triage, &attempt.note, "").map(|fix| fix.id);
    let was_tried = |fix: &Suggestion| fix.id == attempt.action || Some(&fix.id) == noted.as_ref();
    let same_fault = report.past_issues.iter_mut().filter(|issue| issue.same_fingerprint);
    let fixes = same_fault
        .filter_map(|issue| issue.fix.as_mut())
        .chain(&mut report.suggestions);
    for fix in fixes.filter(|fix| was_tried(fix)) {
        fix.applied = fix.applied.saturating_add(1);
    }
    report.suggestions.sort_by_key(was_tried);
}

/// Keeps the first three suggestions. Advice for a stage fits any failure in it, so it gets one
/// place, or two where the cause is unknown.
pub(crate) fn shortlist(report: &mut Report) {
    let unknown = report.why.as_ref().is_none_or(|why| why.kind() == CauseKind::Unknown);
    let mut places = 0..1 + u8::from(unknown);
    report
        .suggestions
        .retain(|suggestion| suggestion.source() != SuggestionSource::Stage || places.next().is_some());
    report.suggestions.truncate(SUGGESTIONS_MAX);
}
