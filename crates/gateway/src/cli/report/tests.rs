use faultgate_proto::{
    Timestamp,
    v1::{Category, CauseKind, EndReason, PastIssue, Suggestion, SuggestionSource, Tier, WhatFailed, Why, Work},
};

use super::*;

/// A report with `text` wherever a producer has a say.
fn report(text: &str) -> Report {
    let own = || text.to_owned();
    let source = SuggestionSource::History.into();
    let fix = Suggestion {
        id: own(),
        text: own(),
        source,
        suggested: 9,
        applied: 5,
        worked: 4,
    };
    let work = Some(Work {
        stage: own(),
        iteration: 2,
        goal: own(),
        issue: own(),
    });
    let log = vec!["\tbefore".into(), own()];
    Report {
        what_failed: Some(WhatFailed {
            service: own(),
            scope: own(),
            dependency: own(),
            environment: own(),
            work,
            message: own(),
            log,
        }),
        why: Some(Why {
            category: Category::System.into(),
            code: own(),
            kind: CauseKind::FileAccess.into(),
            title: own(),
            likely_cause: own(),
            tier: Tier::C.into(),
        }),
        past_issues: vec![PastIssue {
            message: own(),
            same_fingerprint: true,
            count: 1200,
            last_seen: Some(Timestamp::from_millis(90_060_000)),
            fix: Some(fix.clone()),
            ..PastIssue::default()
        }],
        suggestions: vec![fix],
        incident_id: own(),
        ended_at: Some(Timestamp::from_millis(90_125_000)),
        end_reason: EndReason::Dismissed.into(),
        other_services: vec![own(), own()],
        other_services_count: 204,
        ..Report::default()
    }
}

/// What a CommonMark parser leaves outside fences and code spans.
pub(in crate::cli) fn outside_code(markdown: &str) -> String {
    let ticks = |text: &str| text.len() - text.trim_start_matches('`').len();
    let (mut outside, mut fence) = (String::new(), 0);
    for line in markdown.lines() {
        let run = ticks(line.trim_start());
        if fence > 0 {
            fence = if run >= fence && run == line.trim().len() {
                0
            } else {
                fence
            };
        } else if run >= 3 && !line.trim_start()[run..].contains('`') {
            fence = run;
        } else {
            let (mut rest, mut span, mut unclosed) = (line, 0, "");
            while let Some(c) = rest.chars().next() {
                match ticks(rest) {
                    0 if span == 0 => outside.push(c),
                    run if span == 0 => (span, unclosed) = (run, rest),
                    run if run == span => (span, unclosed) = (0, ""),
                    _ => {}
                }
                rest = &rest[ticks(rest).max(c.len_utf8())..];
            }
            outside.extend([unclosed, "\n"]);
        }
    }
    outside
}

#[test]
fn the_terminal_gets_four_sections() {
    let shown = anstream::adapter::strip_str(&terminal::lay_out(&report("x"))).to_string();
    let expected = "\
What Failed
  Service     x
  Environment x
  Dependency  x
  Scope       x
  Stage       x
  Iteration   2
  Goal        x
  Issue       x
  Error       x
  Log         │     before
              > x
  Ended       1970-01-02 01:02:05 UTC: somebody dismissed it
  Incident    x
  Also hit    x, x and 202 more services

Why
  Kind        FILE_ACCESS
  Code        x (system, tier C)
  Cause       x

Similar Past Issues
  1. x
     Same fault, seen 1,200 times, last on 1970-01-02 at 01:01 UTC
     Fix: x (worked 4 of 5 times)

Suggested Actions
  1. x
     id x, worked 4 of 5 times";
    assert_eq!(shown, expected);
}

#[test]
fn a_producers_text_stays_text_in_every_format() {
    let pieces = [
        "`",
        "```",
        "````",
        "~~~",
        "\n",
        "\r",
        " ",
        "\t",
        "\\",
        "a",
        "@all",
        "#7",
        "GH",
        "-7",
        "<img>",
        "</details>",
        "[a](b)",
        "&commat;",
        "https:",
        "/",
        "www",
        ".a",
        "\x1b[2J",
        "\u{9b}",
        "\u{202e}",
        "::error::",
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for _ in 0..3000 {
        let text: String = (0..random.usize(1..8))
            .map(|_| pieces[random.usize(..pieces.len())])
            .collect();
        let [terminal, markdown, json] =
            [Format::Terminal, Format::Markdown, Format::Json].map(|format| format.lay_out(&report(&text)).unwrap());
        for shown in [&terminal, &markdown, &json] {
            assert!(
                !shown.contains("\x1b[2J") && !shown.contains(['\r', '\u{9b}', '\u{202e}']),
                "{text:?}"
            );
        }
        let terminal = anstream::adapter::strip_str(&terminal).to_string();
        assert!(
            terminal.lines().all(|line| !line.trim_start().starts_with("::")),
            "{terminal}"
        );

        let live = outside_code(&markdown);
        let signs = ["@", "#7", "GH-", "<img", "[", "&", "//", "www.", "~", "`", "\\"];
        assert!(!signs.iter().any(|sign| live.contains(sign)), "{text:?} leaves {live}");
        assert_eq!(
            [live.matches("### ").count(), live.matches("</details>").count()],
            [4, 2],
            "{markdown}"
        );
    }
}
