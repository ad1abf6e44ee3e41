//! Adds similar past issues to a report, and ranks its suggestions by their record.

use std::collections::BTreeSet;

use faultgate_proto::{
    journal::{Case, Fix, Past, Suggest},
    v1::{PastIssue, Report, Suggestion, SuggestionSource},
};

use super::{Subject, past_of};
use crate::{
    access::Grant,
    report,
    state::{Row, State, timestamp},
};

const PAST_ISSUES_MAX: usize = 3;
/// The share of all their words that two messages must have in common.
const LIKENESS_MIN: f64 = 0.6;

/// Completes a [`report::draft`] for `reader`. The command records that its suggestions were shown.
pub fn recall(state: &State, subject: &Subject, reader: &Grant, mut draft: Report) -> (Report, Suggest) {
    let own = state.pasts.get(&past_of(&subject.key));
    let readable = |fix: &&Fix| fix.scopes.is_empty() || fix.scopes.iter().any(|scope| reader.reads_details(scope));
    let working = |past: &'_ Past| {
        let mut fixes: Vec<_> =
            past.fixes.iter().rev().filter(readable).filter(|fix| fix.worked > 0).cloned().collect();
        fixes.sort_by(|one, other| odds(other.worked, other.applied).total_cmp(&odds(one.worked, one.applied)));
        fixes
    };
    let is_news = |past: &&Past| {
        let is_earlier = past.count > 0 && past.first_seen < subject.since;
        (is_earlier && reader.reads_details(&past.scope)) || !working(past).is_empty()
    };
    let pasts: Vec<_> = own.into_iter().chain(similar(state, subject, reader)).filter(is_news).collect();
    let pasts = &pasts[..pasts.len().min(PAST_ISSUES_MAX)];

    let why = draft.why.clone().unwrap_or_default();
    let issue = |past: &&Past| PastIssue {
        code: why.code.clone(),
        message: match reader.reads_details(&past.scope) && !past.message.is_empty() {
            true => past.message.clone(),
            false => why.title.clone(),
        },
        same_fingerprint: past.key == subject.key.past,
        count: past.count,
        first_seen: timestamp(past.first_seen),
        last_seen: timestamp(past.last_seen),
        fix: working(past).first().map(suggestion),
    };
    draft.past_issues = pasts.iter().map(issue).collect();

    let remembered: Vec<_> = pasts.iter().flat_map(|past| working(past)).collect();
    let candidates = remembered.iter().map(suggestion).chain(std::mem::take(&mut draft.suggestions));
    draft.suggestions = ranked(candidates, own);
    report::shortlist(&mut draft);

    let shown = |shown: &Suggestion| {
        let known = remembered.iter().find(|fix| fix.id == shown.id);
        let scopes = known.map(|fix| fix.scopes.clone()).unwrap_or_default();
        Fix { id: shown.id.clone(), text: shown.text.clone(), scopes, ..Fix::default() }
    };
    let case = Case {
        key: Some(subject.key.clone()),
        category: why.category,
        tier: why.tier,
        correlation_id: subject.correlation_id.clone(),
        ..Case::default()
    };
    let fixes = draft.suggestions.iter().map(shown).collect();
    (draft, Suggest { case: Some(case), fixes })
}

/// The other pasts of the same code that are worded alike, the closest first. Words that the reader
/// may not see are not compared, or they could be guessed one by one.
fn similar<'a>(state: &'a State, subject: &Subject, reader: &Grant) -> impl Iterator<Item = &'a Past> {
    let (key, own) = (past_of(&subject.key), words(&subject.message));
    let likeness = |past: &Past| {
        let other = words(&past.message);
        own.intersection(&other).count() as f64 / own.union(&other).count().max(1) as f64
    };
    let comparable = |past: &&Past| {
        past.key() != key && reader.reads_details(&past.scope) && reader.reads_details(&subject.key.scope)
    };
    let mut alike: Vec<_> = state.pasts.of_code(&key).filter(comparable).map(|past| (likeness(past), past)).collect();
    alike.retain(|(likeness, _)| *likeness >= LIKENESS_MIN);
    alike.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.last_seen.cmp(&one.1.last_seen)));
    alike.into_iter().map(|(_, past)| past)
}

/// Numbers, paths and addresses are no words.
fn words(message: &str) -> BTreeSet<String> {
    let tokens = message.split([' ', ',', ';', ':', '=', '(', ')']);
    let tokens = tokens.map(|token| token.trim_matches(|c: char| !c.is_alphanumeric() && c != '/'));
    let is_word = |token: &&str| !token.is_empty() && token.chars().all(|c| c.is_alphabetic() || "'-_".contains(c));
    tokens.filter(is_word).map(str::to_lowercase).collect()
}

/// What has worked for this very failure leads while it works half of the time. The rest goes by its
/// odds, and keeps its order where they are equal.
fn ranked(candidates: impl Iterator<Item = Suggestion>, own: Option<&Past>) -> Vec<Suggestion> {
    let mut seen = BTreeSet::new();
    let score = |mut candidate: Suggestion| {
        let record = own.and_then(|past| past.fixes.iter().find(|fix| fix.id == candidate.id));
        // Until it is tried here, a similar failure's fix goes by its record there.
        if let Some(fix) = record.filter(|fix| fix.applied >= 1 || candidate.applied == 0) {
            (candidate.suggested, candidate.applied, candidate.worked) = (fix.suggested, fix.applied, fix.worked);
        }
        let odds = odds(candidate.worked, candidate.applied);
        let proven = record.is_some_and(|fix| fix.worked > 0) && odds >= 0.5;
        (odds + f64::from(proven), candidate)
    };
    let mut scored: Vec<_> = candidates.filter(|candidate| seen.insert(candidate.id.clone())).map(score).collect();
    scored.sort_by(|one, other| other.0.total_cmp(&one.0));
    scored.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The chance that it works next time, by the rule of succession: a half for one that was never tried.
fn odds(worked: u32, applied: u32) -> f64 {
    (f64::from(worked) + 1.0) / (f64::from(applied) + 2.0)
}

fn suggestion(fix: &Fix) -> Suggestion {
    let Fix { id, text, suggested, applied, worked, .. } = fix.clone();
    Suggestion { id, text, source: SuggestionSource::History.into(), suggested, applied, worked }
}
