//! What one run teaches the next.

use super::*;

const NOTE: &str = "generate the settings first";
const SCRIPT: &str = r#"echo "loading $(cat which)" && cat "$(cat which)""#;

/// The flags and command of a run's test stage, which reads the file that `which` names.
fn stage(run: u32, flags: &str) -> String {
    format!("--service ci --scope main/run-{run} --stage test {flags} -- sh -c '{SCRIPT}'")
}

fn feedback(feed: &Feed, kind: FeedbackKind) -> Vec<&Feedback> {
    feed.updates
        .iter()
        .flat_map(|update| &update.feedback)
        .filter(|item| item.kind() == kind)
        .collect()
}

/// Run 1 fails, and run 2 succeeds with a note.
async fn learn(shell: &Shell, feed: &mut Feed) -> Report {
    shell.output("echo build-17/settings.yaml > which").await;
    let first = shell.fails(&stage(1, "")).await;
    let fixed = stage(2, &format!("--note '{NOTE}'"));
    shell
        .output(&format!(
            "mkdir build-17 && touch build-17/settings.yaml && faultgate exec {fixed}"
        ))
        .await;
    feed.until("the resolution", |feed| {
        !feedback(feed, FeedbackKind::Resolved).is_empty()
    })
    .await;
    shell.output("echo /nonexistent/job-90210/app.yaml > which").await;
    first
}

#[tokio::test]
async fn a_noted_fix_outlives_the_gateway_and_leads_the_report_on_the_same_fault_only() {
    let (nats, gateway) = stack().await;
    let (mut shell, mut feed) = (Shell::at(&gateway), gateway.feed().await);
    let start: SubscribeResponse =
        serde_json::from_str(&shell.output("faultgate tail --json --exit-after 0").await).unwrap();
    let first = learn(&shell, &mut feed).await;
    assert_eq!(
        (
            first.past_issues.len(),
            first.suggestions.len(),
            &*first.history_missing
        ),
        (0, 3, "")
    );
    feed.until_told("recovered C FILE_NOT_FOUND @main/run-1").await;
    gateway
        .metric_reaches("faultgate_suggestions_total", 3.0 + 1.0 + 3.0)
        .await;

    drop(gateway);
    let gateway = Gateway::on(&nats).start().await;
    shell.gateway.clone_from(&gateway.api);
    let again = shell.fails(&stage(3, "")).await;
    let ([issue], best) = (&again.past_issues[..], &again.suggestions[0]) else {
        panic!("{again:?}")
    };
    assert_eq!((&*best.text, best.worked, best.applied), (NOTE, 1, 1));
    assert!(
        issue.same_fingerprint && issue.count == 1 && issue.message.contains("build-17"),
        "{issue:?}"
    );

    for other in ["sh -c 'if then'", "ls /nonexistent/job-90210/app.yaml/.."] {
        let report = shell
            .fails(&format!("--service ci --scope main/run-4 --stage test -- {other}"))
            .await;
        assert!(
            report.past_issues.is_empty() && !format!("{report:?}").contains(NOTE),
            "{report:?}"
        );
    }
    let log = format!("sh -c '{SCRIPT}' 2>&1 | faultgate explain --service ci");
    assert_has(
        &shell.output(&log).await,
        &["Same fault", &format!("Fix: {NOTE} (worked 1 of 1 time)")],
    );

    let tail = shell
        .output(&format!("faultgate tail --cursor {} --exit-after 2", start.cursor))
        .await;
    assert_has(
        &tail,
        &[
            "C suggested",
            "stage.test.rerun-one",
            "C resolved",
            &format!("by {}", best.id),
        ],
    );
}

#[tokio::test]
async fn a_fix_that_is_applied_in_vain_sinks() {
    let gateway = Gateway::in_memory().start().await;
    let (shell, mut feed) = (Shell::at(&gateway), gateway.feed().await);
    learn(&shell, &mut feed).await;
    let id = shell.fails(&stage(3, "")).await.suggestions.remove(0).id;

    let tried = shell.fails(&stage(3, &format!("--applied {id}"))).await;
    let last = tried.suggestions.last().unwrap();
    assert_eq!((&last.id, last.worked, last.applied), (&id, 1, 2));
    feed.until_counted(3).await;
    shell.fails(&stage(4, &format!("--note '{NOTE}'"))).await;
    feed.until_counted(4).await;

    let report = shell.fails(&stage(5, "")).await;
    let fix = report.past_issues[0].fix.as_ref().unwrap();
    assert_eq!((&fix.id, fix.worked, fix.applied), (&id, 1, 3));
    assert!(
        report.suggestions.iter().all(|suggestion| suggestion.id != id),
        "{report:?}"
    );
}

#[tokio::test]
async fn a_success_ends_its_stage_here_and_only_its_own_command_elsewhere() {
    let gateway = Gateway::in_memory().start().await;
    let (shell, mut feed) = (Shell::at(&gateway), gateway.feed().await);
    let failing = [
        "--scope main/1 --stage test -- cat file",
        "--scope main/2 --stage test -- cat other",
        "--scope main/3 --stage test -- cat other",
        "--scope main/4 --stage build -- cat file",
        "--scope next/5 --stage test -- cat file",
    ];
    for arguments in failing {
        shell.fails(arguments).await;
    }
    shell
        .output("faultgate exec -- true && touch file && faultgate exec --scope main/3 --stage test -- cat file")
        .await;
    shell.fails("--scope last -- false").await;
    feed.until_counted(6).await;
    let mut ended: Vec<_> = feed
        .told()
        .into_iter()
        .filter(|told| !told.starts_with("opened"))
        .collect();
    ended.sort();
    assert_eq!(
        ended,
        [
            "recovered C FILE_NOT_FOUND @main/1",
            "recovered C FILE_NOT_FOUND @main/3"
        ]
    );
}

#[tokio::test]
async fn a_token_that_may_only_publish_in_one_scope_reports_both_failure_and_success() {
    let files = Files::new();
    let tokens = "[[tokens]]\ntoken = 'a-token-for-one-run'\ncan = ['publish']\nscope = 'main/1'\n\
        [[tokens]]\ntoken = 'a-token-for-the-reader'\ncan = ['subscribe']";
    let gateway = Gateway::in_memory()
        .env("FAULTGATE_AUTH_TOKENS_FILE", &files.write("tokens", tokens))
        .start()
        .await;
    let (shell, arguments) = (
        Shell::at(&gateway),
        "--token a-token-for-one-run --scope main/1 -- cat file",
    );
    assert_has(&shell.fails(arguments).await.history_missing, &["subscribe"]);
    assert_eq!(
        shell
            .output(&format!("touch file && faultgate exec {arguments} 2>&1"))
            .await,
        ""
    );
    let status = "faultgate status --token a-token-for-the-reader";
    eventually("the recovery", async || {
        shell.output(status).await.contains("1 recovered")
    })
    .await;
}

#[tokio::test]
async fn a_401_on_a_branch_blocks_its_scope_and_pages_only_with_notify() {
    let gateway = Gateway::in_memory().start().await;
    let shell = Shell::at(&gateway);
    let mut feed = gateway.feed().await;
    let command = "sh -c 'echo Error: HTTP 401 Unauthorized: invalid API key; exit 1'";
    for flags in ["--scope branch", "--scope main --notify"] {
        let arguments = format!("--service ci --environment test {flags} -- {command}");
        let report = shell.fails(&arguments).await;
        assert_eq!(report.what_failed.unwrap().environment, "test");
    }
    feed.until_counted(2).await;

    let mut standing = gateway.conditions().await;
    standing.sort_by(|one, other| one.scope.cmp(&other.scope));
    let verdicts: Vec<_> = standing
        .iter()
        .map(|it| (&*it.scope, it.tier(), it.loudness()))
        .collect();
    assert_eq!(
        verdicts,
        [
            ("branch", Tier::A, Loudness::Status),
            ("main", Tier::A, Loudness::Notify)
        ]
    );
}
