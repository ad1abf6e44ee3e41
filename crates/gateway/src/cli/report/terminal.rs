//! A report for a terminal. A producer's text never starts a line, where a CI runner would take it for a command.

use anstyle::{AnsiColor, Style};
use faultgate_proto::v1::{PastIssue, Report, Suggestion, WhatFailed, Why};

use super::words::{
    HISTORY_MISSING, NO_FIX, NO_PAST, class, facts, grounds, kind, log, more_facts, sightings, track_record,
};
use crate::cli::render::{BOLD, DIM, line, paint};

const HEADING: Style = BOLD.underline();
const ERROR: Style = AnsiColor::Red.on_default();
const FIX: Style = AnsiColor::Green.on_default();

pub(super) fn lay_out(report: &Report) -> String {
    let sections = [
        ("What Failed", what_failed(report)),
        ("Why", why(&report.why.clone().unwrap_or_default())),
        ("Similar Past Issues", past_issues(report)),
        (
            "Suggested Actions",
            report.suggestions.iter().zip(1..).flat_map(suggestion).collect(),
        ),
    ];
    sections
        .map(|(heading, lines)| format!("{}\n  {}", paint(HEADING, heading), lines.join("\n  ")))
        .join("\n\n")
}

fn row(label: &str, value: &str) -> String {
    format!("{} {value}", paint(DIM, format!("{label:<11}")))
}

fn what_failed(report: &Report) -> Vec<String> {
    let what = &report.what_failed.clone().unwrap_or_default();
    let mut rows: Vec<_> = facts(what)
        .iter()
        .map(|(label, value)| row(label, &line(value)))
        .collect();
    let mut message = what.message.lines().map(|text| paint(ERROR, line(text)));
    rows.extend(message.next().map(|first| row("Error", &first)));
    rows.extend(message.map(|more| row("", &format!("{} {more}", paint(DIM, '│')))));
    rows.extend(log_rows(what));
    rows.extend(more_facts(report).iter().map(|(label, value)| row(label, &line(value))));
    rows
}

/// The log, with a mark on the line that states the error.
fn log_rows(what: &WhatFailed) -> Vec<String> {
    // A long line of the log is cut sooner than the message is.
    let states_the_error = |text: &str| {
        let text = text.trim_end_matches('…').trim();
        text.ends_with(&what.message) || (text.len() > 100 && what.message.starts_with(text))
    };
    let error_at = log(what).iter().position(|text| states_the_error(text));
    let mut rows = Vec::new();
    for (at, text) in log(what).iter().enumerate() {
        let label = if at == 0 { "Log" } else { "" };
        let mark = if error_at == Some(at) {
            paint(ERROR, '>')
        } else {
            paint(DIM, '│')
        };
        rows.push(row(label, format!("{mark} {}", line(text)).trim_end()));
    }
    rows
}

fn why(why: &Why) -> Vec<String> {
    let code = format!("{} ({})", line(&why.code), class(why));
    let mut rows = vec![row("Kind", &paint(BOLD, kind(why))), row("Code", &code)];
    rows.extend((!why.likely_cause.is_empty()).then(|| row("Cause", &line(&why.likely_cause))));
    rows
}

fn past_issues(report: &Report) -> Vec<String> {
    match (&*report.history_missing, &report.past_issues[..]) {
        ("", []) => vec![NO_PAST.into()],
        ("", issues) => issues.iter().zip(1..).flat_map(past_issue).collect(),
        (reason, _) => vec![format!("{HISTORY_MISSING} {}", line(reason))],
    }
}

fn past_issue((issue, place): (&PastIssue, u32)) -> [String; 3] {
    let fix = issue.fix.as_ref().map_or(NO_FIX.into(), |fix| {
        let record = track_record(fix)
            .map(|record| format!(" ({record})"))
            .unwrap_or_default();
        format!("Fix: {}{record}", paint(FIX, line(&fix.text)))
    });
    [
        format!("{place}. {}", line(&issue.message)),
        format!("   {}", paint(DIM, sightings(issue))),
        format!("   {fix}"),
    ]
}

fn suggestion((suggestion, place): (&Suggestion, u32)) -> [String; 2] {
    let about = format!("id {}, {}", line(&suggestion.id), grounds(suggestion));
    [
        format!("{place}. {}", line(&suggestion.text)),
        format!("   {}", paint(DIM, about)),
    ]
}
