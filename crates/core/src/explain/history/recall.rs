//! Adds similar past issues to a report, and ranks its suggestions by their record.
//!
//! A past issue is similar if it has the same service and code, and either the same fingerprint or most of its words
//! in common. A test is offered another test's fixes only if both had the same error and that error is no assertion.
//!
//! A fix that has worked for this very fault leads while it works at least half of the time. All else is ordered by
//! (worked + 1) / (applied + 2), so a fix that keeps failing sinks below advice that was never tried.
//!
//! History sums its counts over all scopes, so a caller who is bound to a scope gets none of them, and no record
//! decides the order. With `details`, it gets the fixes that its own scopes wrote for the same fault, once they have
//! worked.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{Fix, HistoryEntry, HistoryKey, OpenSuggestions, Suggest},
    v1::{PastIssue, Report, Suggestion, SuggestionSource, Why},
};

use super::subject::{Subject, history_key_of};
use crate::{
    explain::{
        report,
        test_run::{ASSERTION_FAILED, TestFingerprint},
    },
    feed::access::Grant,
    model::text,
    state::{Row, State, timestamp},
};

const PAST_ISSUES_MAX: usize = 3;
/// The share of all their words that two messages must have in common.
const LIKENESS_MIN: f64 = 0.6;

/// A copy of all that [`recall`] reads of `state`, so that the slow comparing needs no lock on it.
pub fn excerpt(state: &State, subject: &Subject) -> State {
    let mut excerpt = State::default();
    for entry in state.history.of_code(&history_key_of(&subject.key)) {
        excerpt.history.put(entry.clone());
    }
    excerpt
}

/// Completes a [`report::draft`] for `reader`. The [`Suggest`] tells the engine which suggestions were shown.
pub fn recall(state: &State, subject: &Subject, reader: &Grant, mut draft: Report) -> (Report, Suggest) {
    let own = state.history.get(&history_key_of(&subject.key));
    let why = draft.why.clone().unwrap_or_default();
    let is_tenant = !reader.scope.is_empty();
    let mut recalled = if is_tenant {
        for_tenant(own, reader, &why)
    } else {
        for_operator(state, subject, own, &why)
    };
    recalled.truncate(PAST_ISSUES_MAX);
    draft.past_issues = recalled.iter().map(|one| one.issue.clone()).collect();

    let remembered: Vec<_> = recalled.into_iter().flat_map(|one| one.fixes).collect();
    let candidates = remembered
        .iter()
        .map(suggestion)
        .chain(std::mem::take(&mut draft.suggestions));
    draft.suggestions = ranked(candidates, own.filter(|_| !is_tenant));
    report::shortlist(&mut draft);

    let shown = |shown: &Suggestion| {
        let known = remembered.iter().find(|fix| fix.id == shown.id);
        let scopes = known.map(|fix| fix.scopes.clone()).unwrap_or_default();
        Fix {
            id: shown.id.clone(),
            text: shown.text.clone(),
            scopes,
            ..Fix::default()
        }
    };
    let open = OpenSuggestions {
        key: Some(subject.key.clone()),
        category: why.category,
        tier: why.tier,
        correlation_id: subject.correlation_id.clone(),
        ..OpenSuggestions::default()
    };
    let fixes = draft.suggestions.iter().map(shown).collect();
    (
        draft,
        Suggest {
            open: Some(open),
            fixes,
        },
    )
}

/// A past issue, and the fixes that have worked for it, the best first.
struct Recalled {
    issue: PastIssue,
    fixes: Vec<Fix>,
}

/// All that history knows of this failure and of similar ones.
fn for_operator(state: &State, subject: &Subject, own: Option<&HistoryEntry>, why: &Why) -> Vec<Recalled> {
    let recall_one = |entry: &HistoryEntry| {
        let mut fixes: Vec<_> = entry.fixes.iter().rev().filter(|fix| fix.worked > 0).cloned().collect();
        fixes.sort_by(|one, other| odds(other.worked, other.applied).total_cmp(&odds(one.worked, one.applied)));
        let is_earlier = entry.count > 0 && entry.first_seen < subject.since;
        let issue = PastIssue {
            code: why.code.clone(),
            message: if entry.message.is_empty() {
                why.title.clone()
            } else {
                entry.message.clone()
            },
            same_fingerprint: entry.key == subject.key.history_key,
            count: entry.count,
            first_seen: timestamp(entry.first_seen),
            last_seen: timestamp(entry.last_seen),
            fix: fixes.first().map(suggestion),
        };
        (is_earlier || !fixes.is_empty()).then_some(Recalled { issue, fixes })
    };
    own.into_iter()
        .chain(similar(state, subject))
        .filter_map(recall_one)
        .take(PAST_ISSUES_MAX)
        .collect()
}

/// Only the fixes that the reader's own scopes wrote. History sums its counts and times over all scopes,
/// and keeps the words of whichever failed last, so these and any order that follows from them would tell of others.
fn for_tenant(entry: Option<&HistoryEntry>, reader: &Grant, why: &Why) -> Vec<Recalled> {
    let own_words = |fix: &Fix| {
        let scopes: Vec<_> = fix
            .scopes
            .iter()
            .filter(|scope| reader.reads_details(scope))
            .cloned()
            .collect();
        (!scopes.is_empty()).then(|| Fix {
            id: fix.id.clone(),
            text: fix.text.clone(),
            scopes,
            ..Fix::default()
        })
    };
    let working = entry.iter().flat_map(|entry| &entry.fixes).filter(|fix| fix.worked > 0);
    let mut fixes: Vec<_> = working.filter_map(own_words).collect();
    fixes.sort_by(|one, other| one.text.cmp(&other.text));
    let Some(first) = fixes.first() else { return Vec::new() };
    let issue = PastIssue {
        code: why.code.clone(),
        message: why.title.clone(),
        same_fingerprint: true,
        fix: Some(suggestion(first)),
        ..PastIssue::default()
    };
    vec![Recalled { issue, fixes }]
}

/// The other entries of the same code that are worded alike, the closest first.
fn similar<'a>(state: &'a State, subject: &Subject) -> impl Iterator<Item = &'a HistoryEntry> {
    let key = history_key_of(&subject.key);
    let own = words(&subject.message);
    let likeness = |entry: &HistoryEntry| {
        if let Some(is_related) = are_related_tests(&key, &entry.key()) {
            return f64::from(is_related);
        }
        let other = words(&entry.message);
        own.intersection(&other).count() as f64 / own.union(&other).count().max(1) as f64
    };
    let others = state.history.of_code(&key).filter(|entry| entry.key() != key);
    let mut alike: Vec<_> = others.map(|entry| (likeness(entry), entry)).collect();
    alike.retain(|(likeness, _)| *likeness >= LIKENESS_MIN);
    alike.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.last_seen.cmp(&one.1.last_seen)));
    alike.into_iter().map(|(_, entry)| entry)
}

/// Whether one failure's fix may help the other, if either is a test's. Both have the same code.
///
/// The words of an assertion say nothing of its cause, so two tests are related only by another kind of error.
fn are_related_tests(one: &HistoryKey, other: &HistoryKey) -> Option<bool> {
    let same_error = |error: &str, other: &str| error == other && one.code != ASSERTION_FAILED;
    match [one, other].map(|key| TestFingerprint::read(&key.fingerprint)) {
        [Some(one), Some(other)] => Some(one.test == other.test || same_error(one.error, other.error)),
        [Some(test), None] => Some(same_error(test.error, &other.fingerprint)),
        [None, Some(test)] => Some(same_error(test.error, &one.fingerprint)),
        [None, None] => None,
    }
}

/// Numbers, paths and addresses are no words.
fn words(message: &str) -> BTreeSet<String> {
    let message = text::composed(message);
    let tokens = message.split([' ', ',', ';', ':', '=', '(', ')']);
    let tokens = tokens.map(|token| token.trim_matches(|c: char| !c.is_alphanumeric() && c != '/'));
    let is_word = |token: &&str| !token.is_empty() && token.chars().all(|c| c.is_alphabetic() || "'-_".contains(c));
    tokens.filter(is_word).map(str::to_lowercase).collect()
}

/// What has worked for this very failure leads while it works half of the time. The rest goes by its
/// odds, and keeps its order where they are equal.
fn ranked(candidates: impl Iterator<Item = Suggestion>, own: Option<&HistoryEntry>) -> Vec<Suggestion> {
    let mut seen = BTreeSet::new();
    let score = |mut candidate: Suggestion| {
        let record = own.and_then(|entry| entry.fixes.iter().find(|fix| fix.id == candidate.id));
        // Until it is tried here, a similar failure's fix goes by its record there.
        if let Some(fix) = record.filter(|fix| fix.applied >= 1 || candidate.applied == 0) {
            candidate.suggested = fix.suggested;
            candidate.applied = fix.applied;
            candidate.worked = fix.worked;
        }
        let odds = odds(candidate.worked, candidate.applied);
        let proven = record.is_some_and(|fix| fix.worked > 0) && odds >= 0.5;
        (odds + f64::from(proven), candidate)
    };
    let mut scored: Vec<_> = candidates
        .filter(|candidate| seen.insert(candidate.id.clone()))
        .map(score)
        .collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The chance that it works next time, by the rule of succession: a half for one that was never tried.
fn odds(worked: u32, applied: u32) -> f64 {
    (f64::from(worked) + 1.0) / (f64::from(applied) + 2.0)
}

fn suggestion(fix: &Fix) -> Suggestion {
    let Fix {
        id,
        text,
        suggested,
        applied,
        worked,
        ..
    } = fix.clone();
    Suggestion {
        id,
        text,
        source: SuggestionSource::History.into(),
        suggested,
        applied,
        worked,
    }
}
