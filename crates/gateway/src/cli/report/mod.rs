//! Lays out a report, for a terminal or as Markdown. Both have the same words, which are chosen here.

mod markdown;
mod terminal;
#[cfg(test)]
mod tests;

use faultgate_proto::{
    Named, Timestamp,
    v1::{PastIssue, Report, Suggestion, SuggestionSource, WhatFailed, Why},
};

pub(super) use self::terminal::feedback;
use super::render::{self, counted, number};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Terminal,
    Markdown,
    Json,
}

impl Format {
    /// The whole report, without a final newline.
    pub(super) fn lay_out(self, report: &Report) -> Result<String, String> {
        match self {
            Self::Terminal => Ok(terminal::lay_out(report)),
            Self::Markdown => Ok(markdown::lay_out(report)),
            Self::Json => render::json(report),
        }
    }
}

/// Where it happened, as labels with the values that are known.
fn facts(what: &WhatFailed) -> Vec<(&'static str, String)> {
    let work = what.work.clone().unwrap_or_default();
    let mut facts = vec![
        ("Service", what.service.clone()),
        ("Scope", what.scope.clone()),
        ("Stage", work.stage),
        (
            "Iteration",
            if work.iteration > 0 {
                work.iteration.to_string()
            } else {
                String::new()
            },
        ),
        ("Goal", work.goal),
        ("Issue", work.issue),
    ];
    facts.retain(|(_, value)| !value.is_empty());
    facts
}

/// The log, unless it only repeats the error.
fn log(what: &WhatFailed) -> &[String] {
    match &what.log[..] {
        [only] if only.trim() == what.message.trim() => &[],
        lines => lines,
    }
}

/// One line of a producer's text. A tab is only a space to us.
fn line(text: &str) -> String {
    render::plain(&text.replace('\t', "    "))
}

fn kind(why: &Why) -> String {
    why.kind().name().to_uppercase()
}

/// `network, tier B`.
fn class(why: &Why) -> String {
    format!("{}, tier {}", why.category().name(), why.tier().name().to_uppercase())
}

/// `Same fault, seen 3 times, last on 2026-03-01 at 14:05 UTC`.
fn sightings(issue: &PastIssue) -> String {
    let likeness = if issue.same_fingerprint {
        "Same fault"
    } else {
        "Similar wording"
    };
    // A token that is bound to a scope gets no counts.
    if issue.count == 0 {
        return likeness.into();
    }
    let (times, last) = if issue.count == 1 {
        ("once".into(), "")
    } else {
        (counted(issue.count, "time"), "last ")
    };
    let when = issue
        .last_seen
        .and_then(minute)
        .map(|time| format!(", {last}on {time}"));
    format!("{likeness}, seen {times}{}", when.unwrap_or_default())
}

fn minute(time: Timestamp) -> Option<String> {
    let text = time.to_string();
    Some(format!("{} at {} UTC", text.get(..10)?, text.get(11..16)?))
}

/// `worked 4 of 5 times`, once it has been tried.
fn record(fix: &Suggestion) -> Option<String> {
    (fix.applied > 0).then(|| {
        format!(
            "worked {} of {}",
            number(fix.worked.into()),
            counted(fix.applied.into(), "time")
        )
    })
}

/// Why it is suggested.
fn grounds(suggestion: &Suggestion) -> String {
    record(suggestion).unwrap_or_else(|| {
        match suggestion.source() {
            SuggestionSource::History => "from history",
            SuggestionSource::Stage => "for this stage",
            SuggestionSource::Code | SuggestionSource::Unspecified => "for this cause",
        }
        .into()
    })
}

const NO_FIX: &str = "No fix is known.";
const NO_PAST: &str = "None in this service's history.";
const HISTORY_MISSING: &str = "History is missing:";
