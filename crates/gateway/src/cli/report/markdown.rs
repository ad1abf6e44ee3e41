//! A report as GitHub Markdown.
//!
//! GitHub finds mentions, references and links even in escaped text, but never in code. So whatever
//! came over the wire is set as code, except for words too plain to mean anything.

use faultgate_proto::v1::{PastIssue, Report, Suggestion, Why};

use super::words::{
    HISTORY_MISSING, NO_FIX, NO_PAST, class, facts, grounds, kind, log, more_facts, sightings, track_record,
};
use crate::cli::render::{
    counted, line,
    markdown::{code, fence},
};

pub(super) fn lay_out(report: &Report) -> String {
    let actions: Vec<_> = report.suggestions.iter().zip(1..).map(suggestion).collect();
    let sections = [
        ("What Failed", what_failed(report)),
        ("Why", why(&report.why.clone().unwrap_or_default())),
        ("Similar Past Issues", past_issues(report)),
        ("Suggested Actions", actions.join("\n")),
    ];
    sections
        .map(|(heading, text)| format!("### {heading}\n\n{text}"))
        .join("\n\n")
}

fn what_failed(report: &Report) -> String {
    let what = &report.what_failed.clone().unwrap_or_default();
    let fact = |(label, value): &(&str, String)| {
        let is_sentence = matches!(*label, "Goal" | "Hold" | "Ended");
        format!("**{label}** {}", if is_sentence { prose(value) } else { code(value) })
    };
    let facts: Vec<_> = facts(what).iter().map(fact).collect();
    let mut blocks = vec![facts.join(" · "), fence(what.message.lines())];
    if let lines @ [_, ..] = log(what) {
        let summary = format!("Log ({})", counted(lines.len() as u64, "line"));
        blocks.push(details(&summary, false, &fence(lines.iter().map(String::as_str))));
    }
    let more: Vec<_> = more_facts(report).iter().map(fact).collect();
    if !more.is_empty() {
        blocks.push(more.join(" · "));
    }
    blocks.join("\n\n")
}

fn why(why: &Why) -> String {
    let verdict = format!(
        "**Kind** {} · **Code** {} ({})",
        code(&kind(why)),
        code(&why.code),
        class(why)
    );
    format!("{verdict}\n\n{}", prose(&why.likely_cause)).trim_end().into()
}

fn past_issues(report: &Report) -> String {
    match (&*report.history_missing, &report.past_issues[..]) {
        ("", []) => NO_PAST.into(),
        ("", issues) => issues.iter().map(past_issue).collect::<Vec<_>>().join("\n"),
        (reason, _) => format!("{HISTORY_MISSING} {}", prose(reason)),
    }
}

/// Collapsed, unless it has a fix.
fn past_issue(issue: &PastIssue) -> String {
    let fix = issue.fix.as_ref().map_or(NO_FIX.into(), |fix| {
        format!(
            "**Fix** {}{}",
            prose(&fix.text),
            track_record(fix)
                .map(|record| format!(" ({record})"))
                .unwrap_or_default()
        )
    });
    details(
        &sightings(issue),
        issue.fix.is_some(),
        &format!("{}\n\n{fix}", fence(issue.message.lines())),
    )
}

fn suggestion((suggestion, place): (&Suggestion, u32)) -> String {
    format!(
        "{place}. {} ({}, {})",
        prose(&suggestion.text),
        code(&suggestion.id),
        grounds(suggestion)
    )
}

/// `summary` is HTML, so it must be in our own words.
fn details(summary: &str, open: bool, body: &str) -> String {
    format!(
        "<details{}>\n<summary>{summary}</summary>\n\n{body}\n\n</details>",
        if open { " open" } else { "" }
    )
}

/// A sentence. What its author put in backticks stays code.
fn prose(text: &str) -> String {
    let words = |text: &str| {
        let word = |word: &str| if is_inert(word) { word.into() } else { code(word) };
        text.split(' ').map(word).collect::<Vec<_>>().join(" ")
    };
    let text = line(text.trim());
    // Leaving out an empty pair would join two harmless words into a link.
    let pieces: Vec<_> = text.split('`').collect();
    if pieces.len() % 2 == 0 || text.contains("``") {
        return words(&text);
    }
    pieces
        .iter()
        .enumerate()
        .map(|(at, piece)| if at % 2 == 1 { code(piece) } else { words(piece) })
        .collect()
}

fn is_inert(word: &str) -> bool {
    let lower = word.to_lowercase();
    word.chars()
        .all(|c| c.is_alphanumeric() || ".,;:!?'\"()-+=%/…’".contains(c))
        && !["//", "www.", "gh-"].iter().any(|link| lower.contains(link))
}
