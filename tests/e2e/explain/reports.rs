//! What a report says, and where it goes.

use faultgate_proto::Named;

use super::*;

/// Assertions and type errors take an interpreter, so `make interop` has them.
#[tokio::test]
async fn commands_that_fail_in_eight_ways_get_eight_kinds() {
    let shell = Shell::without_gateway();
    for (kind, command) in [
        ("file_access", "cat missing.txt"),
        ("file_access", "/dev/null"),
        ("function_error", "sh -c 'deploy_all --now'"),
        ("function_error", "no-such-program"),
        ("syntax_error", "sh -c 'if then'"),
        ("timeout", "timeout 0.1 sleep 60"),
        (
            "memory_error",
            "sh -c 'ulimit -v 100000; dd if=/dev/zero of=/dev/null bs=1000000000 count=1'",
        ),
        ("network_error", "faultgate status"),
        ("resource_error", "dd if=/dev/zero of=/dev/full count=1"),
        ("unknown", "sh -c 'exit 3'"),
    ] {
        let report = shell.fails(&format!("-- {command}")).await;
        assert_eq!(
            (&*report.why.as_ref().unwrap().kind().name(), report.suggestions.len()),
            (kind, 3),
            "{report:?}"
        );
    }
}

#[tokio::test]
async fn a_report_goes_to_standard_error_a_file_and_the_step_summary_without_secrets() {
    let shell = Shell::without_gateway();
    let script = r#"echo earlier step > summary; echo stale > report.md
        GITHUB_STEP_SUMMARY=summary faultgate exec --service ci --stage build --iteration 3 --goal 'ship it' \
            --issue PAY-7 --step-summary --report report.md --report nowhere/report.md \
            -- printf '\033[2J```\nerror: cannot use postgres://app:hunter2secret@db\n%d' x"#;
    let output = shell.run(script).await;
    let (shown, file) = (text(&output.stderr), shell.output("cat report.md").await);
    for report in [&shown, &file] {
        assert_has(
            report,
            &[
                "What Failed",
                "ship it",
                "PAY-7",
                "Why",
                "Similar Past Issues",
                "Suggested Actions",
            ],
        );
        assert_has(
            report,
            &[
                "History is missing: cannot reach a gateway",
                "stage.build.first-error",
                "[redacted",
            ],
        );
        assert!(!report.contains("hunter2") && !report.contains('\x1b'), "{report}");
    }
    assert_has(
        &shown,
        &[
            "cannot write the report to nowhere/report.md",
            "the failure was not reported",
        ],
    );
    assert_has(&file, &["<summary>Log (", "````text\n", "\n```\nerror"]);
    assert_eq!(shell.output("cat summary").await, format!("earlier step\n\n{file}"));
}

#[tokio::test]
async fn explain_takes_an_id_a_text_json_or_a_log_and_reports_nothing() {
    let gateway = Gateway::in_memory().start().await;
    let (shell, mut feed) = (Shell::at(&gateway), gateway.feed().await);
    let error = "connect ECONNREFUSED 10.0.0.7:5432";
    let noise = "yes step done | head -n 50000";
    for script in [
        format!("faultgate explain --service shop {error}"),
        format!(r#"faultgate explain '{{"service": "shop", "message": "{error}"}}'"#),
        format!("({noise}; echo {error}; echo bye) | faultgate explain --service shop"),
    ] {
        let Report {
            what_failed: Some(what),
            why: Some(why),
            ..
        } = shell.explains(&script).await
        else {
            panic!()
        };
        assert_eq!(
            (&*what.service, &*what.message, why.kind()),
            ("shop", error, CauseKind::NetworkError),
            "{script}"
        );
    }

    shell.output(&format!("faultgate send --service shop '{error}'")).await;
    let id = feed.until_counted(1).await.latest().id;
    assert_eq!(feedback_count(&feed), 0);
    assert_has(&shell.output("faultgate status").await, &[&format!("id {id}")]);
    assert_has(
        &shell.output(&format!("faultgate explain --markdown {id}")).await,
        &["### Why", error],
    );
    let past = shell
        .explains("faultgate explain --service shop connect ECONNREFUSED 10.1.1.1:80")
        .await
        .past_issues;
    assert_eq!(
        past.iter()
            .map(|issue| (&*issue.message, issue.count))
            .collect::<Vec<_>>(),
        [(error, 1)]
    );

    for (script, cause) in [
        ("explain 0123456789abcdef", "no condition"),
        ("explain", "nothing to explain"),
    ] {
        let output = shell.run(&format!("faultgate {script}")).await;
        assert!(
            output.status.code() == Some(1) && text(&output.stderr).contains(cause),
            "{output:?}"
        );
    }
}

fn feedback_count(feed: &Feed) -> usize {
    feed.updates.iter().map(|update| update.feedback.len()).sum()
}

#[tokio::test]
async fn a_gateway_that_hangs_costs_only_the_history() {
    let gateway = Gateway::in_memory().start().await;
    let shell = Shell::at(&gateway);
    gateway.process.signal("STOP");
    let (explained, failed, passed) = tokio::join!(
        shell.explains("faultgate explain No space left on device"),
        shell.fails("-- cat missing.txt"),
        shell.output("faultgate exec -- true 2>&1"),
    );
    assert_has(&explained.history_missing, &["did not answer within 5 s"]);
    assert_has(&failed.history_missing, &["did not answer"]);
    assert_has(&passed, &["the success was not reported"]);
    assert_eq!([explained.suggestions.len(), failed.suggestions.len()], [3, 3]);
}
