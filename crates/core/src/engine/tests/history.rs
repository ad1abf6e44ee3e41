//! History, reports and the feedback loop.

use faultgate_proto::journal::control::Command;

use super::*;
use crate::{
    explain::{
        history::{Subject, recall},
        report,
    },
    feed::access::{Grant, Right},
    model::tally::Step,
};

const MISSING: &str = "cannot open /srv/build-17/config.yaml: the file does not exist";
const MISSING_ELSEWHERE: &str = "cannot open /home/ci/run-902/app.yaml: the file does not exist";
const MISSING_REWORDED: &str = "cannot open /etc/app.yaml: the file does not exist yet";
const UNRELATED: &str = "the schema has a column that no migration adds";

fn failed(scope: &str, message: &str) -> Failure {
    let work = Some(Work {
        stage: "test".into(),
        ..Work::default()
    });
    Failure {
        service: "api".into(),
        message: message.into(),
        work,
        ..mistake(scope)
    }
}

fn fixed(scope: &str, note: &str) -> Outcome {
    Outcome {
        note: note.into(),
        ..outcome(Recovered, scope)
    }
}

fn applied(kind: OutcomeKind, scope: &str, id: &str) -> Outcome {
    Outcome {
        action: id.into(),
        ..outcome(kind, scope)
    }
}

fn tenant(scope: &str, can: &[Right]) -> Grant {
    Grant {
        scope: scope.into(),
        can: can.into(),
        ..Grant::default()
    }
}

impl Scenario {
    fn explain_to(&self, reader: &Grant, failure: &Failure) -> (Report, Command) {
        let subject = Subject::of_failure(&self.policy.triage, failure);
        let (report, shown) = recall(&self.replica, &subject, reader, report::draft(&self.policy, failure));
        (report, Command::Suggest(shown))
    }

    fn explain(&self, failure: &Failure) -> Report {
        self.explain_to(&Grant::everything(), failure).0
    }

    /// Explains a failure and then publishes it, as `faultgate exec` does.
    fn report(&mut self, failure: Failure) -> Report {
        let (report, shown) = self.explain_to(&Grant::everything(), &failure);
        self.control(shown).send(failure).settle();
        report
    }

    fn steps(&self) -> [f64; 3] {
        let of =
            |wanted| self.metric(|counter| matches!(counter, Counter::Suggestions { step, .. } if *step == wanted));
        [Step::Suggested, Step::Applied, Step::Resolved].map(of)
    }
}

fn record(suggestion: &Suggestion) -> String {
    format!("{}: {} of {}", suggestion.text, suggestion.worked, suggestion.applied)
}

#[test]
fn a_fix_outlives_its_condition_and_the_owner_and_leads_the_next_report() {
    let mut run = Scenario::new();
    let first = run.report(failed("run-1", MISSING));
    assert_eq!((first.past_issues.len(), first.suggestions.len()), (0, 3));
    run.send(failed("run-1", MISSING))
        .settle()
        .send(fixed("run-1", "copy the  sample\nconfig"));
    run.wait(40 * DAY).restart();

    let report = run.explain(&failed("run-2", MISSING_ELSEWHERE));
    let [issue] = &report.past_issues[..] else {
        panic!("{report:?}")
    };
    assert_eq!(
        (issue.same_fingerprint, issue.count, &*issue.message),
        (true, 2, MISSING)
    );
    assert_eq!((issue.first_seen, issue.last_seen), (time(0), time(3 * SECOND)));
    assert_eq!(record(&report.suggestions[0]), "copy the sample config: 1 of 1");
    assert_eq!(issue.fix.as_ref(), report.suggestions.first());
}

#[test]
fn similar_means_the_same_fingerprint_and_then_the_same_code_and_wording() {
    let mut run = Scenario::new();
    run.send(failed("a", MISSING_REWORDED))
        .send(failed("b", MISSING))
        .send(failed("c", UNRELATED));
    run.send(failed("d", MISSING).coded("OTHER"))
        .send_as("web", failed("e", MISSING))
        .settle();
    run.send(fixed("a", "wait for the volume"))
        .send(fixed("c", "run the migration"))
        .settle();

    let report = run.explain(&failed("f", MISSING_ELSEWHERE));
    let issues: Vec<_> = report
        .past_issues
        .iter()
        .map(|one| (&*one.message, one.same_fingerprint, one.count))
        .collect();
    assert_eq!(issues, [(MISSING, true, 1), (MISSING_REWORDED, false, 1)]);
    assert_eq!(record(&report.suggestions[0]), "wait for the volume: 1 of 1");
    assert!(!format!("{report:?}").contains("migration"));
}

#[test]
fn a_condition_is_not_its_own_past() {
    let mut run = Scenario::new();
    let issues = |run: &Scenario| {
        let condition = run.latest();
        let draft = report::draft(&run.policy, condition.sample.as_ref().unwrap());
        let subject = Subject::of_condition(&run.policy.triage, &condition);
        recall(&run.replica, &subject, &Grant::everything(), draft)
            .0
            .past_issues
            .len()
    };
    assert_eq!(
        issues(
            run.send(failed("a", MISSING))
                .settle()
                .send(failed("a", MISSING))
                .settle()
        ),
        0
    );
    assert_eq!(issues(run.send(failed("b", MISSING)).settle()), 1);
}

#[test]
fn suggestions_are_recorded_once_and_resolved_by_a_success_of_their_stage() {
    let mut run = Scenario::new();
    let shown = run.report(failed("run-1", MISSING)).suggestions;
    run.report(failed("run-1", MISSING));
    assert_eq!(
        run.told(),
        [
            "opened C TYPO @run-1 x1",
            "suggested TYPO @run-1",
            "repeated C TYPO @run-1 x1"
        ]
    );

    let of_stage = |stage: &str, scope| Outcome {
        stage: stage.into(),
        ..applied(Recovered, scope, &shown[2].id)
    };
    run.restart()
        .send(of_stage("build", "run-1"))
        .send(of_stage("test", "run-10"))
        .settle();
    assert_eq!((run.told(), run.steps()), (vec![], [3.0, 0.0, 0.0]));

    run.send(of_stage("test", "run-1"))
        .send(of_stage("test", "run-1"))
        .settle();
    assert_eq!(run.steps(), [3.0, 1.0, 3.0]);
    let resolved = run.updates(&everything(), 0).pop().unwrap().1.feedback.remove(0);
    assert_eq!(
        (resolved.kind(), &resolved.applied_id),
        (FeedbackKind::Resolved, &shown[2].id)
    );
    assert_eq!(
        resolved.suggestion_ids,
        shown.iter().map(|one| one.id.clone()).collect::<Vec<_>>()
    );

    let best = run.explain(&failed("run-2", MISSING)).suggestions.remove(0);
    assert_eq!((best.id, best.suggested, best.worked), (shown[2].id.clone(), 1, 1));
}

#[test]
fn a_closed_scope_and_a_month_of_silence_resolve_nothing() {
    let mut run = Scenario::new();
    run.report(failed("closed", MISSING));
    run.report(failed("old", MISSING));
    run.send(outcome(Closed, "closed"))
        .send(fixed("closed", "late"))
        .wait(31 * DAY)
        .send(fixed("", "late"))
        .settle();
    assert_eq!(run.steps(), [6.0, 0.0, 0.0]);
}

#[test]
fn a_fix_that_keeps_failing_sinks() {
    let mut run = Scenario::new();
    run.send(failed("run-0", MISSING))
        .send(fixed("run-0", "clear the cache"))
        .settle();
    let place = |report: &Report| report.suggestions.iter().position(|one| one.text == "clear the cache");
    let mut places = Vec::new();
    let id = run.explain(&failed("", MISSING)).suggestions.remove(0).id;
    for scope in ["run-1", "run-2", "run-3"] {
        places.push(place(&run.report(failed(scope, MISSING))));
        run.send(applied(GaveUp, scope, &id)).settle();
    }
    assert_eq!(places, [Some(0), Some(0), None]);
    let fix = run
        .explain(&failed("run-4", MISSING))
        .past_issues
        .remove(0)
        .fix
        .unwrap();
    assert_eq!(record(&fix), "clear the cache: 1 of 4");
}

#[test]
fn a_success_in_a_later_run_credits_only_the_latest_failure_of_its_operation() {
    let mut run = Scenario::new();
    run.report(failed("ci/run-1", UNRELATED).op("npm test"));
    run.report(failed("ci/run-2", MISSING).op("npm test"));
    run.report(failed("ci/run-2", MISSING).coded("LINT").op("npm run lint"));
    run.wait(2 * DAY).skip();
    let records = ["ci/run-2", "ci"].map(|scope| fixed(scope, "restore the file").op("npm test").into_record());
    run.publish(
        "api",
        &prost::Message::encode_to_vec(&RecordBatch {
            records: records.into(),
        }),
    )
    .settle();

    assert_eq!(run.told(), ["resolved TYPO @ci/run-2", "resolved TYPO @ci/run-1"]);
    let fix = |message| {
        run.explain(&failed("ci/run-9", message))
            .past_issues
            .remove(0)
            .fix
            .as_ref()
            .map(record)
    };
    assert_eq!(
        (fix(MISSING), fix(UNRELATED)),
        (Some("restore the file: 1 of 1".into()), None)
    );
}

#[test]
fn an_action_counts_by_its_label_and_a_note_is_redacted_and_cut() {
    let mut run = Scenario::new();
    let actions = vec![Action {
        id: "eu".into(),
        label: "Use the EU region".into(),
        ..Action::default()
    }];
    run.send(Failure {
        actions,
        ..failed("a", MISSING)
    })
    .send(applied(Recovered, "a", "eu"));
    let note = format!("set password=hunter2secret {}", "é".repeat(200));
    run.send(failed("b", UNRELATED)).send(fixed("b", &note)).settle();

    assert_eq!(
        record(&run.explain(&failed("c", MISSING)).suggestions[0]),
        "Use the EU region: 1 of 1"
    );
    let text = run.explain(&failed("c", UNRELATED)).suggestions.remove(0).text;
    assert!(
        text.starts_with("set password=") && !text.contains("hunter2") && text.chars().count() == 120,
        "{text}"
    );
}

#[test]
fn a_tenant_reads_no_other_scope_s_words() {
    let mut run = Scenario::new();
    run.send(failed("acme/1", MISSING))
        .send(fixed("acme/1", "acme's own fix"))
        .settle();
    run.send(failed("rival", MISSING_ELSEWHERE))
        .send(fixed("rival", "rival's fix"));
    run.send(failed("rival/2", MISSING_REWORDED))
        .send(fixed("rival/2", "rival's other fix"))
        .settle();
    // An operator's report shows the tenant's failure with everyone's fixes, and the tenant names one.
    let rivals = run
        .report(failed("acme/2", MISSING))
        .suggestions
        .into_iter()
        .find(|one| one.text == "rival's fix");
    run.send(applied(Recovered, "acme/2", &rivals.unwrap().id))
        .send(failed("rival", MISSING_ELSEWHERE))
        .settle();

    let shown = |grant| format!("{:?}", run.explain_to(&grant, &failed("acme/3", MISSING)).0);
    let detailed = shown(tenant("acme", &[Right::Details]));
    assert!(detailed.contains("acme's own fix") && !detailed.contains("rival") && !detailed.contains("/home/ci"));
    assert!(shown(tenant("acme", &[])).contains("past_issues: []"));
    assert!(shown(Grant::everything()).contains("rival's fix"));
}

#[test]
fn a_tenant_s_report_is_the_same_whatever_other_scopes_did() {
    let reports = |with_rival: bool, acme_has_failed: bool| {
        let mut run = Scenario::new();
        if acme_has_failed {
            run.send(failed("acme/1", MISSING))
                .send(fixed("acme/1", "mount the volume"))
                .settle();
            run.send(failed("acme/2", MISSING))
                .send(fixed("acme/2", "copy the config"))
                .settle();
        }
        if with_rival {
            let advice = run.report(failed("rival", MISSING_ELSEWHERE)).suggestions.remove(2).id;
            run.send(applied(Recovered, "rival", &advice)).wait(HOUR);
            run.send(failed("rival", MISSING_ELSEWHERE))
                .send(fixed("rival", "mount the volume"))
                .settle();
            run.send(failed("rival", MISSING_REWORDED))
                .send(fixed("rival", "rival's fix"))
                .settle();
        }
        [&[Right::Details][..], &[]].map(|can| run.explain_to(&tenant("acme", can), &failed("acme/3", MISSING)).0)
    };
    assert_eq!(reports(true, false), reports(false, false));
    assert_eq!(reports(true, true), reports(false, true));

    let [detailed, _] = reports(true, true);
    let [issue] = &detailed.past_issues[..] else {
        panic!("{detailed:?}")
    };
    assert_eq!((issue.count, issue.first_seen, issue.last_seen), (0, None, None));
    let own: Vec<_> = detailed.suggestions.iter().take(2).map(record).collect();
    assert_eq!(own, ["copy the config: 0 of 0", "mount the volume: 0 of 0"]);
}

#[test]
fn history_keeps_to_its_budget_and_evicts_working_fixes_last() {
    let budget = 64 << 10;
    let mut run = Scenario::limited(Limits {
        history_bytes: Size(budget as u64),
        ..Limits::default()
    });
    run.send(failed("a", MISSING))
        .send(fixed("a", "the old fix"))
        .send(failed("b", UNRELATED))
        .settle();
    for number in 0..300 {
        run.report(failed("flood", MISSING).coded(format!("CODE_{number}")));
        assert!(run.replica.history.bytes() + run.replica.open_suggestions.bytes() <= budget);
    }
    let issues = |failure| run.explain(&failure).past_issues.len();
    let newest = failed("c", MISSING).coded("CODE_299");
    assert_eq!(
        [failed("c", MISSING), failed("c", UNRELATED), newest].map(issues),
        [1, 0, 1]
    );
}
