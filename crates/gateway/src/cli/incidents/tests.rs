use faultgate_proto::{
    Timestamp,
    v1::{
        Affected, Condition, EndReason, GetIncidentResponse, Incident, IncidentService, Loudness, MinuteCount,
        NamedCount, Tier,
    },
};

use super::*;
use crate::cli::report::tests::outside_code;

/// A time on 1970-01-02, in seconds after 01:00.
fn at(seconds: u64) -> Option<Timestamp> {
    Some(Timestamp::from_millis((90_000 + seconds) * 1000))
}

/// An incident with `text` wherever a producer has a say.
fn incident(text: &str) -> Incident {
    let affected = |total| Affected {
        count: 1,
        capped: false,
        worst: vec![NamedCount {
            name: text.into(),
            total,
        }],
    };
    let service = |service: &str, total, first| IncidentService {
        service: service.into(),
        total,
        codes: vec![text.into()],
        first_seen: at(first),
        last_seen: at(first + 150),
        scopes: Some(affected(total)),
        instances: Some(Affected {
            capped: true,
            ..affected(7)
        })
        .filter(|_| service == text),
        standing: 0,
    };
    let minute = |seconds, tier_b| MinuteCount {
        time: at(seconds),
        tier_b,
        ..MinuteCount::default()
    };
    Incident {
        id: "5f0c9a17e2b4d863".into(),
        dependency: text.into(),
        environment: text.into(),
        started_at: at(5),
        paged_at: at(125),
        last_seen: at(170),
        ended_at: at(185),
        end_reason: EndReason::Recovered.into(),
        ended_by_calls: true,
        tier: Tier::B.into(),
        total: 1500,
        title: text.into(),
        error: text.into(),
        minutes: vec![minute(0, 1200), minute(120, 300)],
        services: vec![service(text, 1000, 5), service("cart", 500, 20)],
        ..Incident::default()
    }
}

fn timeline_of(incident: Incident, rows_max: usize) -> Vec<Block> {
    let condition = Condition {
        id: "c41d07be93a2f658".into(),
        ended_at: at(185),
        end_reason: EndReason::Recovered.into(),
        ..Condition::default()
    };
    let answer = GetIncidentResponse {
        incident: Some(incident),
        conditions: vec![condition],
        conditions_left_out: 3,
    };
    timeline::blocks(&answer, rows_max, at(600).unwrap())
}

fn on_a_screen(blocks: &[Block]) -> String {
    anstream::adapter::strip_str(&document::for_terminal(blocks)).to_string()
}

#[test]
fn a_timeline_says_what_failed_when_and_whom_it_hit() {
    let expected = "\
Incident 5f0c9a17e2b4d863: x in x
  What        x
  State       Ended after 3m: calls to the dependency worked again
  Paged       1970-01-02 01:02:05 UTC
  Tier        B: infrastructure
  Failures    1,500 in 2 services
  Codes       x
  Conditions  1 recovered, 3 without details
  Report      faultgate explain c41d07be93a2f658

Error
  │ x

Timeline
  TIME (UTC)           EVENT
  1970-01-02 01:00:05  First failure, in x
  1970-01-02 01:00:20  It had spread to 2 services, last to cart
  1970-01-02 01:02:05  Paged
  1970-01-02 01:02:50  Last failure, in cart
  1970-01-02 01:03:05  Ended: calls to the dependency worked again

Failures over time
  FROM (UTC)        FAILURES
  1970-01-02 01:00     1,200  ████████████████████████████████████████
  1970-01-02 01:01         0
  1970-01-02 01:02       300  ██████████

Services (2)
  FAILURES  FIRST     LAST      SCOPES  INSTANCES  SERVICE  CODES
     1,000  01:00:05  01:02:35       1         1+  x        x
  And 1 more. Pipe this command into `less` or `grep` to get them all.

Scopes (1)
  FAILURES  IN          SCOPE
     1,500  2 services  x

Instances (1)
  FAILURES  IN  INSTANCE
         7  x   x
  More instances were hit than the gateway has names for.";
    assert_eq!(on_a_screen(&timeline_of(incident("x"), 1)), expected);
}

#[test]
fn an_instance_that_is_known_only_from_its_calls_shows_no_count() {
    let mut view = incident("x");
    for instances in view.services.iter_mut().flat_map(|service| &mut service.instances) {
        instances.worst[0].total = 0;
    }
    let shown = on_a_screen(&timeline_of(view, 1));
    assert!(shown.contains("  FAILURES  IN  INSTANCE\n         -  x   x"), "{shown}");
}

#[test]
fn a_view_without_the_time_of_its_page_still_says_whether_it_paged() {
    for (loudness, expected) in [
        (Loudness::Notify, "Paged       Yes"),
        (Loudness::Status, "Paged       No"),
    ] {
        let view = Incident {
            paged_at: None,
            loudness: loudness.into(),
            ..incident("x")
        };
        assert!(on_a_screen(&timeline_of(view, 10)).contains(expected));
    }
}

#[test]
fn an_end_says_how_it_is_known() {
    for (reason, expected) in [
        (EndReason::Recovered, "a producer reported"),
        (EndReason::Expired, "only went quiet"),
        (EndReason::Dismissed, "somebody dismissed"),
    ] {
        let ended = Incident {
            end_reason: reason.into(),
            ended_by_calls: false,
            ..incident("x")
        };
        assert!(words::how_it_ended(&ended).contains(expected));
    }
}

#[test]
fn a_chart_of_any_length_fits_a_screen_and_has_every_failure() {
    for minutes in [1, 20, 21, 600, 7 * 1440, 400 * 1440] {
        let minute = |number: u64| MinuteCount {
            time: at(number * 60),
            tier_a: 1,
            ..MinuteCount::default()
        };
        let long = Incident {
            minutes: [0, minutes / 2, minutes].map(minute).into(),
            total: 3,
            ..Incident::default()
        };
        let chart = on_a_screen(&chart::blocks(&long));
        let bars = chart.lines().skip(2).map(|bar| bar.split_whitespace().nth(2).unwrap());
        let failures: Vec<u64> = bars.map(|count| count.parse().unwrap()).collect();
        assert!(failures.len() <= 21 && failures.iter().sum::<u64>() == 3, "{chart}");
    }
}

#[test]
fn a_producers_text_stays_text_in_lists_and_timelines() {
    let pieces = [
        "`",
        "```",
        "\n",
        "\r",
        " ",
        "\\",
        "|",
        "a",
        "@all",
        "<img>",
        "[a](b)",
        "www.a",
        "\x1b[2J",
        "\u{202e}",
        "::error::",
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..500 {
        let count = random.usize(1..6);
        let text: String = (0..count).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let list = vec![list::table(&[incident(&text)], at(600).unwrap())];
        for blocks in [list, timeline_of(incident(&text), usize::MAX)] {
            let markdown = document::as_markdown(&blocks);
            for shown in [&document::for_terminal(&blocks), &markdown] {
                assert!(
                    !shown.contains("\x1b[2J") && !shown.contains(['\r', '\u{202e}']),
                    "{text:?}"
                );
            }
            let starts_a_command = |line: &str| line.trim_start().starts_with("::");
            assert!(!on_a_screen(&blocks).lines().any(starts_a_command), "{text:?}");

            let live = outside_code(&markdown);
            let signs = ["@", "<img", "[", "www.", "`", "\\"];
            assert!(!signs.iter().any(|sign| live.contains(sign)), "{text:?} leaves {live}");
            for table in markdown.split("\n\n").filter(|block| block.starts_with("| ")) {
                let cells = |row: &str| row.replace(r"\\", "").replace(r"\|", "").matches('|').count();
                let mut rows = table.lines().map(cells);
                let titles = rows.next();
                assert!(rows.all(|row| Some(row) == titles), "{table}");
            }
        }
    }
}
