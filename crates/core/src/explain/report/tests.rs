use faultgate_proto::{
    Named,
    v1::{Category, Tier, Work},
};

use super::*;
use crate::triage::TriageSettings;

fn policy(config: &str) -> Result<Policy, String> {
    let settings: TriageSettings = toml::from_str(config).map_err(|error| error.to_string())?;
    Policy::new(Default::default(), Default::default(), &settings).map_err(|error| error.to_string())
}

fn at_stage(stage: &str, message: &str) -> Failure {
    let work = Some(Work {
        stage: stage.into(),
        ..Work::default()
    });
    Failure {
        service: "ci".into(),
        message: message.into(),
        work,
        ..Failure::default()
    }
}

fn ids(report: &Report) -> Vec<&str> {
    report
        .suggestions
        .iter()
        .map(|suggestion| suggestion.id.as_str())
        .collect()
}

#[test]
fn a_draft_is_complete_and_redacted() {
    let steps = |range: std::ops::Range<u32>| range.map(|step| format!("step {step}\n")).collect::<String>();
    let error = "\x1b[31mcannot reach postgres://app:hunter2secret@db: Connection refused\x1b[0m";
    let log = format!("{}{error}\n{}", steps(0..40), steps(40..80));
    let report = draft(
        &policy("").unwrap(),
        &Failure {
            log,
            scope: "/run-1/".into(),
            ..at_stage("Unit tests", "")
        },
    );
    assert!(!format!("{report:?}").contains("hunter2"));
    assert_eq!(
        ids(&report)[1..3],
        ["stage.test.bisect", "code.connection-refused.start-server"]
    );
    let (what, why) = (report.what_failed.unwrap(), report.why.unwrap());
    assert_eq!(
        (what.scope.as_str(), what.log.len(), &what.log[4]),
        ("run-1", 10, &what.message)
    );
    assert_eq!(
        (why.category(), why.kind(), why.tier()),
        (Category::Network, CauseKind::NetworkError, Tier::B)
    );
}

#[test]
fn a_producers_own_code_is_explained_by_its_words() {
    let failure = Failure {
        code: "export_failed".into(),
        ..at_stage("", "write: No space left on device")
    };
    let report = draft(&policy("").unwrap(), &failure);
    assert_eq!(ids(&report)[0], "code.disk-full.free-space");
    let why = report.why.unwrap();
    assert_eq!(
        (why.code.as_str(), why.kind()),
        ("EXPORT_FAILED", CauseKind::ResourceError)
    );
    assert_eq!(why.likely_cause, "A volume or a disk quota is full.");
}

#[test]
fn every_built_in_suggestion_is_short_and_can_be_reached() {
    let policy = policy("").unwrap();
    for kind in CauseKind::all() {
        assert_eq!(
            policy.triage.suggestions.of("ci", "", ["", ""], kind).len(),
            3,
            "{kind:?}"
        );
    }
    let steps = include_str!("../../triage/suggestions.txt")
        .lines()
        .filter(|line| !line.starts_with('#'));
    for (id, text) in steps.filter_map(|line| line.split_once(' ')) {
        assert!(text.chars().count() <= 120 && id.len() <= 64, "{id}");
        if let Some((code, _)) = id.strip_prefix("code.").and_then(|rest| rest.split_once('.')) {
            assert!(policy.triage.entry("ci", &code.replace('-', "_")).is_some(), "{id}");
        }
    }
}

#[test]
fn without_history_the_stage_leaves_room_for_the_cause() {
    let report = |message| without_history(draft(&policy("").unwrap(), &at_stage("build", message)), "no gateway");
    let full = report("No space left on device");
    assert_eq!(
        ids(&full),
        [
            "stage.build.first-error",
            "code.disk-full.free-space",
            "kind.resource-error.find-limit"
        ]
    );
    assert_eq!(full.history_missing, "no gateway");
    assert_eq!(
        ids(&report("hm")),
        ["stage.build.first-error", "stage.build.clean", "kind.unknown.verbose"]
    );
}

#[test]
fn configured_suggestions_come_first_and_replace_those_of_the_same_name() {
    let policy = policy(
        "suggestions = [
            { stage = 'Deploy', name = 'compare config', text = 'Run ./diff-env.' },
            { stage = 'deploy', name = 'page', text = 'Not for ci.', service = 'shop' },
            { code = 'disk_full', name = 'prune', text = 'Run docker system prune.', service = 'ci' },
        ]",
    );
    let report = draft(&policy.unwrap(), &at_stage("deploy-eu", "No space left on device"));
    assert_eq!(
        ids(&report)[..3],
        [
            "stage.deploy.compare-config",
            "stage.deploy.check-rollout",
            "code.disk-full.prune"
        ]
    );
    assert_eq!(report.suggestions[0].text, "Run ./diff-env.");
}

#[test]
fn a_mistake_in_a_suggestion_is_named() {
    let long = "x".repeat(121);
    for (fields, cause) in [
        ("name = 'a', text = 'b'", "either a `stage` or a `code`"),
        ("stage = '*', name = 'a', text = 'b'", "a letter or a digit"),
        (&format!("stage = 'a', name = '{long}', text = 'b'"), "shorten `name`"),
        (
            &format!("stage = 'a', name = 'a', text = '{long}'"),
            "1 to 120 characters",
        ),
    ] {
        let error = policy(&format!("suggestions = [{{ {fields} }}]")).unwrap_err();
        assert!(
            error.starts_with("suggestions, entry 1: ") && error.contains(cause),
            "{error}"
        );
    }
}

#[test]
fn an_error_is_found_however_much_output_surrounds_it() {
    let triage = policy("").unwrap().triage;
    for before in [0, 1, 3_000, 5_900, 6_000, 6_700, 12_000, 40_000] {
        let mut output = Output::default();
        let noise = |output: &mut Output, lines| (0..lines).for_each(|_| output.push(b"step done.\n"));
        noise(&mut output, before);
        output.push(b"a.c:3:5: error: 'x' undeclared\n");
        noise(&mut output, 30_000);
        let text = output.text();
        assert!(text.len() < 150 << 10);
        let failure = failure_in(&triage, "ci", &text, None);
        assert_eq!(
            (failure.message.as_str(), failure.log.lines().count()),
            ("a.c:3:5: error: 'x' undeclared", 10)
        );
    }
}

#[test]
fn any_bytes_make_a_failure() {
    let triage = policy("").unwrap().triage;
    let pieces: [&[u8]; 10] = [
        b"\n",
        b"\r",
        b"\xff",
        "é".as_bytes(),
        b"E   ",
        b"error: ",
        b" panicked at x:",
        b"\x1b[",
        b"--> ",
        b" ",
    ];
    let mut random = fastrand::Rng::with_seed(9);
    for round in 0..200 {
        let mut output = Output::default();
        let count = if round == 0 { 60_000 } else { random.usize(..30) };
        (0..count).for_each(|_| output.push(pieces[random.usize(..pieces.len())]));
        let exit = Exit {
            command: &["make".into()],
            status: random.u8(1..),
        };
        let failure = failure_in(&triage, "ci", &output.text(), Some(exit));
        assert!(
            !failure.message.is_empty() && failure.log.lines().count() <= 10,
            "round {round}"
        );
    }
}

#[test]
fn a_report_says_what_the_dependency_does() {
    let policy = policy("").unwrap();
    for (given, message, dependency, cause) in [
        (
            "",
            "connect ECONNREFUSED orders-db:5432",
            "orders-db:5432",
            "orders-db:5432 refuses connections. The server is down",
        ),
        (
            "https://api.openai.com/v1",
            "HTTP 401",
            "api.openai.com",
            "api.openai.com rejects the credentials. A key",
        ),
        (
            "Stripe",
            "KeyError: 'id'",
            "stripe",
            "stripe was being called. The code raised",
        ),
        ("_other", "connection refused", "_other", "The server is down"),
        ("", "connection refused", "", "The server is down"),
    ] {
        let failure = Failure {
            dependency: given.into(),
            environment: "Staging".into(),
            ..at_stage("", message)
        };
        let report = draft(&policy, &failure);
        let what = report.what_failed.unwrap();
        assert_eq!((&*what.dependency, &*what.environment), (dependency, "staging"));
        let said = report.why.unwrap().likely_cause;
        assert!(said.starts_with(cause), "{said}");
    }
}

#[test]
fn a_reader_without_details_learns_of_no_dependency() {
    let sample = Failure {
        code: "CONNECTION_REFUSED".into(),
        dependency: "orders-db:5432".into(),
        detail: "connect ECONNREFUSED orders-db:5432".into(),
        ..at_stage("", "connect ECONNREFUSED orders-db:5432")
    };
    let mut condition = faultgate_proto::v1::Condition {
        scope: "acme".into(),
        sample: Some(sample),
        ..Default::default()
    };
    let tenant: crate::feed::access::Grant =
        serde_json::from_str(r#"{"can": ["subscribe"], "scope": "acme"}"#).unwrap();
    tenant.show(&mut condition);
    let report = draft(&policy("").unwrap(), &condition.sample.unwrap());
    assert_eq!(report.why.as_ref().unwrap().code, "CONNECTION_REFUSED");
    assert!(!format!("{report:?}").contains("orders-db"), "{report:?}");
}
