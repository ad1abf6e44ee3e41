//! Records the suggestions that were shown, and learns from the outcome that follows.

use std::{cmp::Reverse, collections::BTreeSet};

use faultgate_proto::{
    journal::{Case, CaseKey, Fix, Suggest, feed_item::Item},
    v1::{Failure, Feedback, FeedbackKind, Outcome, OutcomeKind},
};

use super::Engine;
use crate::{
    Millis, decode,
    history::{self, NOTE_ID, past_of},
    report, scope,
    state::{Entry, Row},
    tally::{Counter, Step},
    text,
};

/// A success that comes later than this says nothing about the suggestions.
const CASE_LIFE: Millis = 30 * 86_400_000;
const SUGGESTIONS_PER_CASE_MAX: usize = 12;
/// Of the conditions that one outcome ends, history hears of the newest.
const CONDITIONS_MAX: usize = 100;

/// A failure that an outcome is about.
struct Failed {
    key: CaseKey,
    correlation_id: String,
    at: Millis,
    /// Known while its condition lasts.
    sample: Option<Failure>,
}

impl Engine {
    pub(super) fn handle_suggest(&mut self, Suggest { case, mut fixes }: Suggest) {
        let Some(mut case) = case else { return };
        let key = case.key();
        let known = self.state.cases.get(&key).filter(|known| self.is_open(known));
        case.suggestion_ids = known.map(|known| known.suggestion_ids.clone()).unwrap_or_default();
        fixes.retain(|fix| !case.suggestion_ids.contains(&fix.id));
        fixes.truncate(SUGGESTIONS_PER_CASE_MAX.saturating_sub(case.suggestion_ids.len()));
        let ids: Vec<_> = fixes.iter().map(|fix| fix.id.clone()).collect();
        case.suggestion_ids.extend_from_slice(&ids);
        case.suggested_at = self.now();
        if !ids.is_empty() {
            self.tell_feedback(&case, Step::Suggested, ids, "");
        }
        self.state.cases.put(case);
        self.change_past(past_of(&key), |past| {
            for fix in &fixes {
                let record = history::record_of(past, fix);
                record.suggested = record.suggested.saturating_add(1);
            }
        });
    }

    /// `reached` are the conditions that the outcome is about.
    pub(super) fn learn(&mut self, service: &str, outcome: &Outcome, reached: &[Entry]) {
        let kind = outcome.kind();
        let is_attempt = matches!(kind, OutcomeKind::Recovered | OutcomeKind::GaveUp)
            && !(outcome.action.is_empty() && outcome.note.is_empty());
        let ends = matches!(kind, OutcomeKind::Recovered | OutcomeKind::Closed);
        if !is_attempt && (!ends || self.state.cases.bytes() == 0) {
            return;
        }
        let scope = text::scope(&outcome.scope);
        let mut cases = self.cases_within(service, &scope, outcome);
        if !is_attempt && cases.is_empty() {
            return;
        }

        let of_condition = |Entry { head, progress }: &Entry| {
            let history::Subject { key, correlation_id, .. } = self.subject(head);
            Failed { key, correlation_id, at: progress.last_seen, sample: Some(decode::failure(&head.sample)) }
        };
        let mut failed: Vec<_> = reached.iter().rev().take(CONDITIONS_MAX).map(of_condition).collect();
        cases.retain(|case| {
            outcome.correlation_ids.is_empty()
                || outcome.correlation_ids.iter().any(|id| text::name(id) == case.correlation_id)
                || failed.iter().any(|failed| Some(&failed.key) == case.key.as_ref())
        });
        let without_condition = |case: &&Case| !failed.iter().any(|failed| Some(&failed.key) == case.key.as_ref());
        let of_case = |case: &Case| {
            let (key, correlation_id) = (case.key(), case.correlation_id.clone());
            Failed { key, correlation_id, at: case.suggested_at, sample: None }
        };
        let outlived: Vec<_> = cases.iter().filter(without_condition).map(of_case).collect();
        failed.extend(outlived);

        let applied = if is_attempt { self.credit(failed, outcome, &scope) } else { Vec::new() };
        for case in cases.into_iter().filter(|_| ends) {
            let key = case.key();
            self.state.cases.take(&key);
            if kind == OutcomeKind::Recovered {
                let applied_id = applied.iter().find(|(to, _)| to.past == key.past).map_or("", |(_, id)| id);
                self.tell_feedback(&case, Step::Resolved, case.suggestion_ids.clone(), applied_id);
            }
        }
    }

    fn cases_within(&self, service: &str, scope: &str, outcome: &Outcome) -> Vec<Case> {
        let (code, stage) = (text::code(&outcome.code), text::name(&outcome.stage));
        let from = CaseKey { service: service.into(), scope: scope.into(), ..CaseKey::default() };
        let keyed = self.state.cases.range(from..).filter_map(|case| Some((case.key.as_ref()?, case)));
        let concerns = |(key, case): &(&CaseKey, &Case)| {
            scope::contains(scope, &key.scope)
                && (stage.is_empty() || key.stage == stage)
                && (code.is_empty() || key.past.as_ref().is_some_and(|past| past.code == code))
                && self.is_open(case)
        };
        let near = keyed.take_while(|(key, _)| key.service == service && key.scope.starts_with(scope));
        near.filter(concerns).map(|(_, case)| case.clone()).collect()
    }

    fn is_open(&self, case: &Case) -> bool {
        self.now().saturating_sub(case.suggested_at) < CASE_LIFE
    }

    /// Counts the outcome's fix once for each past, and returns its id with each. Of an operation's
    /// failures only the latest gets it, since something else must have ended the earlier ones.
    fn credit(&mut self, mut failed: Vec<Failed>, outcome: &Outcome, scope: &str) -> Vec<(CaseKey, String)> {
        failed.sort_by_key(|failed| Reverse(failed.at));
        let (mut pasts, mut applied) = (BTreeSet::new(), Vec::new());
        let worked = outcome.kind() == OutcomeKind::Recovered;
        for Failed { key, correlation_id, sample, .. } in failed {
            let is_latest = correlation_id.is_empty() || self.credited.insert((key.service.clone(), correlation_id));
            if !is_latest || !pasts.insert(past_of(&key)) {
                continue;
            }
            let named = self.named_fix(&key, sample.as_ref(), &outcome.action, scope);
            let noted = history::note(&self.policy.triage, &outcome.note, scope);
            let mut fixes: Vec<_> = named.into_iter().chain(noted).collect();
            fixes.dedup_by(|one, other| one.id == other.id);
            let Some(first) = fixes.first() else { continue };
            self.draft.tally.add(Counter::Suggestions { service: key.service.clone(), step: Step::Applied }, 1.0);
            self.change_past(past_of(&key), |past| {
                for fix in &fixes {
                    let record = history::record_of(past, fix);
                    record.applied = record.applied.saturating_add(1);
                    record.worked = record.worked.saturating_add(worked.into());
                }
            });
            applied.push((key, first.id.clone()));
        }
        applied
    }

    /// A fix that history or the catalog knows by that id, else the action's label or the id as a note.
    fn named_fix(&self, key: &CaseKey, sample: Option<&Failure>, id: &str, scope: &str) -> Option<Fix> {
        let id = text::name(id);
        if id.is_empty() {
            return None;
        }
        let advised = || {
            let advice = report::draft(&self.policy, sample?).suggestions.into_iter().find(|advice| advice.id == id)?;
            Some(Fix { id: advice.id, text: advice.text, ..Fix::default() })
        };
        let offered = sample.and_then(|sample| sample.actions.iter().find(|action| action.id == id));
        match offered {
            Some(action) => history::note(&self.policy.triage, &action.label, &key.scope),
            // The id of a note that history has forgotten says nothing to anyone.
            None => self
                .known_fix(&past_of(key), &id)
                .or_else(advised)
                .or_else(|| history::note(&self.policy.triage, &id, scope).filter(|_| !id.starts_with(NOTE_ID))),
        }
    }

    fn tell_feedback(&mut self, case: &Case, step: Step, suggestion_ids: Vec<String>, applied_id: &str) {
        let CaseKey { service, scope, stage, past } = case.key();
        self.draft.tally.add(Counter::Suggestions { service: service.clone(), step }, suggestion_ids.len() as f64);
        self.tell(Item::Feedback(Feedback {
            kind: if step == Step::Suggested { FeedbackKind::Suggested } else { FeedbackKind::Resolved }.into(),
            service,
            scope,
            stage,
            category: case.category,
            code: past.unwrap_or_default().code,
            tier: case.tier,
            suggestion_ids,
            applied_id: applied_id.into(),
        }));
    }
}
